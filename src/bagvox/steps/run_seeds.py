"""The headline bagging comparisons over several seeds, from the runs that local/run_seeds.sh has made."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bagvox.errors import BagvoxError
from bagvox.evaluation.evaluator import Evaluator
from bagvox.evaluation.intervals import Estimate, mean_estimate
from bagvox.files import read_json
from bagvox.recipe import additions
from bagvox.recipe.context import Context
from bagvox.recipe.finished_run import Run
from bagvox.recipe.work import Work
from bagvox.report.sections import Cell, ReportTable, Section
from bagvox.research.claims import EER, IDENTIFIED, cell
from bagvox.seeds import stream
from bagvox.steps.evaluate import RESULTS


def run(context: Context, data: Path, exp: Path, systems: tuple[str, ...], seeds: int) -> None:
    results, chosen = read_json(exp / RESULTS), context.settings.systems(systems)
    if not results["verification"]:
        raise BagvoxError("this experiment needs labelled trials")
    first, out = results["seed"], additions.directory(exp, "seeds")
    runs = {seed: Run(data, out / str(seed), chosen) for seed in range(first, first + seeds)}
    work = Work(out, "run_seeds", [results["id"], [each.state() for each in runs.values()]], [additions.SECTION])
    if context.start(work, f"comparing {seeds} seeds"):
        evaluator = Evaluator(runs[first].trials, runs[first].people, context.settings.evaluation(), first)
        figures = {
            seed: {name: evaluator.figures(each.scores(name), each.voters(name)) for name in each.systems}
            for seed, each in runs.items()
        }
        rows: list[list[Cell]] = []
        for system in (each for each in chosen if each.resample != "none" and each.baseline in runs[first].systems):
            # The VQ paper is about identification, and the GMM paper about verification.
            identifies = system.kind == "vq" and figures[first][system.name].accuracy is not None
            own, base = (
                {str(seed): (identifies and each[name].accuracy) or each[name].eer for seed, each in figures.items()}
                for name in (system.name, system.baseline)
            )
            own["mean"], base["mean"] = (_over_seeds(list(each.values()), first) for each in (own, base))
            yardstick = IDENTIFIED if identifies else EER
            label = system.name, system.baseline, f"{yardstick.name} %"
            for seed in own:
                figure, *change = yardstick.cells(own[seed], base[seed])
                rows.append([*label, seed, figure, cell(base[seed]), *change])
        header = ["System", "Baseline", "Measure", "Seed", "The system's", "The baseline's", "Change", "Verdict"]
        text = (
            "Each seed trains the codebooks and the UBM again and makes new draws, on the same lists. "
            "The interval of the mean resamples the seeds as well as the people."
        )
        table = ReportTable("seeds", f"Bagging against its baseline, over {seeds} seeds", header, rows)
        additions.publish(work, Section("Bagging over several seeds", [text], tables=[table]), results["id"])
    additions.show(work)


def _over_seeds(estimates: list[Estimate], seed: int) -> Estimate:
    resampled = np.array([estimate.resampled for estimate in estimates])
    picks = stream(seed, "seeds").integers(len(estimates), size=resampled.shape)
    return replace(mean_estimate(estimates), resampled=np.take_along_axis(resampled, picks, 0).mean(axis=0))
