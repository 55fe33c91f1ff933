"""Subcommands that fill a speaker store and keep it up."""

import argparse
import json
import warnings
from typing import TYPE_CHECKING, Any

from bagvox.commands.options import add_audio, add_json, add_model, add_store, add_talker, open_speakers
from bagvox.commands.parsing import AddParser, add_command
from bagvox.errors import BagvoxWarning
from bagvox.files import readable
from bagvox.program import say

if TYPE_CHECKING:
    from bagvox.recogniser.store import EnrolledRecording

OPTIONAL_MODEL = "the store's model. It is not needed, but it keeps identify at its full speed"


def register(add_parser: AddParser) -> None:
    """Add this module's subcommands to the `bagvox` command."""
    parser = add_command(add_parser, enroll)
    add_model(parser)
    add_store(parser)
    parser.add_argument("name")
    add_audio(parser, "+")
    add_talker(parser)
    parser.add_argument("--force", action="store_true", help="add speech that does not sound like the person's other")
    add_json(parser)

    parser = add_command(add_parser, speakers)
    add_model(parser, argparse.SUPPRESS)  # so that a script can give all commands the same options
    add_store(parser)
    parser.add_argument("name", nargs="?", help="list just this speaker, with their recordings")
    parser.add_argument("--recordings", action="store_true", help="list everyone's recordings too")
    add_json(parser)

    parser = add_command(add_parser, rename)
    add_model(parser, OPTIONAL_MODEL)
    add_store(parser)
    parser.add_argument("old")
    parser.add_argument("new")
    add_json(parser)

    parser = add_command(add_parser, remove)
    add_model(parser, OPTIONAL_MODEL)
    add_store(parser)
    parser.add_argument("name")
    parser.add_argument("--recording", metavar="ID_OR_FILE", help="just this one, as `bagvox speakers NAME` lists it")
    add_json(parser)


def enroll(arguments: argparse.Namespace) -> None:
    """Add a speaker to a store, or add speech to one who is there."""
    store = open_speakers(arguments)
    with warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always", BagvoxWarning)
        seconds = store.enroll(
            arguments.name, *arguments.audio, channel=arguments.channel, talker=arguments.talker, force=arguments.force
        )
    notes = [*(str(doubt.message) for doubt in doubts), *store.limits(arguments.name)]
    for note in notes:
        say(note)
    if arguments.json:
        print(json.dumps({"name": arguments.name, "seconds": round(seconds, 2), "notes": notes}))
    else:
        print(f"{arguments.name} is enrolled, with {seconds:.1f} s of speech in all.")


def speakers(arguments: argparse.Namespace) -> None:
    """List the speakers in a store, or their recordings."""
    store = open_speakers(arguments)
    listing = store.listing(arguments.name)
    rows = []
    lines = []
    for name, speech in listing.items():
        row: dict[str, Any] = {"name": name, "seconds": round(speech.seconds, 2), "recordings": speech.recordings}
        lines.append(f"{name}: {speech.seconds:.1f} s of speech; recordings: {speech.recordings}")
        if arguments.recordings or arguments.name:
            recordings = store.recordings(name)
            row["files"] = [recording._asdict() | {"seconds": round(recording.seconds, 2)} for recording in recordings]
            lines += map(_recording_line, recordings)
        rows.append(row)
    print(json.dumps(rows) if arguments.json else "\n".join(lines) or "The store has no speakers.")


def rename(arguments: argparse.Namespace) -> None:
    """Give a speaker in a store another name."""
    open_speakers(arguments).rename(arguments.old, arguments.new)
    if arguments.json:
        print(json.dumps({"renamed": arguments.old, "name": arguments.new}))
    else:
        print(f"{arguments.old} is now {arguments.new}.")


def remove(arguments: argparse.Namespace) -> None:
    """Remove a speaker from a store, or one of their recordings. What is removed is overwritten."""
    name = arguments.name
    recording = arguments.recording
    seconds = open_speakers(arguments).remove(name, recording)
    if recording is None:
        print(json.dumps({"removed": name}) if arguments.json else f"{name} is removed.")
    elif arguments.json:
        print(json.dumps({"name": name, "removed_recording": recording, "seconds": round(seconds, 2)}))
    elif seconds:
        print(f"{readable(recording)} is removed. {name} has {seconds:.1f} s of speech left.")
    else:
        print(f"{readable(recording)} is removed, and so is {name}, who had no other recording.")


def _recording_line(recording: EnrolledRecording) -> str:
    what = recording.file or "(no file name was kept)"
    if recording.recordings > 1:
        what = f"({recording.recordings} recordings that an earlier bagvox summed; they cannot be split)"
    return f"  {recording.id}  {recording.seconds:6.1f} s  {what}"
