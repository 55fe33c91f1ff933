"""Reading all of a corpus once, before the long work, to learn what it holds and what cannot be read."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from bagvox.arrays import Floats
from bagvox.audio.bandwidth import TELEPHONE_RATE, bandwidth
from bagvox.audio.reading import read_audio
from bagvox.corpus.protocol import Corpus
from bagvox.errors import BagvoxError
from bagvox.files import read_json, write_json
from bagvox.kaldi.archive import read_matrix, read_vector
from bagvox.kaldi.segments import cut
from bagvox.kaldi.vector_lists import read_plain_vectors
from bagvox.recipe.jobs.dispatch import Jobs
from bagvox.recipe.jobs.tasks import Task, split, task
from bagvox.recipe.storage.utterances import Segmented, Supplied, recordings_of, supplied_in
from bagvox.recipe.work import Work

RECORDINGS_PER_TASK, VECTORS_PER_TASK = 64, 10_000


class Finding(NamedTuple):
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


def inspect(corpus: Corpus, origins: Mapping[str, Mapping[str, str]], jobs: Jobs, work: Work, afresh: bool) -> Findings:
    """`origins` has those of each set's utterances. Audio that has been read before is not read again."""

    def tasks(name: str, function: Callable[[Path, list[Any]], None], items: Sequence[Any], size: int) -> list[Task]:
        shares = enumerate(split(items, size))  # the count is in the names, since fewer items are shared out otherwise
        return [task(work.scratch / f"{name}.{len(items)}.{number}.json", function, share) for number, share in shares]

    known = {} if afresh or not work.memo.exists() else _read(work.memo)
    speech, vectors, covered = {}, {}, set(known)
    for name, data in corpus.sets().items():
        entries = [(each, data.vectors[each]) for each in sorted(data.utt2spk) if data.vectors]
        vectors[name] = tasks(f"{name}.vectors", _inspect_vectors, entries, VECTORS_PER_TASK)
        if data.wav:
            unread = []
            for recording in recordings_of(data):
                if not covered.issuperset(heard := [origins[name][each] for each in recording.segments]):
                    unread.append(recording)
                    covered.update(heard)
            speech[name] = tasks(name, _inspect_audio, unread, RECORDINGS_PER_TASK)
        else:
            speech[name] = tasks(name, _inspect_features, supplied_in(data) if data.feats else [], RECORDINGS_PER_TASK)
    jobs.run(work, "inspect", [each for group in (*speech.values(), *vectors.values()) for each in group])
    by_set, of_vectors = ({name: _gather(group) for name, group in each.items()} for each in (speech, vectors))
    for name, own in origins.items():
        known |= {own[utterance]: by_set[name][utterance] for utterance in own.keys() & by_set[name].keys()}
        if own:
            by_set[name] = {each: known[own[each]] for each in sorted(own)}
        elif not by_set[name]:
            by_set[name] = of_vectors[name]
    # An error's remedy may lie where no digest looks, such as on PATH.
    sound = {origin: known[origin] for own in origins.values() for origin in own.values() if not known[origin].error}
    write_json(work.memo, sound, indent=None)
    for each in (each for group in (*speech.values(), *vectors.values()) for each in group):
        each.output.unlink()
    return Findings(by_set, of_vectors)


def _gather(tasks: list[Task]) -> dict[str, Finding]:
    return {name: finding for done in tasks for name, finding in _read(done.output).items()}


def _read(path: Path) -> dict[str, Finding]:
    return {key: Finding._make(fields) for key, fields in read_json(path).items()}


def _content(values: Floats) -> str:
    return _digest(values) if values.size and values.min() < values.max() else ""


def _digest(values: Floats) -> str:
    return hashlib.sha256(values.data).hexdigest()[:24]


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
    found, size = {}, 1
    with suppress(BagvoxError):
        size = len(read_vector(entries[0][1])) or 1
    vectors, plain = read_plain_vectors([entry for _, entry in entries], size)
    usual = plain & (vectors.min(axis=1) < vectors.max(axis=1))
    for (name, entry), vector, is_usual in zip(entries, vectors, usual.tolist(), strict=True):
        try:
            vector = vector if is_usual else read_vector(entry)
            content = _digest(vector) if is_usual else _content(vector)
            found[name] = Finding("" if len(vector) else "it is empty", columns=len(vector), content=content)
        except BagvoxError as error:
            found[name] = Finding(error=str(error))
    _write(output, found)


def _write(output: Path, found: dict[str, Finding]) -> None:
    write_json(output, found, indent=None)
