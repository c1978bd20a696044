"""Agents that forage to stay alive in a 3-D world, seen through a model retina."""

from importlib import import_module
from typing import Any

import gymnasium

from visforage.folders import cache_compiled_code

cache_compiled_code()
gymnasium.register(
    "visforage/Forage-v0",
    entry_point="visforage.world.environments:ForageEnv",
    vector_entry_point="visforage.world.environments:ForageVectorEnv",
)

# Imported on first use, so that importing visforage loads neither PyTorch nor an engine.
_PUBLIC = {
    "train": "training.supervisor",
    "resume": "training.supervisor",
    "pretrain": "training.pretraining",
    "study": "studies.running",
    "load_study": "studies.results",
    "Mechanism": "world.ecology",
    "load": "runs.agent",
    "example_run": "runs.folder",
    "watch": "viewer.watching",
    "play": "viewer.watching",
    "evaluate": "runs.evaluation",
    "record": "runs.recording_writer",
    "load_recording": "runs.recording",
    "analyze": "analysis.report.page",
    "load_scenario": "world.scenario",
    "ForageVectorEnv": "world.environments",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'visforage' has no attribute {name!r}")
    return getattr(import_module(f"visforage.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
