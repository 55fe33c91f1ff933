"""The options that the subcommands on a model and a store share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from bagvox.commands.parsing import percent
from bagvox.program import cores

if TYPE_CHECKING:
    from bagvox.api import Speakers
    from bagvox.recogniser.conversation import Choice

STATUSES = "Exit status: 0 accept, 1 reject or unknown, 2 error, 3 no decision."
MODEL_HELP = "a folder such as <exp>/model (default: the ready pretrained model)"


def add_model(parser: argparse.ArgumentParser, help_text: str = MODEL_HELP) -> None:
    parser.add_argument("--model", type=Path, metavar="DIR", help=help_text)


def add_store(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--speakers", type=Path, required=True, metavar="STORE", help="the store, a folder")


def add_audio(parser: argparse.ArgumentParser, count: int | str, folders: bool = False) -> None:
    parser.add_argument("audio", nargs=count, help="files, or folders of them" if folders else None)
    parser.add_argument("--channel", type=int, default=0, metavar="N", help="from 1 (default: all of them)")


def add_talker(parser: argparse.ArgumentParser, pairs: bool = False) -> None:
    meaning = "which of several talkers, as diarize numbers them; 'all' takes a whole file for one person"
    if pairs:
        meaning += ". N,M chooses for each file"
    parser.add_argument("--talker", type=talker_pair if pairs else talker, metavar="N", help=meaning)


def talker(text: str) -> Choice:
    """Read the value of --talker. argparse puts this function's name in its message."""
    return "all" if text == "all" else int(text)


def talker_pair(text: str) -> Choice | tuple[Choice, Choice]:
    if "," not in text:
        return talker(text)
    first, second = text.split(",")
    return talker(first), talker(second)


def add_risk(parser: argparse.ArgumentParser) -> None:
    """Add the options of a command that decides, and explain its exit status."""
    parser.add_argument(
        "--false-accept", type=percent, metavar="PERCENT", help="the risk to meet (default: the model's)"
    )
    meaning = "accept any score above this, in place of the model's rule; no risk is stated"
    parser.add_argument("--threshold", type=float, metavar="SCORE", help=meaning)
    parser.epilog = STATUSES


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")


def add_threads(parser: argparse.ArgumentParser) -> None:
    meaning = "how many files are heard at once (default: %(default)s, one for each core)"
    parser.add_argument("--nj", type=positive, default=cores(), metavar="N", help=meaning)


def positive(text: str) -> int:
    """Read a count."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def open_speakers(arguments: argparse.Namespace) -> Speakers:
    from bagvox.recogniser.model import Model
    from bagvox.recogniser.speakers import Speakers

    model = Model(arguments.model) if arguments.model else None  # the ready one is loaded only if it is needed
    return Speakers(arguments.speakers, model)
