import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from visforage.brain import cores
from visforage.brain.auxiliary import make_losses, next_intake
from visforage.brain.fused import elu_pool
from visforage.brain.model import Brain
from visforage.brain.retina import Adaptation
from visforage.brain.spec import Core
from visforage.errors import InputError
from visforage.folders import shipped
from visforage.runs.config import Machine, Recipe, load_agent_spec
from visforage.settings import names_in
from visforage.training.hardware import speed_up

PRESETS = [name for name in names_in(shipped("configs") / "agents") if "trials" not in name]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def brain_of(preset, overrides=None):
    torch.manual_seed(0)
    return Brain(load_agent_spec(preset, overrides).brain, 0.95)


def senses_for(brain, count):
    width, height = brain.spec.image_size
    return {
        "image": torch.randint(256, (count, height, width, 3), dtype=torch.uint8),
        "satiety": torch.rand(count, 1),
        "intake": torch.rand(count, 1),
        "previous_action": torch.rand(count, 9),
    }


def outputs_and_gradients(brain, senses):
    thought = brain(senses, brain.initial_state(len(senses["image"])))
    (thought.value.sum() + 100 * thought.logits[:, 0].sum()).backward()
    found = [thought.logits, thought.value, *(each.grad for each in brain.parameters())]
    return [each.detach().cpu() for each in found]


def assert_near(found, expected, tolerance):
    for one, other in zip(found, expected, strict=True):
        assert (one - other).norm() <= tolerance * other.norm()


@pytest.mark.parametrize(("preset", "count"), [("paper-ff", 65_927), ("paper-rnn", 270_407)])
def test_the_published_networks_have_their_published_size(preset, count):
    brain = brain_of(preset)
    assert sum(each.numel() for each in brain.parameters()) == count
    shapes = [(16, 40, 53), (32, 13, 17), (32, 13, 17), (64, 3, 4)]
    assert list(brain.spec.retina_shapes().values()) == shapes


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_names_its_layers_and_shares_the_recipe(preset):
    brain = brain_of(preset)
    thought = brain(senses_for(brain, 2), brain.initial_state(2), brain.layer_names)
    assert thought.logits.shape == (2, 9) and list(thought.activity) == brain.layer_names
    for name, shape in brain.spec.retina_shapes().items():
        assert thought.activity[name].shape == (2, *shape)
    spec = load_agent_spec(preset)
    own = {"discount": 0.96, "life_limit_tics": 600} if spec.brain.belief else {}
    assert spec.training == Recipe(**own)
    assert not make_losses(spec.auxiliary, brain)


@pytest.mark.parametrize("given_senses", [[], ["satiety"], ["intake", "previous_action"]])
def test_a_brain_responds_to_its_own_senses_only(given_senses):
    brain = brain_of("default", {"brain.senses": given_senses})
    senses, state = senses_for(brain, 1), brain.initial_state(1)
    for name in ("satiety", "intake", "previous_action"):
        changed = brain({**senses, name: senses[name] + 0.5}, state).value
        assert (changed != brain(senses, state).value) == (name in given_senses)


def test_the_linear_retina_is_linear_up_to_its_max_pooling():
    brain = brain_of("paper-linear")
    a, b = senses_for(brain, 2)["image"].float()
    first, second, mean = brain.retina(torch.stack([a, b, (a + b) / 2]), ["lgn"])["lgn"]
    assert torch.allclose((first + second) / 2, mean, atol=1e-5)


def test_separate_heads_choose_move_and_turn_independently():
    brain = brain_of("paper-ff")
    joint = brain.read_out(100 * torch.randn(1, 32))[0].softmax(1).view(3, 3)
    assert torch.allclose(joint, joint.sum(1, keepdim=True) * joint.sum(0), atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "reach"), [("feedforward", 1), ("stack", 4), ("gru", 7), ("lstm", 7)]
)
def test_a_core_remembers_as_far_as_it_should_and_never_past_a_death(kind, reach):
    core = cores.make_core(5, Core(kind=kind, width=8))
    x = torch.randn(10, 1, 5, requires_grad=True)
    lives_on = torch.ones(10, 1, 1)
    lives_on[2] = 0
    core(x, torch.zeros(1, core.state_size), lives_on)[0][-1].sum().backward()
    assert (x.grad.abs().sum((1, 2)) > 0).tolist() == [False] * (10 - reach) + [True] * reach


@given(seed=st.integers(0, 1000), steps=st.integers(1, 9), agents=st.integers(1, 4))
def test_the_fast_gru_equals_pytorchs_cell(seed, steps, agents):
    torch.manual_seed(seed)
    core = cores.Gru(5, Core(width=6))
    x, state = torch.randn(steps, agents, 5), torch.randn(agents, 6)
    lives_on, weights = (torch.rand(steps, agents, 1) > 0.3).float(), torch.randn(steps, agents, 6)
    inputs = [x.requires_grad_(), state.requires_grad_(), *core.parameters()]
    results = []
    for unroll in (cores.Gru.forward, cores.BaseCore.forward):
        outputs, last = unroll(core, x, state, lives_on)
        loss = (outputs * weights).sum() + last.sum()
        results.append([outputs, last, *torch.autograd.grad(loss, inputs)])
    assert_near(*results, tolerance=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("preset", ["default", "paper-rnn"])
@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 2e-3), (True, 0.2)])
def test_fast_paths_equal_the_plain_float32_model(device, preset, bfloat16, tolerance):
    fast = brain_of(preset)
    plain = copy.deepcopy(fast).to(memory_format=torch.contiguous_format)
    plain.retina.chunk_frames, fast.retina.chunk_frames = 100, 2
    fast.retina.threads = 2 if preset == "paper-rnn" else 1
    speed_up(fast, Machine(bfloat16=bfloat16), device)
    senses = senses_for(fast, 5)
    found = outputs_and_gradients(fast.to(device), {k: v.to(device) for k, v in senses.items()})
    planar = senses["image"].permute(0, 3, 1, 2).contiguous().permute(0, 2, 3, 1).float()
    assert_near(found, outputs_and_gradients(plain, {**senses, "image": planar}), tolerance)


