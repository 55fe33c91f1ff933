"""One score file for each system, from the scores of its ensemble's members."""

from collections.abc import Sequence
from pathlib import Path

from bagvox.descriptions import read_description
from bagvox.program import say
from bagvox.recipe.context import Context
from bagvox.recipe.storage.members import read_members
from bagvox.recipe.work import Work
from bagvox.settings.selection import systems_for
from bagvox.settings.sharing import ensembles
from bagvox.systems import System
from bagvox.trials.reading import read_trials
from bagvox.trials.trial_list import Trials, write_scores


def run(context: Context, scoring: Path, trials: Path, out: Path, systems: tuple[str, ...]) -> None:
    combine(context, systems_for(context.settings, systems, trials.parent), scoring, read_trials(trials), out)


def combine(context: Context, chosen: Sequence[System], scoring: Path, pairs: Trials, out: Path) -> None:
    sources = {name: scoring / ensemble.name for name, ensemble in ensembles(chosen).items()}
    inputs = [(s.name, s.members, s.combine, read_description(sources[s.name], "scoring")["id"]) for s in chosen]
    work = Work(out, "combine_scores", [inputs, pairs.digest()], [f"scores/{name}" for name in sources])
    if not context.start(work, f"the score files of {len(chosen)} systems"):
        return
    for system in chosen:
        scores = system.combined(read_members(sources[system.name], pairs, system))
        write_scores(work.staging / "scores" / system.name, pairs, scores)
    before = list(out.glob("scores/*"))
    work.publish()
    if gone := sorted(path.name for path in before if not path.exists()):
        say(f"    removed the score files of systems that are no longer named, which could go stale: {', '.join(gone)}")
