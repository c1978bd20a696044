"""Checkpoints: flat tensors in the safetensors format, which cannot hold code."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from visforage.errors import InputError
from visforage.folders import PARTIAL, replacing
from visforage.runs.folder import RunFolder

Tensors = dict[str, Tensor]
_KEEP = 2


def save_checkpoint(
    run: RunFolder, frames: int, groups: Mapping[str, Tensors], seconds: float = 0.0
) -> None:
    """Store named groups of tensors and the time spent learning. Only the last two are kept."""
    tensors = {
        f"{group}/{name}": tensor.detach().cpu().contiguous()
        for group, members in groups.items()
        for name, tensor in members.items()
    }
    path = run.checkpoint_file(frames)
    path.parent.mkdir(exist_ok=True)
    for abandoned in path.parent.glob(f"{PARTIAL}*"):  # by a trainer that was killed in mid-save
        abandoned.unlink()
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, {"seconds": str(seconds)}))
    for old in list(run.checkpoints().values())[:-_KEEP]:
        old.unlink()


class Checkpoint:
    """A run's latest checkpoint."""

    def __init__(self, run: RunFolder) -> None:
        if not (files := run.checkpoints()):
            raise InputError(
                f"{run.path} has no checkpoint yet. Train it with `visforage resume {run.path}`."
            )
        self.frames = max(files)
        self.path: Path = files[self.frames]
        self.seconds = run.seconds  # which also refuses a damaged file
        self._tensors = safetensors.torch.load(self.path.read_bytes())

    def group(self, group: str) -> Tensors:
        prefix = f"{group}/"
        return {k.removeprefix(prefix): v for k, v in self._tensors.items() if k.startswith(prefix)}

    def restore(self, group: str, module: nn.Module) -> None:
        try:
            module.load_state_dict(self.group(group))
        except RuntimeError as error:
            raise InputError(
                f"{self.path} does not fit the agent in run.yaml. Undo any edit to it. {error}"
            ) from None
