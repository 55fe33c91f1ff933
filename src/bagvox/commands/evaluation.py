"""`bagvox evaluate`: the recipe's figures for anybody's score files."""

import argparse
import json
from pathlib import Path

from bagvox.commands.parsing import (
    AddParser,
    add_command,
    add_options,
    add_trial_arguments,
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


def evaluate(arguments: argparse.Namespace) -> None:
    """Print EER, minDCF, identification rate and paired differences for score files, with 95% intervals.

    Each file is a system, named after the file. Intervals resample people.
    """
    from bagvox.evaluation.evaluator import Evaluator
    from bagvox.io.trials import read_scores
    from bagvox.report.tables import terminal_text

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
    if stem := arguments.det:
        from bagvox.report.plots import det_plot, save

        stem = stem.with_suffix("") if stem.suffix in (".png", ".pdf") else stem
        save(det_plot(scores, evaluator.targets, arguments.trials.name), stem)
        remark = f"The DET plot is in {stem}.png and {stem}.pdf."
    print(json.dumps(results, indent=1) if arguments.json else terminal_text(results, list(files), [remark]))
