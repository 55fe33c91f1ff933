"""Kaldi data directories."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from bagvox.audio.sources import Source, parse_source
from bagvox.errors import Problems
from bagvox.files import read_lines, write_lines
from bagvox.kaldi.tables import Table, read_table, write_table
from bagvox.kaldi.vector_lists import read_counts, vector_list

# The attribute of DataDir, and the shape of a line, for each file.
FILES = {
    "utt2spk": ("utt2spk", "utterance speaker"),
    "wav.scp": ("wav", "recording audio..."),
    "segments": ("segments", "utterance recording start end [channel]"),
    "spk2gender": ("spk2gender", "speaker m|f"),
    "spk2person": ("spk2person", "speaker person"),
    "utt2person": ("utt2person", "utterance person"),
    "feats.scp": ("feats", "utterance matrix..."),
    "vad.scp": ("vad", "utterance vector..."),
    "xvector.scp": ("vectors", "utterance vector..."),  # or ivector.scp
    "num_utts.ark": ("num_utts", "utterance count"),  # for vectors that are means
}
MFCC_CONF, VAD_CONF, NETWORK_CONF = "conf/mfcc.conf", "conf/vad.conf", "conf/network.json"
SEXES = dict.fromkeys(("m", "male", "man", "male_masculine"), "m")
SEXES |= dict.fromkeys(("f", "female", "woman", "female_feminine"), "f")


class Segment(NamedTuple):
    recording: str
    start: float = 0  # seconds
    end: float = math.inf


@dataclass
class DataDir:
    """The tables of a data directory. An empty table stands for an absent file."""

    utt2spk: Table = field(default_factory=Table)
    wav: Table = field(default_factory=Table)
    segments: Table = field(default_factory=Table)
    spk2gender: Table = field(default_factory=Table)
    spk2person: Table = field(default_factory=Table)
    utt2person: Table = field(default_factory=Table)
    feats: Table = field(default_factory=Table)
    vad: Table = field(default_factory=Table)
    vectors: Table = field(default_factory=Table)
    num_utts: Table = field(default_factory=Table)
    mfcc_conf: list[str] = field(default_factory=list)  # how `feats` were made, if that is known
    faulty: dict[str, str] = field(default_factory=dict)  # entries of utt2spk left out for a reported fault

    def spk2utt(self) -> dict[str, list[str]]:
        """Speakers and their utterances, both in order."""
        speaker_of = self.utt2spk.__getitem__
        groups = groupby(sorted(sorted(self.utt2spk), key=speaker_of), speaker_of)
        return {speaker: list(utterances) for speaker, utterances in groups}

    def segment(self, utterance: str) -> Segment:
        if not self.segments:
            return Segment(utterance)
        recording, start, end = self.segments[utterance].split()
        return Segment(recording, float(start), math.inf if float(end) == -1 else float(end))

    def source(self, utterance: str) -> Source:
        """The utterance's audio. For features without audio, the name of its recording stands in."""
        recording = self.segment(utterance).recording
        return parse_source(self.wav[recording]) if self.wav else Source(recording)

    def person(self, utterance: str) -> str:
        """Who speaks, as far as the directory says."""
        speaker = self.utt2spk[utterance]
        return self.utt2person.get(utterance) or self.spk2person.get(speaker, speaker)

    def subset(self, utterances: Iterable[str]) -> "DataDir":
        kept = set(utterances)
        speakers = {self.utt2spk[each] for each in kept}
        recordings = {self.segment(each).recording for each in kept} if self.segments else kept
        keys = {"wav": recordings, "spk2gender": speakers, "spk2person": speakers}
        return replace(self, **{name: getattr(self, name).subset(keys.get(name, kept)) for name, _ in FILES.values()})

    def prefixed(self, prefix: str) -> "DataDir":
        """The same, with `prefix` before every id."""
        of_ids = ("utt2spk", "segments", "spk2person", "utt2person")
        tables = {
            name: getattr(self, name).prefixed(prefix, prefix if name in of_ids else "") for name, _ in FILES.values()
        }
        return replace(self, **tables)

    def recordings(self) -> dict[str, dict[str, Segment]]:
        """The utterances of each recording that has any."""
        grouped: dict[str, dict[str, Segment]] = defaultdict(dict)
        for utterance in sorted(self.utt2spk):
            segment = self.segment(utterance)
            grouped[segment.recording][utterance] = segment
        return dict(sorted(grouped.items()))

    def order_notes(self, name: object) -> list[str]:
        """Kaldi's scripts want the utterances' order to be that of their speakers too."""
        rows = ((utterance, self.utt2spk[utterance]) for utterance in sorted(self.utt2spk))
        for (first, later), (second, earlier) in pairwise(rows):
            if later > earlier:
                note = (
                    f"Kaldi's own scripts will refuse {name}: the utterance {first} sorts before {second}, but the "
                    f"speaker {later} sorts after {earlier}. That is harmless here. For Kaldi, start ids with the "
                    "speaker and '-'."
                )
                return [note]
        return []

    def write(self, directory: Path) -> None:
        for name, (attribute, _) in FILES.items():
            if table := getattr(self, attribute):
                write_table(directory / name, table)
        if self.mfcc_conf:
            write_lines(directory / MFCC_CONF, self.mfcc_conf)
        write_table(directory / "spk2utt", {spk: " ".join(utts) for spk, utts in self.spk2utt().items()})


def at_speed(name: str, speed: float) -> str:
    """The id of a speaker or an utterance that is played faster or slower, as Kaldi's scripts write it."""
    return name if speed == 1 else f"sp{speed:g}-{name}"


