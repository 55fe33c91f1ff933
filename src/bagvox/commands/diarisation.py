"""`bagvox diarize`: who talks when."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bagvox.commands.options import add_audio, add_json, add_model, add_threads, positive
from bagvox.commands.outputs import plot_files, plot_stem, refuse_to_overwrite
from bagvox.commands.parsing import AddParser, add_command, percent
from bagvox.errors import BagvoxError
from bagvox.files import readable

if TYPE_CHECKING:
    from bagvox.commands.batches import AudioFile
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
    add_audio(parser, "+", folders=True)
    parser.add_argument("--num-talkers", type=positive, metavar="N", help="how many talk, if you know")
    parser.add_argument("--speakers", type=Path, metavar="STORE", help="name the talkers who are enrolled there")
    meaning = "the risk of giving any stranger in a file a name (default: the model's)"
    parser.add_argument("--false-accept", type=percent, metavar="PERCENT", help=meaning)
    parser.add_argument("--rttm", type=Path, metavar="FILE", help="write the turns; a file's id there is its stem")
    parser.add_argument("--timeline", type=Path, metavar="STEM", help="draw the turns in STEM.png and STEM.pdf")
    add_threads(parser)
    add_json(parser)


def diarize(arguments: argparse.Namespace) -> int:
    """Say who talks when in each audio file, by name if they are enrolled. With --json, each file has one line.

    A file that cannot be used gets an error, the others are still answered, and the exit status is 2.
    """
    from bagvox.commands.batches import Batch, audio_files
    from bagvox.recogniser.model import Model
    from bagvox.recogniser.speakers import Speakers

    files = audio_files(arguments.audio)
    _check_outputs(arguments, [Path(file.path) for file in files])
    ids = _rttm_ids(files) if arguments.rttm else {}
    model = Model(arguments.model)
    store = Speakers(arguments.speakers, model) if arguments.speakers else None
    if store:
        store.listing()  # a wrong path is said before the long work

    def diarise_file(audio: str) -> tuple[list[NamedTalker], list[str]]:
        """Return the talkers, and notes on their names."""
        conversation = model.conversation(audio, arguments.channel, count=arguments.num_talkers)
        names: dict[int, str] = {}
        notes: list[str] = []
        if store and conversation.talkers:
            names, notes = store.name_talkers(conversation, arguments.false_accept)
        talkers = [
            NamedTalker(talker.number, names.get(talker.number), talker.seconds, talker.turns)
            for talker in conversation.talkers
        ]
        return talkers, notes

    batch = Batch("diarize", arguments.nj, arguments.json, beside=arguments.rttm)
    recordings = {}
    for audio, (talkers, notes) in batch.results(diarise_file, [file.path for file in files]):
        for note in notes:
            batch.say(note)
        batch.print(_as_json(audio, talkers) if arguments.json else _as_text(audio, talkers))
        if arguments.rttm or arguments.timeline:
            recordings[audio] = talkers
    if arguments.rttm and recordings:
        _write_rttm(arguments.rttm, recordings, ids)
    if arguments.timeline and recordings:
        _draw(arguments.timeline, recordings)
    return batch.exit_status


def _check_outputs(arguments: argparse.Namespace, audio: list[Path]) -> None:
    from bagvox.audio.suffixes import SUFFIXES

    refuse_to_overwrite(audio, "--timeline", plot_files(arguments.timeline))
    if not arguments.rttm:
        return
    refuse_to_overwrite(audio, "--rttm", [arguments.rttm])
    if arguments.rttm.suffix.lower() in SUFFIXES:  # as after `--rttm *.wav`
        raise BagvoxError(f"{arguments.rttm} looks like audio, and is not overwritten; give --rttm a file's name")


def _rttm_ids(files: list[AudioFile]) -> dict[str, str]:
    """Return each file's id: its stem. If two have the same, all ids start with the subfolders, as in `monday/call`."""
    from bagvox.kaldi.rttm import as_field

    ids = {file.path: as_field(readable(file.below.stem)) for file in files}
    if len(set(ids.values())) < len(ids):
        ids = {file.path: as_field(readable(file.below.with_name(file.below.stem))) for file in files}
    paths: dict[str, str] = {}
    for path, file_id in ids.items():
        other = paths.setdefault(file_id, path)
        if other != path:
            raise BagvoxError(f"{other} and {path} would have the same id in the RTTM; give them one at a time")
    return ids


def _as_text(audio: str, talkers: list[NamedTalker]) -> str:
    if not talkers:
        return f"{readable(audio)}: no speech"
    lines = [f"{readable(audio)}: {len(talkers)} talker{'s' if len(talkers) > 1 else ''}"]
    lines += [f"  {talker.title}: {talker.seconds:.1f} s of speech" for talker in talkers]
    for start, end, title in sorted((*turn, talker.title) for talker in talkers for turn in talker.turns):
        lines.append(f"  {start:7.2f} {end:7.2f}  {title}")
    return "\n".join(lines)


def _as_json(audio: str, talkers: list[NamedTalker]) -> str:
    return json.dumps({"audio": audio, "talkers": [talker._asdict() for talker in talkers]})


def _write_rttm(path: Path, recordings: dict[str, list[NamedTalker]], ids: dict[str, str]) -> None:
    from bagvox.files import write_lines
    from bagvox.kaldi.rttm import RttmTurn, rttm_lines

    lines = []
    for audio, talkers in recordings.items():
        turns = [RttmTurn(start, end, talker.label) for talker in talkers for start, end in talker.turns]
        lines += rttm_lines(ids[audio], turns)
    write_lines(path, lines)


def _draw(path: Path, recordings: dict[str, list[NamedTalker]]) -> None:
    from bagvox.report.plots import save
    from bagvox.report.timeline import timeline

    panels = {}
    for audio, talkers in recordings.items():
        panels[readable(audio)] = {talker.title: talker.turns for talker in talkers}
    save(timeline(panels), plot_stem(path) or path)
