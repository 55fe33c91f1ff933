"""What the subcommands' parsers share."""

import argparse
import inspect
from collections.abc import Callable

AddParser = Callable[..., argparse.ArgumentParser]
Command = Callable[[argparse.Namespace], int | None]


def add_command(add_parser: AddParser, run: Command) -> argparse.ArgumentParser:
    """A subcommand that takes its name and its help from the function that runs it."""
    text = inspect.getdoc(run) or ""
    parser = add_parser(run.__name__.rstrip("_").replace("_", "-"), help=text.splitlines()[0], description=text)
    parser.set_defaults(run=run)
    return parser