def copy_name(original: str, copy: int, piece: int, speed: float) -> str:
    """The id of one piece of an augmented copy."""
    return at_speed(f"{original}-copy{copy}-{piece}", speed)


def is_copy(name: str) -> bool:
    return bool(re.search(r"-copy\d+-\d+$", name))


def at_own_speed(name: str) -> str:
    return re.sub(r"^sp\d(\.\d+)?-", "", name)


def read_data_dir(
    directory: Path, problems: Problems | None = None, features: bool | None = None, vectors: bool = False
) -> DataDir:
    """Read and check a directory for its audio, or for its `features`; by default, for audio if it has any.

    Its `vectors` are read if they are asked for, or are all that it has.

    Faults are added to `problems`, and their entries left out. Without `problems` they are raised.
    """
    found = Problems() if problems is None else problems
    if features is None:
        features = (directory / "feats.scp").exists() and not (directory / "wav.scp").exists()
    unused = ["num_utts", "wav"] if features else ["num_utts", "feats", "vad"]
    if not vectors and (directory / ("feats.scp" if features else "wav.scp")).exists():
        unused.append("vectors")
    data = DataDir()
    for file, (name, shape) in FILES.items():
        if name not in unused:
            path = (vector_list(directory) if name == "vectors" else None) or directory / file
            setattr(data, name, read_table(path, found, shape))
    if data.vectors:
        data.num_utts = read_counts(data.vectors, found)
    if features and (directory / MFCC_CONF).exists():
        data.mfcc_conf = [line for _, line in read_lines(directory / MFCC_CONF)]
    if not data.utt2spk:
        found.add(directory / "utt2spk", None, "missing or empty; it needs a line 'utterance speaker' for each")
    elif not (data.wav or data.feats or data.vectors):
        found.add((data.feats if features else data.wav).origin, None, "missing or empty; it needs a line for each")
        data.utt2spk.clear()
    else:
        _part_channels(data, found)
        _check_utterances(data, found)
        _check_speakers(data, found, read_table(directory / "spk2utt", found, "speaker utterances..."))
    if problems is None:
        found.raise_if_any()
    return data


def _part_channels(data: DataDir, problems: Problems) -> None:
    """Where a segment names a channel, counting from 0, that channel becomes a recording of its own."""
    parted = set()
    for utterance, (recording, start, end, *channel) in ((key, row.split()) for key, row in data.segments.items()):
        source = parse_source(data.wav[recording]) if channel and recording in data.wav else None
        if channel and (not channel[0].isdecimal() or (source and source.channel is not None and int(channel[0]))):
            message = f"{utterance}: its channel must count from 0, and be 0 where wav.scp has chosen one already"
            data.segments.complain(problems, utterance, message)
        elif channel and (not data.wav or (source and source.channel is None)):
            parted.add(whole := recording)
            recording = f"{whole}-channel{int(channel[0])}"
            if source:
                data.wav[recording] = replace(source, channel=int(channel[0]) + 1).entry()
                data.wav.lines[recording] = data.wav.lines[whole]
        data.segments[utterance] = f"{recording} {start} {end}"
    for recording in parted - {row.split()[0] for row in data.segments.values()}:
        data.wav.pop(recording, None)


def _check_utterances(data: DataDir, problems: Problems) -> None:
    broken = set()
    for utterance in data.segments:
        try:
            segment = data.segment(utterance)
            fault = "" if 0 <= segment.start < segment.end else "it must start at 0 or later, and end after that"
            if data.wav and segment.recording not in data.wav:
                fault = f"its recording {segment.recording} is not in wav.scp; add it there"
        except ValueError:
            fault = "its start and end must be numbers of seconds, such as 1.25"
        if fault:
            data.segments.complain(problems, utterance, f"{utterance}: {fault}")
            broken.add(utterance)
    for table in (data.segments or data.wav, data.feats, data.vad, data.vectors):
        if table:
            broken |= _compare_keys(data.utt2spk, table, problems)
    if data.utt2person:
        _require_keys(data.utt2spk, data.utt2person, problems)
    data.faulty = {name: data.utt2spk.pop(name) for name in sorted(broken) if name in data.utt2spk}


def _compare_keys(utt2spk: Table, table: Table, problems: Problems) -> set[str]:
    if table.keys() == utt2spk.keys():
        return set()
    for key in table:
        if key not in utt2spk:
            table.complain(problems, key, f"{key} is not in utt2spk; add it there, or remove this line")
    return _require_keys(utt2spk, table, problems)


def _require_keys(keys: Iterable[str], table: Table, problems: Problems) -> set[str]:
    missing = [key for key in keys if key not in table]
    for key in missing:
        problems.add(table.origin, None, f"no line for {key}, which is in utt2spk; add one")
    return set(missing)


def _check_speakers(data: DataDir, problems: Problems, spk2utt: Table) -> None:
    for speaker, sex in list(data.spk2gender.items()):
        if sex.lower() in SEXES:
            data.spk2gender[speaker] = SEXES[sex.lower()]
        else:
            data.spk2gender.complain(problems, speaker, f"'{sex}' is not m or f; leave the speaker out if unknown")
    if data.spk2person:
        _require_keys(data.spk2utt(), data.spk2person, problems)
    for speaker, utterances in spk2utt.items():
        for utterance in utterances.split():
            if (other := data.utt2spk.get(utterance, speaker)) != speaker:
                spk2utt.complain(problems, speaker, f"utt2spk gives {utterance} to {other}; correct one of them")
