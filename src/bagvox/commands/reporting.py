"""`bagvox evaluate --errors`, `--report` and `--tables`: the recipe's report, with no run behind it."""

import argparse
import tempfile
from contextlib import suppress
from pathlib import Path

from bagvox.commands.score_files import DEFAULT_FALSE_ACCEPT, ScoreFiles, protect_inputs, read_named
from bagvox.errors import BagvoxError, Problems
from bagvox.evaluation import provenance
from bagvox.evaluation.assessment import Assessment
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.metrics import Metrics
from bagvox.files import write_lines
from bagvox.program import versions
from bagvox.report.diagnosing import diagnose
from bagvox.report.page import Report
from bagvox.report.results import Results
from bagvox.report.spreadsheet import write_csv
from bagvox.settings.options import convert
from bagvox.trials.trial_list import Trials


def diagnose_and_report(
    arguments: argparse.Namespace, given: ScoreFiles, options: EvaluationOptions, metrics: Metrics, results: Results
) -> None:
    """Add the metrics, the calibration and the failures to the results, and write any report and tables."""
    seconds = _read_durations(arguments.utt2dur, given.trials, results.notes) if arguments.utt2dur else {}
    origins = provenance.of_names(given.trials, seconds)
    assessment = Assessment(given.trials, given.people, origins, options, DEFAULT_FALSE_ACCEPT, arguments.seed)
    eers = {name: entry["eer"] for name, entry in metrics.verification.items()}
    if not arguments.report and not arguments.tables:
        results.add_measurements(metrics, diagnose(assessment, given.scores, eers, results.title))
        return

    with tempfile.TemporaryDirectory() as temporary:  # for the plots, until they are embedded in the page
        folder = Path(temporary)
        diagnosis = diagnose(assessment, given.scores, eers, results.title, folder if arguments.report else None)
        results.add_measurements(metrics, diagnosis)
        results.versions = versions()
        _write_report(arguments, given, results, folder)


def _write_report(arguments: argparse.Namespace, given: ScoreFiles, results: Results, plots_folder: Path) -> None:
    report = Report([plots_folder], results, sections=[], left_out=[])
    tables = {}
    if arguments.tables:
        tables = {arguments.tables / f"{table.name}.csv": table for table in report.tables()}
        protect_inputs(arguments, "--tables", list(tables))
    if arguments.report:
        from bagvox.report.plots import write_det_plot

        write_det_plot(plots_folder / "det", given.scores, given.targets, results.title)
        write_lines(arguments.report, [report.html()])
    for path, table in tables.items():  # empty ones too, so that none is left from other scores
        write_csv(path, table, results.title)


def _read_durations(path: Path, trials: Trials, notes: list[str]) -> dict[str, float]:
    """Read lines of 'name seconds'. Every test must have one. Those of the models are used if they all have one."""
    problems = Problems()
    table = read_named(path, "name seconds", problems, notes, trials.models, trials.tests)
    seconds = {}
    for name, text in table.items():
        with suppress(ValueError):
            seconds[name] = convert(text, float)
        if name not in seconds or seconds[name] < 0:
            table.complain(problems, name, f"{text!r} must be a number of seconds, such as 1.25")
    problems.raise_if_any()

    lacking = [name for name in trials.tests if name not in seconds]
    if lacking:
        raise BagvoxError(f"{path} has no line for {len(lacking)} of the tests, such as {lacking[0]}")
    return seconds
