"""Muon (Jordan et al. 2024) for hidden weight matrices, and Adam for every other parameter."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from visforage.adam import Adam
from visforage.brain.spec import BeliefSpec
from visforage.runs.config import AgentSpec, Recipe

_MOMENTUM = 0.9
# The spectral norm of a step, as a multiple of the learning rate. A convolution's gradient is an
# average over all positions, so it is less noisy and bears a longer step.
_DENSE_STEP, _CONVOLUTION_STEP = 4, 8
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_WARM_UP_UPDATES = 20
_FINAL_RATE = 0.1


def orthogonalise(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every singular value brought near one.

    `torch.optim.Muon` does this in bfloat16, which many CPUs only emulate, and only for dense
    layers.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    x = matrix / (matrix.norm() + 1e-12)
    # Each iteration multiplies x by a polynomial of its small Gram matrix, so x is touched once.
    gram, product = x @ x.T, None
    for iteration in range(_ITERATIONS):
        factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal().add_(a)
        product = factor if product is None else factor @ product
        if iteration < _ITERATIONS - 1:
            gram = factor @ gram @ factor
    return product @ x


@dataclass
class _Group:
    settings: Recipe | BeliefSpec
    matrices: list[nn.Parameter]
    others: list[nn.Parameter]
    rate: float


class Optimiser:
    """Adam, except on the hidden matrices of a `muon` recipe.

    A belief is a group of its own, with its own step size and its own clip on the gradient.
    """

    def __init__(self, parameters: Mapping[str, nn.Parameter], agent: AgentSpec) -> None:
        self.named, self.recipe = dict(parameters), agent.training
        self._adam = Adam(beta2=0.99, eps=1e-6)
        self.state = self._adam.state  # Muon's momenta go there too
        self._groups = []
        parts: list[Recipe | BeliefSpec | None] = [agent.training, agent.brain.belief]
        for of_belief, settings in enumerate(filter(None, parts)):
            group = _Group(settings, [], [], settings.learning_rate)
            for name, each in parameters.items():
                if each.requires_grad and name.startswith("brain.belief.") == of_belief:
                    (group.matrices if self._is_hidden(name, each) else group.others).append(each)
            self._groups.append(group)

    def schedule(self, updates: int, spent: float) -> float:
        """Warm up over the first updates, and cool down as the budget ends. Returns the rate."""
        cooldown, warm = self.recipe.cooldown, min(1.0, (updates + 1) / _WARM_UP_UPDATES)
        left = min(1.0, max(0.0, 1 - spent) / cooldown) if cooldown else 1.0
        for group in self._groups:
            group.rate = (
                group.settings.learning_rate * warm * (_FINAL_RATE + (1 - _FINAL_RATE) * left)
            )
        return self._groups[0].rate

    @torch.no_grad()
    def step(self) -> None:
        for group in self._groups:
            if members := group.others + group.matrices:
                nn.utils.clip_grad_norm_(members, group.settings.gradient_clip)
            for matrix in group.matrices:
                if matrix.grad is not None:
                    self._muon(matrix, matrix.grad, group.rate)
            self._adam.step(
                {each: each.grad for each in group.others if each.grad is not None}, group.rate
            )

    def _is_hidden(self, name: str, parameter: nn.Parameter) -> bool:
        read_out = name.startswith(("brain.policy.", "brain.value.", "baseline."))
        return self.recipe.optimiser == "muon" and parameter.ndim > 1 and not read_out

    def _muon(self, matrix: Tensor, grad: Tensor, rate: float) -> None:
        if not (state := self.state[matrix]):
            state["momentum"] = torch.zeros_like(matrix)
        momentum = state["momentum"].lerp_(grad, 1 - _MOMENTUM)
        direction = orthogonalise(grad.lerp(momentum, _MOMENTUM).flatten(1))
        size = rate * (_DENSE_STEP if matrix.ndim == 2 else _CONVOLUTION_STEP)
        size *= max(1, len(direction) / direction.shape[1]) ** 0.5
        matrix.mul_(1 - rate * self.recipe.weight_decay).sub_(
            direction.view(matrix.shape), alpha=size
        )

    def tensors(self) -> dict[str, Tensor]:
        """The whole state, by parameter name."""
        return {
            f"{name}/{key}": value
            for name, parameter in self.named.items()
            for key, value in self.state.get(parameter, {}).items()
        }

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        for path, value in tensors.items():
            name, key = path.split("/")
            parameter = self.named[name]
            like = torch.empty_like(value if key == "step" else parameter)
            self.state[parameter][key] = like.copy_(value)
