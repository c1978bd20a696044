"""Agents that forage to stay alive in a 3-D world, seen through a model retina."""

import gymnasium

from visforage.folders import cache_compiled_code
lazy from visforage.analysis.report.page import analyze
lazy from visforage.runs.agent import load
lazy from visforage.runs.evaluation import evaluate
lazy from visforage.runs.folder import example_run
lazy from visforage.runs.recording import load_recording
lazy from visforage.runs.recording_writer import record
lazy from visforage.studies.results import load_study
lazy from visforage.studies.running import study
lazy from visforage.training.pretraining import pretrain
lazy from visforage.training.supervisor import resume, train
lazy from visforage.viewer.watching import play, watch
lazy from visforage.world.ecology import Mechanism
lazy from visforage.world.environments import ForageVectorEnv
lazy from visforage.world.scenario import load_scenario

cache_compiled_code()
gymnasium.register(
    "visforage/Forage-v0",
    entry_point="visforage.world.environments:ForageEnv",
    vector_entry_point="visforage.world.environments:ForageVectorEnv",
)

__all__ = [
    "ForageVectorEnv",
    "Mechanism",
    "analyze",
    "evaluate",
    "example_run",
    "load",
    "load_recording",
    "load_scenario",
    "load_study",
    "play",
    "pretrain",
    "record",
    "resume",
    "study",
    "train",
    "watch",
]
