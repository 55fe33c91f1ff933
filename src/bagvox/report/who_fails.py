"""The report's section on who fails: errors by person, by pair, by trial and by duration."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from bagvox.arrays import Bools, batches
from bagvox.errors import counted
from bagvox.evaluation.failures import Failures, duration_groups
from bagvox.evaluation.provenance import Origins
from bagvox.report.sections import Cell, Section

TITLE = "Who fails?"
ROWS_SHOWN = 10
WORST_KEPT = 50  # misses of each system, and as many false accepts
PAIRS_KEPT = 1000
MISS_COLUMNS = ["Target trials", "Misses", "Misses %"]
FALSE_ACCEPT_COLUMNS = ["Nontarget trials", "False accepts", "False accepts %"]

type Rows = list[list[Cell]]


def section(systems: Mapping[str, Failures], origins: Origins) -> Section:
    """Describe the failures of the first system, and show its first rows. The CSV files hold every system's."""
    described, failures = next(iter(systems.items()))
    result = Section(TITLE, [_blame(described, failures), *_suspects(described, failures, origins)])

    def add_table(name: str, caption: str, header: list[str], rows_of: Callable[[Failures], Rows]) -> None:
        rows: Rows = []
        for system, system_failures in systems.items():
            rows += [[system, *row] for row in rows_of(system_failures)]
        shown = min(sum(row[0] == described for row in rows), ROWS_SHOWN)
        result.add_table(name, caption, ["System", *header], rows, shown)

    header = ["Person", *MISS_COLUMNS, *FALSE_ACCEPT_COLUMNS]
    add_table("errors_by_person", "The people with the most misses", header, _person_rows)

    header = ["Person", "Other person", *FALSE_ACCEPT_COLUMNS]
    add_table("confused_pairs", "The pairs of people who are confused most", header, _pair_rows)

    header = ["Error", "Score", "Model", "Test"]
    if origins.tests.files:
        header += ["Model's audio", "Test's audio"]
    add_table("worst_trials", "The worst trials", header, partial(_trial_rows, origins))

    header = ["Side", "Seconds", *MISS_COLUMNS, *FALSE_ACCEPT_COLUMNS]
    add_table("errors_by_duration", "Errors by the amount of speech", header, partial(_duration_rows, origins))
    return result


def _threshold_words(failures: Failures) -> str:
    words = "the threshold of its EER"
    if failures.rate is not None:
        words = f"its threshold for {failures.rate:g}% false accepts"
    if failures.negated:
        words += ", and with its scores negated"
    return words


def _blame(system: str, failures: Failures) -> str:
    """Count the errors, and name up to three people who have the most misses."""
    counts = failures.by_person()
    misses = counts.misses
    false_accepts = counts.false_accepts.sum() // 2  # each was counted for both of its people
    totals = f"At {_threshold_words(failures)}, {system} has {misses.sum()} misses and {false_accepts} false accepts."
    people_tried = np.count_nonzero(counts.targets)
    if not misses.any() or people_tried < 2:
        return totals

    worst = np.argsort(-misses, kind="stable")[: min(3, people_tried - 1)]
    worst = worst[misses[worst] > 0]
    names = ", ".join(f"{failures.people.names[person]} ({misses[person]})" for person in worst)
    share = counts.targets[worst].sum() / counts.targets.sum()
    share_words = f"{share:.0%}" if share >= 0.01 else "under 1%"
    return f"{totals} {misses[worst].sum()} of the misses are of {names}, who had {share_words} of the target trials."


def _suspects(system: str, failures: Failures, origins: Origins) -> list[str]:
    """Name the sessions and the people whose labels look doubtful."""
    names = failures.people.names
    single_sessions = []
    session_pairs = []
    for stray in failures.stray_sessions(origins):
        words = f"{stray.session} (of {names[stray.person]})"
        if stray.others_match:
            single_sessions.append(words)
        else:
            session_pairs.append(words)
    doubles = [f"{names[first]} and {names[second]}" for first, second in failures.doubles()]
    notes = [
        *counted("Sessions that match none of their speaker's others, and may be another voice", single_sessions),
        *counted("Pairs of sessions that are all of one speaker's, and do not match", session_pairs),
        *counted("Speakers who may be one person", doubles),
    ]
    if notes:
        notes.append(f"That is how they score with {system}. Listen before you change a label.")
    return notes


def _error_cells(trials: int, errors: int) -> list[Cell]:
    percentage = f"{100 * errors / trials:.1f}" if trials else ""
    return [str(trials), str(errors), percentage]


def _person_rows(failures: Failures) -> Rows:
    """List everyone, in the order of their misses and then of their false accepts."""
    counts = failures.by_person()
    rows: Rows = []
    for person in np.lexsort([-counts.false_accepts, -counts.misses]):
        misses = _error_cells(counts.targets[person], counts.misses[person])
        false_accepts = _error_cells(counts.nontargets[person], counts.false_accepts[person])
        rows.append([failures.people.names[person], *misses, *false_accepts])
    return rows


def _pair_rows(failures: Failures) -> Rows:
    names = failures.people.names
    return [
        [names[pair.first], names[pair.second], *_error_cells(pair.trials, pair.false_accepts)]
        for pair in failures.confusions(PAIRS_KEPT)
    ]


def _trial_rows(origins: Origins, failures: Failures) -> Rows:
    """List a few misses and a few false accepts in turn, so that the rows that are shown have both."""
    trials = failures.trials

    def row(error: str, trial: int) -> list[Cell]:
        model = trials.model_index[trial]
        test = trials.test_index[trial]
        cells: list[Cell] = [error, f"{failures.scores[trial]:.6g}", trials.models[model], trials.tests[test]]
        if origins.tests.files:
            cells += [origins.models.files[model], origins.tests.files[test]]
        return cells

    misses = failures.worst_misses(WORST_KEPT)
    false_accepts = failures.worst_false_accepts(WORST_KEPT)
    rows: Rows = []
    for turn in batches(WORST_KEPT, ROWS_SHOWN // 2):
        rows += [row("miss", trial) for trial in misses[turn]]
        rows += [row("false accept", trial) for trial in false_accepts[turn]]
    return rows


def _duration_rows(origins: Origins, failures: Failures) -> Rows:
    """Count the errors in each group of durations: of the tests, and then of the enrolments."""

    def cells(trials: Bools) -> list[Cell]:
        return _error_cells(int(trials.sum()), int(failures.wrong[trials].sum()))

    sides = [
        ("test", origins.tests, failures.trials.test_index),
        ("enrolment", origins.models, failures.trials.model_index),
    ]
    rows: Rows = []
    for side, provenance, of_trial in sides:
        if not provenance.seconds:
            continue
        seconds = np.array(provenance.seconds)
        for group in duration_groups(seconds):
            span = f"{seconds[group].min():.1f} to {seconds[group].max():.1f}"
            in_group = group[of_trial]
            rows.append([side, span, *cells(in_group & failures.targets), *cells(in_group & ~failures.targets)])
    return rows
