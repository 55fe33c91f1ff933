"""`bagvox evaluate --errors`, `--report` and `--tables`: the recipe's report, with no run behind it."""

import argparse
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from bagvox.arrays import Floats
from bagvox.commands.score_files import RATE, protect_inputs, read_named
from bagvox.errors import BagvoxError, Problems
from bagvox.evaluation import provenance
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.people import People
from bagvox.files import write_lines
from bagvox.program import versions
from bagvox.report.assessment import Assessment
from bagvox.report.page import Report
from bagvox.report.spreadsheet import write_csv
from bagvox.settings.options import convert
from bagvox.trials.trial_list import Trials


def assess_and_report(
    arguments: argparse.Namespace,
    trials: Trials,
    people: People,
    scores: Mapping[str, Floats],
    results: Mapping[str, Any],
    options: EvaluationOptions,
) -> dict[str, Any]:
    """Write what is asked for, and return the further parts of the results."""
    sides = provenance.of_names(
        trials, _durations(arguments.utt2dur, trials, results["notes"]) if arguments.utt2dur else {}
    )
    assessment = Assessment(trials, people, options, RATE, arguments.seed, *sides)
    title = f"The trials in '{arguments.trials.name}'"
    eers = {name: entry["eer"] for name, entry in results["verification"].items()}
    if not (arguments.report or arguments.tables):
        return assessment.of(scores, eers, title)
    with tempfile.TemporaryDirectory() as folder:
        found = assessment.of(scores, eers, title, plots=Path(folder) if arguments.report else None)
        about = {
            "corpus": {"description": title, "synthetic": False, "sets": {}},
            "systems": {name: f"The scores in '{Path(name).name}'" for name in scores},
            "headline": list(scores),
            "outside": list(scores),
            "seed": arguments.seed,
            "versions": versions(),
        }
        absent: dict[str, Any] = {"by_sex": {}, "no_speech": {}, "model": None, "settings": [], "sweeps": []}
        report = Report([Path(folder)], {**results, **found, **about, **absent}, [], [])
        tables = {arguments.tables / f"{table.name}.csv": table for table in report.tables() if arguments.tables}
        protect_inputs(arguments, "--tables", list(tables))
        if arguments.report:
            from bagvox.report.plots import det_plot, save

            assert trials.targets is not None
            save(det_plot(scores, trials.targets, title), Path(folder, "det"))
            write_lines(arguments.report, [report.html()])
    for path, table in tables.items():  # empty ones too, so that none is left from other scores
        write_csv(path, table, title)
    return found


def _durations(path: Path, trials: Trials, notes: list[str]) -> dict[str, float]:
    """Every test must have one. The models' are used if they all have."""
    table, seconds = read_named(path, "name seconds", problems := Problems(), notes, trials.models, trials.tests), {}
    for name, text in table.items():
        with suppress(ValueError):
            seconds[name] = convert(text, float)
        if seconds.get(name, -1) < 0:
            table.complain(problems, name, f"{text!r} must be a number of seconds, such as 1.25")
    problems.raise_if_any()
    if lacking := [name for name in trials.tests if name not in seconds]:
        raise BagvoxError(f"{path} has no line for {len(lacking)} of the tests, such as {lacking[0]}")
    return seconds
