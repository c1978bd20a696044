"""The real learner and sampler, one batch at a time."""

from contextlib import contextmanager

import pytest
import torch

from visforage.runs.config import load_agent_spec
from visforage.runs.planning import describe_run, prepare_run
from visforage.training import hardware
from visforage.training.appo import AttrDict
from visforage.training.baseline import SatietyBaseline
from visforage.training.job import Report
from visforage.training.journal import Journal
from visforage.training.learner import ForageLearner
from visforage.training.supervisor import begin_run
from visforage.training.trainer import Workers
from visforage.world.tally import Tally

pytestmark = pytest.mark.filterwarnings("ignore:Converting a tensor with requires_grad")


@pytest.fixture
def coarse(small):
    """A quarter of the pixels, for tests that take many learning steps."""
    return {**small, "brain.image_size": [40, 30]}


def job_in(folder, agent=None, scenario=None, name="apples", preset="default"):
    config = describe_run(name, preset, 10**7, None, 0, {**(agent or {}), **(scenario or {})})
    return begin_run(*prepare_run(config), folder)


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


@pytest.mark.parametrize(
    "brain",
    [
        *({"core.kind": kind} for kind in ("feedforward", "stack", "gru", "lstm")),
        {"belief.ambient_colour": True, "belief.attention_channels": 2},
        {"belief.latents": 3, "memory": False},
        {"retina.lgn.noise": 3, "retina.ganglion.noise": 1},
        {"metabolism": {"layers": ["lgn", "core"], "satiety_per_tic": 1}},
    ],
    ids=str,
)
def test_the_learner_recomputes_what_the_worker_acted_on(tmp_path, small, brain):
    agent = {**small, "machine.device": "cpu", "machine.bfloat16": False}
    agent |= {f"brain.{key}": value for key, value in brain.items()}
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


@pytest.mark.parametrize("slope", [0, 0.75])
def test_the_baseline_learns_what_satiety_adds_to_a_return(slope):
    values, satiety, noise = torch.rand(3, 4000, generator=torch.Generator().manual_seed(0))
    expected, baseline = values + slope * satiety, SatietyBaseline(torch.nn.Linear(1, 1))
    assert torch.equal(baseline(values, satiety), values)
    for _ in range(10):
        baseline.fit(values, satiety, expected + (noise - 0.5) / 5)
    assert (baseline(values, satiety) - expected).abs().max() < 0.03


def test_an_agent_that_cannot_feel_satiety_is_not_credited_for_it(tmp_path, coarse):
    job = job_in(tmp_path, {**coarse, "brain.senses": []}, {"satiety.drain_per_tic": 1.5})
    with first_batch(job) as (learner, _, _):
        spreads = [
            learner._prepare_batch(learner.copy_batch(list(range(4))))[0]["advantages"].std()
            for _ in range(60)
        ]
    assert spreads[-1] < spreads[0] / 2


@pytest.fixture
def unfeeling(tmp_path, coarse):
    agent = {**coarse, "brain.senses": [], "machine.device": "cpu", "machine.bfloat16": False}
    return job_in(tmp_path, agent, {"satiety.drain_per_tic": 1.5})


def test_workers_and_the_learner_read_the_baseline_and_not_the_agents_value(unfeeling):
    with first_batch(unfeeling) as (learner, batch, _):
        learner.model.brain.value.bias.data += 3
        learner.model.baseline.fit = lambda *_: None
        prepared, _, _ = learner._prepare_batch(batch)
        *_, summaries = learner._calculate_losses(AttrDict(prepared), 0)
        assert torch.allclose(summaries["values"], prepared["values"], atol=1e-4)
        assert (batch["values"][:, -1] - batch["values"][:, -2]).abs().max() < 1
        learner.train(learner.copy_batch(list(range(4))))
        assert torch.equal(learner.acting.value.bias, learner.model.baseline.value.bias)


def test_beside_a_baseline_the_agents_own_value_learns_the_return(unfeeling):
    with first_batch(unfeeling) as (learner, _, _):
        learner.model.brain.value.bias.data += 3
        errors = []
        for _ in range(60):
            learner.train(learner.copy_batch(list(range(4))))
            errors.append(learner._auxiliary["own_value"].item())
        assert errors[-1] < errors[0] / 10


@pytest.mark.parametrize("stored", [True, False])
def test_a_baseline_resumes_as_it_was_or_else_from_the_agents_value(unfeeling, stored):
    machine = hardware.fill_in(unfeeling.config.agent)
    first = ForageLearner(unfeeling, machine)
    first.init()
    first.model.brain.value.bias.data.fill_(1)
    first.model.baseline.value.bias.data.fill_(2)
    if not stored:
        first.model.baseline = None
    first.save()
    second = ForageLearner(unfeeling, machine)
    assert second.model.brain.value.bias == 1
    assert second.acting.value.bias == second.model.baseline.value.bias == (2 if stored else 1)


