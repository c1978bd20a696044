from dataclasses import replace

import pandas as pd
import pytest

import visforage
from visforage.runs.recording import Recording


@pytest.fixture(scope="session")
def agent():
    return visforage.load(visforage.example_run())


@pytest.fixture(scope="session")
def recording(agent, tmp_path_factory):
    """Eight lives of the example agent, cut short at 600 tics, with frames and two layers."""
    layers = ["v1", "core"]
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
