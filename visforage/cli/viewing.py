"""`watch` and `play`."""

from pathlib import Path
from typing import Annotated

import typer

from visforage.cli.common import (
    Exemplars,
    Json,
    OtherScenario,
    Overrides,
    PolicyName,
    ScenarioName,
    Seed,
    TrustCode,
    emit,
    parse_overrides,
)
lazy from visforage.viewer import watching

Seconds = Annotated[float | None, typer.Option(help="Stop after this much of the world's time.")]


def watch(
    run: Annotated[Path | None, typer.Argument(help="A run folder. [default: the example]")] = None,
    video: Annotated[Path | None, typer.Option(help="Write this .mp4; needs no display.")] = None,
    seconds: Seconds = None,
    policy: PolicyName = None,
    scenario: OtherScenario = None,
    seed: Seed = 0,
    exemplars: Exemplars = None,
    overrides: Overrides = None,
    trust_code: TrustCode = False,
    as_json: Json = False,
) -> None:
    """Watch an agent forage, in a window or as a video."""
    path = watching.watch(
        run,
        video=video,
        seconds=seconds,
        policy=policy,
        scenario=scenario,
        overrides=parse_overrides(overrides),
        seed=seed,
        exemplars=exemplars,
        trust_code=trust_code,
    )
    if path or as_json:
        emit({"video": path}, f"Wrote {path}", as_json)


def play(
    scenario: ScenarioName,
    seconds: Seconds = None,
    record: Annotated[Path | None, typer.Option(help="A new folder for a recording.")] = None,
    seed: Seed = 0,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Forage yourself, with the arrow keys."""
    tally = watching.play(
        scenario, seconds=seconds, overrides=parse_overrides(overrides), seed=seed, record=record
    )
    result = {
        "lives": tally.lives,
        "lifespan_mean": tally.lifespan_mean,
        "nourishment_share": tally.nourishment_share,
        "pickups": {kind.name: count for kind, count in tally.pickups.items()},
    }
    text = f"Lives finished: {tally.lives}. Mean lifespan: {tally.lifespan_mean:,.0f} tics."
    emit(result, text if tally.lives else "No life was played to its end.", as_json)
