"""Reading all of a corpus once, before the long work, to learn what it holds and what cannot be read."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bagvox.arrays import Floats
from bagvox.corpus.protocol import Corpus
from bagvox.errors import BagvoxError
from bagvox.features.bandwidth import TELEPHONE_RATE, bandwidth
from bagvox.files import read_json, write_json
from bagvox.io.audio import read_audio
from bagvox.io.utterances import Segmented, Supplied, cut, recordings_of, supplied_in
from bagvox.jobs.dispatch import Jobs
from bagvox.jobs.tasks import Task, split, task
from bagvox.jobs.work import Work
from bagvox.kaldi.archive import read_matrix, read_vector

RECORDINGS_PER_TASK = 64


@dataclass(frozen=True)
class Finding:
    """What was found for one utterance."""

    error: str = ""
    in_segments: bool = False  # whether the error lies in the segment, not in the recording
    seconds: float = 0
    rate: int = 0  # 0 for features
    bandwidth: int = 0  # of its recording, in Hz
    columns: int = 0  # 0 for audio
    channels: int = 1
    kaldi_reads: bool = True
    content: str = ""  # a digest of the utterance; empty if it is constant, such as silence
    recording: str = ""  # the same for the whole recording

    @property
    def real_rate(self) -> int:
        """The lowest sample rate that would lose nothing of it. A telephone's band, give or take, needs 8000 Hz."""
        if self.bandwidth == self.rate // 2:
            return self.rate
        return min(2 * self.bandwidth if self.bandwidth > 4500 else TELEPHONE_RATE, self.rate)


@dataclass
class Findings:
    by_set: dict[str, dict[str, Finding]]  # of the audio, or else the features, or else the vectors
    of_vectors: dict[str, dict[str, Finding]]

    def all(self) -> list[Finding]:
        return [finding for found in self.by_set.values() for finding in found.values()]


def inspect(corpus: Corpus, jobs: Jobs, work: Work) -> Findings:
    def tasks(name: str, function: Callable[[Path, list[Any]], None], items: Sequence[Any]) -> list[Task]:
        shares = enumerate(split(items, RECORDINGS_PER_TASK))
        return [task(work.scratch / f"{name}.{number}.json", function, share) for number, share in shares]

    speech, vectors = {}, {}
    for name, data in corpus.sets().items():
        entries = [(each, data.vectors[each]) for each in sorted(data.utt2spk) if data.vectors]
        vectors[name] = tasks(f"{name}.vectors", _inspect_vectors, entries)
        if data.wav:
            speech[name] = tasks(name, _inspect_audio, recordings_of(data))
        else:
            speech[name] = tasks(name, _inspect_features, supplied_in(data) if data.feats else [])
    jobs.run(work, "inspect", [each for group in (*speech.values(), *vectors.values()) for each in group])
    of_vectors = {name: _gather(group) for name, group in vectors.items()}
    return Findings({name: _gather(group) or of_vectors[name] for name, group in speech.items()}, of_vectors)


def _gather(tasks: list[Task]) -> dict[str, Finding]:
    findings: dict[str, Finding] = {}
    for done in tasks:
        found = {key: Finding(**fields) for key, fields in read_json(done.output).items()}
        findings |= found
        if any(finding.error for finding in found.values()):
            done.output.unlink()  # the remedy may lie where no fingerprint looks, such as on PATH
    return findings


def _content(values: Floats) -> str:
    return hashlib.sha256(values.data).hexdigest()[:24] if values.size and values.min() < values.max() else ""


def _inspect_audio(output: Path, recordings: list[Segmented]) -> None:
    found: dict[str, Finding] = {}
    for recording in recordings:
        try:
            audio = read_audio(recording.source)
        except BagvoxError as error:
            found |= dict.fromkeys(recording.segments, Finding(error=str(error)))
            continue
        whole, hertz = _content(audio.samples), bandwidth(audio.samples, audio.rate)
        for name, segment in recording.segments.items():
            try:
                samples = cut(audio, name, segment)
            except BagvoxError as error:
                found[name] = Finding(error=str(error), in_segments=True)
                continue
            found[name] = Finding(
                seconds=len(samples) / audio.rate,
                rate=audio.rate,
                bandwidth=hertz,
                channels=audio.channels,
                kaldi_reads=audio.kaldi_reads,
                content=whole if len(samples) == len(audio.samples) else _content(samples),
                recording=whole,
            )
    _write(output, found)


def _inspect_features(output: Path, entries: list[Supplied]) -> None:
    found = {}
    for entry in entries:
        name = entry.name
        try:
            matrix = read_matrix(entry.feats)
            if entry.vad and len(matrix) != len(decisions := read_vector(entry.vad)):
                raise BagvoxError(f"{name} has {len(matrix)} frames, and {len(decisions)} in vad.scp")
            content = _content(matrix) if (matrix != matrix[:1]).any() else ""
            found[name] = Finding(seconds=len(matrix) / 100, columns=matrix.shape[1], content=content)
        except BagvoxError as error:
            found[name] = Finding(error=str(error))
    _write(output, found)


def _inspect_vectors(output: Path, entries: list[tuple[str, str]]) -> None:
    found = {}
    for name, entry in entries:
        try:
            vector = read_vector(entry)
            found[name] = Finding("" if len(vector) else "it is empty", columns=len(vector), content=_content(vector))
        except BagvoxError as error:
            found[name] = Finding(error=str(error))
    _write(output, found)


def _write(output: Path, found: dict[str, Finding]) -> None:
    """Without the fields that are as usual, since there may be a million."""
    usual = vars(Finding()).items()
    write_json(output, {name: dict(vars(finding).items() - usual) for name, finding in found.items()})
