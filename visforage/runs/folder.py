"""The run folder: its configuration, its checkpoints and its lock. No PyTorch is needed here."""

import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import yaml

from visforage.errors import InputError
from visforage.folders import replacing, shipped
from visforage.runs.config import FORMAT, RunConfig
from visforage.settings import Layers, read_yaml
from visforage.world.niche import Niche, build_niche


@dataclass(frozen=True)
class RunFolder:
    """Holds `run.yaml`, `checkpoints/FRAMES.safetensors`, `progress.csv` and the logs."""

    path: Path

    @classmethod
    def open(cls, path: str | Path) -> "RunFolder":
        folder = cls(Path(path).expanduser())
        if not folder.config_file.is_file():
            raise InputError(
                f"{path} is not a run: it has no run.yaml. Give the folder that `visforage train` "
                "wrote."
            )
        return folder

    @classmethod
    def create(cls, path: str | Path, config: RunConfig) -> "RunFolder":
        """Begin a run in a new or empty folder."""
        folder = cls(Path(path).expanduser())
        folder.path.mkdir(parents=True, exist_ok=True)
        with folder.locked():
            if folder.config_file.exists():
                raise InputError(
                    f"{path} already holds a run. Continue it with `visforage resume {path}`, or "
                    "choose another --out."
                )
            if any(folder.path.iterdir()):
                raise InputError(f"{path} is not empty. Choose a new folder with --out.")
            folder.write_config(config)
        return folder

    @property
    def config_file(self) -> Path:
        return self.path / "run.yaml"

    @property
    def log_file(self) -> Path:
        return self.path / "train.log"

    @property
    def progress_file(self) -> Path:
        return self.path / "progress.csv"

    def read_config(self) -> RunConfig:
        data = read_yaml(self.config_file)
        if data.get("format") != FORMAT:
            raise InputError(
                f"{self.config_file}: format: {data.get('format')!r} is unknown to this release, "
                f"which reads format {FORMAT}. Upgrade visforage."
            )
        return Layers().add(data, str(self.config_file), self.path).validate(RunConfig)

    def write_config(self, config: RunConfig) -> None:
        text = yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
        with replacing(self.config_file) as partial:
            partial.write_text(text, encoding="utf-8")

    def niche(self, overrides: Mapping[str, Any] | None = None) -> Niche:
        """The run's niche, with any changes. Moved image files must be the ones it trained on."""
        config = self.read_config()
        try:
            niche = build_niche(config.scenario, overrides)
        except InputError as error:
            raise InputError(f"{self.config_file}: {error}") from None
        changed = [key for key in overrides or () if key != "stimuli.path"]
        if not changed and niche.stimuli_digest != config.stimuli_digest:
            raise InputError(
                f"{self.config_file}: stimuli.path: {niche.scenario.stimuli.path} does not hold "
                "the images that this run trained on. Point to those with --set stimuli.path=PATH, "
                "or test on other images with --scenario."
            )
        return niche

    def checkpoints(self) -> dict[int, Path]:
        """By frames learned from, oldest first."""
        files = (self.path / "checkpoints").glob("*.safetensors")
        return dict(sorted((int(file.stem), file) for file in files if file.stem.isdecimal()))

    def checkpoint_file(self, frames: int) -> Path:
        return self.path / "checkpoints" / f"{frames:012d}.safetensors"

    @property
    def frames(self) -> int:
        """Frames learned from, as of the latest checkpoint."""
        return max(self.checkpoints(), default=0)

    @property
    def seconds(self) -> float:
        """Time spent learning, as of the latest checkpoint."""
        if not (files := list(self.checkpoints().values())):
            return 0.0
        try:
            with safetensors.safe_open(files[-1], "numpy") as file:
                return float((file.metadata() or {}).get("seconds", 0))
        except safetensors.SafetensorError as error:
            fix = "Remove it to go back to the one before." if len(files) > 1 else "Copy it again."
            raise InputError(f"{files[-1]} is damaged ({error}). {fix}") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only command that writes to this run."""
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"Another command is training {self.path}. Stop it first."
                ) from None
            yield
        finally:
            os.close(descriptor)


def example_run() -> Path:
    """The folder of the small trained run that ships with visforage: `default` on `apples`."""
    return shipped("configs") / "example-run"
