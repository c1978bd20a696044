"""Real training on a CUDA device."""

import subprocess

import pytest
import torch

import visforage
from visforage.runs.folder import RunFolder

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

EVERY_LOSS = {
    "auxiliary.next_intake.weight": 1,
    "auxiliary.activity": {"layers": ["lgn"], "weight": 0.1},
    "auxiliary.reconstruction": {"layer": "lgn", "weight": 0.5, "variational": True},
    "brain.retina.lgn.noise": 0.1,
}


def weights(run):
    return torch.cat([each.flatten() for each in visforage.load(run).brain.parameters()])


@pytest.mark.parametrize(
    ("agent", "changes"),
    [("default", EVERY_LOSS), ("belief", {}), ("paper-rnn", {}), ("lindsey", {})],
)
def test_a_run_moves_between_a_gpu_and_a_cpu(tmp_path, small, agent, changes):
    run = visforage.train("apples", agent, frames=4096, out=tmp_path, overrides=small | changes).run
    for frames, device in ((4608, "cpu"), (5120, "cuda")):
        before = weights(run)
        assert visforage.resume(run, frames=frames, overrides={"machine.device": device}).frames
        assert RunFolder(run).frames == frames
        assert 0 < (weights(run) - before).norm() < 0.2 * before.norm()


@pytest.mark.parametrize("by_name", [False, True])
def test_the_gpu_is_found_with_or_without_a_schedulers_name_for_it(
    tmp_path, small, monkeypatch, by_name
):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if by_name:
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        name = subprocess.check_output(query, text=True).split()[0]
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", name)
    settings = small | {"machine.device": "cuda"}
    assert visforage.train("apples", frames=1024, out=tmp_path, overrides=settings).frames == 1024


def test_pretraining_learns_on_a_gpu(tmp_path):
    settings = {"machine.device": "cuda"}
    done = visforage.pretrain("apples", out=tmp_path, images=5000, overrides=settings)
    assert done.training_accuracy > 0.95