@given(
    shape=st.tuples(*[st.integers(1, 9)] * 4),
    pool=st.integers(1, 4),
    scale=st.sampled_from([1e-4, 1, 30]),
    layout=st.sampled_from([torch.channels_last, torch.contiguous_format]),
)
def test_the_fused_kernels_equal_pytorchs_elu_and_pooling(shape, pool, scale, layout):
    torch.manual_seed(0)
    x = (scale * torch.randn(shape)).contiguous(memory_format=layout).requires_grad_()
    plain = torch.nn.functional.avg_pool2d(torch.nn.functional.elu(x), pool, ceil_mode=True)
    fast, weights = elu_pool(x.clone(), pool), torch.randn_like(plain)
    assert torch.allclose(fast, plain, rtol=1e-5, atol=1e-6 * scale)
    assert torch.equal(elu_pool(x.detach().clone(), pool), fast)
    gradients = [torch.autograd.grad(each, x, weights)[0] for each in (fast, plain)]
    assert torch.allclose(*gradients, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_learning_gets_the_gradient_of_normalising_by_the_batch(seed):
    torch.manual_seed(seed)
    x = (3 * torch.randn(40, 7) + 10 * torch.rand(7)).requires_grad_()
    adaptation, weights = Adaptation(7, renormalise=True), torch.randn(40, 7)
    adaptation.update(x)

    def gradient(y):
        return torch.autograd.grad((weights * y).tanh().sum(), x)[0]

    centred = x - x.mean(0)
    by_batch = gradient(centred / centred.square().mean().sqrt())
    frozen = gradient((x - adaptation.mean) / adaptation.variance.sqrt())
    learning = adaptation(x)
    assert torch.allclose(gradient(learning), by_batch, atol=1e-5)
    # Analyses need each frame's own derivative.
    assert torch.equal(adaptation.eval()(x), learning)
    assert torch.allclose(gradient(adaptation(x)), frozen, atol=1e-5)
    assert not torch.allclose(frozen, by_batch, atol=1e-3)


@pytest.mark.parametrize("renormalise", [True, False])
def test_a_demand_that_adaptation_undoes_moves_the_retina_unless_renormalised(renormalise):
    torch.manual_seed(0)
    offset, adaptation = torch.zeros(7, requires_grad=True), Adaptation(7, renormalise)
    optimiser = torch.optim.SGD([offset], 1)
    for _ in range(300):
        x = torch.randn(64, 7) + offset
        optimiser.zero_grad()
        (adaptation(x) - 1).square().mean().backward()
        optimiser.step()
        adaptation.update(x)
    assert offset.abs().max() < 1e-3 if renormalise else offset.min() > 3


def test_the_default_brain_keeps_pace_with_a_shift_of_its_retina():
    torch.manual_seed(0)
    adaptation = Brain(load_agent_spec("default").brain, 0.99).adaptation
    x = torch.randn(64, len(adaptation.mean))
    for shift in [0] * 200 + [5] * 50:
        adaptation.update(x + shift)
    assert adaptation(x + 5).mean().abs() < 0.05


def test_adaptation_removes_what_every_frame_shares():
    torch.manual_seed(0)
    adaptation, background = Adaptation(50), 100 * torch.rand(50)
    for _ in range(20):
        adaptation.update(background + 0.1 * torch.randn(200, 50))
    out = adaptation(background + 0.1 * torch.randn(1000, 50))
    assert out.mean(0).abs().max() < 0.2 and out.std() == pytest.approx(1, abs=0.05)


@given(seed=st.integers(0, 1000), horizon=st.integers(1, 6))
def test_next_intake_reads_no_further_than_the_life(seed, horizon):
    rng = np.random.default_rng(seed)
    intake, ended = rng.choice([-0.1, 0, 0, 0, 0.3], size=12), rng.random(12) < 0.15
    sign, known = next_intake(torch.tensor(intake)[None], torch.tensor(ended)[None], horizon)
    for step in range(12):
        expected = 0
        for later in range(step, step + horizon):
            if later >= 12 or ended[later] or intake[later]:
                expected = None if later >= 12 or ended[later] else np.sign(intake[later])
                break
        assert (sign[0, step].item() if known[0, step] else None) == expected


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"brain.core.kind": "gur"}, r"brain\.core\.kind: .*Did you mean 'gru'"),
        ({"brain.retina.lgn.chanels": 1}, r"brain\.retina\.lgn\.chanels: .*'channels'"),
        ({"brain.retina.v1.kernel": 9}, r"retina\.v1\.kernel is larger .* at most 7"),
        ({"brain.senses": ["satity"]}, r"Did you mean 'satiety'"),
        ({"brain.image_size": [84, 84]}, r"brain\.image_size: .*\[80, 60\]"),
        ({"training.discount": 1}, r"training\.discount: 1 is impossible\. Use below 1"),
        ({"training.batch_trajectories": 20}, r"Use 16 in place of 20"),
    ],
)
def test_faulty_agents_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        load_agent_spec("default", overrides)
