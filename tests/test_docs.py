"""The manual's examples run, and its reference is the schemas' own."""

import gc
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import visforage
from visforage import analysis
from visforage.analysis.report import page as report_page
from visforage.cli.app import app
from visforage.errors import InputError
from visforage.runs.config import load_agent_spec

ROOT = Path(__file__).parent.parent
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
# Added to each command, whose later options win, so that it ends in a moment.
TINY = {
    "train": "--frames 64 --set machine.workers=1 --set machine.worlds_per_worker=2 "
    "--set training.batch_trajectories=2",
    "resume": "--frames 300",
    "pretrain": "--images 64",
    "evaluate": "--lives 2",
    "record": "--lives 3",
    "analyze": "--lives 2",
    "watch": "--seconds 0.2",
    "play": "--seconds 0.1",
    "simulate": "--steps 20",
    "fit": "--starts 1",
    "study": "--dry-run",
}
OUTSIDE_FILES = {
    "mouse.csv": "aind_simulated_hattori_1000.csv",
    "mice.csv": "aind_mouse_foraging.csv",
    "agaricus-lepiota.data": "agaricus-lepiota.data",
    "mnist": "mnist_sample.npz",
    "cifar10_sample.npz": "cifar10_sample.npz",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("visforage ")]


def write_named_files(page, folder):
    for text in blocks(page, "yaml") + blocks(page, "python"):
        if named := re.match(r"# (\w+\.(yaml|py))", text):
            (folder / named[1]).write_text(text, "utf-8")


@pytest.mark.usefixtures("brief_reports")
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(
        "visforage.viewer.window.Window._handle_events",
        lambda window: setattr(window, "paused", False),
    )
    # The analyses' own tests draw each figure, which is most of a small report's time.
    monkeypatch.setattr("visforage.analysis.plots.canvas.Plot.png", lambda plot: b"")
    if page != "coding":  # the report's own test runs every section, but in a plainer niche
        monkeypatch.setattr(report_page, "SECTIONS", report_page.SECTIONS[:2])
    request.addfinalizer(gc.unfreeze)  # commands expect to have the process to themselves
    write_named_files(page, tmp_path)
    for command in commands(page):
        for word in command[1:]:
            if word.startswith("runs/") and "--out" not in command and not Path(word).exists():
                shutil.copytree(ROOT / "tests/fixtures/run-format-1", word)
            if outside := OUTSIDE_FILES.get(name := word.rpartition("=")[2]):
                shutil.copy(source := request.getfixturevalue("reference_data") / outside, name)
                command = [*command, f"--set=stimuli.path={source}"] if name == "mnist" else command
        result = CliRunner().invoke(
            app, [*command, *shlex.split(TINY.get(command[0], ""))], catch_exceptions=False
        )
        assert result.exit_code == 0, (command, result.output)
        assert all(
            Path(command[n + 1]).exists()
            for n, word in enumerate(command)
            if word in ("--out", "--plot", "--video")
        )


@pytest.mark.parametrize("page", ["environments", "agents", "training"])
def test_the_python_examples_run(page, tmp_path, briefly):
    code = briefly("\n".join(blocks(page, "python")))
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip()


def test_the_examples_of_own_code_do_what_they_say_and_need_trust(tmp_path, cli):
    for page in ("niches", "agents"):
        write_named_files(page, tmp_path)
    assert load_agent_spec(tmp_path / "narrow.yaml").brain.retina["lgn"].channels == 2
    own = tmp_path / "seasons.yaml", tmp_path / "opponent.yaml"
    with pytest.raises(InputError, match=r"Use channels: 16 and size: \[20, 15\]"):
        visforage.train(
            *own, out=tmp_path / "no", overrides={"brain.retina.bipolar.size": [19, 15]}
        )
    with pytest.raises(InputError, match=r"code\.settings: .*'year'"):
        visforage.train(*own, out=tmp_path / "no", overrides={"code.settings.year": 1})
    run = visforage.pretrain(
        *own, out=tmp_path / "run", images=0, overrides={"code.settings.year_tics": 80}
    ).run
    for file in tmp_path.glob("*.py"):
        file.unlink()  # the run has its own copies
    recording = visforage.record(run, lives=1, layers=["bipolar"], trust_code=True)
    on, off = recording.activity["bipolar"].reshape(-1, 2, 8 * 15 * 20).swapaxes(0, 1)
    assert on.any() and off.any() and not (on * off).any()
    assert recording.steps["summer"][[1, 11]].tolist() == pytest.approx([1, 0])
    assert recording.items.query("item == 41")["item_value"].head(3).tolist() == [50, 30, 10]

    for file in (run / "files").iterdir():
        file.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for opening in (
        visforage.load,
        visforage.evaluate,
        visforage.resume,
        visforage.record,
        visforage.analyze,
        visforage.watch,
    ):
        with pytest.raises(InputError, match="--trust-code"):
            opening(run)
    with pytest.raises(InputError, match="If you trust it"):
        analysis.reference_lifespans(recording)
    assert "--trust-code" in cli("evaluate", run, "--scenario", "apples", status=2).stderr
    assert not (tmp_path / "ran").exists() and not (tmp_path / "no").exists()


def test_the_settings_page_is_current_and_explains_everything():
    page = PAGES["settings"].read_text("utf-8")
    assert page == CliRunner().invoke(app, ["settings"]).output, "Run `visforage settings`."
    assert "`brain.retina.NAME.kernel` | `3`" in page and not re.search(r"\|  \|$", page, re.M)


def test_links_lead_somewhere():
    for file in PAGES.values():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)", file.read_text("utf-8")):
            linked = file.parent / target
            assert linked.exists(), (file.name, target)
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M) if anchor else [""]
            assert anchor in [title.lower().replace(" ", "-") for title in titles], (file, anchor)
