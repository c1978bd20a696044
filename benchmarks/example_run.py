"""Train the example run that ships with visforage again, and replace it.

    python benchmarks/example_run.py [RUN]

With RUN, that run is shipped and nothing is trained. The optimiser's state and the logs are left
out, which keeps the folder near 1 MB.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import visforage
from visforage.runs.checkpoint import save_checkpoint
from visforage.runs.folder import RunFolder


def ship(run: str | Path) -> None:
    agent = visforage.load(run)
    history, seconds = agent.run.progress_file.read_bytes(), agent.run.seconds
    shutil.rmtree(visforage.example_run())
    example = RunFolder.create(visforage.example_run(), agent.config)
    save_checkpoint(example, agent.frames, {"brain": agent.brain.state_dict()}, seconds)
    example.progress_file.write_bytes(history)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        ship(
            sys.argv[1]
            if sys.argv[1:]
            else visforage.train("apples", frames=2_000_000, seed=1, out=folder).run
        )
