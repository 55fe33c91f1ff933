"""What `bagvox evaluate` and `bagvox calibrate` are given: trials, people, score files and operating points."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from bagvox.errors import BagvoxError, Problems
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.kaldi.tables import Table, read_table
from bagvox.settings.options import dashed

if TYPE_CHECKING:
    from bagvox.arrays import Floats
    from bagvox.evaluation.people import People
    from bagvox.trials.trial_list import Trials

COSTS = {"c_miss": "cost of a miss", "c_fa": "cost of a false accept", "p_target": "prior probability of a target"}
RATE = 1.0  # percent of false accepts that a threshold is for by default, as in the recipe
SEVERAL = "Give several operating points as in --p-target 0.01,0.05, or by repeating the option."


def several(read: Callable[[str], float]) -> Callable[[str], list[float]]:
    def numbers(text: str) -> list[float]:
        return [read(word) for word in text.split(",")]

    return numbers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("trials", type=Path, help="such as 'model test target'; or a score file that has the labels")
    parser.add_argument("scores", type=Path, nargs="*", help="such as 'model test score', in any order")
    parser.add_argument("--spk2person", type=Path, metavar="FILE", help="lines of 'model person'")
    parser.add_argument("--utt2person", type=Path, metavar="FILE", help="lines of 'test person'")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the resampling (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")
    for name, meaning in COSTS.items():
        text = f"{meaning} (default: {getattr(EvaluationOptions, name)[0]})"
        parser.add_argument(f"--{dashed(name)}", type=several(float), action="extend", metavar="N", help=text)
    text = "resamples of people for each interval; 0 is quick, and makes it the whole range (default: %(default)s)"
    parser.add_argument("--resamples", type=int, default=EvaluationOptions.resamples, metavar="N", help=text)
    parser.set_defaults(apply=[], utt2dur=None)  # inputs that only one of the commands has
    parser.epilog = SEVERAL


def evaluation_options(arguments: argparse.Namespace) -> EvaluationOptions:
    given = {name: tuple(values) for name in COSTS if (values := getattr(arguments, name))}
    try:
        return EvaluationOptions(**given, resamples=arguments.resamples)
    except ValueError as error:
        raise BagvoxError(str(error)) from None


def read_systems(arguments: argparse.Namespace, notes: list[str]) -> tuple["Trials", "People", dict[str, "Floats"]]:
    """The labelled trials, their people, and each system's scores, under its file's name: the path if names repeat."""
    from bagvox.evaluation.people import find_people
    from bagvox.trials.reading import read_list, read_scores

    (trials, own, incidental), problems, lists = read_list(arguments.trials), Problems(), []
    if trials.targets is None or trials.targets.all() or not trials.targets.any():
        problems.add(arguments.trials, None, "needs both target and nontarget labels")
    if not own and not arguments.scores:
        problems.add(arguments.trials, None, "has no scores; give a score file after it")
    for path, names, side in (
        (arguments.spk2person, trials.models, "model"),
        (arguments.utt2person, trials.tests, "test"),
    ):
        lists.append(_people(path, names, side, problems, notes) if path else {})
    problems.raise_if_any()
    first = [arguments.trials] if own and not (incidental and arguments.scores) else []
    paths = list(dict.fromkeys([*first, *arguments.scores]))
    distinct = len({path.name for path in paths}) == len(paths)
    systems = {}
    for path in paths:
        name = path.name if distinct else str(path)
        systems[name] = own.scores if own and path == arguments.trials else read_scores(path, trials, notes)
    return trials, find_people(trials, lists[0], lists[1]), systems


def read_named(path: Path, shape: str, problems: Problems, notes: list[str], *sides: list[str]) -> Table:
    """A table's entries for these models or tests, under the trials' own spelling of their names."""
    from bagvox.trials.names import match_names, spelling_notes

    path.stat()  # an absent table would pass for an empty one
    table = read_table(path, problems, shape)
    found = {name: own for names in sides for name, own in match_names(names, table).items()}
    notes += spelling_notes(found, f"the trials that '{path.name}' spells differently")
    named = Table({name: table[own] for name, own in found.items()}, path)
    named.lines = {name: table.lines[own] for name, own in found.items()}
    return named


def _people(path: Path, names: list[str], side: str, problems: Problems, notes: list[str]) -> dict[str, str]:
    found = read_named(path, f"{side} person", problems, notes, names)
    if not found:
        problems.add(path, None, f"no line for the {side} {names[0]}, or for any other; add one")
        return found
    for name in names:
        if name not in found:
            problems.add(path, None, f"no line for the {side} {name}; add one")
    return found


def protect_inputs(arguments: argparse.Namespace, option: str, outputs: list[Path]) -> None:
    """Refuse an output that is one of the command's inputs, under any name."""
    inputs = [arguments.trials, arguments.spk2person, arguments.utt2person, arguments.utt2dur]
    inputs += [*arguments.scores, *arguments.apply]
    for output in (output for output in outputs if output.is_file()):
        if any(path and path.exists() and path.samefile(output) for path in inputs):
            raise BagvoxError(f"{option} would overwrite the input {output}; choose another name")
