"""The run folder: its configuration, its checkpoints and its lock. No PyTorch is needed here."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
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
    def open(cls, path: str | Path, trust_code: bool = False) -> RunFolder:
        """A run that names Python code is refused unless that is trusted."""
        folder = cls(Path(path).expanduser())
        if not folder.config_file.is_file():
            raise InputError(
                f"{path} is not a run: it has no run.yaml. Give the folder that `visforage train` "
                "wrote."
            )
        if not trust_code and (code := folder.read_config().code):
            raise InputError(
                f"{path} would run Python code from {', '.join(str(each.path) for each in code)}. "
                "If you trust it, add --trust-code (in Python, trust_code=True)."
            )
        return folder

    @classmethod
    def create(cls, path: str | Path, config: RunConfig) -> RunFolder:
        """Begin a run in a new or empty folder, with copies of the code and scenery it names."""
        folder = cls(Path(path).expanduser())
        folder.path.mkdir(parents=True, exist_ok=True)
        with folder.locked():
            folder.check_unused()
            settings = config.model_dump(mode="json")
            for name, group in _small_files(settings):
                copy = folder.path / "files" / f"{name}{Path(group['path']).suffix}"
                copy.parent.mkdir(exist_ok=True)
                group["path"] = shutil.copyfile(group["path"], copy).resolve()
            folder.write_config(RunConfig.model_validate(settings))
        return folder

    def check_unused(self) -> None:
        if self.config_file.exists():
            raise InputError(
                f"{self.path} already holds a run. Continue it with "
                f"`visforage resume {self.path}`, or choose another --out."
            )
        if self.path.exists() and any(self.path.iterdir()):
            raise InputError(f"{self.path} is not empty. Choose a new folder with --out.")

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
        # A run that does not store `renormalise` was trained without it.
        layers = Layers().add({"agent": {"brain": {"renormalise": False}}}, "", self.path)
        return layers.add(data, str(self.config_file), self.path).validate(RunConfig)

    def write_config(self, config: RunConfig) -> None:
        settings = config.model_dump(mode="json")
        for _, group in _small_files(settings):
            group["path"] = os.path.relpath(group["path"], self.path.resolve())
        text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
        with replacing(self.config_file) as partial:
            partial.write_text(text, encoding="utf-8")

    def niche(self, overrides: Mapping[str, Any] | None = None) -> Niche:
        """The run's niche, with any changes. Moved image files must be the ones it trained on."""
        config = self.read_config()
        if not config.scenario:
            raise InputError(
                f"{self.path} trained on a trial task, and has no 3-D world. Use `visforage "
                f"evaluate`, `visforage analyze`, or `visforage simulate TASK --model {self.path}`."
            )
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
    def frames_logged(self) -> int:
        """Frames learned from, as of the last second or so of a run in progress."""
        with suppress(OSError, ValueError, IndexError), self.progress_file.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 300))
            return int(file.read().split(b"\n")[-2].partition(b",")[0])
        return 0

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


def _small_files(settings: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each group whose `path` is code or scenery, with a name for its copy."""
    groups = {
        f"retina-{name}": layer["code"]
        for name, layer in settings["agent"]["brain"]["retina"].items()
    }
    if scenario := settings["scenario"]:
        groups |= {
            "niche": scenario["code"],
            **{k: scenario["arena"][k] for k in ("ground", "sky")},
        }
    return ((name, group) for name, group in groups.items() if group)


def example_run() -> Path:
    """The folder of the small trained run that ships with visforage: `default` on `apples`."""
    return shipped("configs") / "example-run"
