"""`bagvox diarize`: who talks when."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bagvox.commands.parsing import AddParser, add_command, percent
from bagvox.commands.recognition import add_audio, add_json, add_model
from bagvox.commands.score_files import plot_files, plot_stem, print_beside
from bagvox.errors import BagvoxError
from bagvox.program import say

if TYPE_CHECKING:
    from bagvox.talkers.finding import Turn


class NamedTalker(NamedTuple):
    number: int
    name: str | None  # from the store
    seconds: float  # of speech
    turns: list[Turn]

    @property
    def label(self) -> str:
        """For RTTM."""
        return self.name or f"talker{self.number}"

    @property
    def title(self) -> str:
        """For people."""
        return f"talker {self.number}, {self.name}" if self.name else f"talker {self.number}"


def register(add_parser: AddParser) -> None:
    """Add the command `diarize`."""
    parser = add_command(add_parser, diarize)
    add_model(parser)
    add_audio(parser, "+")
    parser.add_argument("--num-talkers", type=int, metavar="N", help="how many talk, if you know")
    parser.add_argument("--speakers", type=Path, metavar="STORE", help="name the talkers who are enrolled there")
    meaning = "the risk of giving any stranger in a file a name (default: the model's)"
    parser.add_argument("--false-accept", type=percent, metavar="PERCENT", help=meaning)
    parser.add_argument("--rttm", type=Path, metavar="FILE", help="write the turns; a file's id there is its stem")
    parser.add_argument("--timeline", type=Path, metavar="STEM", help="draw the turns in STEM.png and STEM.pdf")
    add_json(parser)


def diarize(arguments: argparse.Namespace) -> None:
    """Say who talks when in each audio file, by name if they are enrolled. With --json, each file has one line."""
    from bagvox.recogniser.model import Model
    from bagvox.recogniser.speakers import Speakers

    _check_outputs(arguments)
    model = Model(arguments.model)
    store = Speakers(arguments.speakers, model) if arguments.speakers else None
    if store:
        store.listing()  # a wrong path is said before the long work
    recordings = {}
    for audio in arguments.audio:
        conversation = model.conversation(audio, arguments.channel, count=arguments.num_talkers)
        names: dict[int, str] = {}
        if store and conversation.talkers:
            names, notes = store.name_talkers(conversation, arguments.false_accept)
            for note in notes:
                say(note)
        talkers = [
            NamedTalker(talker.number, names.get(talker.number), talker.seconds, talker.turns)
            for talker in conversation.talkers
        ]
        print_beside(arguments.rttm, _as_json(audio, talkers) if arguments.json else _as_text(audio, talkers))
        recordings[audio] = talkers
    if arguments.rttm:
        _write_rttm(arguments.rttm, recordings)
    if arguments.timeline:
        _draw(arguments.timeline, recordings)


def _check_outputs(arguments: argparse.Namespace) -> None:
    from bagvox.kaldi.rttm import as_field

    for output in filter(None, [arguments.rttm, *plot_files(arguments.timeline)]):
        if any(output.resolve() == Path(audio).resolve() for audio in arguments.audio):
            raise BagvoxError(f"{output} is among the audio files, and is not overwritten")
    if not arguments.rttm:
        return
    from bagvox.audio.suffixes import SUFFIXES

    if arguments.rttm.suffix.lower() in SUFFIXES:  # as after `--rttm *.wav`
        raise BagvoxError(f"{arguments.rttm} looks like audio, and is not overwritten; give --rttm a file's name")
    files: dict[str, str] = {}
    for audio in arguments.audio:
        other = files.setdefault(as_field(Path(audio).stem), audio)
        if other != audio:
            raise BagvoxError(f"{other} and {audio} would have the same id in the RTTM; give them one at a time")


def _as_text(audio: str, talkers: list[NamedTalker]) -> str:
    if not talkers:
        return f"{audio}: no speech"
    lines = [f"{audio}: {len(talkers)} talker{'s' if len(talkers) > 1 else ''}"]
    lines += [f"  {talker.title}: {talker.seconds:.1f} s of speech" for talker in talkers]
    for start, end, title in sorted((*turn, talker.title) for talker in talkers for turn in talker.turns):
        lines.append(f"  {start:7.2f} {end:7.2f}  {title}")
    return "\n".join(lines)


def _as_json(audio: str, talkers: list[NamedTalker]) -> str:
    return json.dumps({"audio": audio, "talkers": [talker._asdict() for talker in talkers]})


def _write_rttm(path: Path, recordings: dict[str, list[NamedTalker]]) -> None:
    from bagvox.files import write_lines
    from bagvox.kaldi.rttm import RttmTurn, rttm_lines

    lines = []
    for audio, talkers in recordings.items():
        turns = [RttmTurn(start, end, talker.label) for talker in talkers for start, end in talker.turns]
        lines += rttm_lines(Path(audio).stem, turns)
    write_lines(path, lines)


def _draw(path: Path, recordings: dict[str, list[NamedTalker]]) -> None:
    from bagvox.report.plots import save
    from bagvox.report.timeline import timeline

    panels = {}
    for audio, talkers in recordings.items():
        panels[audio] = {talker.title: talker.turns for talker in talkers}
    save(timeline(panels), plot_stem(path) or path)
