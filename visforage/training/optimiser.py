"""Muon (Jordan et al. 2024) for hidden weight matrices, and Adam for every other parameter."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from visforage.runs.config import Recipe

_MOMENTUM = 0.9
# The spectral norm of a step, as a multiple of the learning rate. A convolution's gradient is an
# average over all positions, so it is less noisy and bears a longer step.
_DENSE_STEP, _CONVOLUTION_STEP = 4, 8
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5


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


class Optimiser(torch.optim.Adam):
    """Adam, except on the hidden matrices of a `muon` recipe."""

    def __init__(self, parameters: Mapping[str, nn.Parameter], recipe: Recipe) -> None:
        self.named = dict(parameters)
        self.weight_decay = recipe.weight_decay
        hidden = {
            name
            for name, parameter in parameters.items()
            if recipe.optimiser == "muon"
            and parameter.ndim > 1
            and name.split(".")[:2] not in (["brain", "policy"], ["brain", "value"])
        }
        self.matrices = [each for name, each in parameters.items() if name in hidden]
        others = [each for name, each in parameters.items() if name not in hidden]
        super().__init__(others, recipe.learning_rate, betas=(0.9, 0.99), eps=1e-6, foreach=True)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        super().step()
        rate = self.param_groups[0]["lr"]
        for matrix in self.matrices:
            if matrix.grad is None:
                continue
            if not (state := self.state[matrix]):
                state["momentum"] = torch.zeros_like(matrix)
            momentum = state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = orthogonalise(matrix.grad.lerp(momentum, _MOMENTUM).flatten(1))
            size = rate * (_DENSE_STEP if matrix.ndim == 2 else _CONVOLUTION_STEP)
            size *= max(1, len(direction) / direction.shape[1]) ** 0.5
            matrix.mul_(1 - rate * self.weight_decay).sub_(direction.view(matrix.shape), alpha=size)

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
