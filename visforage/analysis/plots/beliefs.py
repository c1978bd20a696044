"""Figures of beliefs."""

import pandas as pd

from visforage.analysis.plots.canvas import BLUE, GREEN, GREY, ORANGE, Plot, canvas, literal
from visforage.errors import InputError
from visforage.runs.recording import Recording
from visforage.trials.plots import choice_ticks

_LEGEND = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
_ARMS = {"left": "#CC79A7", "right": "#56B4E9"}
_MOST_POINTS = 3000


def plot_episode(trials: pd.DataFrame, episode: int = 0, length: int = 400) -> Plot:
    """Choices and policy, predicted reward, and entropy, in one episode of `agent_trials`."""
    shown = trials[(trials["episode"] == episode) & (trials["trial"] < length)].reset_index()
    if shown.empty:
        raise InputError(f"episode is {episode}. Use 0 to {trials['episode'].max()}.")
    figure, panels = canvas(3, 1, 5.6, sharex=True, height_ratios=[3, 2.4, 1.4])
    choices, predicted, entropy = panels[:, 0]
    choice_ticks(choices, shown["choice"].to_numpy(), shown["reward"].to_numpy())
    choices.plot(shown["p_right"], c="k", drawstyle="steps-mid", label="true P(reward), right")
    choices.plot(shown["policy_right"], c=BLUE, lw=1, label="policy: P(right)")
    for arm, colour in _ARMS.items():
        if f"predicted_{arm}" in shown:
            predicted.plot(shown[f"predicted_{arm}"], c=colour, label=f"agent, {arm}")
    if "exact_right" in shown:
        predicted.plot(shown["exact_right"], "k:", lw=1, label="exact filter, right")
    entropy.plot(shown["entropy"], c=GREY, lw=1)
    for axes in panels.flat:
        richer = shown["p_right"] > shown["p_left"]
        axes.fill_between(
            shown.index,
            0,
            1,
            richer,
            step="mid",
            color="0.92",
            zorder=0,
            transform=axes.get_xaxis_transform(),
        )
        if axes.get_legend_handles_labels()[0]:
            axes.legend(**_LEGEND)
    choices.set(xlabel="", ylabel="choice")
    predicted.set(ylabel="predicted P(reward)", ylim=(0, 1))
    entropy.set(xlabel="trial", ylabel="entropy (bits)", ylim=(0, 1.05))
    return figure


def plot_switches(around: pd.DataFrame, by_age: pd.DataFrame) -> Plot:
    """`around_switches` and `errors_by_block_age`."""
    figure, (panels,) = canvas(1, 3, 2.9)
    labels = {"entropy": "policy entropy (bits)", "chose_new": "chose the newly richer arm (share)"}
    for axes, (name, label) in zip(panels, labels.items(), strict=False):
        mean, error = around[name], around[f"{name}_sem"]
        axes.axvline(0, c=GREY, ls=":")
        axes.plot(around["lag"], mean, c=BLUE)
        axes.fill_between(around["lag"], mean - error, mean + error, color=BLUE, alpha=0.2, lw=0)
        axes.set(xlabel="trials from the switch", ylabel=label, ylim=(0, None))
    panels[2].plot(by_age["age"], by_age["chose_poorer"], "o-", c=BLUE, ms=4)
    panels[2].set(
        xlabel="age of the block (trials)", ylabel="chose the poorer arm (share)", ylim=(0, None)
    )
    return figure


def plot_posterior(trials: pd.DataFrame, readout: pd.DataFrame) -> Plot:
    """The agent's belief against the exact filter's, and `posterior_readout`."""
    figure, ((points, bars),) = canvas(1, 2)
    shown = trials.sample(min(len(trials), _MOST_POINTS), random_state=0)
    name = "predicted_right" if "predicted_right" in shown else "belief_1"
    points.plot(shown["exact_right"], shown[name], ".", c=BLUE, ms=2, alpha=0.4)
    if name == "predicted_right":
        points.axline((0.5, 0.5), slope=1, c="k", ls=":")
    points.set(xlabel="exact P(reward), right", ylabel=f"the agent's {name.replace('_', ' ')}")
    bars.bar_label(
        bars.bar(list(map(literal, readout["agent"])), readout["r2"], 0.6, color=BLUE), fmt="%.3f"
    )
    bars.set(xlabel="encoder", ylabel="held-out R² of the exact prediction", ylim=(0, 1.08))
    return figure


def plot_belief_trace(recording: Recording, life: int | None = None, tics: int = 2000) -> Plot:
    """Latents and predictions over one life, by default the longest, with pickups and the rule."""
    if life is None:
        life = int(recording.lives.set_index("life")["lifespan_tics"].idxmax())
    steps = recording.steps.query("life == @life and tic < @tics")
    latents = steps.filter(regex=r"^belief_\d+$")
    if latents.empty:
        raise InputError(f"{recording.path} holds no belief for life {life}.")
    figure, ((above,), (below,)) = canvas(2, 1, 4.4, sharex=True)
    for name in latents.columns[:6]:
        above.plot(steps["tic"], steps[name], lw=1, label=name.replace("belief_", "latent "))
    above.plot(steps["tic"], steps["belief_uncertainty"], "k:", label="standard deviation")
    if "rule" in steps:
        below.plot(steps["tic"], steps["rule"], c="k", drawstyle="steps-post", label="true rule")
    for name, colour, marker in [("nourishment", GREEN, "o"), ("poison", ORANGE, "X")]:
        if f"predicted_{name}" in steps:
            below.plot(
                steps["tic"], steps[f"predicted_{name}"], c=colour, lw=0.8, label=f"expects {name}"
            )
        ate = steps["tic"][steps[f"{name}_eaten"] > 0]
        below.plot(ate, [1.1] * len(ate), marker, c=colour, ms=5, label=f"{name} eaten")
    above.set(ylabel="belief", title=f"life {life}")
    below.set(xlabel="age (tics)", ylabel="probability")
    above.legend(**_LEGEND)
    below.legend(**_LEGEND)
    return figure


def plot_rule_decoding(decoding: pd.DataFrame) -> Plot:
    """`rule_decoding`."""
    figure, ((axes,),) = canvas(height=2.8)
    axes.plot(decoding["pickups"], decoding["accuracy"], "o-", c=BLUE, label="from the belief")
    axes.plot(
        decoding["pickups"], decoding["null_95"], ":", c=ORANGE, label="control, 95th centile"
    )
    axes.axhline(0.5, c=GREY, lw=0.8)
    axes.set(
        xlabel="pickups so far",
        ylabel="held-out accuracy",
        ylim=(0.3, 1.02),
        xticks=decoding["pickups"],
    )
    axes.legend(**_LEGEND)
    return figure


def plot_recovery(around: pd.DataFrame) -> Plot:
    """`pickups_around_switches`."""
    figure, ((axes,),) = canvas(height=2.8)
    for _, side in around.groupby(around["pickup"] > 0):
        axes.errorbar(side["pickup"], side["nourishment_share"], side["sem"], fmt="o-", c=BLUE)
    axes.axvline(0, c=GREY, ls=":")
    axes.axhline(0.5, c=GREY, lw=0.8)
    axes.set(
        xlabel="pickup, counted from the switch",
        ylabel="nourishment (share)",
        ylim=(0, 1.02),
        xticks=around["pickup"],
    )
    return figure
