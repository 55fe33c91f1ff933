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
    run: Run
    evaluator: Evaluator
    figures: Mapping[str, Figures]
    seed: int
    title: str  # of the corpus
    out: Path

    def has(self, *systems: str) -> bool:
        return all(system in self.figures for system in systems)

    def scores(self, *systems: str) -> dict[str, Floats]:
        """The scores of those systems that were run."""
        return {system: self.run.scores(system) for system in systems if self.has(system)}

    def add_plot(self, section: Section, stem: str, caption: str, plot: Figure) -> None:
        save(plot, self.out / "figures" / stem)
        section.plots[stem] = caption

    def det(self, scores: Mapping[str, Floats], crowd: Floats | None = None) -> Figure:
        return det_plot(scores, self.evaluator.targets, self.title, crowd)
