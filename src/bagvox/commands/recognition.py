"""Subcommands that decide who talks in new audio.

Each one's docstring is its help. Each imports what it needs only when it runs, so that the others start quickly.
"""

import argparse
import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from bagvox.commands.answers import ANSWERS, details, identification_json, identification_text
from bagvox.commands.options import (
    add_audio,
    add_json,
    add_model,
    add_risk,
    add_store,
    add_talker,
    add_threads,
    open_speakers,
)
from bagvox.commands.parsing import AddParser, add_command

if TYPE_CHECKING:
    from bagvox.api import Decision, Identification


def register(add_parser: AddParser) -> None:
    """Add this module's subcommands to the `bagvox` command."""
    parser = add_command(add_parser, compare)
    add_model(parser)
    add_audio(parser, 2)
    add_talker(parser, pairs=True)
    add_risk(parser)
    add_json(parser)

    parser = add_command(add_parser, verify)
    add_model(parser)
    add_store(parser)
    parser.add_argument("name")
    add_audio(parser, 1)
    add_talker(parser)
    add_risk(parser)
    add_json(parser)

    parser = add_command(add_parser, identify)
    add_model(parser)
    add_store(parser)
    add_audio(parser, "+", folders=True)
    add_talker(parser)
    add_risk(parser)
    parser.add_argument(
        "--closed-set",
        action="store_true",
        help="name the best of those enrolled, for a speaker who is known to be one of them",
    )
    add_threads(parser)
    add_json(parser)


def compare(arguments: argparse.Namespace) -> int:
    """Decide whether two audio files are of the same speaker."""
    from bagvox.recogniser.model import Model

    first, second = arguments.audio
    decision = Model(arguments.model).compare(
        first, second, arguments.false_accept, arguments.channel, arguments.talker, arguments.threshold
    )
    return _report_decision(decision, arguments)


def verify(arguments: argparse.Namespace) -> int:
    """Decide whether the named speaker talks in an audio file, and say when."""
    store = open_speakers(arguments)
    decision = store.verify(
        arguments.name,
        arguments.audio[0],
        arguments.false_accept,
        arguments.channel,
        arguments.talker,
        arguments.threshold,
    )
    return _report_decision(decision, arguments)


def identify(arguments: argparse.Namespace) -> int:
    """Name the enrolled speakers in each audio file, or answer "unknown". With --json, each has one line.

    Where the model cannot vouch for a name, it gives the best match as unconfirmed. A file that cannot be used gets an
    error, and the others are still answered.
    """
    from bagvox.commands.batches import Batch, audio_files
    from bagvox.recogniser.model import Model
    from bagvox.recogniser.speakers import Speakers

    files = [file.path for file in audio_files(arguments.audio)]
    store = Speakers(arguments.speakers, Model(arguments.model))

    def identify_file(audio: str) -> Identification:
        return store.identify(
            audio,
            arguments.false_accept,
            arguments.channel,
            arguments.closed_set,
            arguments.talker,
            arguments.threshold,
        )

    batch = Batch("identify", arguments.nj, arguments.json)
    status = 0
    for audio, result in batch.results(identify_file, files):
        batch.print(identification_json(audio, result) if arguments.json else identification_text(audio, result))
        if arguments.closed_set and not arguments.json:
            batch.print("  This is the best of those enrolled. No risk is stated: a stranger would be named too.")
        status = max(status, ANSWERS[result.accept].exit_status)
    return batch.exit_status or status


def _report_decision(decision: Decision, arguments: argparse.Namespace) -> int:
    """Print a decision, and return its exit status."""
    answer = ANSWERS[decision.accept]
    if arguments.json:
        print(json.dumps(asdict(decision)))
    else:
        print(answer.words)
        print(details(decision))
    return answer.exit_status
