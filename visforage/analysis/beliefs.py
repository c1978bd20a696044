"""What an agent believes: against the exact filter on trial tasks, and the true rule in 3-D."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr
lazy from sklearn.linear_model import LinearRegression
lazy from sklearn.metrics import r2_score
lazy from sklearn.model_selection import GroupKFold, cross_val_predict

from visforage.analysis.checks import TooLittleData, require_lives
from visforage.analysis.population.decoding import decode
from visforage.runs.agent import Agent
from visforage.runs.planning import load_foraging
from visforage.runs.recording import Recording
from visforage.runs.transfer import newborn
from visforage.runs.trial_runs import AgentChooser, play
from visforage.trials.learners.block_filter import BlockFilter
from visforage.trials.tasks.base import Task
from visforage.trials.tasks.foraging import Blocks

_LATENT_MEANS = r"^belief_\d+$"
_MOST_DECODED_STEPS = 4000


def agent_trials(
    agent: Agent,
    task: str | Path | Task | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    episodes: int = 200,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each trial of fresh episodes, by default of the agent's own task.

    It has the choice and reward, the true `p_left` and `p_right`, and the agent's `policy_right`,
    `entropy` (bits), `value`, latents and predictions as they stood before the choice. On block
    tasks, `exact_left` and `exact_right` are the exact filter's predictions from the same history.
    """
    chooser, rules = AgentChooser(agent), load_foraging(task or agent.config.task or {}, overrides)
    table = play(chooser, rules, episodes, seed)
    right = table["policy_right"].astype(float)
    table["entropy"] = (entr(right) + entr(1 - right)) / np.log(2)
    if isinstance(rules, Blocks):
        exact = BlockFilter(rules, episodes).replay(
            table["choice"].to_numpy(), table["reward"].to_numpy()
        )
        table[["exact_left", "exact_right"]] = exact.reshape(-1, 2)
    return table


def untrained(agent: Agent) -> Agent:
    """The same brain, with the weights that it was born with."""
    return replace(agent, brain=newborn(agent.config)[0].eval().requires_grad_(False), frames=0)


def posterior_readout(agents: Mapping[str, Agent], trials: pd.DataFrame) -> pd.DataFrame:
    """The R² of a linear map from each agent's latent means to the exact filter's predictions.

    Every agent is shown the histories in `trials`. The score is on held-out episodes.
    """
    if "exact_left" not in trials:
        raise TooLittleData("This task has no exact filter. Block tasks have one.")
    require_lives(episodes := trials["episode"].nunique(), "A read-out", 5)
    choice, reward = (
        trials[name].to_numpy().reshape(episodes, -1) for name in ("choice", "reward")
    )
    history = np.dstack([1 - choice, choice, reward]).astype(np.float32)
    history = np.concatenate([np.zeros_like(history[:, :1]), history[:, :-1]], 1)
    exact, rows = trials[["exact_left", "exact_right"]], []
    for name, agent in agents.items():
        if not agent.brain.belief:
            raise TooLittleData(f"{name} has no belief to read.")
        seen = list(map(AgentChooser(agent), history.swapaxes(0, 1)))
        columns = {key: np.stack([each[key] for each in seen], 1).ravel() for key in seen[0]}
        latents = pd.DataFrame(columns).filter(regex=_LATENT_MEANS).astype(float)
        guess = cross_val_predict(
            LinearRegression(), latents, exact, groups=trials["episode"], cv=GroupKFold()
        )
        rows.append((name, r2_score(exact, guess)))
    return pd.DataFrame(rows, columns=["agent", "r2"])


