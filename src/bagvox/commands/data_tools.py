"""Subcommands for audio and data directories."""

import argparse
import sys
from pathlib import Path

from bagvox.commands.parsing import AddParser, add_command
from bagvox.program import say


def register(add_parser: AddParser) -> None:
    """Add `bagvox wav` and `bagvox validate` to the command line."""
    wav_parser = add_command(add_parser, wav)
    wav_parser.add_argument("--channel", type=int, default=1, help="from 1; 0 mixes them all (default: %(default)s)")
    wav_parser.add_argument("audio", help="a file, or - for standard input")

    validate_parser = add_command(add_parser, validate)
    validate_parser.add_argument("directory", type=Path)


def wav(arguments: argparse.Namespace) -> None:
    """Print an audio file as 16-bit RIFF, which Kaldi's programs can read from a pipe."""
    from bagvox.audio.reading import take_audio, write_wav
    from bagvox.audio.sources import STDIN

    source = sys.stdin.buffer if arguments.audio == STDIN else arguments.audio
    audio = take_audio(source, arguments.channel)
    write_wav(sys.stdout.buffer, audio.samples, audio.rate)


def validate(arguments: argparse.Namespace) -> None:
    """Check that the tables of a data directory agree with each other."""
    from bagvox.kaldi.datadir import read_data_dir

    data = read_data_dir(arguments.directory)
    print(f"{arguments.directory}: {len(data.utt2spk)} utterances of {len(data.spk2utt())} speakers")
    for note in data.order_notes(arguments.directory):
        say(note)
