"""Plots. Names come from users' files, so nothing in them is read as mathematics."""

import itertools
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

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


def new_axes(title: str, xlabel: str, ylabel: str, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6.4, height), layout="constrained")
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    wrapped = "\n".join(textwrap.fill(line, 80) for line in title.splitlines())
    axes.set_title(wrapped, fontsize=9, parse_math=False)
    axes.grid(color="0.9")
    return figure, axes


def add_legend(figure: Figure, lines: Sequence[Line2D], labels: Sequence[str], columns: int = 2) -> None:
    for text in figure.legend(
        lines, labels, fontsize=8, loc="outside lower center", ncols=columns, frameon=False
    ).texts:
        text.set_parse_math(False)


def interval_plot(
    curves: Mapping[str, Mapping[int, Estimate]], levels: Mapping[str, Estimate], title: str, xlabel: str, ylabel: str
) -> Figure:
    """Figures with their intervals against a count, beside level lines."""
    figure, axes = new_axes(title, xlabel, ylabel, 4.6)
    curves = {name: curve for name, curve in curves.items() if curve}
    lines = [axes.axhline(level.value, color=COLOURS[0], linestyle="--", linewidth=1) for level in levels.values()]
    for index, curve in enumerate(curves.values()):
        places, colour = np.array(list(curve)) + 0.12 * (index - (len(curves) - 1) / 2), COLOURS[index + 1]
        lows, highs = zip(*map(Estimate.interval, curve.values()), strict=True)
        axes.vlines(places, lows, highs, color=colour, linewidth=1)
        lines += axes.plot(places, [each.value for each in curve.values()], color=colour, marker="os"[index % 2])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(figure, lines, [*levels, *curves])
    return figure


def sweep_plot(
    measures: Mapping[str, tuple[Mapping[str, Estimate], Estimate]],
    title: str,
    setting: str,
    baseline: str,
) -> Figure:
    """For each measure, its figure at each value of a setting, and beside that the paired change from a baseline."""
    figure = Figure(figsize=(8.4, 0.6 + 2.8 * len(measures)), layout="constrained")
    figure.suptitle(textwrap.fill(title, 100), fontsize=9, parse_math=False)
    for row, (name, (curve, base)) in zip(
        figure.subplots(len(measures), 2, squeeze=False), measures.items(), strict=True
    ):
        changes = [each - base for each in curve.values()]
        panels = (f"{name} (%)", curve.values(), base.value), (f"Minus {baseline} (points)", changes, 0)
        for axes, (label, estimates, level) in zip(row, panels, strict=True):
            axes.axhline(level, color=COLOURS[0], linestyle="--", linewidth=1)
            axes.vlines(range(len(curve)), *zip(*map(Estimate.interval, estimates), strict=True), color=COLOURS[2])
            axes.plot([each.value for each in estimates], color=COLOURS[2], marker="o", linewidth=0.8)
            axes.set_xticks(range(len(curve)), list(curve), parse_math=False)
            axes.set(xlabel=setting, ylabel=label, xlim=(-0.4, len(curve) - 0.6))
            axes.grid(color="0.9")
    return figure


def claims_plot(claims: Sequence[Claim], title: str) -> Figure:
    """Each claim's interval under its words. The scale is even near zero and logarithmic beyond a point."""
    figure, axes = new_axes(title, "Our change, in points (compressed beyond 1)", "", 1.5 + 0.42 * len(claims))
    kinds = {"holds": (COLOURS[3], "o"), "does not hold": (COLOURS[4], "X"), "cannot tell": ("0.45", "s")}
    for row, claim in enumerate(claims):
        colour, marker = next(style for kind, style in kinds.items() if claim.outcome.startswith(kind))
        axes.plot(claim.ours.interval, [row, row], color=colour, linewidth=2)
        axes.plot(claim.ours.value, row, color=colour, marker=marker, markersize=6)
        box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        text = f"{claim.source}: {claim.claim}" + (f" Published: {claim.published}" if "(" in claim.published else "")
        axes.text(0.005, row - 0.25, text, transform=axes.get_yaxis_transform(), fontsize=7.5, bbox=box)
    reach = 1.15 * max(2, *(abs(end) for claim in claims for end in claim.ours.interval))
    ticks = [sign * size for size in (0.5, 1, 2, 5, 10, 20, 50) for sign in (-1, 1) if size < reach]
    axes.axvline(0, color="0.3", linewidth=0.8, zorder=1.8)
    axes.set_xscale("symlog", linthresh=1, linscale=0.6)
    axes.set_xticks([0, *ticks], ["0", *(f"{tick:+g}" for tick in ticks)], fontsize=8)
    axes.set(xlim=(-reach, reach), ylim=(len(claims) - 0.6, -0.8), yticks=[])
    axes.minorticks_off()
    add_legend(figure, [Line2D([], [], color=c, marker=m) for c, m in kinds.values()], list(kinds), columns=3)
    return figure


