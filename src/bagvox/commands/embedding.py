"""`bagvox embed`: vectors for Kaldi and for other programs."""

import argparse
from pathlib import Path

from bagvox.commands.options import add_json, add_model, add_threads
from bagvox.commands.parsing import AddParser, add_command
from bagvox.errors import BagvoxError
from bagvox.files import readable


def register(add_parser: AddParser) -> None:
    """Add the command `embed`."""
    parser = add_command(add_parser, embed)
    add_model(parser)
    meaning = "a data directory with wav.scp and utt2spk; or audio files, or folders of them"
    parser.add_argument("source", type=Path, nargs="+", help=meaning)
    parser.add_argument("out", type=Path, help="a folder, which gets xvector.scp, spk_xvector.scp and num_utts.ark")
    add_threads(parser)
    add_json(parser)


def embed(arguments: argparse.Namespace) -> int:
    """Write a vector for each utterance and each speaker, as Kaldi's ark and scp files.

    A recording that cannot be read gets an error, the others are still written, and the exit status is 2.
    """
    from bagvox.audio.suffixes import SUFFIXES
    from bagvox.commands.batches import Batch
    from bagvox.commands.vector_files import find_utterances, write_vectors
    from bagvox.recogniser.model import Model

    if arguments.out.is_file() or arguments.out.suffix.lower() in SUFFIXES:  # as after `bagvox embed *.wav`
        raise BagvoxError(f"{arguments.out} is not a folder; the last argument is the folder for the vectors")
    utterances = find_utterances(arguments.source)
    batch = Batch("embed", arguments.nj, arguments.json)
    summary = readable(write_vectors(Model(arguments.model), utterances, arguments.out, batch))
    if arguments.json:
        batch.say(summary)
    else:
        batch.print(summary)
    return batch.exit_status
