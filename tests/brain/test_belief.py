import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence

from visforage.brain.belief import Attention, Belief, Beliefs
from visforage.brain.model import Brain
from visforage.brain.spec import BeliefSpec
from visforage.runs.config import load_agent_spec

STEPS = 12


def experience(seed):
    generator = torch.Generator().manual_seed(seed)
    actions = torch.randint(9, (STEPS + 1, 1), generator=generator)
    return {
        "sight": torch.randn(STEPS, 1, 5, generator=generator),
        "actions": actions[1:],
        "previous_action": torch.nn.functional.one_hot(actions[:-1], 9).float(),
        "intake": torch.randint(-1, 2, (STEPS, 1, 1), generator=generator).float(),
    }


def unroll(belief, lived, ended):
    state = torch.zeros(1, sum(belief.state_sizes))
    return belief(lived["sight"], lived, state, (~ended)[..., None].float())


def losses(belief, lived, ended):
    torch.manual_seed(0)
    following = lived["intake"].roll(-1, 0)[..., 0]
    terms = belief.losses(
        unroll(belief, lived, ended), lived["sight"], lived["actions"], following, ended
    )
    return torch.stack([value for _, value in terms.values()])


@given(death=st.integers(1, STEPS - 4), horizon=st.integers(1, 20))
def test_nothing_crosses_the_end_of_a_life(death, horizon):
    """Each loss is a sum over two lives: swapping in another first life shifts it by an amount that
    does not depend on the second."""
    torch.manual_seed(0)
    belief = Belief(BeliefSpec(width=8, horizon_steps=horizon), sight=5, actions=9)
    ended = torch.zeros(STEPS, 1, dtype=torch.bool)
    ended[[death, -1]] = True

    def spliced(first, second):
        early, late = experience(first), experience(second)
        return {
            name: torch.cat([early[name][: death + 1], late[name][death + 1 :]]) for name in late
        }

    def interaction(ended):
        (a, b), (c, d) = [[losses(belief, spliced(i, j), ended) for j in (2, 3)] for i in (0, 1)]
        return (a - b - c + d).abs()

    (now, before), (other, _) = (unroll(belief, spliced(first, 2), ended) for first in (0, 1))
    assert torch.equal(now.activity()[death + 1 :], other.activity()[death + 1 :])
    assert before.activity()[death + 1, 0].tolist() == pytest.approx([0] * 4 + [0.1] * 4)
    assert len(interaction(ended)) == 3 and interaction(ended).max() < 3e-6
    assert interaction(ended & False).max() > 1e-4  # which would show, were there no end


def test_the_divergence_is_that_of_two_gaussians():
    torch.manual_seed(0)
    first, second = (Beliefs(*torch.randn(2, 7, 3)) for _ in range(2))
    normals = (Normal(each.mean, (each.log_variance / 2).exp()) for each in (first, second))
    assert torch.allclose(first.divergence(second), kl_divergence(*normals).sum(-1), atol=1e-5)


@pytest.mark.parametrize("suffix", ["", "-trials"])
def test_the_controls_are_of_equal_size(suffix):
    brains = [
        Brain(load_agent_spec(name + suffix).brain, 0.9) for name in ("belief", "rl2", "memoryless")
    ]
    assert len({sum(each.numel() for each in brain.parameters()) for brain in brains}) == 1
    assert [brain.spec.remembers for brain in brains] == [True, True, False]


def test_a_belief_scales_what_is_seen_alike_at_every_place():
    torch.manual_seed(0)
    attention = Attention((5, 2, 3), BeliefSpec(attention_channels=4), width=7)
    maps = []
    attention.dense.register_forward_pre_hook(lambda _, given: maps.append(given[0].view(2, 6, 4)))
    seen, beliefs = torch.randn(1, 6, 5).expand(2, -1, -1), torch.randn(2, 8)
    for each in (seen, seen.flip(1)):
        attention(each.flatten(1), beliefs)
    assert torch.allclose(maps[0], maps[1].flip(1), atol=1e-6)
    assert (maps[0][0] - maps[0][1]).abs().max() > 0.1


def test_an_untrained_belief_sees_the_colour_of_what_fills_the_view():
    torch.manual_seed(0)
    brain = Brain(load_agent_spec("belief").brain, 0.9)
    images = torch.randint(256, (200, 60, 80, 3), dtype=torch.uint8)
    images[:100, 30:, 20:60], images[100:, 30:, 20:60] = torch.tensor([[200, 0, 0], [0, 0, 200]])
    with torch.no_grad():
        _, activity = brain.encode({"image": images, "satiety": torch.ones(200, 1)})
        brain.adapt(activity)
        sight = brain.sight(brain.encode({"image": images, "satiety": torch.ones(200, 1)})[1])
    by_colour = sight.view(2, 100, -1).mean(1).var(0, correction=0).sum()
    assert by_colour > 0.7 * sight.var(0).sum()
