"""`bagvox calibrate`: log-likelihood ratios, fusion and thresholds for anybody's score files."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from bagvox.commands.outputs import plot_files, plot_stem, print_beside
from bagvox.commands.parsing import AddParser, add_command, percent
from bagvox.commands.score_files import (
    DEFAULT_FALSE_ACCEPT,
    add_arguments,
    evaluation_options,
    protect_inputs,
    read_systems,
    several,
)
from bagvox.errors import BagvoxError

if TYPE_CHECKING:
    from bagvox.commands.score_files import ScoreFiles
    from bagvox.evaluation.cost import EvaluationOptions
    from bagvox.evaluation.cross_validation import Labelled
    from bagvox.evaluation.metrics import Entry


def register(add_parser: AddParser) -> None:
    """Add the command `calibrate`."""
    parser = add_command(add_parser, calibrate)
    add_arguments(parser)
    meaning = f"for a threshold (default: {DEFAULT_FALSE_ACCEPT:g})"
    parser.add_argument("--false-accept", type=several(percent), action="extend", metavar="PERCENT", help=meaning)
    meaning = "write 'model test llr': held-out ratios, or those of --apply"
    parser.add_argument("--out", type=Path, metavar="FILE", help=meaning)
    meaning = "new score files of the same systems, in order"
    parser.add_argument("--apply", type=Path, nargs="+", metavar="SCORES", help=meaning)
    parser.add_argument("--tippett", type=Path, metavar="STEM", help="write the Tippett plot to STEM.png and STEM.pdf")


def calibrate(arguments: argparse.Namespace) -> None:
    """Calibrate score files to log-likelihood ratios, fuse them if there are several, and find a threshold.

    Cllr and actual DCF come from cross-validation that holds out both people of each trial.
    """
    import numpy as np

    from bagvox.evaluation import calibration_figures
    from bagvox.trials.trial_list import write_scores

    if arguments.out:
        protect_inputs(arguments, "--out", [arguments.out])
    protect_inputs(arguments, "--tippett", plot_files(arguments.tippett))
    options = evaluation_options(arguments)
    notes: list[str] = []
    given = read_systems(arguments, notes)
    if arguments.apply and (not arguments.out or len(arguments.apply) != len(given.scores)):
        raise BagvoxError("--apply needs --out, and as many files as there are score files")

    systems = dict(given.scores)
    final = " + ".join(systems)  # the system whose ratios are written: the fusion, or the only one
    if len(systems) > 1:
        systems[final] = np.column_stack(list(systems.values()))
    rates = arguments.false_accept or [DEFAULT_FALSE_ACCEPT]
    entries, ratios = calibration_figures.calibrate(given.trials, given.people, systems, rates, options, arguments.seed)
    if final not in ratios and (arguments.out or arguments.tippett):
        raise BagvoxError("there are too few people with target trials to calibrate; it needs five")

    if arguments.apply:
        training = calibration_figures.label(given.trials, given.people, systems[final])
        _apply(training, arguments.apply, arguments.out, notes)
    elif arguments.out:
        write_scores(arguments.out, given.trials, ratios[final])
    stem = plot_stem(arguments.tippett)
    if stem:
        from bagvox.report.plots import save, tippett_plot

        save(tippett_plot(ratios, given.targets, arguments.trials.name), stem)

    if arguments.json:
        text = json.dumps({"calibration": entries, "notes": notes}, indent=1)
    else:
        text = _text(entries, len(rates), given, options, notes)
    print_beside(arguments.out, text)


def _apply(training: Labelled, paths: list[Path], output: Path, notes: list[str]) -> None:
    """Fit a calibration to all the labelled trials, and write its ratios for the pairs of the first new file."""
    import numpy as np

    from bagvox.trials.reading import read_scored
    from bagvox.trials.trial_list import write_scores

    files = [read_scored(path) for path in paths]
    pairs = files[0].pairs
    scores = np.column_stack([file.of(pairs, notes) for file in files])
    calibration = training.calibration()
    write_scores(output, pairs, calibration(scores))


def _text(
    entries: dict[str, Entry], rate_count: int, given: ScoreFiles, options: EvaluationOptions, notes: list[str]
) -> str:
    """Lay out the calibration table, a table of thresholds for each false-accept rate, and the remarks."""
    from bagvox.report.summary import bullets, calibration_remarks, calibration_table, threshold_table

    tables = [calibration_table(entries)]
    remarks: list[str] = []
    for index in range(rate_count):
        at_rate = entries
        if rate_count > 1:
            at_rate = {name: entry | entry["thresholds"][index] for name, entry in entries.items()}
        tables.append(threshold_table(at_rate))
        remarks += [remark for remark in calibration_remarks(at_rate) if remark not in remarks]

    inferred = ", inferred from the target trials, which overcounts them" if given.people.inferred else ""
    remarks.append(f"{given.people.count} people{inferred}; {options}.")
    if len(given.scores) > 1:
        remarks.append("The fusion's threshold is on its log-likelihood ratio.")
    blocks = [table.text() for table in tables if table.rows]
    return "\n\n".join([*blocks, bullets(notes + remarks)])
