"""Choice tables: from a user's columns to the recordings that learning rules read."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from visforage.errors import InputError
from visforage.stimuli.drawn import DIMENSIONS, DRAWINGS, FEATURES
from visforage.trials.learners.choice_model import (
    AFTER,
    BEFORE,
    CHOICE,
    ENDED,
    REWARD,
    Family,
    Shape,
)
from visforage.trials.learners.encounters import FEATURED_LOOKS, LOOKS
from visforage.trials.learners.features import STIMULI
from visforage.trials.learners.temporal_difference import STATES
from visforage.trials.sheets import Sheet, number, read_sheet
from visforage.trials.tasks.stimulus import (
    MAX_GAME_TRIALS,
    PATTERNS,
    PLACE_VALUES,
    SIZES,
)

SUBJECT_COLUMNS = ("subject", "subject_id", "participant", "workerId", "mouse", "animal")
RECORDING_COLUMNS = ("recording", "session", "session_id", "game")
ENCOUNTER_COLUMNS = ("look", "eaten", "nourished")
MAX_STATES, MAX_ACTIONS = 1000, 20
_TRUTH = {"false": 0, "true": 1, "no": 0, "yes": 1}
_SIDES = {"left": 0, "right": 1, "l": 0, "r": 1, "false": 0, "true": 1}
_UNSET = ("", "na", "nan")


class Recording(NamedTuple):
    """Trials over which learning carries on, in the columns of `choice_model`."""

    trials: np.ndarray
    shape: Shape


@dataclass(frozen=True)
class Group:
    """The recordings that share one fit, and the values of the columns that define them."""

    key: dict[str, str]
    recordings: list[Recording]

    @property
    def trials(self) -> np.ndarray:
        """Every recording's trials, end to end."""
        return np.concatenate([recording.trials for recording in self.recordings])

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.key.items()) or "all trials"


def _whole(cell: str, allowed: range, words: dict[str, int] | None = None) -> int | None:
    value = number(cell, words)
    return int(value) if value is not None and value % 1 == 0 and int(value) in allowed else None


def _reward(cell: str) -> float | None:
    value = number(cell, _TRUTH)
    return value if value is not None and 0 <= value <= 1 else None


def _flags(sheet: Sheet, name: str) -> list[int]:
    return sheet.parse(name, partial(_whole, allowed=range(2), words=_TRUTH), "Use 0 or 1.")


def _two_arms(sheet: Sheet, choice: str, reward: str, trials: np.ndarray) -> None:
    trials[:, CHOICE] = sheet.parse(
        choice,
        partial(_whole, allowed=range(2), words=_SIDES),
        "Use 0 or left, and 1 or right. If it means no response, give it to --no-response.",
    )
    trials[:, REWARD] = sheet.parse(reward, _reward, "Use true, false, or scale rewards to 0-1.")


def _states(sheet: Sheet, choice: str, reward: str, trials: np.ndarray) -> None:
    for column, name, limit in (
        (CHOICE, choice, MAX_ACTIONS),
        (BEFORE, "state", MAX_STATES),
        (AFTER, "next_state", MAX_STATES),
    ):
        read = partial(_whole, allowed=range(limit))
        trials[:, column] = sheet.parse(name, read, f"Use a whole number from 0 to {limit - 1}.")
    trials[:, REWARD] = sheet.parse(reward, number, "Use a number, with a point for decimals.")
    if sheet.find("terminated"):
        trials[:, ENDED] = _flags(sheet, "terminated")


def _patterns(sheet: Sheet, stage: str) -> np.ndarray:
    """Digits by (row, dimension), 0 where a cell is empty."""
    digits = []
    for dimension, features in zip(DIMENSIONS, FEATURES, strict=True):
        words = {word: n for n, word in enumerate(features)} | dict.fromkeys(_UNSET, -1)

        def read(cell: str, words: dict[str, int] = words) -> int | None:
            return words.get(cell.casefold(), _whole(cell, range(3)))

        fix = f"Use 0-2 or {', '.join(features)}, or leave it empty."
        digits.append(sheet.parse(f"{stage}_{dimension}", read, fix))
    return np.transpose(digits) + 1


def _stimuli(sheet: Sheet, reward: str, trials: np.ndarray, games: list[list[int]]) -> None:
    selected, built = _patterns(sheet, "selected"), _patterns(sheet, "built")
    outcomes = dict.fromkeys(_UNSET, -1) | _TRUTH
    rewards = np.array(
        sheet.parse(
            reward, lambda c: outcomes.get(c.casefold(), _whole(c, range(2))), "Use 0 or 1."
        )
    )
    unknown = (built == 0).any(axis=1) | (rewards < 0)
    unknown[[game[-1] for game in games]] = False  # nothing depends on a game's last outcome
    for faulty, message in (
        (unknown, f"the stimulus or {reward} is missing. Fill it in, or delete the row."),
        (((selected != built) & (selected * built > 0)).any(axis=1), "differs from the selection."),
    ):
        if faulty.any():
            raise sheet.fault(int(faulty.argmax()), "built_*", message)
    trials[:, CHOICE], trials[:, REWARD] = selected @ PLACE_VALUES, rewards.clip(0)
    trials[:, AFTER] = built.clip(1) @ PLACE_VALUES
    told = np.array(_flags(sheet, "informed"), bool)
    if told.any():
        name = sheet.require("dimensions", "numRelevantDimensions")
        read = partial(_whole, allowed=range(1, 4))
        trials[told, BEFORE] = sheet.where(told).parse(name, read, "Use 1, 2 or 3.")
    for game in games:
        changed = trials[game, BEFORE] != trials[game[0], BEFORE]
        if len(game) > MAX_GAME_TRIALS or changed.any():
            raise sheet.fault(
                game[changed.argmax() or MAX_GAME_TRIALS],
                "game",
                f"a game has one announcement and at most {MAX_GAME_TRIALS} trials. "
                "Name the column that tells games apart with --recording.",
            )


