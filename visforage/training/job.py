"""What the supervisor asks of the trainer process, and what the trainer reports back."""

from dataclasses import dataclass
from typing import NamedTuple

from visforage.runs.config import RunConfig
from visforage.runs.folder import RunFolder
from visforage.runs.planning import Habitat
from visforage.world.tally import Tally


@dataclass(frozen=True)
class Job:
    """Train a run from its latest checkpoint until its budget is spent."""

    run: RunFolder
    config: RunConfig
    habitat: Habitat


class Report(NamedTuple):
    """Sent about once a second while learning goes on."""

    frames: int
    spent: float
    """The fraction of the budget."""
    timed_frames: int
    """Frames learned from in `timed_seconds`, which begin after the first learning step."""
    timed_seconds: float
    lives: Tally
    """Those that ended since the last report."""
    scalars: dict[str, float]


class Failure(NamedTuple):
    """Sent when the trainer gives up."""

    message: str
    retry: bool
    """Whether a fresh start from the last checkpoint may succeed."""
