"""A study on a real one-node Slurm, which this test starts on loopback.

Opt in with VISFORAGE_TEST_SLURM=1, as root, with Debian's slurm-wlm and munge installed.
"""

import json
import os
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import psutil
import pytest

import visforage
from visforage.errors import InputError
from visforage.runs.folder import RunFolder
from visforage.studies.plan import plan_study
from visforage.studies.slurm import Slurm
from visforage.studies.worker import launch

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=lab Nodes=ALL Default=YES State=DOWN
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.fixture
def cluster(tmp_path, monkeypatch, wait_until):
    if not os.environ.get("VISFORAGE_TEST_SLURM"):
        pytest.skip("VISFORAGE_TEST_SLURM is not set")
    (folder := tmp_path / "cluster").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = [each.getsockname()[1] for each in (a, b)]
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, ports=ports, folder=folder))
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    subprocess.run(["mungekey", f"--keyfile={folder}/munge.key"], check=True)
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    munge = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
    with ExitStack() as stack:
        for command in (munge, ["slurmctld", "-D"], ["slurmd", "-D"]):
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
            wait_until((folder / "munge.socket").exists, 10)
        wait_until(lambda: "idle" in slurm("sinfo"), 60)
        yield
        slurm("scancel", "--me")
        wait_until(lambda: not slurm("squeue", "--noheader"))


def test_requeued_jobs_finish_with_the_right_frame_count(cluster, tmp_path, cli, wait_until):
    (file := tmp_path / "grid.yaml").write_text(
        "seeds: [1, 2]\nframes: 102400\nevaluations: {test: {lives: 3}}\n"
        "set: {machine.worlds_per_worker: 4, machine.workers: 1, time_limit_tics: 200}"
    )
    out = tmp_path / "it's my $(touch hacked) study"
    command = "study", file, "--out", out, "--slurm", "--partition", "lab", "--cpus", 1, "--json"
    job = json.loads(cli(*command).stdout)["job"]
    assert json.loads(cli(*command).stdout)["job"] == job  # it is not submitted twice
    slurm("scontrol", "update", "partition=lab", "state=UP")
    runs = [RunFolder(order.folder) for _, order in plan_study(file, out).runs]
    # The first is requeued by the scheduler, and the second is warned of its time limit.
    actions = [("scontrol", "requeue", f"{job}_0"), ("scancel", "--signal=USR2", f"{job}_1")]
    for run, action in zip(runs, actions, strict=True):
        wait_until(lambda run=run: run.frames_logged > 10_000)
        slurm(*action)
    wait_until(lambda: all(run.frames for run in runs))
    saved = [run.frames for run in runs]
    assert all(10_000 < frames < 102_400 for frames in saved)

    done = json.loads(cli(*command, "--wait").stdout)
    assert (done["job"], done["finished"]) == (job, 2)
    assert set(visforage.load_study(out / "grid")["frames_learned"]) == {102_400}
    for run, frames in zip(runs, saved, strict=True):
        logged = pd.read_csv(run.progress_file)["frames"]
        assert logged.is_monotonic_increasing and frames in set(logged)
    assert slurm("scontrol", "show", "job", job).count("Restarts=1") == 2
    assert not [*tmp_path.rglob("hacked"), *Path().glob("hacked")]


def test_a_run_outlives_a_warning_sent_to_all_its_processes(tmp_path, wait_until):
    (file := tmp_path / "grid.yaml").write_text(
        "seeds: [1]\nframes: 10000000\nset: {machine.worlds_per_worker: 2, machine.workers: 1}"
    )
    ((_, order),) = plan_study(file, tmp_path).runs
    run = RunFolder(order.folder)
    with launch(order) as worker:
        try:
            wait_until(lambda: run.frames_logged)
            family = [parent := psutil.Process(worker.pid), *parent.children(recursive=True)]
            for process in family:
                process.send_signal(signal.SIGUSR2)
            warned = run.frames_logged
            wait_until(lambda: worker.poll() or run.frames_logged > warned + 4096)
            assert worker.poll() is None and all(each.is_running() for each in family)
        finally:
            worker.terminate()
    assert run.frames > warned


@pytest.mark.parametrize(
    ("request_", "out", "message"),
    [
        (Slurm(partition="a\nrm -r x"), "out", "not a Slurm name"),
        (Slurm(minutes=1), "out", "no time to save"),
        (Slurm(), "50%j", "would misread"),
    ],
)
def test_what_slurm_would_misread_is_refused(tmp_path, request_, out, message):
    with pytest.raises(InputError, match=message):
        visforage.study("satiety", tmp_path / out, slurm=request_)
    assert not list(tmp_path.iterdir())


def test_a_cluster_option_alone_starts_nothing_here(tmp_path, cli):
    assert "Add --slurm" in cli("study", "satiety", "--gpus", 1, cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())
