"""The headline bagging comparisons over several seeds, from the runs that local/run_seeds.sh has made."""

from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.files import read_json
from bagvox.papers import over_seeds
from bagvox.recipe import additions
from bagvox.recipe.context import Context
from bagvox.recipe.finished_run import Run
from bagvox.recipe.work import Work
from bagvox.steps.evaluate import RESULTS


def run(context: Context, data: Path, exp: Path, systems: tuple[str, ...], seeds: int) -> None:
    """Compare the runs of `seeds` consecutive seeds, from that of the run in `exp`, and add that to its report."""
    results = read_json(exp / RESULTS)
    chosen_systems = context.settings.systems(systems)
    if not results["verification"]:
        raise BagvoxError("this experiment needs labelled trials")
    first_seed = results["seed"]
    directory = additions.directory(exp, "seeds")
    runs = {seed: Run(data, directory / str(seed), chosen_systems) for seed in range(first_seed, first_seed + seeds)}
    states = [finished.state() for finished in runs.values()]
    work = Work(directory, "run_seeds", [results["id"], states], [additions.SECTION])
    if context.start(work, f"comparing {seeds} seeds"):
        section = over_seeds.section(runs, context.settings.evaluation())
        additions.publish(work, section, results["id"])
    additions.show(work)
