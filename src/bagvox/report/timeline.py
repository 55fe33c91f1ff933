"""A picture of who talks when."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from bagvox.report.plots import COLOURS

type Turns = Mapping[str, Sequence[tuple[float, float]]]  # the start and the end of each turn, by its talker's label


def timeline(recordings: Mapping[str, Turns]) -> Figure:
    """Draw a panel for each recording, with a row of bars for each talker."""
    rows = [max(len(talkers), 1) for talkers in recordings.values()]
    figure = Figure(figsize=(8, 0.3 * sum(rows) + 0.9 * len(rows)), layout="constrained")
    panels = figure.subplots(len(rows), squeeze=False, height_ratios=rows)[:, 0]
    for axes, (name, talkers) in zip(panels, recordings.items(), strict=True):
        for row, turns in enumerate(talkers.values()):
            bars = [(start, end - start) for start, end in turns]
            axes.broken_barh(bars, (row - 0.35, 0.7), color=COLOURS[1 + row % (len(COLOURS) - 1)])
        axes.set_yticks(range(len(talkers)), list(talkers), parse_math=False)
        axes.set_ylim(max(len(talkers), 1) - 0.5, -0.5)
        axes.set_xlim(left=0)
        axes.set_title(name, fontsize=9, parse_math=False)
        axes.set_xlabel("Seconds")
        axes.set_axisbelow(True)
        axes.grid(axis="x", color="0.9")
    return figure
