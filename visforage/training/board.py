"""TensorBoard's event files, written at once: a failing background writer can block its callers."""

import math
import os
import time
from collections.abc import Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from visforage.folders import naming


class Board:
    """Scalars from `first_step` on. TensorBoard hides any that were logged beyond it before."""

    def __init__(self, folder: Path, first_step: int) -> None:
        folder.mkdir(exist_ok=True)
        self.path = folder / f"events.out.tfevents.{time.time():.6f}.{os.getpid()}"
        self._append(file_version="brain.Event:2")
        self._append(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def add(self, scalars: Mapping[str, float], step: int) -> None:
        values = [
            Summary.Value(tag=tag, simple_value=x) for tag, x in scalars.items() if math.isfinite(x)
        ]
        self._append(step=step, summary=Summary(value=values))

    def _append(self, **fields: object) -> None:
        with naming(self.path), self.path.open("ab") as file:
            RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