def _encounters(sheet: Sheet, features: bool, trials: np.ndarray) -> None:
    trials[:, CHOICE] = eaten = np.array(_flags(sheet, "eaten"), bool)
    trials[eaten, REWARD] = _flags(sheet.where(eaten), "nourished")
    looks = sheet.parse("look", lambda cell: cell.casefold() or None, "Fill it in.")
    trials[:, BEFORE] = pd.factorize(np.array(looks))[0]
    if sheet.find("decided"):
        trials[:, ENDED] = np.logical_not(_flags(sheet, "decided"))
    if features:
        numbers = PATTERNS[len(DIMENSIONS) == SIZES] @ PLACE_VALUES
        patterns = dict(zip(DRAWINGS["features"], numbers, strict=True))
        fix = "This model needs looks such as red-square-dots. Fit rescorla-wagner instead."
        trials[:, AFTER] = sheet.parse("look", lambda cell: patterns.get(cell.casefold()), fix)


def _labels(sheet: Sheet, names: Sequence[str]) -> list[tuple[str, ...]]:
    def plain(cell: str) -> str | None:
        return unicodedata.normalize("NFKC", cell) or None

    def counted(cell: str) -> str | None:
        return None if (life := _whole(cell, range(2**63))) is None else str(life)

    columns = [
        sheet.parse(name, counted, "Use a whole number.")
        if name.casefold() == "life"
        else sheet.parse(name, plain, "Fill it in.")
        for name in names
    ]
    return list(zip(*columns, strict=True)) or [()] * len(sheet.rows)


def _check_order(sheet: Sheet, recordings: list[list[int]]) -> None:
    """Rows that are sorted wrongly, or recordings run together, would be fitted without a sign."""
    if name := sheet.find("trial", "valid_trial"):
        counts = np.array([number(cell) for cell in sheet.text(name)], float)
        for rows in recordings:
            if (backwards := np.diff(counts[rows]) <= 0).any():
                raise sheet.fault(
                    rows[backwards.argmax() + 1],
                    name,
                    "the count does not rise. Sort the rows by trial, or name the column that "
                    "tells recordings apart with --recording. If it counts within blocks, "
                    "rename it.",
                )


def _answered(sheet: Sheet, choice: str, no_response: Sequence[object]) -> Sheet:
    def meaning(cell: str) -> float | str:
        return cell.casefold() if (value := number(cell)) is None else value

    codes = {meaning(str(code).strip()) for code in no_response}
    return sheet.where(meaning(cell) not in codes for cell in sheet.text(choice))


def read_choices(
    table: str | Path | pd.DataFrame,
    family: Family,
    *,
    choice: str | None = None,
    reward: str | None = None,
    recording: str | None = None,
    by: Sequence[str] | None = None,
    no_response: Sequence[object] = (),
) -> list[Group]:
    """Split a table into groups, `by` default its subjects or else its recordings.

    Learning restarts wherever the subject, the recording or a column in `by` differs.
    """
    choice, reward = (
        choice or ("selected_color" if family is STIMULI else "choice"),
        reward or "reward",
    )
    fix = "" if family is STIMULI else "Name the columns with --choice and --reward."
    if embodied := family in (LOOKS, FEATURED_LOOKS):
        _, choice, reward = ENCOUNTER_COLUMNS
    sheet = read_sheet(table, [choice, reward], fix)
    if no_response:
        sheet = _answered(sheet, choice, no_response)
    if not sheet.rows:
        raise InputError(f"{sheet.source}: there is no answered trial below the header.")

    subject = sheet.find(*SUBJECT_COLUMNS)
    recording = sheet.require(recording) if recording else sheet.find(*RECORDING_COLUMNS)
    episode = sheet.find(
        "life" if embodied else "episode"
    )  # a task with states outlasts an episode
    grouping = [*filter(None, [subject or recording])] if by is None else [*map(sheet.require, by)]
    restarts = [
        *grouping,
        *filter(None, [subject, recording, None if family is STATES else episode]),
    ]
    rows_of = defaultdict(list)
    for row, label in enumerate(_labels(sheet, restarts)):
        rows_of[label].append(row)

    trials = np.zeros((len(sheet.rows), ENDED + 1))
    if family is STIMULI:
        _stimuli(sheet, reward, trials, list(rows_of.values()))
    elif embodied:
        _encounters(sheet, family is FEATURED_LOOKS, trials)
    else:
        (_states if family is STATES else _two_arms)(sheet, choice, reward, trials)
    if not (family is STATES and episode):
        _check_order(sheet, list(rows_of.values()))
    actions = len(PATTERNS) if family is STIMULI else max(2, int(trials[:, CHOICE].max()) + 1)
    states = int(trials[:, [BEFORE, AFTER]].max()) + 1

    groups = defaultdict(list)
    for label, rows in rows_of.items():
        shape = Shape(actions, states, len(rows))
        groups[label[: len(grouping)]].append(Recording(trials[rows], shape))
    return [Group(dict(zip(grouping, key, strict=True)), found) for key, found in groups.items()]
