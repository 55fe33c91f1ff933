"""Plots. Names come from users' files, so nothing in them is read as mathematics."""

import itertools
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from bagvox.arrays import Bools, Floats
from bagvox.evaluation.cost import Cost
from bagvox.evaluation.detection import Ranking
from bagvox.evaluation.intervals import Estimate
from bagvox.files import replacing
from bagvox.report.sections import Claim

# Okabe and Ito's colours, which stay apart under colour blindness. Dashes keep lines apart in grey.
COLOURS = ("#000000", "#e69f00", "#0072b2", "#009e73", "#d55e00", "#cc79a7", "#56b4e9")
DASHES = ("-", "--", "-.", ":")
DET_TICKS = np.array([0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80])  # percent


class Style(NamedTuple):
    """How a point is drawn."""

    colour: str
    marker: str


# By the words with which a claim's outcome starts.
OUTCOME_STYLES = {
    "holds": Style(COLOURS[3], "o"),
    "does not hold": Style(COLOURS[4], "X"),
    "cannot tell": Style("0.45", "s"),
}


def save(figure: Figure, stem: Path) -> None:
    """Write `stem`.png and then `stem`.pdf. The same figure gives the same bytes."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        # Lay the figure out once. Otherwise each format would draw all of it once more for that.
        engine = figure.get_layout_engine()
        if engine:
            engine.execute(figure)
            figure.set_layout_engine(None)
        for extension, metadata in (("png", None), ("pdf", {"CreationDate": None})):
            with replacing(stem.with_name(f"{stem.name}.{extension}")) as file:
                figure.savefig(file, format=extension, dpi=140, metadata=metadata)


def write_det_plot(stem: Path, systems: Mapping[str, Floats], targets: Bools, title: str) -> None:
    """Draw the DET plot of the headline systems into `stem`.png and then `stem`.pdf."""
    save(det_plot(systems, targets, title), stem)


def det_plot(systems: Mapping[str, Floats], targets: Bools, title: str, crowd: Floats | None = None) -> Figure:
    """Plot the miss rate against the false-accept rate, on normal-deviate axes.

    The columns of `crowd` [trials, replicates] are drawn faintly.
    """
    figure, axes = _new_axes(title, "False-accept rate (%)", "Miss rate (%)", 6.6 + 0.09 * len(systems))
    lines = []
    labels = []
    eers = []
    for index, (name, scores) in enumerate(systems.items()):
        ranking = Ranking(scores, targets)
        eer = 100 * ranking.figures(Cost()).eer
        colour = COLOURS[index % len(COLOURS)]
        dashes = DASHES[index % len(DASHES)]
        lines += axes.plot(*_deviates(ranking), color=colour, linestyle=dashes, linewidth=1.4)
        labels.append(f"{name} (EER {eer:.1f}%)")
        eers.append(eer)
    if crowd is not None:
        for scores in crowd.T:
            faint = axes.plot(*_deviates(Ranking(scores, targets)), color=COLOURS[-1], linewidth=0.4, zorder=1.5)
        lines += faint
        labels.append(f"{crowd.shape[1]} single replicates")
    _add_legend(figure, lines, labels)
    _set_det_axes(axes, eers)
    return figure


def _deviates(ranking: Ranking) -> tuple[Floats, Floats]:
    """Return the x and y of a DET curve: its false-accept and miss rates as normal deviates."""
    miss, false_accept = ranking.curve()
    return ndtri(np.clip(false_accept, 1e-9, 1 - 1e-9)), ndtri(np.clip(miss, 1e-9, 1 - 1e-9))


def _set_det_axes(axes: Axes, eers: Sequence[float]) -> None:
    """Choose a range that suits these EERs, in percent, and draw the diagonal on which they lie."""
    lowest = min(0.1, max(min(eers) / 5, 0.01)) / 10
    highest = 80 if max(eers) > 25 else 60
    ticks = DET_TICKS[(lowest < DET_TICKS) & (highest >= DET_TICKS)]
    places = ndtri(ticks / 100)
    texts = [f"{tick:g}" for tick in ticks]
    axes.plot(places, places, color="0.75", linewidth=0.7, zorder=1)
    axes.set_xticks(places, texts)
    axes.set_yticks(places, texts)
    axes.set(xlim=places[[0, -1]], ylim=places[[0, -1]])


def tippett_plot(systems: Mapping[str, Floats], targets: Bools, title: str) -> Figure:
    """Plot how many trials of each kind lie beyond each log-likelihood ratio."""
    ylabel = "Targets below (rising), nontargets above (falling), %"
    figure, axes = _new_axes(title, "Held-out log10 likelihood ratio", ylabel, 5)
    shares = np.linspace(0, 1, 501)
    lines = []
    for ratios, colour in zip(systems.values(), itertools.cycle(COLOURS)):
        target_ratios = np.quantile(ratios[targets], shares) / np.log(10)
        nontarget_ratios = np.quantile(ratios[~targets], shares) / np.log(10)
        lines += axes.plot(target_ratios, 100 * shares, color=colour)
        axes.plot(nontarget_ratios, 100 - 100 * shares, color=colour, linestyle="--")
    axes.axvline(0, color="0.6", linewidth=0.8)
    _add_legend(figure, lines, list(systems))
    return figure


def interval_plot(
    curves: Mapping[str, Mapping[int, Estimate]], levels: Mapping[str, Estimate], title: str, xlabel: str, ylabel: str
) -> Figure:
    """Plot figures with their intervals against a count, such as that of replicates. `levels` are level lines."""
    figure, axes = _new_axes(title, xlabel, ylabel, 4.6)
    curves = {name: curve for name, curve in curves.items() if curve}
    lines = [axes.axhline(level.value, color=COLOURS[0], linestyle="--", linewidth=1) for level in levels.values()]
    for index, curve in enumerate(curves.values()):
        shift = 0.12 * (index - (len(curves) - 1) / 2)  # keeps the curves' intervals apart
        places = np.array(list(curve)) + shift
        colour = COLOURS[index + 1]
        marker = "s" if index % 2 else "o"
        lows, highs = zip(*map(Estimate.interval, curve.values()), strict=True)
        axes.vlines(places, lows, highs, color=colour, linewidth=1)
        lines += axes.plot(places, [estimate.value for estimate in curve.values()], color=colour, marker=marker)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _add_legend(figure, lines, [*levels, *curves])
    return figure


def sweep_plot(
    measures: Mapping[str, tuple[Mapping[str, Estimate], Estimate]],
    title: str,
    setting: str,
    baseline: str,
) -> Figure:
    """Plot each measure at each value of a setting, and beside that its paired change from a baseline.

    `measures` has, under each measure's name, its figure at each value and the baseline's figure.
    """
    figure = Figure(figsize=(8.4, 0.6 + 2.8 * len(measures)), layout="constrained")
    figure.suptitle(textwrap.fill(title, 100), fontsize=9, parse_math=False)
    panels = figure.subplots(len(measures), 2, squeeze=False)
    for row, name in enumerate(measures):
        curve, base = measures[name]
        changes = {value: estimate - base for value, estimate in curve.items()}
        _sweep_panel(panels[row, 0], curve, base.value, setting, f"{name} (%)")
        _sweep_panel(panels[row, 1], changes, 0, setting, f"Minus {baseline} (points)")
    return figure


def _sweep_panel(axes: Axes, curve: Mapping[str, Estimate], level: float, xlabel: str, ylabel: str) -> None:
    places = range(len(curve))
    lows, highs = zip(*map(Estimate.interval, curve.values()), strict=True)
    axes.axhline(level, color=COLOURS[0], linestyle="--", linewidth=1)
    axes.vlines(places, lows, highs, color=COLOURS[2])
    axes.plot([estimate.value for estimate in curve.values()], color=COLOURS[2], marker="o", linewidth=0.8)
    axes.set_xticks(places, list(curve), parse_math=False)
    axes.set(xlabel=xlabel, ylabel=ylabel, xlim=(-0.4, len(curve) - 0.6))
    axes.grid(color="0.9")


def claims_plot(claims: Sequence[Claim], title: str) -> Figure:
    """Plot each claim's interval under its words. The scale is even near zero and logarithmic beyond a point."""
    figure, axes = _new_axes(title, "Our change, in points (compressed beyond 1)", "", 1.5 + 0.42 * len(claims))
    farthest = 2.0
    for row, claim in enumerate(claims):
        _draw_claim(axes, row, claim)
        low, high = claim.ours.interval
        farthest = max(farthest, abs(low), abs(high))

    reach = 1.15 * farthest
    ticks: list[float] = []
    for size in (0.5, 1, 2, 5, 10, 20, 50):
        if size < reach:
            ticks += [-size, size]
    axes.axvline(0, color="0.3", linewidth=0.8, zorder=1.8)
    axes.set_xscale("symlog", linthresh=1, linscale=0.6)
    axes.set_xticks([0, *ticks], ["0", *(f"{tick:+g}" for tick in ticks)], fontsize=8)
    axes.set(xlim=(-reach, reach), ylim=(len(claims) - 0.6, -0.8), yticks=[])
    axes.minorticks_off()
    samples = [Line2D([], [], color=style.colour, marker=style.marker) for style in OUTCOME_STYLES.values()]
    _add_legend(figure, samples, list(OUTCOME_STYLES), columns=3)
    return figure


def _draw_claim(axes: Axes, row: int, claim: Claim) -> None:
    style = next(style for outcome, style in OUTCOME_STYLES.items() if claim.outcome.startswith(outcome))
    axes.plot(claim.ours.interval, [row, row], color=style.colour, linewidth=2)
    axes.plot(claim.ours.value, row, color=style.colour, marker=style.marker, markersize=6)
    text = f"{claim.source}: {claim.claim}"
    if "(" in claim.published:
        text += f" Published: {claim.published}"
    box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    axes.text(0.005, row - 0.25, text, transform=axes.get_yaxis_transform(), fontsize=7.5, bbox=box)


def _new_axes(title: str, xlabel: str, ylabel: str, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6.4, height), layout="constrained")
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    wrapped = "\n".join(textwrap.fill(line, 80) for line in title.splitlines())
    axes.set_title(wrapped, fontsize=9, parse_math=False)
    axes.grid(color="0.9")
    return figure, axes


def _add_legend(figure: Figure, lines: Sequence[Line2D], labels: Sequence[str], columns: int = 2) -> None:
    legend = figure.legend(lines, labels, fontsize=8, loc="outside lower center", ncols=columns, frameon=False)
    for text in legend.texts:
        text.set_parse_math(False)
