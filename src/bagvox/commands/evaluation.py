"""`bagvox evaluate` and `bagvox calibrate`: the recipe's figures for anybody's score files."""

import argparse
import json
import shlex
import sys
from collections.abc import Collection
from pathlib import Path

from bagvox.commands.parsing import AddParser, add_command, percent
from bagvox.commands.score_files import RATE, add_arguments, evaluation_options, protect_inputs, read_systems, several
from bagvox.errors import BagvoxError
from bagvox.files import descriptor_named


def register(add_parser: AddParser) -> None:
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

    parser = add_command(add_parser, calibrate)
    add_arguments(parser)
    parser.add_argument(
        "--false-accept",
        type=several(percent),
        action="extend",
        metavar="PERCENT",
        help=f"for a threshold (default: {RATE:g})",
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="write 'model test llr': held-out ratios, or those of --apply"
    )
    parser.add_argument(
        "--apply", type=Path, nargs="+", metavar="SCORES", help="new score files of the same systems, in order"
    )
    parser.add_argument("--tippett", type=Path, metavar="STEM", help="write the Tippett plot to STEM.png and STEM.pdf")


def evaluate(arguments: argparse.Namespace) -> None:
    """Print EER, minDCF, identification rate and paired differences for score files, with 95% intervals.

    Each file is a system, named after the file. Intervals resample people.
    """
    from bagvox.evaluation.detection import negated
    from bagvox.evaluation.evaluator import Evaluator
    from bagvox.report.sections import Section
    from bagvox.report.summary import terminal_text

    protect_inputs(arguments, "--det", _plot_files(arguments.det))
    protect_inputs(arguments, "--report", [arguments.report] if arguments.report else [])
    if arguments.report and arguments.report.resolve() in map(Path.resolve, _plot_files(arguments.det)):
        raise BagvoxError(f"--report and --det would both write {arguments.report}")
    options, errors = evaluation_options(arguments), arguments.errors or arguments.utt2dur
    notes: list[str] = []
    trials, people, scores = read_systems(arguments, notes)
    baseline = _system(arguments.baseline or next(iter(scores)), scores, "--baseline")
    for name in {_system(given, scores, "--negate") for given in arguments.negate}:
        scores[name] = negated(scores[name])
    evaluator = Evaluator(trials, people, options, arguments.seed)
    figures = {name: evaluator.figures(each) for name, each in scores.items()}
    results = evaluator.results(figures, {name: baseline for name in scores if name != baseline})
    results["notes"] = notes
    written, failures = [f"The report is in {arguments.report}."] if arguments.report else [], Section("")
    if errors or arguments.report or arguments.tables:
        from bagvox.commands.reporting import assess_and_report

        results |= assess_and_report(arguments, trials, people, scores, results, options)
        failures = Section.from_dict(results["failures"])
    hints = [
        f"--negate {shlex.quote(name)} turns those scores round."
        for name in scores
        if figures[name].negated_eer is not None
    ]
    if stem := _stem(arguments.det):
        from bagvox.report.plots import det_plot, save

        save(det_plot(scores, evaluator.targets, arguments.trials.name), stem)
        written.append(f"The DET plot is in {stem}.png and {stem}.pdf.")
    written = written or ["For the DET plot, add --det STEM. For a whole report, add --report FILE."]
    remarks, more = [*notes, *failures.paragraphs, *hints, *written], failures.tables if errors else []
    text = json.dumps(results, indent=1) if arguments.json else terminal_text(results, list(scores), remarks, more)
    _print_beside(arguments.report, text)


def calibrate(arguments: argparse.Namespace) -> None:
    """Calibrate score files to log-likelihood ratios, fuse them if there are several, and find a threshold.

    Cllr and actual DCF come from cross-validation that holds out both people of each trial.
    """
    import numpy as np

    from bagvox.evaluation import calibration_figures as calibrated
    from bagvox.report.summary import bullets, calibration_remarks, calibration_table, threshold_table
    from bagvox.trials.reading import read_scored
    from bagvox.trials.trial_list import write_scores

    protect_inputs(arguments, "--out", [arguments.out] if arguments.out else [])
    protect_inputs(arguments, "--tippett", _plot_files(arguments.tippett))
    options = evaluation_options(arguments)
    notes: list[str] = []
    trials, people, systems = read_systems(arguments, notes)
    files, rates = list(systems), arguments.false_accept or [RATE]
    if arguments.apply and (not arguments.out or len(arguments.apply) != len(files)):
        raise BagvoxError("--apply needs --out, and as many files as there are score files")
    if len(systems) > 1:
        systems[" + ".join(files)] = np.column_stack(list(systems.values()))
    figures, ratios = calibrated.calibrate(trials, people, systems, rates, options, arguments.seed)
    by_rate = [{name: own | own.get("thresholds", [{}])[n] for name, own in figures.items()} for n in range(len(rates))]
    last, remarks = list(systems)[-1], list(dict.fromkeys(each for one in by_rate for each in calibration_remarks(one)))
    if last not in ratios and (arguments.out or arguments.tippett):
        raise BagvoxError("there are too few people with target trials to calibrate; it needs five")

    if arguments.apply:
        new = list(map(read_scored, arguments.apply))
        pairs, scores = new[0].pairs, np.column_stack([each.of(new[0].pairs, notes) for each in new])
        write_scores(arguments.out, pairs, calibrated.label(trials, people, systems[last]).calibration()(scores))
    elif arguments.out:
        write_scores(arguments.out, trials, ratios[last])
    if stem := _stem(arguments.tippett):
        from bagvox.report.plots import save, tippett_plot

        assert trials.targets is not None
        save(tippett_plot(ratios, trials.targets, arguments.trials.name), stem)
    inferred = ", inferred from the target trials, which overcounts them" if people.inferred else ""
    remarks.append(f"{people.count} people{inferred}; {options}.")
    if len(files) > 1:
        remarks.append("The fusion's threshold is on its log-likelihood ratio.")
    tables = [table.text() for table in (calibration_table(figures), *map(threshold_table, by_rate)) if table.rows]
    if arguments.json:
        _print_beside(arguments.out, json.dumps({"calibration": figures, "notes": notes}, indent=1))
    else:
        _print_beside(arguments.out, "\n\n".join([*tables, bullets([*notes, *remarks])]))


def _print_beside(output: Path | None, text: str) -> None:
    """If the output file is the standard output, the text goes to the standard error, so that the two do not mix."""
    is_taken = output is not None and descriptor_named(output) == sys.stdout.fileno()
    print(text, file=sys.stderr if is_taken else sys.stdout)


def _system(given: str, names: Collection[str], option: str) -> str:
    """A system is named by its file's name or path."""
    for name in (given, str(Path(given)), Path(given).name):
        if name in names:
            return name
    raise BagvoxError(f"{option} must be one of {', '.join(names)}")


def _stem(path: Path | None) -> Path | None:
    return path.with_suffix("") if path and path.suffix in (".png", ".pdf") else path


def _plot_files(path: Path | None) -> list[Path]:
    return [Path(f"{_stem(path)}.{kind}") for kind in ("png", "pdf")] if path else []
