"""The report on an agent that trained on a trial task."""

from typing import NamedTuple

import pandas as pd

from visforage import analysis
from visforage.analysis.plots.canvas import BLUE, canvas, name_rows
from visforage.analysis.report.document import Result, Sections
from visforage.runs.agent import Agent
from visforage.runs.trial_runs import evaluate_trials
from visforage.trials.fitting import fit
from visforage.trials.tasks.foraging import Foraging

_FITTED_TRIALS = 4000


class TrialSubject(NamedTuple):
    agent: Agent
    task: Foraging
    trials: pd.DataFrame
    seed: int


SECTIONS = Sections[TrialSubject]()
section = SECTIONS.add


@section(
    "Behaviour",
    "Reward",
    "The agent and classical learners in the same episodes, with the same luck. Only a learner "
    "that knows how long blocks last can beat the constant-rate filter. Bars are standard errors.",
)
def _reward(subject: TrialSubject) -> Result:
    episodes = subject.trials["episode"].nunique()
    result = evaluate_trials(subject.agent, subject.task, episodes, subject.seed, references=True)
    rows = {"agent": {"reward_mean": result.reward_mean, "reward_sem": result.reward_sem}}
    table = pd.DataFrame(rows | result.references).T.rename_axis("learner").reset_index()
    figure, ((axes,),) = canvas(height=2.6)
    axes.errorbar(table["reward_mean"], table.index, xerr=table["reward_sem"], fmt="o", c=BLUE)
    name_rows(axes, table["learner"], "learner")
    axes.set_xlabel("reward a trial")
    return Result(figure, {"reward": table})


@section(
    "Behaviour",
    "One episode",
    "Above, choices (long ticks were rewarded) and the policy against the true probability, "
    "shaded where right is richer. Then the reward that the decoder predicts, and policy entropy.",
)
def _episode(subject: TrialSubject) -> Result:
    return Result(
        analysis.plot_episode(subject.trials), {"episode": subject.trials.query("episode == 0")}
    )


@section(
    "Behaviour",
    "Around switches",
    "Entropy rises as omissions cast doubt, and before a switch if the agent expects one. On the "
    "right, errors that grow late in a block mean that it leaves early.",
)
def _switches(subject: TrialSubject) -> Result:
    around, by_age = (
        analysis.around_switches(subject.trials),
        analysis.errors_by_block_age(subject.trials),
    )
    return Result(analysis.plot_switches(around, by_age), {"switches": around, "block_age": by_age})


@section(
    "Behaviour",
    "Classical models of its choices",
    "Each model is fitted to the agent's first episodes, as it would be to an animal's. The lowest "
    "BIC describes them best.",
)
def _models(subject: TrialSubject) -> Result:
    trials = subject.trials[["episode", "choice", "reward"]].head(_FITTED_TRIALS)
    table = fit(["rescorla-wagner", "hattori2019", "bari2019"], trials, starts=2).table()
    figure, ((axes,),) = canvas(height=2)
    axes.barh(table.index, table["bic"], color=BLUE)
    name_rows(axes, table["model"], "model")
    axes.set_xlabel("BIC")
    return Result(figure, {"fits": table})


@section(
    "Belief",
    "Against the exact filter",
    "Left, the agent's belief against the exact Bayesian one on the same trials. Right, how well a "
    "linear read-out of the latents gives the exact one, before and after training.",
    lambda subject: subject.agent.brain.belief is not None and "exact_right" in subject.trials,
)
def _posterior(subject: TrialSubject) -> Result:
    agents = {"untrained": analysis.untrained(subject.agent), "trained": subject.agent}
    table = analysis.posterior_readout(agents, subject.trials)
    return Result(analysis.plot_posterior(subject.trials, table), {"posterior_readout": table})
