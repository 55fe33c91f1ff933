"""Reading all of a corpus once, before the long work, to learn what it holds and what cannot be read."""

import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bagvox.arrays import Floats
from bagvox.corpus.protocol import Corpus
from bagvox.errors import BagvoxError
from bagvox.features.bandwidth import TELEPHONE_RATE, bandwidth
from bagvox.files import read_json, write_json
from bagvox.io.archive import read_matrix, read_vector
from bagvox.io.audio import read_audio
from bagvox.io.utterances import Segmented, Supplied, cut, recordings_of, supplied_in
from bagvox.jobs.dispatch import Jobs
from bagvox.jobs.tasks import Task, split, task
from bagvox.jobs.work import Work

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
    by_set: dict[str, dict[str, Finding]] = field(default_factory=dict)

    def all(self) -> list[Finding]:
        return [finding for found in self.by_set.values() for finding in found.values()]


def inspect(corpus: Corpus, jobs: Jobs, work: Work) -> Findings:
    tasks: dict[str, list[Task]] = {}
    for name, data in corpus.sets().items():
        if data.wav:
            shares = enumerate(split(recordings_of(data), RECORDINGS_PER_TASK))
            tasks[name] = [task(work.scratch / f"{name}.{n}.json", _inspect_audio, share) for n, share in shares]
        else:
            parts = enumerate(split(supplied_in(data), RECORDINGS_PER_TASK))
            tasks[name] = [task(work.scratch / f"{name}.{n}.json", _inspect_features, part) for n, part in parts]
    jobs.run(work, "inspect", [each for group in tasks.values() for each in group])
    findings = Findings({name: {} for name in tasks})
    for name, group in tasks.items():
        for done in group:
            found = {key: Finding(**fields) for key, fields in read_json(done.output).items()}
            findings.by_set[name] |= found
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
    write_json(output, {name: asdict(finding) for name, finding in found.items()})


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
    write_json(output, {name: asdict(finding) for name, finding in found.items()})
