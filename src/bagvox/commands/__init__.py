"""The `bagvox` command. Each subcommand imports what it needs only when it runs."""

import argparse
import sys

from bagvox import __version__
from bagvox.program import guarded_exit, program


def main() -> None:
    with guarded_exit(), program():
        from bagvox.commands import (
            adaptation,
            data_tools,
            diarisation,
            embedding,
            enrolment,
            evaluation,
            installation,
            recognition,
        )

        parser = argparse.ArgumentParser(
            prog="bagvox", description="Tools beside the bagvox speaker recognition recipe."
        )
        parser.add_argument("--version", action="version", version=f"bagvox {__version__}")
        commands = parser.add_subparsers(required=True, metavar="COMMAND")
        on_audio = (recognition, enrolment, diarisation, embedding, adaptation)
        for module in (*on_audio, evaluation, installation, data_tools):
            module.register(commands.add_parser)
        try:
            arguments = parser.parse_args()
            sys.exit(arguments.run(arguments))
        finally:
            sys.stdout.flush()  # a full disk is an error like any other
