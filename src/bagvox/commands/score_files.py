"""What `bagvox evaluate` and `bagvox calibrate` share: their options, reading their inputs, and guarding outputs."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bagvox.commands.outputs import refuse_to_overwrite
from bagvox.errors import BagvoxError, Problems
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.kaldi.tables import Table, read_table
from bagvox.settings.options import dashed

if TYPE_CHECKING:
    from bagvox.arrays import Bools, Floats
    from bagvox.evaluation.people import People
    from bagvox.trials.trial_list import Trials

COSTS = {"c_miss": "cost of a miss", "c_fa": "cost of a false accept", "p_target": "prior probability of a target"}
DEFAULT_FALSE_ACCEPT = 1.0  # the percentage that a threshold is for, as in the recipe
SEVERAL = "Give several operating points as in --p-target 0.01,0.05, or by repeating the option."


@dataclass(frozen=True)
class ScoreFiles:
    """Labelled trials, their people, and each system's scores [trials]."""

    trials: Trials
    people: People
    scores: dict[str, Floats]  # under the name of each file, or under its path if names repeat

    @property
    def targets(self) -> Bools:
        assert self.trials.targets is not None
        return self.trials.targets


def several(read: Callable[[str], float]) -> Callable[[str], list[float]]:
    """Make an option's type for numbers that are separated by commas."""

    def numbers(text: str) -> list[float]:
        return [read(word) for word in text.split(",")]

    return numbers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that both commands have."""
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
    """Return the operating points and the number of resamples that the user asked for."""
    given = {}
    for name in COSTS:
        if values := getattr(arguments, name):
            given[name] = tuple(values)
    try:
        return EvaluationOptions(**given, resamples=arguments.resamples)
    except ValueError as error:
        raise BagvoxError(str(error)) from None


def read_systems(arguments: argparse.Namespace, notes: list[str]) -> ScoreFiles:
    """Read the trials, the lists of people and the score files. What the user should know is added to `notes`."""
    from bagvox.evaluation.people import find_people
    from bagvox.trials.reading import read_list, read_scores

    # A trial list may hold scores itself. They are incidental if they could be just a further column of it.
    trials, scored_list, incidental = read_list(arguments.trials)
    problems = Problems()
    if trials.targets is None or trials.targets.all() or not trials.targets.any():
        problems.add(arguments.trials, None, "needs both target and nontarget labels")
    if not scored_list and not arguments.scores:
        problems.add(arguments.trials, None, "has no scores; give a score file after it")
    spk2person = _read_people(arguments.spk2person, trials.models, "model", problems, notes)
    utt2person = _read_people(arguments.utt2person, trials.tests, "test", problems, notes)
    problems.raise_if_any()

    paths = list(arguments.scores)
    if scored_list and not (incidental and arguments.scores):
        paths.insert(0, arguments.trials)
    paths = list(dict.fromkeys(paths))
    names_differ = len({path.name for path in paths}) == len(paths)
    scores = {}
    for path in paths:
        name = path.name if names_differ else str(path)
        if scored_list and path == arguments.trials:
            scores[name] = scored_list.scores
        else:
            scores[name] = read_scores(path, trials, notes)
    return ScoreFiles(trials, find_people(trials, spk2person, utt2person), scores)


def read_named(path: Path, shape: str, problems: Problems, notes: list[str], *sides: list[str]) -> Table:
    """Read a table's entries for these models or tests, under the trials' spelling of their names."""
    from bagvox.trials.names import match_names, spelling_notes

    path.stat()  # an absent table would pass for an empty one
    table = read_table(path, problems, shape)
    spellings: dict[str, str] = {}  # the table's, by the trials'
    for names in sides:
        spellings.update(match_names(names, table))
    notes += spelling_notes(spellings, f"the trials that '{path.name}' spells differently")
    respelt = Table({name: table[spelling] for name, spelling in spellings.items()}, path)
    respelt.lines = {name: table.lines[spelling] for name, spelling in spellings.items()}
    return respelt


def _read_people(
    path: Path | None, names: list[str], side: str, problems: Problems, notes: list[str]
) -> dict[str, str]:
    """Read the person behind each model or each test, if a list was given."""
    if not path:
        return {}
    people = read_named(path, f"{side} person", problems, notes, names)
    if not people:
        problems.add(path, None, f"no line for the {side} {names[0]}, or for any other; add one")
        return people
    for name in names:
        if name not in people:
            problems.add(path, None, f"no line for the {side} {name}; add one")
    return people


def protect_inputs(arguments: argparse.Namespace, option: str, outputs: list[Path]) -> None:
    """Refuse an output that is one of the command's inputs, under any name."""
    inputs = [arguments.trials, arguments.spk2person, arguments.utt2person, arguments.utt2dur]
    inputs += [*arguments.scores, *arguments.apply]
    refuse_to_overwrite(inputs, option, outputs)
