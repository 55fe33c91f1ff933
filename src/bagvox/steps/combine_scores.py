"""One score file for each system, from the scores of its ensemble's members."""

from collections.abc import Sequence
from pathlib import Path

from bagvox.descriptions import read_description
from bagvox.program import say
from bagvox.recipe.context import Context
from bagvox.recipe.sharing import ensembles
from bagvox.recipe.storage.members import read_members
from bagvox.recipe.work import Work
from bagvox.settings.selection import systems_for
from bagvox.systems import System
from bagvox.trials.reading import read_trials
from bagvox.trials.trial_list import Trials, write_scores


def run(context: Context, scoring: Path, trials: Path, out: Path, systems: tuple[str, ...]) -> None:
    chosen = systems_for(context.settings, systems, trials.parent)
    combine(context, chosen, scoring, read_trials(trials), out)


def combine(context: Context, systems: Sequence[System], scoring: Path, trials: Trials, out: Path) -> None:
    sources = {name: scoring / ensemble.name for name, ensemble in ensembles(systems).items()}
    inputs: list[object] = [trials.digest()]
    for system in systems:
        scoring_id = read_description(sources[system.name], "scoring")["id"]
        inputs.append((system.name, system.members, system.combine, scoring_id))
    work = Work(out, "combine_scores", inputs, [f"scores/{name}" for name in sources])
    if not context.start(work, f"the score files of {len(systems)} systems"):
        return
    for system in systems:
        scores = system.combined(read_members(sources[system.name], trials, system))
        write_scores(work.staging / "scores" / system.name, trials, scores)
    before = list(out.glob("scores/*"))
    work.publish()
    gone = sorted(path.name for path in before if not path.exists())
    if gone:
        say(f"    removed the score files of systems that are no longer named, which could go stale: {', '.join(gone)}")
