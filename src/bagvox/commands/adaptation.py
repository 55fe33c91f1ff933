"""Subcommands that work on a user's folders of speakers."""

import argparse
import json
from pathlib import Path

from bagvox.commands.options import MODEL_HELP, add_json, add_model
from bagvox.commands.parsing import AddParser, add_command, percent


def register(add_parser: AddParser) -> None:
    """Add this module's subcommands to the `bagvox` command."""
    parser = add_command(add_parser, adapt)
    add_model(parser, f"the model to start from: {MODEL_HELP}")
    parser.add_argument("voices", type=Path, help="a folder of audio for each speaker; subfolders are sessions")
    parser.add_argument("out", type=Path, help="a new folder, for the model")
    parser.add_argument("--false-accept", type=percent, metavar="PERCENT", help="the new model's default risk")
    add_json(parser)


def adapt(arguments: argparse.Namespace) -> None:
    """Make a model that is calibrated on your own folders of speakers. Existing stores work with it."""
    from bagvox import api
    from bagvox.report.summary import bullets, duration_table

    adapted = api.adapt(api.Model(arguments.model), arguments.voices, arguments.out, arguments.false_accept)
    summary = {name: value for name, value in vars(adapted).items() if name != "model"}
    if arguments.json:
        print(json.dumps(summary, indent=1))
        return
    done = f"{arguments.out} is calibrated on {adapted.people} people. Use it with --model; its stores stay the same."
    print(duration_table(summary).text())
    print()
    print(bullets([done, *adapted.notes]))
