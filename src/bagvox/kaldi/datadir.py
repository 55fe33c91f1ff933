"""Kaldi data directories: the tables that say who speaks in each utterance, and where its audio or features are."""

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

MFCC_CONF = "conf/mfcc.conf"
VAD_CONF = "conf/vad.conf"
NETWORK_CONF = "conf/network.json"
SEXES = {
    "m": "m",
    "male": "m",
    "man": "m",
    "male_masculine": "m",
    "f": "f",
    "female": "f",
    "woman": "f",
    "female_feminine": "f",
}


class _TableFile(NamedTuple):
    """One file of a data directory."""

    name: str
    attribute: str  # of DataDir
    line_shape: str  # as `read_table` takes it


TABLE_FILES = (
    _TableFile("utt2spk", "utt2spk", "utterance speaker"),
    _TableFile("wav.scp", "wav", "recording audio..."),
    _TableFile("segments", "segments", "utterance recording start end [channel]"),
    _TableFile("spk2gender", "spk2gender", "speaker m|f"),
    _TableFile("spk2person", "spk2person", "speaker person"),
    _TableFile("utt2person", "utt2person", "utterance person"),
    _TableFile("feats.scp", "feats", "utterance matrix..."),
    _TableFile("vad.scp", "vad", "utterance vector..."),
    _TableFile("xvector.scp", "vectors", "utterance vector..."),  # or ivector.scp
    _TableFile("num_utts.ark", "num_utts", "utterance count"),  # for vectors that are means
)


class Segment(NamedTuple):
    """The stretch of a recording that is one utterance."""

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
        """Map each speaker to their utterances. Both are sorted."""
        speaker_of = self.utt2spk.__getitem__
        groups = groupby(sorted(sorted(self.utt2spk), key=speaker_of), speaker_of)
        return {speaker: list(utterances) for speaker, utterances in groups}

    def segment(self, utterance: str) -> Segment:
        """Where an utterance lies. Without `segments`, it is the whole recording of the same name."""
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

    def subset(self, utterances: Iterable[str]) -> DataDir:
        """Make a copy with only these utterances, and their speakers and recordings."""
        kept = set(utterances)
        speakers = {self.utt2spk[utterance] for utterance in kept}
        recordings = {self.segment(utterance).recording for utterance in kept} if self.segments else kept
        other_keys = {"wav": recordings, "spk2gender": speakers, "spk2person": speakers}
        tables = {}
        for file in TABLE_FILES:
            keys = other_keys.get(file.attribute, kept)
            tables[file.attribute] = getattr(self, file.attribute).subset(keys)
        return replace(self, **tables)

    def prefixed(self, prefix: str) -> DataDir:
        """Make a copy with `prefix` before the id of every utterance, recording, speaker and person."""
        tables = {}
        for file in TABLE_FILES:
            values_start_with_id = file.attribute in ("utt2spk", "segments", "spk2person", "utt2person")
            value_prefix = prefix if values_start_with_id else ""
            tables[file.attribute] = getattr(self, file.attribute).prefixed(prefix, value_prefix)
        return replace(self, **tables)

    def recordings(self) -> dict[str, dict[str, Segment]]:
        """Map each recording that has any utterances to those, with their segments. Both are sorted."""
        grouped: dict[str, dict[str, Segment]] = defaultdict(dict)
        for utterance in sorted(self.utt2spk):
            segment = self.segment(utterance)
            grouped[segment.recording][utterance] = segment
        return dict(sorted(grouped.items()))

    def order_notes(self, name: object) -> list[str]:
        """Return a note if the utterances' order is not that of their speakers too, which Kaldi's scripts want."""
        for first, second in pairwise(sorted(self.utt2spk)):
            first_speaker = self.utt2spk[first]
            second_speaker = self.utt2spk[second]
            if first_speaker > second_speaker:
                note = (
                    f"Kaldi's own scripts will refuse {name}: the utterance {first} sorts before {second}, but the "
                    f"speaker {first_speaker} sorts after {second_speaker}. That is harmless here. For Kaldi, start "
                    "ids with the speaker and '-'."
                )
                return [note]
        return []

    def write(self, directory: Path) -> None:
        """Write every table that is not empty, and `spk2utt`."""
        for file in TABLE_FILES:
            table = getattr(self, file.attribute)
            if table:
                write_table(directory / file.name, table)
        if self.mfcc_conf:
            write_lines(directory / MFCC_CONF, self.mfcc_conf)
        spk2utt = {speaker: " ".join(utterances) for speaker, utterances in self.spk2utt().items()}
        write_table(directory / "spk2utt", spk2utt)


