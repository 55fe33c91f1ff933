"""The simulations that check the intervals."""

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
    if people < 2 or repeats < 1:
        raise BagvoxError("--people must be at least 2, and --repeats at least 1")
    options = context.settings.evaluation()
    work = Work(exp, "run_coverage", [WORLDS, people, repeats, options, seed], [OUTPUT])
    if context.start(work, f"{repeats} corpora of {people} people in each of {len(WORLDS)} worlds"):
        tasks = {
            name: task(work.scratch / f"{number}.json", _simulate, name, people, repeats, options, seed)
            for number, name in enumerate(WORLDS)
        }
        context.jobs.run(work, "coverage", list(tasks.values()))
        found = {name: read_json(done.output) for name, done in tasks.items()}
        kinds = list(next(iter(found.values())))
        rows: list[list[Cell]] = [[name, *(f"{each[kind]:.1f}" for kind in kinds)] for name, each in found.items()]
        caption = f"How often the stated bounds hold the truth, in % of {repeats} simulated corpora of {people} people"
        write_lines(work.staging / OUTPUT, [ReportTable("coverage", caption, ["World", *kinds], rows).text()])
        work.publish()
    print((work.directory / OUTPUT).read_text(), end="")


def _simulate(output: Path, world: str, people: int, repeats: int, options: EvaluationOptions, seed: int) -> None:
    write_json(output, coverage(WORLDS[world], people, repeats, options, seed))
