"""What the subcommands' parsers share."""

import argparse
import dataclasses
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bagvox.errors import BagvoxError, Problems
from bagvox.kaldi.tables import read_table
from bagvox.settings.options import Options, dashed

if TYPE_CHECKING:
    from bagvox.evaluation.people import People
    from bagvox.io.trials import Trials

AddParser = Callable[..., argparse.ArgumentParser]
Command = Callable[[argparse.Namespace], int | None]


def add_command(add_parser: AddParser, run: Command) -> argparse.ArgumentParser:
    """A subcommand that takes its name and its help from the function that runs it."""
    text = inspect.getdoc(run) or ""
    parser = add_parser(dashed(run.__name__), help=text.splitlines()[0].replace("%", "%%"), description=text)
    parser.set_defaults(run=run)
    return parser


def percent(text: str) -> float:
    if not 0 < (rate := float(text.removesuffix("%"))) < 100:
        raise argparse.ArgumentTypeError("must be a percentage between 0 and 100")
    return rate


def add_options(parser: argparse.ArgumentParser, cls: Any) -> None:
    """An option for each field of a dataclass, with that field's default."""
    for field in dataclasses.fields(cls):
        meaning = f"{field.metadata['help']} (default: %(default)s)"
        parser.add_argument(
            f"--{dashed(field.name)}", type=field.type, default=field.default, metavar="N", help=meaning
        )


def read_options(arguments: argparse.Namespace, cls: type[Options]) -> Options:
    try:
        return cls(**{field.name: getattr(arguments, field.name) for field in dataclasses.fields(cls)})  # type: ignore[arg-type]
    except ValueError as error:
        raise BagvoxError(str(error)) from None


def add_trial_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("trials", type=Path, help="lines of 'model test target|nontarget'")
    parser.add_argument("scores", type=Path, nargs="+", help="lines of 'model test score', in any order")
    parser.add_argument("--spk2person", type=Path, metavar="FILE", help="lines of 'model person'")
    parser.add_argument("--utt2person", type=Path, metavar="FILE", help="lines of 'test person'")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the resampling (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")


def read_protocol(arguments: argparse.Namespace) -> tuple["Trials", "People", dict[str, Path]]:
    """The labelled trials, their people, and the score files by name: the whole path if names repeat."""
    from bagvox.evaluation.people import find_people
    from bagvox.io.trials import read_trials

    trials, problems, lists = read_trials(arguments.trials), Problems(), []
    if trials.targets is None or trials.targets.all() or not trials.targets.any():
        problems.add(arguments.trials, None, "needs both target and nontarget labels in its third column")
    for path, names, shape in (
        (arguments.spk2person, trials.models, "model"),
        (arguments.utt2person, trials.tests, "test"),
    ):
        lists.append(read_table(path.resolve(strict=True), problems, f"{shape} person") if path else {})
        for name in (name for name in names if path and name not in lists[-1]):
            problems.add(path, None, f"no line for the {shape} {name}; add one")
    problems.raise_if_any()
    distinct = len({path.name for path in arguments.scores}) == len(arguments.scores)
    files = {path.name if distinct else str(path): path for path in arguments.scores}
    return trials, find_people(trials, lists[0], lists[1]), files
