"""Record an agent, run every section, and write the page and its tables."""

import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import pandas as pd
from threadpoolctl import threadpool_limits

from visforage.analysis.beliefs import agent_trials
from visforage.analysis.lifespans import reference_lifespans
from visforage.analysis.report import coding_sections, sections, trial_sections
from visforage.analysis.report.document import Document
from visforage.analysis.report.subject import Subject
from visforage.analysis.report.trial_sections import TrialSubject
from visforage.runs.agent import Agent, load
from visforage.runs.planning import Habitat, load_foraging
from visforage.runs.recording import About
from visforage.runs.recording_writer import record
from visforage.world.niche import Niche, ScenarioLike, build_niche

_MOST_LIVES = 100
_ENOUGH_STEPS = 6000
_EPISODES = 200
SECTIONS = [*sections.SECTIONS, *coding_sections.SECTIONS]


@dataclass(frozen=True, repr=False)
class Report:
    """What `analyze` wrote."""

    path: Path
    """The page. Its tables lie beside it, in `tables/`."""
    lives: int
    steps: int
    tables: dict[str, pd.DataFrame]
    skipped: dict[str, str]
    """For each section that had too little data, the cause."""

    def __repr__(self) -> str:
        return f"<Report {self.path}: {self.lives:,} lives, {len(self.tables)} tables>"


def analyze(
    run: str | Path | Agent,
    out: str | Path | None = None,
    *,
    lives: int | None = None,
    scenario: ScenarioLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    seed: int = 0,
    exemplars: str | None = None,
    trust_code: bool = False,
    on_progress: Callable[[str], None] = lambda stage: None,
) -> Report:
    """Write `index.html` and `tables/*.csv` in `out`, by default the run's `report/`.

    By default it records up to 100 fresh lives, and begins none after 6,000 steps; on a trial
    task, 200 episodes. An earlier report in `out` is replaced; any other file there is left alone.
    """
    agent = run if isinstance(run, Agent) else load(run, trust_code)
    spec, training = agent.brain.spec, agent.config.agent.training
    habitat: Habitat
    if agent.config.task:
        habitat = load_foraging(cast(str, scenario) or agent.config.task, overrides)
    else:
        habitat = build_niche(scenario, overrides) if scenario else agent.run.niche(overrides)
    document = Document(agent.run.path / "report" if out is None else Path(out).expanduser())
    layers = [" × ".join(map(str, spec.image_size)) + " pixels"] * bool(
        spec.retina
    ) + spec.layer_names
    facts = {
        "Brain": f"{' → '.join(layers)}; {spec.core.kind} core",
        "Other senses": ", ".join(spec.senses) or "none",
        "Training": f"{agent.frames:,} frames, discount {training.discount} a step",
    }
    # A small brain's matrices are too small to share out, and idle threads slow the rest down.
    with threadpool_limits(None if spec.heavy else 1):
        on_progress("Recording")
        if isinstance(habitat, Niche):
            about = _of_lives(document, agent, habitat, lives, seed, exemplars, on_progress)
            lives, steps, scenario = about.lives, about.steps, habitat.scenario
            facts["Niche"] = (
                f"{scenario.description or scenario.stimuli.source} ({about.exemplars} exemplars)"
            )
            facts["Data"] = f"{lives:,} fresh lives, {steps:,} steps of {scenario.step_tics} tics"
        else:
            trials = agent_trials(agent, habitat, episodes=(lives := lives or _EPISODES), seed=seed)
            document.fill(
                trial_sections.SECTIONS, TrialSubject(agent, habitat, trials, seed), on_progress
            )
            facts["Task"] = habitat.kind
            facts["Data"] = f"{lives:,} fresh episodes, {(steps := len(trials)):,} trials"
    document.write(agent.run.path.resolve().name, facts | {"Seed": str(seed)})
    return Report(document.path, lives, steps, document.tables, document.skipped)


def _of_lives(
    document: Document,
    agent: Agent,
    niche: Niche,
    lives: int | None,
    seed: int,
    exemplars: str | None,
    on_progress: Callable[[str], None],
) -> About:
    count, enough = (_MOST_LIVES, _ENOUGH_STEPS) if lives is None else (lives, None)
    worlds: dict[str, Any] = {"scenario": niche, "seed": seed, "exemplars": exemplars}
    # Frames can be large, and a cluster's temporary folder is often small or held in memory.
    with tempfile.TemporaryDirectory(prefix=".recording-", dir=document.path.parent) as scratch:
        with ThreadPoolExecutor(1) as pool:  # mostly engine time, which another core can take
            references = pool.submit(reference_lifespans, niche)
            recording = record(agent, scratch, lives=count, steps=enough, frames=True, **worlds)
        subject = Subject(agent, niche, recording, references.result(), seed)
        document.fill(SECTIONS, subject, on_progress)
    return recording.about
