import pytest
import torch

from visforage.runs.config import load_agent_spec
from visforage.training.optimiser import Optimiser, orthogonalise


@pytest.mark.parametrize("shape", [(16, 48), (128, 1120), (384, 128), (1, 30)])
def test_orthogonalising_keeps_directions_and_evens_out_their_sizes(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(0, -1.5, min(shape)) @ right
    inner = left.T @ orthogonalise(matrix) @ right.T
    assert inner.diagonal().min() > 0.6 and inner.diagonal().max() < 1.25
    assert (inner - inner.diagonal().diag()).abs().max() < 0.02


def test_low_rank_and_empty_gradients_stay_bounded():
    torch.manual_seed(0)
    assert orthogonalise(torch.zeros(4, 9)).abs().max() == 0
    rank_one = torch.randn(128, 1) @ torch.randn(1, 1120)
    assert torch.linalg.matrix_norm(orthogonalise(rank_one), 2) < 1.25


@pytest.mark.parametrize("kind", ["muon", "adam"])
def test_a_restored_optimiser_takes_the_same_steps(kind):
    def make():
        torch.manual_seed(0)
        layer = torch.nn.Conv2d(3, 4, 2).to(memory_format=torch.channels_last)
        return layer, Optimiser(
            dict(layer.named_parameters()), load_agent_spec("default", {"training.optimiser": kind})
        )

    def step(layer, optimiser):
        layer.zero_grad()
        loss = (layer(images) - 1).square().mean()
        loss.backward()
        optimiser.step()
        return loss.item()

    first, second = make(), make()
    images = torch.randn(8, 3, 4, 4)
    losses = [step(*first) for _ in range(10)]
    assert losses[-1] < losses[0]
    second[0].load_state_dict(first[0].state_dict())
    second[1].restore({name: each.contiguous() for name, each in first[1].tensors().items()})
    assert [step(*first) for _ in range(3)] == [step(*second) for _ in range(3)]


def test_an_adam_recipe_takes_pytorchs_steps():
    torch.manual_seed(0)
    agent = load_agent_spec("default", {"training.optimiser": "adam"})
    ours, theirs, unused = (torch.nn.Parameter(torch.zeros(3, 4)) for _ in range(3))
    optimisers = (
        Optimiser({"used": ours, "unused": unused}, agent),
        torch.optim.Adam([theirs], agent.training.learning_rate, betas=(0.9, 0.99), eps=1e-6),
    )
    for grad in 1e-5 * torch.randn(20, 3, 4):
        ours.grad, theirs.grad = grad.clone(), grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert ours.all() and torch.allclose(ours, theirs) and not unused.any()


def test_a_belief_has_its_own_step_size_and_clip():
    settings = {"brain.belief": {"learning_rate": 0.01, "gradient_clip": 0.5}}
    named = {name: torch.nn.Parameter(torch.zeros(4)) for name in ("brain.belief.x", "brain.x")}
    optimiser = Optimiser(named, load_agent_spec("belief", settings))
    for each in named.values():
        each.grad = torch.full((4,), 100.0)
    optimiser.schedule(updates=100, spent=0)
    optimiser.step()
    assert [each.grad.norm().item() for each in named.values()] == pytest.approx([0.5, 6])
    assert [-each[0].item() for each in named.values()] == pytest.approx([0.01, 0.0015], rel=1e-3)
