"""Speed and model comparisons on the trial-based tasks. Times are CPU seconds on one core.

    python benchmarks/trials.py [PART ...] [--data FOLDER] [--peer-python PATH]

Without a PART, all of them run. The data folder and the peer are described in docs/fitting.md.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from visforage.trials.simulation import contrast, paired_returns, simulate
from visforage.trials.tasks import load_task

PEER_FIT = """
import json, sys, time
import numpy as np
from aind_dynamic_foraging_models.generative_model import ForagerCollection
table = np.genfromtxt(sys.argv[1], delimiter=",", names=True)
forager = ForagerCollection().get_preset_forager("Hattori2019", seed=0)
start = time.process_time()
forager.fit(table["choice"].copy(), table["reward"].copy(), DE_kwargs={"workers": 1})
print(json.dumps([time.process_time() - start, -forager.fitting_result.log_likelihood]))
"""
PEER_STEPS = """
import json, time
from aind_behavior_gym.dynamic_foraging import task
rates = []
for kind in (task.CoupledBlockTask, task.UncoupledBlockTask, task.RandomWalkTask):
    env = kind(reward_baiting=True, num_trials=1000, seed=0)
    start = time.process_time()
    for _ in range(50):
        env.reset()
        for trial in range(1000):
            env.step(trial % 2)
    rates.append(50_000 / (time.process_time() - start))
