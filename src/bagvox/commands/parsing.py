"""What the subcommands' parsers share."""

import argparse
import inspect
from collections.abc import Callable

from bagvox.settings.options import dashed

type AddParser = Callable[..., argparse.ArgumentParser]  # the `add_parser` of argparse's subparsers
type Command = Callable[[argparse.Namespace], int | None]  # it may return an exit status


def add_command(add_parser: AddParser, run: Command) -> argparse.ArgumentParser:
    """Add a subcommand that takes its name and its help from the function that runs it."""
    description = inspect.getdoc(run) or ""
    summary = description.splitlines()[0].replace("%", "%%")  # argparse takes a help text for a format string
    parser = add_parser(dashed(run.__name__), help=summary, description=description)
    parser.set_defaults(run=run)
    return parser


def percent(text: str) -> float:
    """Read an option's value as a percentage, with or without its sign."""
    rate = float(text.removesuffix("%"))
    if not 0 < rate < 100:
        raise argparse.ArgumentTypeError("must be a percentage between 0 and 100")
    return rate
