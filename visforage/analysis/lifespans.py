"""How long agents live, beside the reference foragers."""

import hashlib
import warnings
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import stats

from visforage.analysis.checks import require_lives
from visforage.errors import InputError
from visforage.folders import cache, replacing
from visforage.runs.evaluation import evaluate_policy
from visforage.runs.policies import Policy, ScriptedPolicy
from visforage.runs.recording import Recording
from visforage.world.foragers import reference_foragers
from visforage.world.niche import Niche, ScenarioLike, build_niche

_COLUMNS = ["lives", "lifespan_mean", "lifespan_sem", "timed_out", "nourishment_share"]
_REFERENCE_STEPS = 6000
_SMALLEST_IMAGE = (40, 30)


def survival_curve(recording: Recording) -> pd.DataFrame:
    """The Kaplan-Meier share `alive` after each `tic`, with a 95% band from `low` to `high`.

    A life that timed out or was interrupted is censored: it counts until then, and not as a death.
    """
    lives = recording.lives
    require_lives(len(lives), "A survival curve", 2)
    tics, censored = lives["lifespan_tics"].to_numpy(), (lives["outcome"] != "starved").to_numpy()
    curve = stats.ecdf(stats.CensoredData.right_censored(tics, censored)).sf
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # the band is NaN at 0 and at 1
        band = curve.confidence_interval(method="log-log")
    tic = np.append(0, curve.quantiles)
    shares = {"alive": curve, "low": band.low, "high": band.high}
    table = pd.DataFrame({"tic": tic, **{name: f.evaluate(tic) for name, f in shares.items()}})
    return table.assign(at_risk=len(tics) - np.sort(tics).searchsorted(tic))


def lifespan_summary(recordings: Mapping[str, Recording]) -> pd.DataFrame:
    """A row for each named recording. Lives that timed out count as that long, in tics."""
    rows = []
    for name, recording in recordings.items():
        lives = recording.lives.query("outcome != 'interrupted'")
        tics, timed_out = lives["lifespan_tics"], (lives["outcome"] == "timed out").sum()
        share = (recording.pickups["item_value"] > 0).mean()
        rows.append((name, len(lives), tics.mean(), tics.sem(), timed_out, share))
    return pd.DataFrame(rows, columns=["forager", *_COLUMNS])


def measure_lifespans(
    policies: Mapping[str, Policy], niche: Niche, lives: int, seed: int, **options: Any
) -> pd.DataFrame:
    """Run each named policy in the same fresh worlds. The table is like `lifespan_summary`'s."""
    results = {
        name: evaluate_policy(p, niche, lives, seed, **options) for name, p in policies.items()
    }
    rows = [(name, *(getattr(each, key) for key in _COLUMNS)) for name, each in results.items()]
    return pd.DataFrame(rows, columns=["forager", *_COLUMNS])


def reference_lifespans(
    scenario: ScenarioLike | Recording, lives: int | None = None, seed: int = 0
) -> pd.DataFrame:
    """The reference foragers in a niche, measured once and then read from the cache.

    By default each gets 30 lives, or about 6,000 steps' worth if that is fewer.
    """
    if isinstance(scenario, Recording) and (code := scenario.about.scenario.code):
        raise InputError(
            f"{scenario.path} would run Python code from {code.path}. If you trust it, pass "
            "`recording.about.scenario` in place of the recording."
        )
    niche = build_niche(scenario.about.scenario if isinstance(scenario, Recording) else scenario)
    count, enough = (30, _REFERENCE_STEPS) if lives is None else (lives, None)
    key = f"{version('visforage')} {niche.scenario.model_dump_json()} {count} {enough} {seed}"
    key += niche.scenario.code.path.read_bytes().hex() if niche.scenario.code else ""
    path = cache("references") / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.parquet"
    if not path.exists():
        policies = {
            name: ScriptedPolicy(each, _SMALLEST_IMAGE)
            for name, each in reference_foragers(niche.scenario).items()
        }
        table = measure_lifespans(policies, niche, count, seed, worlds=2, enough_steps=enough)
        with replacing(path) as partial:
            table.to_parquet(partial)
    return pd.read_parquet(path)