def around_switches(trials: pd.DataFrame, before: int = 15, after: int = 25) -> pd.DataFrame:
    """Means at each `lag` from a change of the richer arm, which is lag 0, with SEMs over episodes.

    `chose_new` is the share of choices of the arm that the switch makes richer.
    """
    richer = np.sign(trials["p_right"] - trials["p_left"])
    at = np.flatnonzero(richer * richer.groupby(trials["episode"]).shift() < 0)
    if not len(at):
        raise TooLittleData("The richer arm never changed.")
    lag, origin = np.tile(np.arange(-before, after), len(at)), at.repeat(before + after)
    rows, episode = (origin + lag).clip(0, len(trials) - 1), trials["episode"].to_numpy()
    table = pd.DataFrame(
        {
            "lag": lag,
            "episode": episode[origin],
            "entropy": trials["entropy"].to_numpy()[rows],
            "chose_new": trials["choice"].to_numpy()[rows] == (richer.to_numpy()[origin] > 0),
        }
    )[(episode[rows] == episode[origin]) & (rows == origin + lag)]
    by_lag = table.groupby(["lag", "episode"]).mean().groupby("lag")
    return by_lag.mean().join(by_lag.sem().add_suffix("_sem")).reset_index()


def errors_by_block_age(trials: pd.DataFrame, width: int = 10) -> pd.DataFrame:
    """The share of choices of the poorer arm, by trials since the last switch, in bins of `width`.

    A rise late in long blocks shows an agent that expects a switch, and leaves early.
    """
    richer = trials["p_right"] > trials["p_left"]
    block = (richer != richer.groupby(trials["episode"]).shift()).cumsum()
    age = (trials.groupby(block).cumcount() // width * width).rename("age")
    poorer = (trials["choice"].astype(bool) != richer).groupby(age)
    return poorer.agg(chose_poorer="mean", trials="size").reset_index()


def rule_decoding(recording: Recording, most_pickups: int = 4, seed: int = 0) -> pd.DataFrame:
    """How well a swap's hidden rule decodes from the latent means, by `pickups` so far in the life.

    Each row has its own decoder, scored on held-out lives with both rules equally common, so that
    chance is 0.5. The last row holds every later step too.
    """
    steps = recording.steps.sort_values(["life", "step"])
    latents = steps.filter(regex=_LATENT_MEANS)
    if "rule" not in steps or latents.empty:
        raise TooLittleData("This needs an agent with a belief, in a niche whose looks swap.")
    eaten = steps["nourishment_eaten"] + steps["poison_eaten"]
    so_far = (eaten.groupby(steps["life"]).cumsum() - eaten).clip(upper=most_pickups)
    rows = []
    for count, group in steps.assign(rule=steps["rule"] > 0.5).groupby(so_far):
        group = group.sample(min(len(group), _MOST_DECODED_STEPS), random_state=seed).sort_index()
        if group["life"].nunique() >= 5:
            activity = {"belief": latents.loc[group.index].to_numpy()}
            rows.append(decode(activity, group, ["rule"], seed=seed).assign(pickups=count))
    if not rows:
        raise TooLittleData("Decoding the rule needs at least 5 lives. Record more lives.")
    table = pd.concat(rows, ignore_index=True).rename(columns={"score": "accuracy"})
    return table[["pickups", "accuracy", "null", "null_95", "p", "steps", "note"]]


def pickups_around_switches(recording: Recording, reach: int = 5) -> pd.DataFrame:
    """The nourishment share of the pickups before (-1, -2, ...) and after (1, 2, ...) a switch."""
    if "block" not in recording.steps or not recording.steps["block"].any():
        raise TooLittleData("The hidden rule never changed within a life.")
    steps = recording.steps.sort_values(["life", "step"])
    # A step's variables are read before the rule acts, so a pickup belongs to the next row's block.
    block = steps.groupby("life")["block"].shift(-1).fillna(steps["block"])
    blocks = block.set_axis(pd.MultiIndex.from_frame(steps[["life", "step"]]))
    pickups = recording.pickups.join(blocks, on=["life", "step"]).sort_values(["life", "tic"])
    within = pickups.groupby(["life", "block"])
    ended = pickups["block"] < pickups["life"].map(steps.groupby("life")["block"].max())
    numbers = pd.concat(
        [-1 - within.cumcount(ascending=False)[ended], 1 + within.cumcount()[pickups["block"] > 0]]
    )
    numbers = numbers[numbers.abs() <= reach]
    nourished = (pickups["item_value"] > 0)[numbers.index].groupby(numbers.to_numpy())
    table = nourished.agg(nourishment_share="mean", sem="sem", pickups="size")
    return table.rename_axis("pickup").reset_index()
