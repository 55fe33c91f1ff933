"""`bagvox evaluate` and `bagvox calibrate`: the recipe's figures for anybody's score files."""

import argparse
import json
from pathlib import Path

from bagvox.commands.parsing import (
    AddParser,
    add_command,
    add_options,
    add_trial_arguments,
    percent,
    read_options,
    read_protocol,
)
from bagvox.errors import BagvoxError
from bagvox.metrics.cost import EvaluationOptions


def register(add_parser: AddParser) -> None:
    parser = add_command(add_parser, evaluate)
    add_trial_arguments(parser)
    parser.add_argument("--baseline", metavar="NAME", help="the system to compare with (default: the first)")
    parser.add_argument("--det", type=Path, metavar="STEM", help="write the DET plot to STEM.png and STEM.pdf")
    add_options(parser, EvaluationOptions)

    parser = add_command(add_parser, calibrate)
    add_trial_arguments(parser)
    parser.add_argument(
        "--false-accept", type=percent, default=1.0, metavar="PERCENT", help="for the threshold (default: %(default)s)"
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="write 'model test llr': held-out ratios, or those of --apply"
    )
    parser.add_argument(
        "--apply", type=Path, nargs="+", metavar="SCORES", help="new score files of the same systems, in order"
    )
    parser.add_argument("--tippett", type=Path, metavar="STEM", help="write the Tippett plot to STEM.png and STEM.pdf")
    add_options(parser, EvaluationOptions)


def evaluate(arguments: argparse.Namespace) -> None:
    """Print EER, minDCF, identification rate and paired differences for score files, with 95% intervals.

    Each file is a system, named after the file. Intervals resample people.
    """
    from bagvox.evaluation.evaluator import Evaluator
    from bagvox.io.trials import read_scores
    from bagvox.report.summary import terminal_text

    _protect_inputs(arguments, "--det", _plot_files(arguments.det))
    options = read_options(arguments, EvaluationOptions)
    trials, people, files = read_protocol(arguments)
    baseline = next((name for name, path in files.items() if arguments.baseline in (None, name, str(path))), None)
    if baseline is None:
        raise BagvoxError(f"--baseline must be one of {', '.join(files)}")
    scores = {name: read_scores(path, trials) for name, path in files.items()}
    evaluator = Evaluator(trials, people, options, arguments.seed)
    figures = {name: evaluator.figures(each) for name, each in scores.items()}
    results = evaluator.results(figures, {name: baseline for name in files if name != baseline})
    remark = "For the DET plot, add --det STEM."
    if stem := _stem(arguments.det):
        from bagvox.report.plots import det_plot, save

        save(det_plot(scores, evaluator.targets, arguments.trials.name), stem)
        remark = f"The DET plot is in {stem}.png and {stem}.pdf."
    print(json.dumps(results, indent=1) if arguments.json else terminal_text(results, list(files), [remark]))


def calibrate(arguments: argparse.Namespace) -> None:
    """Calibrate score files to log-likelihood ratios, fuse them if there are several, and find a threshold.

    Cllr and actual DCF come from cross-validation that holds out both people of each trial.
    """
    import numpy as np

    from bagvox.evaluation import calibrated
    from bagvox.io.trials import read_scored_pairs, read_scores, write_scores
    from bagvox.report.summary import bullets, calibration_remarks, calibration_table, threshold_table

    if arguments.apply and (not arguments.out or len(arguments.apply) != len(arguments.scores)):
        raise BagvoxError("--apply needs --out, and as many files as there are score files")
    _protect_inputs(arguments, "--out", [arguments.out] if arguments.out else [])
    _protect_inputs(arguments, "--tippett", _plot_files(arguments.tippett))
    options = read_options(arguments, EvaluationOptions)
    trials, people, files = read_protocol(arguments)
    systems = {name: read_scores(path, trials) for name, path in files.items()}
    if len(systems) > 1:
        systems[" + ".join(files)] = np.column_stack(list(systems.values()))
    figures, ratios = calibrated.calibrate(trials, people, systems, arguments.false_accept, options, arguments.seed)
    last, remarks = list(systems)[-1], calibration_remarks(figures)
    if last not in ratios and (arguments.out or arguments.tippett):
        raise BagvoxError("there are too few people with target trials to calibrate; it needs five")

    if arguments.apply:
        pairs = read_scored_pairs(arguments.apply[0])
        scores = np.column_stack([read_scores(path, pairs) for path in arguments.apply])
        write_scores(arguments.out, pairs, calibrated.label(trials, people, systems[last]).calibration()(scores))
    elif arguments.out:
        write_scores(arguments.out, trials, ratios[last])
    if stem := _stem(arguments.tippett):
        from bagvox.report.plots import save, tippett_plot

        assert trials.targets is not None
        save(tippett_plot(ratios, trials.targets, arguments.trials.name), stem)
    inferred = ", inferred from the target trials, which overcounts them" * people.inferred
    remarks.append(f"{people.count} people{inferred}; {options}.")
    remarks += ["The fusion's threshold is on its log-likelihood ratio."] * (len(files) > 1)
    tables = [table.text() for table in (calibration_table(figures), threshold_table(figures)) if table.rows]
    print(
        json.dumps({"calibration": figures}, indent=1) if arguments.json else "\n\n".join([*tables, bullets(remarks)])
    )


def _stem(path: Path | None) -> Path | None:
    return path.with_suffix("") if path and path.suffix in (".png", ".pdf") else path


def _plot_files(path: Path | None) -> list[Path]:
    return [Path(f"{_stem(path)}.{kind}") for kind in ("png", "pdf")] if path else []


def _protect_inputs(arguments: argparse.Namespace, option: str, outputs: list[Path]) -> None:
    """Refuse an output that is one of the command's inputs, under any name."""
    inputs = [arguments.trials, arguments.spk2person, arguments.utt2person, *arguments.scores]
    inputs += getattr(arguments, "apply", None) or []
    for output in (output for output in outputs if output.exists()):
        if any(path and path.exists() and path.samefile(output) for path in inputs):
            raise BagvoxError(f"{option} would overwrite the input {output}; choose another name")