def at_speed(name: str, speed: float) -> str:
    """The id of a speaker or an utterance that is played faster or slower, as Kaldi's scripts write it."""
    return name if speed == 1 else f"sp{speed:g}-{name}"


def copy_name(original: str, copy: int, piece: int, speed: float) -> str:
    """The id of one piece of an augmented copy."""
    return at_speed(f"{original}-copy{copy}-{piece}", speed)


def is_copy(name: str) -> bool:
    """Say whether an id is one that `copy_name` makes."""
    return bool(re.search(r"-copy\d+-\d+$", name))


def at_own_speed(name: str) -> str:
    """Take off the prefix that `at_speed` puts on an id."""
    return re.sub(r"^sp\d(\.\d+)?-", "", name)


def read_data_dir(
    directory: Path, problems: Problems | None = None, features: bool | None = None, vectors: bool = False
) -> DataDir:
    """Read and check a directory for its audio, or for its `features`; by default, for audio if it has any.

    Its `vectors` are read if they are asked for, or are all that it has.

    Faults are added to `problems`, and their entries left out. Without `problems` they are raised.
    """
    faults = Problems() if problems is None else problems
    if features is None:
        features = (directory / "feats.scp").exists() and not (directory / "wav.scp").exists()
    data = _read_tables(directory, faults, features, vectors)
    if not data.utt2spk:
        faults.add(directory / "utt2spk", None, "missing or empty; it needs a line 'utterance speaker' for each")
    elif not (data.wav or data.feats or data.vectors):
        needed = data.feats if features else data.wav
        faults.add(needed.origin, None, "missing or empty; it needs a line for each")
        data.utt2spk.clear()
    else:
        _separate_channels(data, faults)
        _check_utterances(data, faults)
        spk2utt = read_table(directory / "spk2utt", faults, "speaker utterances...")
        _check_speakers(data, faults, spk2utt)
    if problems is None:
        faults.raise_if_any()
    return data


def _read_tables(directory: Path, problems: Problems, features: bool, vectors: bool) -> DataDir:
    """Read the files that are wanted, without comparing them with each other."""
    skipped = {"wav"} if features else {"feats", "vad"}
    skipped.add("num_utts")  # it is read with the vectors that it belongs to
    if not vectors and (directory / ("feats.scp" if features else "wav.scp")).exists():
        skipped.add("vectors")
    data = DataDir()
    for file in TABLE_FILES:
        if file.attribute in skipped:
            continue
        path = directory / file.name
        if file.attribute == "vectors":
            path = vector_list(directory) or path
        setattr(data, file.attribute, read_table(path, problems, file.line_shape))
    if data.vectors:
        data.num_utts = read_counts(data.vectors, problems)
    if features and (directory / MFCC_CONF).exists():
        data.mfcc_conf = [line for _, line in read_lines(directory / MFCC_CONF)]
    return data


