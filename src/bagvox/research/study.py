"""A finished run, with each system's figures, as the experiments on it need it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from bagvox.arrays import Floats
from bagvox.evaluation.evaluator import Evaluator, Figures
from bagvox.recipe.finished_run import Run
from bagvox.report.plots import det_plot, save
from bagvox.report.sections import Section


@dataclass(frozen=True)
class Study:
    """What an experiment reads to write its section of the report, and where it saves its plots."""

    run: Run
    evaluator: Evaluator
    figures: Mapping[str, Figures]  # by system
    seed: int
    title: str  # of the corpus
    out: Path  # the directory that holds figures/

    def has(self, *systems: str) -> bool:
        """Tell whether all of these systems were run."""
        return all(system in self.figures for system in systems)

    def scores(self, *systems: str) -> dict[str, Floats]:
        """Return the scores [trials] of these systems, leaving out any that were not run."""
        return {system: self.run.scores(system) for system in systems if self.has(system)}

    def add_plot(self, section: Section, stem: str, caption: str, plot: Figure) -> None:
        """Save a plot as figures/`stem`, and show it in a section."""
        save(plot, self.out / "figures" / stem)
        section.plots[stem] = caption

    def det(self, scores: Mapping[str, Floats], crowd: Floats | None = None) -> Figure:
        """Draw a DET curve for each system, and a faint one for each column of `crowd` [trials, curves]."""
        return det_plot(scores, self.evaluator.targets, self.title, crowd)
