"""`bagvox evaluate`: the recipe's figures for anybody's score files."""

import argparse
import json
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from bagvox.commands import calibration
from bagvox.commands.outputs import plot_files, plot_stem, print_beside
from bagvox.commands.parsing import AddParser, add_command
from bagvox.commands.score_files import (
    add_arguments,
    evaluation_options,
    protect_inputs,
    read_systems,
)
from bagvox.errors import BagvoxError

if TYPE_CHECKING:
    from bagvox.report.results import Results


def register(add_parser: AddParser) -> None:
    """Add the two commands that read score files: `evaluate` and `calibrate`."""
    parser = add_command(add_parser, evaluate)
    add_arguments(parser)
    parser.add_argument("--baseline", metavar="NAME", help="the system to compare with (default: the first)")
    meaning = "a system whose scores are distances; it may be repeated"
    parser.add_argument("--negate", action="append", default=[], metavar="NAME", help=meaning)
    parser.add_argument("--det", type=Path, metavar="STEM", help="write the DET plot to STEM.png and STEM.pdf")
    parser.add_argument("--errors", action="store_true", help="also print who fails, and the worst trials")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write a report, as one HTML page")
    parser.add_argument("--tables", type=Path, metavar="DIR", help="write the report's tables there, as CSV")
    parser.add_argument("--utt2dur", type=Path, metavar="FILE", help="lines of 'name seconds', for errors by duration")
    calibration.register(add_parser)


def evaluate(arguments: argparse.Namespace) -> None:
    """Print EER, minDCF, identification rate and paired differences for score files, with 95% intervals.

    Each file is a system, named after the file. Intervals resample people.
    """
    from bagvox.evaluation.detection import negated
    from bagvox.evaluation.evaluator import Evaluator
    from bagvox.report.results import Results

    _check_outputs(arguments)
    options = evaluation_options(arguments)
    notes: list[str] = []
    given = read_systems(arguments, notes)
    scores = given.scores
    baseline = _system_name(arguments.baseline or next(iter(scores)), scores, "--baseline")
    for name in {_system_name(word, scores, "--negate") for word in arguments.negate}:
        scores[name] = negated(scores[name])

    evaluator = Evaluator(given.trials, given.people, options, arguments.seed)
    figures = {name: evaluator.figures(scores[name]) for name in scores}
    metrics = evaluator.metrics(figures, {name: baseline for name in scores if name != baseline})
    results = Results.of_score_files(f"The trials in '{arguments.trials.name}'", list(scores), arguments.seed, notes)
    if _wants_errors(arguments) or arguments.report or arguments.tables:
        from bagvox.commands.reporting import diagnose_and_report

        diagnose_and_report(arguments, given, options, metrics, results)
    else:
        results.add_measurements(metrics, diagnosis=None)

    stem = plot_stem(arguments.det)
    if stem:
        from bagvox.report.plots import write_det_plot

        write_det_plot(stem, scores, evaluator.targets, arguments.trials.name)
    text = json.dumps(results.measurements(), indent=1) if arguments.json else _text(arguments, results)
    print_beside(arguments.report, text)


def _check_outputs(arguments: argparse.Namespace) -> None:
    """Refuse outputs that would overwrite an input, or each other."""
    det_files = plot_files(arguments.det)
    protect_inputs(arguments, "--det", det_files)
    if arguments.report:
        protect_inputs(arguments, "--report", [arguments.report])
        if arguments.report.resolve() in [path.resolve() for path in det_files]:
            raise BagvoxError(f"--report and --det would both write {arguments.report}")


def _wants_errors(arguments: argparse.Namespace) -> bool:
    return bool(arguments.errors or arguments.utt2dur)


def _system_name(given: str, names: Collection[str], option: str) -> str:
    """Find the system that an option means. The user may give its file's name or path."""
    for name in (given, str(Path(given)), Path(given).name):
        if name in names:
            return name
    raise BagvoxError(f"{option} must be one of {', '.join(names)}")


def _text(arguments: argparse.Namespace, results: Results) -> str:
    """Lay out the results for the terminal, with hints on what to do next."""
    from bagvox.report.summary import terminal_text

    remarks = list(results.notes)
    error_tables = []
    if results.failures:
        remarks += results.failures.paragraphs
        if _wants_errors(arguments):
            error_tables = results.failures.tables
    for name, entry in results.verification.items():
        if "negated_eer" in entry:
            remarks.append(f"--negate {shlex.quote(name)} turns those scores round.")

    stem = plot_stem(arguments.det)
    if arguments.report:
        remarks.append(f"The report is in {arguments.report}.")
    if stem:
        remarks.append(f"The DET plot is in {stem}.png and {stem}.pdf.")
    if not arguments.report and not stem:
        remarks.append("For the DET plot, add --det STEM. For a whole report, add --report FILE.")
    return terminal_text(results, remarks, error_tables)