def _separate_channels(data: DataDir, problems: Problems) -> None:
    """Where a segment names a channel, counting from 0, make that channel a recording of its own."""
    separated = set()
    for utterance, row in data.segments.items():
        recording, start, end, *channel = row.split()
        if channel:
            channel_recording = _add_channel_recording(data.wav, recording, channel[0])
            if channel_recording is None:
                message = f"{utterance}: its channel must count from 0, and be 0 where wav.scp has chosen one already"
                data.segments.complain(problems, utterance, message)
            elif channel_recording != recording:
                separated.add(recording)
                recording = channel_recording
        data.segments[utterance] = f"{recording} {start} {end}"
    still_used = {row.split()[0] for row in data.segments.values()}
    for recording in separated - still_used:
        data.wav.pop(recording, None)


def _add_channel_recording(wav: Table, recording: str, channel: str) -> str | None:
    """Return the id of the recording that is this channel, and add it to `wav` if need be. None means a bad channel."""
    if not channel.isdecimal():
        return None
    name = f"{recording}-channel{int(channel)}"
    if not wav:  # features without audio
        return name
    if recording not in wav:  # which is reported with the other faults of segments
        return recording
    source = parse_source(wav[recording])
    if source.channel is not None:
        return recording if int(channel) == 0 else None
    wav[name] = replace(source, channel=int(channel) + 1).entry()
    wav.lines[name] = wav.lines[recording]
    return name


def _check_utterances(data: DataDir, problems: Problems) -> None:
    """Check that all tables have the same utterances. Move those with a fault from `utt2spk` to `faulty`."""
    broken = set()
    for utterance in data.segments:
        fault = _segment_fault(data, utterance)
        if fault:
            data.segments.complain(problems, utterance, f"{utterance}: {fault}")
            broken.add(utterance)
    for table in (data.segments or data.wav, data.feats, data.vad, data.vectors):
        if table:
            broken |= _compare_keys(data.utt2spk, table, problems)
    if data.utt2person:
        _require_keys(data.utt2spk, data.utt2person, problems)
    for utterance in sorted(broken):
        if utterance in data.utt2spk:
            data.faulty[utterance] = data.utt2spk.pop(utterance)


def _segment_fault(data: DataDir, utterance: str) -> str | None:
    try:
        segment = data.segment(utterance)
    except ValueError:
        return "its start and end must be numbers of seconds, such as 1.25"
    if data.wav and segment.recording not in data.wav:
        return f"its recording {segment.recording} is not in wav.scp; add it there"
    if not 0 <= segment.start < segment.end:
        return "it must start at 0 or later, and end after that"
    return None


def _compare_keys(utt2spk: Table, table: Table, problems: Problems) -> set[str]:
    """Report the utterances that only one of the tables has, and return those that `table` lacks."""
    if table.keys() == utt2spk.keys():
        return set()
    for key in table:
        if key not in utt2spk:
            table.complain(problems, key, f"{key} is not in utt2spk; add it there, or remove this line")
    return _require_keys(utt2spk, table, problems)


def _require_keys(keys: Iterable[str], table: Table, problems: Problems) -> set[str]:
    """Report and return the keys that the table lacks."""
    missing = [key for key in keys if key not in table]
    for key in missing:
        problems.add(table.origin, None, f"no line for {key}, which is in utt2spk; add one")
    return set(missing)


def _check_speakers(data: DataDir, problems: Problems, spk2utt: Table) -> None:
    """Check the tables of speakers, and spell each sex as m or f."""
    for speaker, sex in list(data.spk2gender.items()):
        if sex.lower() in SEXES:
            data.spk2gender[speaker] = SEXES[sex.lower()]
        else:
            data.spk2gender.complain(problems, speaker, f"'{sex}' is not m or f; leave the speaker out if unknown")
    if data.spk2person:
        _require_keys(data.spk2utt(), data.spk2person, problems)
    for speaker, utterances in spk2utt.items():
        for utterance in utterances.split():
            other = data.utt2spk.get(utterance, speaker)
            if other != speaker:
                spk2utt.complain(problems, speaker, f"utt2spk gives {utterance} to {other}; correct one of them")