def det_plot(systems: Mapping[str, Floats], targets: Bools, title: str, crowd: Floats | None = None) -> Figure:
    """Miss against false-accept rate, on normal-deviate axes. The columns of `crowd` are drawn faintly."""
    figure, axes = new_axes(title, "False-accept rate (%)", "Miss rate (%)", 6.6 + 0.09 * len(systems))
    lines, labels, eers = [], [], []
    styles = zip(itertools.cycle(COLOURS), itertools.cycle(DASHES))
    for (name, scores), (colour, dashes) in zip(systems.items(), styles, strict=False):
        ranking = Ranking(scores, targets)
        eers.append(100 * ranking.figures(Cost())[0])
        lines += axes.plot(*_deviates(ranking), color=colour, linestyle=dashes, linewidth=1.4)
        labels.append(f"{name} (EER {eers[-1]:.1f}%)")
    if crowd is not None:
        for column in crowd.T:
            faint = axes.plot(*_deviates(Ranking(column, targets)), color=COLOURS[-1], linewidth=0.4, zorder=1.5)
        lines, labels = [*lines, *faint], [*labels, f"{crowd.shape[1]} single replicates"]
    add_legend(figure, lines, labels)

    low = min(0.1, max(min(eers) / 5, 0.01))
    ticks = DET_TICKS[(low / 10 < DET_TICKS) & ((80 if max(eers) > 25 else 60) >= DET_TICKS)]
    places, texts = ndtri(ticks / 100), [f"{tick:g}" for tick in ticks]
    axes.plot(places, places, color="0.75", linewidth=0.7, zorder=1)
    axes.set_xticks(places, texts)
    axes.set_yticks(places, texts)
    axes.set(xlim=places[[0, -1]], ylim=places[[0, -1]])
    return figure


def tippett_plot(systems: Mapping[str, Floats], targets: Bools, title: str) -> Figure:
    """How many trials of each kind lie beyond each log-likelihood ratio."""
    figure, axes = new_axes(
        title, "Held-out log10 likelihood ratio", "Targets below (rising), nontargets above (falling), %", 5
    )
    shares, lines = np.linspace(0, 1, 501), []
    for ratios, colour in zip(systems.values(), itertools.cycle(COLOURS)):
        lines += axes.plot(np.quantile(ratios[targets], shares) / np.log(10), 100 * shares, color=colour)
        axes.plot(np.quantile(ratios[~targets], shares) / np.log(10), 100 - 100 * shares, color=colour, linestyle="--")
    axes.axvline(0, color="0.6", linewidth=0.8)
    add_legend(figure, lines, list(systems))
    return figure


def _deviates(ranking: Ranking) -> tuple[Floats, Floats]:
    miss, false_accept = (ndtri(np.clip(rates, 1e-9, 1 - 1e-9)) for rates in ranking.curve())
    return false_accept, miss


def save(figure: Figure, stem: Path) -> None:
    """Write `stem`.png and then `stem`.pdf; the same figure gives the same bytes."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if engine := figure.get_layout_engine():  # once, where each format would draw it all once more for that
            engine.execute(figure)
            figure.set_layout_engine(None)
        for kind, metadata in (("png", None), ("pdf", {"CreationDate": None})):
            with replacing(stem.with_name(f"{stem.name}.{kind}")) as file:
                figure.savefig(file, format=kind, dpi=140, metadata=metadata)
