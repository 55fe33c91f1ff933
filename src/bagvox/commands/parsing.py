"""What the subcommands' parsers share."""

import argparse
import inspect
from collections.abc import Callable

from bagvox.settings.options import dashed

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
