"""Cores. Each maps (steps, agents, inputs) and a flat state to outputs and the next state."""

import torch
from torch import Tensor, nn

from visforage.brain.retina import initialise
from visforage.brain.spec import Core


class BaseCore(nn.Module):
    """A core that is defined by one step. A state of zeros is that of a newborn agent."""

    state_size: int

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def forward(self, x: Tensor, state: Tensor, lives_on: Tensor) -> tuple[Tensor, Tensor]:
        """`lives_on` (steps, agents, 1) is 0 where a life ends, which clears the state after it."""
        outputs = []
        for x_now, lives_on_now in zip(x, lives_on, strict=True):
            output, state = self.step(x_now, state)
            outputs.append(output)
            state = state * lives_on_now
        return torch.stack(outputs), state


class Feedforward(BaseCore):
    state_size = 1  # the trainer cannot store an empty state

    def __init__(self, inputs: int, spec: Core) -> None:
        super().__init__()
        self.layer = nn.Linear(inputs, spec.width)
        initialise(self.layer, 1.0)

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return self.layer(x).tanh(), state

    def forward(self, x: Tensor, state: Tensor, lives_on: Tensor) -> tuple[Tensor, Tensor]:
        return self.step(x, state)


class Stack(BaseCore):
    def __init__(self, inputs: int, spec: Core) -> None:
        super().__init__()
        self.state_size = inputs * (spec.frames - 1)
        self.layer = nn.Linear(inputs * spec.frames, spec.width)
        initialise(self.layer, 1.0)

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        frames = torch.cat([x, state], -1)
        return self.layer(frames).tanh(), frames[:, : self.state_size]


class Gru(BaseCore):
    def __init__(self, inputs: int, spec: Core) -> None:
        super().__init__()
        self.state_size = spec.width
        self.cell = nn.GRUCell(inputs, spec.width)

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        state = self.cell(x, state)
        return state, state

    def forward(self, x: Tensor, state: Tensor, lives_on: Tensor) -> tuple[Tensor, Tensor]:
        cell = self.cell
        driven = nn.functional.linear(x, cell.weight_ih, cell.bias_ih)
        outputs = _GruScan.apply(driven, state, lives_on, cell.weight_hh, cell.bias_hh)
        return outputs, outputs[-1] * lives_on[-1]


class _GruScan(torch.autograd.Function):
    """`nn.GRUCell` over a sequence, with only the truly sequential work inside the loops."""

    @staticmethod
    def forward(
        ctx: torch.autograd.function.FunctionCtx,
        driven: Tensor,
        state: Tensor,
        lives_on: Tensor,
        weight: Tensor,
        bias: Tensor,
    ) -> Tensor:
        width = state.shape[1]
        recurrent = bias.expand_as(driven).clone(memory_format=torch.contiguous_format)
        recurrent[..., : 2 * width] += driven[..., : 2 * width]
        reset, update, memory = recurrent.split(width, -1)
        candidate = driven[..., 2 * width :].clone(memory_format=torch.contiguous_format)
        outputs = torch.empty_like(candidate)
        transposed, previous = weight.T.contiguous(), state
        gates = recurrent[..., : 2 * width]
        for total, both, r, z, m, n, output, keep in zip(
            recurrent, gates, reset, update, memory, candidate, outputs, lives_on, strict=True
        ):
            total.addmm_(previous, transposed)
            both.sigmoid_()
            torch.lerp(n.addcmul_(r, m).tanh_(), previous, z, out=output)
            previous = output * keep
        ctx.save_for_backward(recurrent, candidate, outputs, state, lives_on, weight)
        return outputs

    @staticmethod
    def backward(ctx: torch.autograd.function.FunctionCtx, grad: Tensor) -> tuple:
        recurrent, n, outputs, state, lives_on, weight = ctx.saved_tensors  # type: ignore[attr-defined]
        r, z, m = recurrent.chunk(3, -1)
        previous = torch.cat([state[None], (outputs * lives_on)[:-1]])
        # How the output moves with the input to the candidate, and to each of the three gates.
        by_candidate = (1 - z) * (1 - n * n)
        by_gate = torch.stack(
            [by_candidate * m * r * (1 - r), (previous - n) * z * (1 - z), by_candidate * r], 2
        )
        grad = grad.clone(memory_format=torch.contiguous_format)
        grad_recurrent = by_gate.flatten(2)  # a view, scaled step by step below
        carried = torch.zeros_like(state)
        steps = zip(grad, grad[:, :, None], by_gate, grad_recurrent, z, lives_on, strict=True)
        for now, now_by_gate, gates, flat, update, keep in reversed(list(steps)):
            now.addcmul_(carried, keep)
            gates.mul_(now_by_gate)
            carried = (now * update).addmm_(flat, weight)
        grad_driven = torch.cat([by_gate[:, :, :2].flatten(2), grad * by_candidate], -1)
        grad_weight = grad_recurrent.flatten(0, 1).T @ previous.flatten(0, 1)
        return grad_driven, carried, None, grad_weight, grad_recurrent.sum((0, 1))


class Lstm(BaseCore):
    def __init__(self, inputs: int, spec: Core) -> None:
        super().__init__()
        self.state_size = 2 * spec.width
        self.cell = nn.LSTMCell(inputs, spec.width)

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output, memory = self.cell(x, state.chunk(2, -1))
        return output, torch.cat([output, memory], -1)


def make_core(inputs: int, spec: Core) -> BaseCore:
    kinds = {"feedforward": Feedforward, "stack": Stack, "gru": Gru, "lstm": Lstm}
    return kinds[spec.kind](inputs, spec)