print(json.dumps(rates))
"""
PARTS: dict[str, Callable[[argparse.Namespace], None]] = {}


def part(function):
    PARTS[function.__name__.replace("_", "-")] = function
    return function


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def data_file(options, name):
    if not options.data or not (options.data / name).is_file():
        raise FileNotFoundError(f"give --data, a folder that holds {name}")
    return options.data / name


def ask_peer(options, script, *arguments):
    command = [options.peer_python, "-c", script, *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def show(title, table):
    print(f"{title}\n{table.to_string(float_format='{:.3f}'.format)}\n", flush=True)


def compare(options, title, task, models):
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    show(title, contrast(paired_returns(task, models, seeds)))


@part
def fit_speed(options):
    from visforage.trials.fitting import fit

    path = data_file(options, "aind_simulated_hattori_1000.csv")
    fit("hattori2019", path)
    runs = [timed(fit, "hattori2019", path, seed=seed) for seed in range(5)]
    seconds = np.median([seconds for _, seconds in runs])
    worst = max(fits.summary()["nll"] for fits, _ in runs)
    print(f"visforage: NLL {worst:.6f} at worst, in a median {seconds:.3f} s over 5 seeds")
    command = [sys.executable, "-m", "visforage", "fit", "hattori2019", path]
    for use in range(1, 4):
        before = os.times()
        subprocess.run(command, check=True, capture_output=True)
        *_, user, system, wall = np.subtract(os.times(), before)
        print(f"whole command, use {use}: {user + system:.2f} s of CPU, {wall:.2f} s on the clock")
    if options.peer_python:
        theirs, nll = ask_peer(options, PEER_FIT, path)
        print(f"peer: NLL {nll:.6f} in {theirs:.1f} s, {theirs / seconds:.0f} times as long")


@part
def step_speed(options):
    def rate(task, runs):
        batch = load_task(task, {"baited": True}).make_batch(runs)
        batch.reset(seed=0)
        choices = np.random.default_rng(0).integers(2, size=(3000, runs))
        batch.step(choices[0])
        return choices.size / timed(lambda: sum(batch.step(c)[1][0] for c in choices))[1]

    tasks = ["coupled", "uncoupled", "random-walk"]
    rates = pd.DataFrame({runs: [rate(t, runs) for t in tasks] for runs in (16, 256, 1024)}, tasks)
    show("Millions of steps a second, by batch size", rates / 1e6)
    if options.peer_python:
        peer = pd.Series(ask_peer(options, PEER_STEPS), tasks)
        show("The peer's millions of steps a second", peer / 1e6)
        show("Times the peer's rate", rates.div(peer, axis="index"))


@part
def double_loop(options):
    simulate("double-loop", "bamcp", steps=2)
    runs = [timed(simulate, "double-loop", "bamcp", seed=seed) for seed in range(10)]
    # The last 89 decisions look less far ahead, so speed is taken where all look the whole way.
    agent = simulate("double-loop", "bamcp", steps=200).agent
    agent.task, agent.trial = load_task("double-loop"), 0
    seconds = timed(lambda: [agent.act(0) for _ in range(500)])[1]
    totals = pd.Series([run.summary()["total_reward"] for run, _ in runs])
    print(f"total {totals.mean():.1f} ± {totals.sem():.1f} (SEM) of 400, least {totals.min():.0f}")
    each = agent.belief.simulations
    print(f"{1000 * each / np.mean([s for _, s in runs]):,.0f} simulations a second in whole runs")
    print(f"{500 * each / seconds:,.0f} simulations a second at a depth of {agent.depth()}")


@part
def myopia(options):
    for task in ("e1", "e2", "e3"):
        compare(options, task, task, ["bamcp", "thompson", "thompson-committed"])


MYOPIC = ("bamcp", "thompson", "posterior-mean")


def mushroom_task(options):
    path = options.data and data_file(options, "agaricus-lepiota.data")
    return load_task("mushrooms", {"path": path})


@part
def mushrooms(options):
    compare(options, "mushrooms", mushroom_task(options), [*MYOPIC, "skip"])


@part
def mushroom_priors(options):
    for smoothing in (1, 0.2):
        models = {name: (name, {"smoothing": smoothing}) for name in MYOPIC}
        compare(options, f"mushrooms, smoothing {smoothing}", mushroom_task(options), models)


@part
def crp_bandit(options):
    models = {name: (name, {}) for name in (*MYOPIC, "skip")}
    models["bamcp, alpha inferred"] = ("bamcp", {"alpha": "inferred"})
    compare(options, "crp-bandit", "crp-bandit", models)


@part
def reward_field(options):
    for simulations in (10, 30, 100):
        models = {name: (name, {"simulations": simulations}) for name in ("bamcp-values", "bamcp")}
        compare(options, f"reward-field, {simulations} simulations", "reward-field", models)


@part
def recovery(options):
    from visforage.trials.recovery import recover

    models = ["rescorla-wagner", "hattori2019", "bari2019"]
    recovered = recover(models, load_task("coupled", {"baited": True}), subjects=30)
    show("Correlation of true and fitted parameters", recovered.correlations())
    show("Subjects by true model (rows) and lowest BIC (columns)", recovered.confusion())


@part
def rule_learners(options):
    from visforage.trials.fitting import fit

    path = data_file(options, "song_human_102games_reconstructed.csv")
    by = ["informed", "numRelevantDimensions"]
    for model in options.rule_models.split(","):
        table = fit(model, path, by=by, folds=3, starts=1).table().set_index(by).sort_index()
        table["cv_nll_per_trial"] = table.cv_nll / table.trials
        shown = ["trials", "nll", "bic", "cv_nll", "cv_nll_per_trial", "sht_weight"]
        show(f"{model}: held-out NLL {table.cv_nll.sum():.1f} in all", table.filter(shown))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, default=os.environ.get("VISFORAGE_REFERENCE_DATA"))
    parser.add_argument("--peer-python", help="a Python that has the two aind packages")
    parser.add_argument("--seeds", type=int, default=200, help="paired seeds of a comparison")
    parser.add_argument("--first-seed", type=int, default=0)
    rule_models = "bayesian-rules,feature-rl,random-sht,value-sht,mixture"
    parser.add_argument("--rule-models", default=rule_models, help="for rule-learners")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}. Choices: {', '.join(PARTS)}")
    for name in options.parts or PARTS:
        print(f"== {name}", flush=True)
        try:
            print(f"({timed(PARTS[name], options)[1]:.0f} s)\n")
        except FileNotFoundError as missing:
            print(f"skipped: {missing}\n")


if __name__ == "__main__":
    main()
