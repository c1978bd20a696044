from dataclasses import replace

import pandas as pd
import pytest
import torch

import visforage
from visforage.brain.model import Brain
from visforage.runs.checkpoint import save_checkpoint
from visforage.runs.config import RunConfig, load_agent_spec
from visforage.runs.folder import RunFolder
from visforage.runs.recording import Recording
from visforage.world.niche import build_niche


@pytest.fixture(scope="session")
def make_agent(tmp_path_factory):
    """Save a newly initialised brain as a run, and load it."""

    def make(preset="default", changes=None, scenario="apples", seed=0, name="run"):
        spec, niche = load_agent_spec(preset, changes), build_niche(scenario)
        config = RunConfig(
            seed=seed,
            frames=1,
            stimuli_digest=niche.stimuli_digest,
            scenario=niche.scenario,
            agent=spec,
        )
        run = RunFolder.create(tmp_path_factory.mktemp("agent") / name, config)
        torch.manual_seed(seed)
        brain = Brain(spec.brain, spec.training.discount)
        save_checkpoint(run, 1, {"brain": brain.state_dict()})
        return visforage.load(run.path)

    return make


@pytest.fixture(scope="session")
def agent():
    return visforage.load(visforage.example_run())


@pytest.fixture(scope="session")
def recording(agent, tmp_path_factory):
    """Eight lives of the example agent, cut short at 600 tics, with frames and two layers."""
    layers = [agent.brain.last_retinal_layer, "core"]
    out, limit = tmp_path_factory.mktemp("recording"), {"time_limit_tics": 600}
    return visforage.record(agent, out, lives=8, frames=True, layers=layers, overrides=limit)


@pytest.fixture(scope="session")
def idle(tmp_path_factory):
    out = tmp_path_factory.mktemp("idle")
    return visforage.record(policy="idle", out=out, lives=3, overrides={"arena.item_range": 7000})


@pytest.fixture
def with_tables(idle):
    """A recording of the standard niche whose tables are given as dictionaries of columns."""

    def make(**tables) -> Recording:
        made = replace(idle)
        vars(made).update({name: pd.DataFrame(table) for name, table in tables.items()})
        return made

    return make