def test_the_next_intake_loss_trains_the_retina(tmp_path, coarse):
    agent = {**coarse, "auxiliary.next_intake.weight": 1}
    with first_batch(job_in(tmp_path, agent, {"arena.item_range": 150})) as (learner, batch, _):
        retina = learner.model.brain.retina.convolutions[0].weight
        losses = []
        for _ in range(35):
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


@pytest.mark.parametrize("visible", [None, "GPU-5f3a", "MIG-9c1e"])
def test_setting_up_for_a_gpu_needs_no_number_for_it(tmp_path, small, monkeypatch, visible):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    job = job_in(tmp_path, small)
    machine = job.config.agent.machine.model_copy(update={"device": "cuda", "bfloat16": False})
    learner = ForageLearner(job, machine)
    assert list(learner.buffers.traj_tensors_torch) == ["cpu"]
    moves = []
    monkeypatch.setattr(learner.model, "to", moves.append)
    learner.init()
    assert moves == [torch.device("cuda")]


def gradients(learner, batch, of_task):
    """For each layer, the size of the gradient of PPO's own losses, or of the others."""
    prepared = AttrDict(learner._prepare_batch(batch)[0])
    _, policy_loss, *_, summaries = learner._calculate_losses(prepared, 0)
    loss = (
        policy_loss + summaries["pure_value_loss"] if of_task else sum(learner._auxiliary.values())
    )
    learner.model.zero_grad()
    loss.backward()
    return {
        name: sum(float(each.grad.norm()) for each in module.parameters() if each.grad is not None)
        for name, module in learner.model.brain.modules_by_layer().items()
    }


@pytest.mark.parametrize(("name", "steps"), [("blocks", 200), ("apples-hidden", 32)])
@pytest.mark.parametrize(("preset", "reached"), [("belief", False), ("rl2", True)])
def test_policy_gradients_reach_the_belief_only_on_request(
    tmp_path, small, name, steps, preset, reached
):
    with first_batch(job_in(tmp_path, small, name=name, preset=preset)) as (learner, batch, _):
        assert batch["rewards"].shape == (4, steps)
        assert (gradients(learner, batch, of_task=True)["belief"] > 0) == reached
        assert bool(learner._auxiliary) != reached


@pytest.mark.parametrize(("layer", "weight"), [("lgn", 0), ("lgn", 1), ("dense1", 1)])
def test_the_reconstruction_weight_runs_from_task_to_decoder(tmp_path, coarse, layer, weight):
    loss = {"layer": layer, "weight": weight, "variational": layer == "dense1"}
    with first_batch(job_in(tmp_path, {**coarse, "auxiliary.reconstruction": loss})) as (
        learner,
        batch,
        _,
    ):
        task = gradients(learner, learner.copy_batch(list(range(4))), of_task=True)
        decoder = gradients(learner, batch, of_task=False)
        for name in ("bipolar", layer):
            assert (task[name] > 0, decoder[name] > 0) == (weight == 0, weight == 1)
        assert task["core"] > 0 == decoder["core"]
        first = learner._auxiliary["reconstruction"].item()
        for _ in range(40):
            learner.train(learner.copy_batch(list(range(4))))
        assert learner._auxiliary["reconstruction"].item() < first - 0.05


def test_the_activity_loss_quietens_its_layers_and_frozen_ones_stay(tmp_path, coarse):
    agent = {**coarse, "auxiliary.activity": {"layers": ["lgn"], "weight": 5}}
    with first_batch(job_in(tmp_path, {**agent, "transfer.freeze": ["bipolar"]})) as (learner, *_):
        layers, levels = learner.model.brain.modules_by_layer(), []
        before = {name: layers[name].weight.clone() for name in ("bipolar", "lgn")}
        for _ in range(35):
            learner.train(learner.copy_batch(list(range(4))))
            levels.append(learner._auxiliary["activity"].item())
        assert levels[-1] < levels[0] / 2
        assert [torch.equal(layers[name].weight, was) for name, was in before.items()] == [
            True,
            False,
        ]


def test_activity_is_paid_for_in_training_and_lives_can_be_cut_short(tmp_path, small):
    agent = {**small, "brain.metabolism": {"layers": ["v1"], "satiety_per_tic": 1}}
    with first_batch(job_in(tmp_path, {**agent, "training.life_limit_tics": 40})) as (*_, workers):
        lives = workers.lives
        assert lives.lifespan_mean == 40 and 0.1 < lives.costs["activity"] / lives.tics < 2
    job = job_in(
        tmp_path / "blocks", {**agent, "training.life_limit_tics": 40}, name="apples-reversal"
    )
    with first_batch(job) as (*_, workers):
        assert workers.lives.timed_out == 0  # a life must last to meet a switch
