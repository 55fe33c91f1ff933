"""One score file for each system, from the scores of its ensemble's members."""

from pathlib import Path

import numpy as np

from bagvox.io.members import members_dir, read_members
from bagvox.io.stored import read_description
from bagvox.io.trials import read_trials, write_scores
from bagvox.jobs.context import Context
from bagvox.jobs.work import Work
from bagvox.program import say
from bagvox.settings.systems import ensembles


def run(context: Context, scoring: Path, trials: Path, out: Path, systems: tuple[str, ...]) -> None:
    chosen, pairs = context.settings.systems(systems), read_trials(trials)
    owners = ensembles(chosen)
    sources = {system.name: members_dir(scoring, system, owners[system.name].name) for system in chosen}
    inputs = [(s.name, s.members, s.combine, read_description(sources[s.name], "scoring")["id"]) for s in chosen]
    work = Work(out, "combine_scores", [inputs, pairs.digest()], [f"scores/{name}" for name in sources])
    if not context.start(work, f"the score files of {len(chosen)} systems"):
        return
    for system in chosen:
        members = read_members(sources[system.name], pairs, system.members)[0].astype(np.float64)
        scores = np.median(members, axis=1) if system.combine == "median" else members.mean(axis=1)
        write_scores(work.staging / "scores" / system.name, pairs, scores)
    before = list(out.glob("scores/*"))
    work.publish()
    if gone := sorted(path.name for path in before if not path.exists()):
        say(f"    removed the score files of systems that are no longer named, which could go stale: {', '.join(gone)}")
