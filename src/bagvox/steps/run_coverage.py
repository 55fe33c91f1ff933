"""The simulations that check the intervals."""

from collections.abc import Mapping
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.files import read_json, write_json, write_lines
from bagvox.recipe.context import Context
from bagvox.recipe.jobs.tasks import task
from bagvox.recipe.work import Work
from bagvox.report.sections import Cell, ReportTable
from bagvox.research.coverage import WORLDS, coverage

OUTPUT = "coverage.txt"


def run(context: Context, exp: Path, people: int, repeats: int, seed: int) -> None:
    """Simulate `repeats` corpora in each world, and print how often the intervals hold the truth."""
    if people < 2 or repeats < 1:
        raise BagvoxError("--people must be at least 2, and --repeats at least 1")
    options = context.settings.evaluation()
    work = Work(exp, "run_coverage", [WORLDS, people, repeats, options, seed], [OUTPUT])
    if context.start(work, f"{repeats} corpora of {people} people in each of {len(WORLDS)} worlds"):
        tasks = {
            world: task(work.scratch / f"{number}.json", _simulate, world, people, repeats, options, seed)
            for number, world in enumerate(WORLDS)
        }
        context.jobs.run(work, "coverage", list(tasks.values()))
        coverages = {world: read_json(finished.output) for world, finished in tasks.items()}
        write_lines(work.staging / OUTPUT, [_table(coverages, people, repeats).text()])
        work.publish()
    print((work.directory / OUTPUT).read_text(), end="")


def _simulate(output: Path, world: str, people: int, repeats: int, options: EvaluationOptions, seed: int) -> None:
    write_json(output, coverage(WORLDS[world], people, repeats, options, seed))


def _table(coverages: Mapping[str, Mapping[str, float]], people: int, repeats: int) -> ReportTable:
    """Lay the percentages out with a row for each world and a column for each kind of bound."""
    bounds = list(next(iter(coverages.values())))
    rows: list[list[Cell]] = []
    for world, percentages in coverages.items():
        rows.append([world, *(f"{percentages[bound]:.1f}" for bound in bounds)])
    caption = f"How often the stated bounds hold the truth, in % of {repeats} simulated corpora of {people} people"
    return ReportTable("coverage", caption, ["World", *bounds], rows)
