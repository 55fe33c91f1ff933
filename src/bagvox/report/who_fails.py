"""The report's section on who fails: errors by person, by pair, by trial and by duration."""

from collections.abc import Mapping

import numpy as np

from bagvox.arrays import Bools
from bagvox.errors import counted
from bagvox.evaluation.failures import Failures, Provenance, duration_groups
from bagvox.report.sections import Cell, Section

TITLE = "Who fails?"
SHOWN, WORST_KEPT, PAIRS_KEPT = 10, 50, 1000


def section(
    systems: Mapping[str, Failures], rules: Mapping[str, str], models: Provenance, tests: Provenance
) -> Section:
    """The first system is the one that is described. `rules` says of each how its threshold was set."""
    name, first = next(iter(systems.items()))
    found = Section(TITLE, [_blame(name, first, rules[name]), *_suspects(name, first, models, tests)])
    people, pairs, trials, durations = (list[list[Cell]]() for _ in range(4))
    for system, own in systems.items():
        names, counts = own.people.names, own.by_person()
        for person in np.lexsort([-counts[:, 3], -counts[:, 1]]):
            people.append([system, names[person], *_errors(*counts[person, :2]), *_errors(*counts[person, 2:])])
        pairs += [
            [system, names[a], names[b], *_errors(count, wrong)] for a, b, count, wrong in own.confusions()[:PAIRS_KEPT]
        ]
        trials += _worst(system, own, models, tests)
        durations += _by_duration(system, own, models, tests)

    def add(stem: str, caption: str, header: list[str], rows: list[list[Cell]], limit: int = SHOWN) -> None:
        shown = min(sum(row[0] == name for row in rows), limit)
        found.add_table(stem, caption, ["System", *header], rows, shown)

    misses, accepts = ["Target trials", "Misses", "Misses %"], ["Nontarget trials", "False accepts", "False accepts %"]
    add("errors_by_person", "The people with the most misses", ["Person", *misses, *accepts], people)
    add("confused_pairs", "The pairs of people who are confused most", ["Person", "Other person", *accepts], pairs)
    header = ["Error", "Score", "Model", "Test", *(["Model's audio", "Test's audio"] if tests.files else [])]
    add("worst_trials", "The worst trials", header, trials)
    add("errors_by_duration", "Errors by the amount of speech", ["Side", "Seconds", *misses, *accepts], durations)
    return found


def _errors(trials: int, wrong: int) -> list[Cell]:
    return [str(trials), str(wrong), f"{100 * wrong / trials:.1f}" if trials else ""]


def _blame(name: str, own: Failures, rule: str) -> str:
    """The fewest people, up to three, who have over half of the misses."""
    counts = own.by_person()
    misses, tried = counts[:, 1], np.count_nonzero(counts[:, 0])
    start = f"At {rule}, {name} has {misses.sum()} misses and {counts[:, 3].sum() // 2} false accepts."
    if not misses.any() or tried < 2:
        return start
    ranked = np.argsort(-misses, kind="stable")[: min(3, tried - 1)]
    ranked = ranked[misses[ranked] > 0]
    named = ", ".join(f"{own.people.names[person]} ({misses[person]})" for person in ranked)
    share = f"{had:.0%}" if (had := counts[ranked, 0].sum() / counts[:, 0].sum()) >= 0.01 else "under 1%"
    return f"{start} {misses[ranked].sum()} of the misses are of {named}, who had {share} of the target trials."


def _suspects(name: str, own: Failures, models: Provenance, tests: Provenance) -> list[str]:
    names, strays = own.people.names, own.stray_sessions(models, tests)
    alone, both = (
        [f"{session} (of {names[n]})" for n, session, sure in strays if sure == kind] for kind in (True, False)
    )
    doubles = [f"{names[first]} and {names[second]}" for first, second in own.doubles()]
    notes = [
        *counted("Sessions that match none of their speaker's others, and may be another voice", alone),
        *counted("Pairs of sessions that are all of one speaker's, and do not match", both),
        *counted("Speakers who may be one person", doubles),
    ]
    return [*notes, f"That is how they score with {name}. Listen before you change a label."] if notes else []


def _worst(system: str, own: Failures, models: Provenance, tests: Provenance) -> list[list[Cell]]:
    """Misses and false accepts in turn, so that the first rows have both."""
    rows: list[tuple[int, list[Cell]]] = []
    for kind, targets in (("miss", True), ("false accept", False)):
        for rank, trial in enumerate(own.worst(targets, WORST_KEPT)):
            model, test = own.trials.model_index[trial], own.trials.test_index[trial]
            files = [models.files[model], tests.files[test]] if tests.files else []
            pair = own.trials.models[model], own.trials.tests[test]
            rows.append((rank // (SHOWN // 2), [system, kind, f"{own.scores[trial]:.6g}", *pair, *files]))
    return [row for _, row in sorted(rows, key=lambda each: each[0])]


def _by_duration(system: str, own: Failures, models: Provenance, tests: Provenance) -> list[list[Cell]]:
    def errors(rows: Bools) -> list[Cell]:
        return _errors(int(rows.sum()), int(own.wrong[rows].sum()))

    found: list[list[Cell]] = []
    for side, known, index in (("test", tests, own.trials.test_index), ("enrolment", models, own.trials.model_index)):
        if not known.seconds:
            continue
        seconds = np.array(known.seconds)
        for group in duration_groups(seconds):
            span, rows = f"{seconds[group].min():.1f} to {seconds[group].max():.1f}", group[index]
            found.append([system, side, span, *errors(rows & own.targets), *errors(rows & ~own.targets)])
    return found
