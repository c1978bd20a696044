"""`scenario list`, `scenario show` and `scenario build`."""

from pathlib import Path
from typing import Annotated

import typer
lazy import yaml

from visforage.cli.common import Json, Overrides, ScenarioName, emit, parse_overrides
from visforage.errors import InputError
lazy from visforage.folders import replacing, shipped
lazy from visforage.settings import names_in, read_yaml
lazy from visforage.stimuli.sheet import contact_sheet
lazy from visforage.world.niche import build_niche, load_with_stimuli

app = typer.Typer(help="List, inspect and compile scenarios.", no_args_is_help=True)


@app.command("list")
def list_built_in(as_json: Json = False) -> None:
    """List the built-in scenarios, agents and studies."""
    folders = {
        "scenarios": shipped("scenarios"),
        **{kind: shipped("configs") / kind for kind in ("agents", "studies")},
    }
    result = {
        kind: {name: read_yaml(folder / f"{name}.yaml")["description"] for name in names_in(folder)}
        for kind, folder in folders.items()
    }
    lines = []
    for kind, descriptions in result.items():
        lines += [f"{kind}:", *(f"  {name:20}{text}" for name, text in descriptions.items())]
    emit(result, "\n".join(lines), as_json)


@app.command()
def show(
    scenario: ScenarioName,
    out: Annotated[Path | None, typer.Option(help="The sheet. [default: NAME-items.png]")] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Print a scenario's settings, and draw a contact sheet of its items with their values."""
    out = out or Path(f"{Path(scenario).stem}-items.png")
    if out.suffix.lower() != ".png" or not out.parent.is_dir():
        raise InputError(f"--out: {out}: give a name that ends with .png, in a folder that exists.")
    valid, stimuli = load_with_stimuli(scenario, parse_overrides(overrides))
    values: dict[str, list[float]] = {}
    for look, value in valid.pairs():
        values.setdefault(look, []).append(value)
    rows = [
        (
            f"{look}: {', '.join(f'{value:+g}' for value in values.get(look, ())) or 'inedible'}",
            index,
        )
        for index, look in enumerate(stimuli.looks)
    ]
    with replacing(out) as partial:
        contact_sheet(stimuli, rows).save(partial)
    settings = valid.model_dump(mode="json")
    text = yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, allow_unicode=True)
    emit(
        {"scenario": settings, "values": values, "sheet": out},
        f"{text}# Contact sheet: {out}",
        as_json,
    )


@app.command()
def build(scenario: ScenarioName, overrides: Overrides = None, as_json: Json = False) -> None:
    """Check a scenario and compile it into the cache. Other commands do this when they need to."""
    niche = build_niche(scenario, parse_overrides(overrides))
    counts = {kind: sum(map(len, looks.values())) for kind, looks in niche.sprites.items()}
    text = (
        f"{niche.stage}: {counts['training']:,} training and {counts['held-out']:,} held-out images"
    )
    emit(
        {"package": niche.stage, "stimuli_digest": niche.stimuli_digest, "images": counts},
        text,
        as_json,
    )
