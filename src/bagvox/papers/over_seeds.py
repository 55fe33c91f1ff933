"""Both papers' headline comparison, of bagging against its baseline, repeated over several seeds."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.evaluator import Evaluator, Figures
from bagvox.evaluation.intervals import Estimate, mean_estimate
from bagvox.recipe.finished_run import Run
from bagvox.report.sections import Cell, Section
from bagvox.research.claims import EER, IDENTIFIED, Yardstick, cell
from bagvox.seeds import stream
from bagvox.systems import System

type FiguresBySeed = Mapping[int, Mapping[str, Figures]]  # by seed, and then by system


def section(runs: Mapping[int, Run], options: EvaluationOptions) -> Section:
    """Make the report's section from `runs` of the same systems on the same lists, one for each seed."""
    first_seed = min(runs)
    first_run = runs[first_seed]
    evaluator = Evaluator(first_run.trials, first_run.people, options, first_seed)
    figures = {}
    for seed, run in runs.items():
        figures[seed] = {name: evaluator.figures(run.scores(name), run.voters(name)) for name in run.systems}

    rows = []
    for system in first_run.systems.values():
        if system.resample != "none" and system.baseline in first_run.systems:
            rows += _rows(system, figures, first_seed)

    result = Section("Bagging over several seeds")
    result.paragraphs.append(
        "Each seed trains the codebooks and the UBM again and makes new draws, on the same lists. "
        "The interval of the mean resamples the seeds as well as the people."
    )
    header = ["System", "Baseline", "Measure", "Seed", "The system's", "The baseline's", "Change", "Verdict"]
    result.add_table("seeds", f"Bagging against its baseline, over {len(runs)} seeds", header, rows)
    return result


def _rows(system: System, figures: FiguresBySeed, first_seed: int) -> list[list[Cell]]:
    """Compare a system with its baseline, in a row for each seed and a row for their mean."""
    # The VQ paper is about identification, and the GMM paper about verification.
    identifies = system.kind == "vq" and figures[first_seed][system.name].accuracy is not None
    yardstick = IDENTIFIED if identifies else EER
    bagged = _estimates(system.name, yardstick, figures, first_seed)
    baseline = _estimates(system.baseline, yardstick, figures, first_seed)

    labels = [system.name, system.baseline, f"{yardstick.name} %"]
    rows: list[list[Cell]] = []
    for seed in bagged:
        change = yardstick.changes(bagged[seed], baseline[seed])
        rows.append([*labels, seed, cell(bagged[seed]), cell(baseline[seed]), *change])
    return rows


def _estimates(system: str, yardstick: Yardstick, figures: FiguresBySeed, first_seed: int) -> dict[str, Estimate]:
    """Return a system's figure at each seed and their "mean", by the label of their rows."""
    estimates = {}
    for seed, by_system in figures.items():
        accuracy = by_system[system].accuracy
        if yardstick == IDENTIFIED and accuracy:
            estimates[str(seed)] = accuracy
        else:
            estimates[str(seed)] = by_system[system].eer
    estimates["mean"] = _mean_over_seeds(list(estimates.values()), first_seed)
    return estimates


def _mean_over_seeds(estimates: list[Estimate], seed: int) -> Estimate:
    """Average the seeds' estimates. Each resample of the people also draws the seeds anew, with replacement."""
    resampled = np.array([estimate.resampled for estimate in estimates])  # [seeds, resamples]
    picks = stream(seed, "seeds").integers(len(estimates), size=resampled.shape)
    return replace(mean_estimate(estimates), resampled=np.take_along_axis(resampled, picks, 0).mean(axis=0))
