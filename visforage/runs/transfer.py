"""A brain's first weights: fresh, or in part copied from another run."""

import torch
from torch import nn

from visforage.brain.auxiliary import make_losses
from visforage.brain.model import Brain
from visforage.errors import InputError
from visforage.runs.checkpoint import Checkpoint
from visforage.runs.config import RunConfig
from visforage.runs.folder import RunFolder


def newborn(config: RunConfig) -> tuple[Brain, nn.ModuleDict]:
    """The brain that the seed gives, with any layers frozen, and its auxiliary losses."""
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers are left alone
        torch.manual_seed(config.seed)
        brain = Brain(config.agent.brain, config.agent.training.discount)
        for name in config.agent.transfer.freeze:
            brain.modules_by_layer()[name].requires_grad_(False)
        return brain, make_losses(config.agent.auxiliary, brain)


def inherit(brain: Brain, config: RunConfig) -> None:
    """Copy in the layers that `transfer` names. Only tensors are read: no code of that run runs."""
    transfer = config.agent.transfer
    if not transfer.path:
        return
    donor = RunFolder.open(transfer.path, trust_code=True)
    given, theirs = Checkpoint(donor).group("brain"), donor.read_config().agent.brain
    wanted: dict[str, tuple[nn.Module, str]] = {"the whole brain": (brain, "")}
    if transfer.layers:
        theirs.check_layers(f"transfer.layers: {transfer.path}", transfer.layers)
        prefixes = [f"retina.convolutions.{n}." for n in range(len(theirs.retina))]
        prefixes += [*(f"dense.{n}." for n in range(len(theirs.dense))), "core.", "belief."]
        places, modules = (
            dict(zip(theirs.layer_names, prefixes, strict=False)),
            brain.modules_by_layer(),
        )
        wanted = {name: (modules[name], places[name]) for name in transfer.layers}
    for name, (module, prefix) in wanted.items():
        tensors = {k.removeprefix(prefix): v for k, v in given.items() if k.startswith(prefix)}
        try:
            module.load_state_dict(tensors)
        except RuntimeError as error:
            raise InputError(
                f"transfer: {name} of {transfer.path} has another shape. Give it the same "
                f"settings, or name the layers that match in transfer.layers. {error}"
            ) from None
