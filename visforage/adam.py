"""Adam without a `torch.optim.Optimizer`. Making one imports the compiler, which takes seconds."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.optim.adam import adam


@dataclass
class Adam:
    """`state` holds each parameter's step count and moments, from its first step on."""

    beta2: float
    eps: float
    fused: bool = False
    state: dict[Tensor, dict[str, Tensor]] = field(default_factory=lambda: defaultdict(dict))

    @torch.no_grad()
    def step(self, grads: Mapping[Tensor, Tensor], rate: float) -> None:
        """Move each parameter against its gradient."""
        states = [self.state[each] for each in grads]
        for each, state in zip(grads, states, strict=True):
            if not state:
                state["step"] = torch.tensor(0.0)
                state["exp_avg"] = torch.zeros_like(each)
                state["exp_avg_sq"] = torch.zeros_like(each)
        adam(
            list(grads),
            list(grads.values()),
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            foreach=not self.fused,
            fused=self.fused,
            amsgrad=False,
            beta1=0.9,
            beta2=self.beta2,
            lr=rate,
            weight_decay=0,
            eps=self.eps,
            maximize=False,
        )
