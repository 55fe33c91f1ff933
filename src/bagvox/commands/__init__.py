"""The `bagvox` command. Each subcommand imports what it needs only when it runs."""

import argparse
import sys

from bagvox import __version__
from bagvox.commands import data_tools, evaluation, installation, recognition
from bagvox.program import program


def main() -> None:
    parser = argparse.ArgumentParser(prog="bagvox", description="Tools beside the bagvox speaker recognition recipe.")
    parser.add_argument("--version", action="version", version=f"bagvox {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (recognition, evaluation, installation, data_tools):
        module.register(commands.add_parser)
    arguments = parser.parse_args()
    with program():
        sys.exit(arguments.run(arguments))
