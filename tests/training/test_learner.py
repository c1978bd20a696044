"""The real learner and sampler, one batch at a time."""

from contextlib import contextmanager

import pytest
import torch
from sample_factory.utils.attr_dict import AttrDict

from visforage.runs.config import RunConfig, load_agent_spec
from visforage.runs.folder import RunFolder
from visforage.training import hardware
from visforage.training.job import Job, Report
from visforage.training.journal import Journal
from visforage.training.learner import ForageLearner
from visforage.training.trainer import Workers
from visforage.world.niche import build_niche
from visforage.world.tally import Tally

pytestmark = pytest.mark.filterwarnings("ignore:Converting a tensor with requires_grad")


def job_in(folder, agent=None, scenario=None, name="apples"):
    niche = build_niche(name, scenario)
    spec = load_agent_spec("default", agent)
    config = RunConfig(seed=0, frames=10**7, stimuli_digest="", scenario=niche.scenario, agent=spec)
    return Job(RunFolder.create(folder, config), config, niche)


@contextmanager
def first_batch(job):
    torch.set_num_threads(1)
    learner = ForageLearner(job, hardware.fill_in(job.config.agent))
    workers = Workers(job, learner, learner.buffers)
    try:
        learner.init()
        while not (rows := workers.take(4)):
            pass
        yield learner, learner.copy_batch(rows), workers
    finally:
        workers.kill()


@pytest.mark.parametrize("core", ["feedforward", "stack", "gru", "lstm"])
def test_the_learner_recomputes_what_the_worker_acted_on(tmp_path, small, core):
    agent = {**small, "brain.core.kind": core, "machine.device": "cpu", "machine.bfloat16": False}
    with first_batch(job_in(tmp_path, agent, {"satiety.start": 20})) as (learner, batch, _):
        assert batch["dones"].sum() >= 8 and batch["obs"]["image"].dtype == torch.uint8
        prepared, _, _ = learner._prepare_batch(batch)
        policy, *_, summaries = learner._calculate_losses(AttrDict(prepared), 0)
        assert torch.allclose(policy.raw_logits, prepared["action_logits"], atol=1e-5)
        assert torch.allclose(summaries["values"], prepared["values"], atol=1e-4)
        assert torch.allclose(summaries["ratio"], torch.ones(()), atol=1e-4)


@pytest.mark.parametrize("setting", ["satiety.start", "time_limit_tics"])
def test_only_the_time_limit_is_bootstrapped(tmp_path, small, setting):
    with first_batch(job_in(tmp_path, small, {setting: 20})) as (learner, batch, _):
        prepared, _, _ = learner._prepare_batch(batch)
        last_returns = prepared["returns"][prepared["dones"]]
        assert len(last_returns) >= 4
        assert ((last_returns > 0.5) == (setting == "time_limit_tics")).all()


def test_the_next_intake_loss_trains_the_retina(tmp_path, small):
    agent = {**small, "auxiliary.next_intake.weight": 1}
    with first_batch(job_in(tmp_path, agent, {"arena.item_range": 150})) as (learner, batch, _):
        retina = learner.model.brain.retina.convolutions[0].weight
        losses = []
        for _ in range(25):
            learner.train(learner.copy_batch(list(range(4))))
            losses.append(learner._auxiliary["next_intake"].item())
        assert losses[-1] < losses[0] / 2
        learner._calculate_losses(AttrDict(learner._prepare_batch(batch)[0]), 0)
        assert torch.autograd.grad(learner._auxiliary["next_intake"], retina)[0].norm() > 0
        assert torch.equal(learner.acting.retina.convolutions[0].weight, retina.cpu())


@pytest.mark.parametrize(
    ("frames", "lifespan", "dead", "words"),
    [
        (2_000_000, 235, 0, "has not learned to see food"),
        (100_000, 235, 1, "has gone blind"),
        (100_000, 235, 0, None),
        (2_000_000, 500, 0, None),
    ],
)
def test_a_collapse_is_named_in_plain_words(tmp_path, frames, lifespan, dead, words):
    journal = Journal(job_in(tmp_path), show=False, started=0)
    with journal.writing():
        lives = Tally(lives=100, tics=100 * lifespan)
        journal.record(Report(frames, 0.5, 1, 1.0, lives, {"dead_units/dense1": dead}))
    assert words in journal.collapse() if words else journal.collapse() is None


def test_settings_follow_the_machine(monkeypatch):
    def chosen(cpus, gpu, preset="default"):
        monkeypatch.setattr(hardware, "usable_cpus", lambda: cpus)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
        machine = hardware.fill_in(load_agent_spec(preset))
        return machine.device, machine.workers, machine.learner_threads

    assert chosen(1, False) == ("cpu", 1, 1)
    assert chosen(2, False) == ("cpu", 2, 1)
    assert chosen(2, False, "paper-rnn") == ("cpu", 2, 2)
    assert chosen(16, True) == ("cuda", 15, 1)
