"""Reading all of a corpus once, before the long work, to learn what it holds and what cannot be read."""

import hashlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from bagvox.arrays import Floats
from bagvox.audio.bandwidth import bandwidth
from bagvox.audio.reading import read_audio
from bagvox.corpus.findings import Finding, Findings, read_findings, write_findings
from bagvox.corpus.protocol import Corpus
from bagvox.errors import BagvoxError
from bagvox.kaldi.archive import read_matrix, read_vector
from bagvox.kaldi.datadir import DataDir
from bagvox.kaldi.segments import cut
from bagvox.kaldi.vector_lists import read_plain_vectors
from bagvox.recipe.jobs.dispatch import Jobs
from bagvox.recipe.jobs.tasks import Task, split, task
from bagvox.recipe.storage.utterances import Segmented, Supplied, recordings_of, supplied_in
from bagvox.recipe.work import Work

RECORDINGS_PER_TASK = 64
VECTORS_PER_TASK = 10_000
FRAMES_PER_SECOND = 100  # assumed of supplied features

# By set and then by utterance, a digest of where the audio is, from `origins_of`. A set without audio has none.
type Origins = Mapping[str, Mapping[str, str]]


def inspect(corpus: Corpus, origins: Origins, jobs: Jobs, work: Work, afresh: bool) -> Findings:
    """Read the audio, features and vectors of a corpus in parallel jobs.

    Findings on audio are remembered by origin. So audio that another set has too is read once, and audio that an
    earlier run has read is not read again, unless `afresh`.
    """
    by_origin = {} if afresh or not work.memo.exists() else read_findings(work.memo)
    speech_tasks = _speech_tasks(corpus, origins, set(by_origin), work.scratch)
    vector_tasks = _vector_tasks(corpus, work.scratch)
    all_tasks = list(itertools.chain(*speech_tasks.values(), *vector_tasks.values()))
    jobs.run(work, "inspect", all_tasks)

    findings = Findings(by_set={}, of_vectors={})
    for set_name, origin_of in origins.items():
        of_speech = _gather(speech_tasks[set_name])
        of_vectors = _gather(vector_tasks[set_name])
        if origin_of:
            for utterance, finding in of_speech.items():
                by_origin[origin_of[utterance]] = finding
            of_speech = {utterance: by_origin[origin_of[utterance]] for utterance in sorted(origin_of)}
        findings.by_set[set_name] = of_speech or of_vectors
        findings.of_vectors[set_name] = of_vectors

    _remember(work.memo, by_origin, origins)
    for finished in all_tasks:
        finished.output.unlink()
    return findings


def _speech_tasks(corpus: Corpus, origins: Origins, known_origins: set[str], scratch: Path) -> dict[str, list[Task]]:
    """For each set, the tasks that read its audio, or else its features."""
    covered = set(known_origins)
    tasks = {}
    for set_name, data in corpus.sets().items():
        if data.wav:
            recordings = _claim_unread(data, origins[set_name], covered)
            tasks[set_name] = _tasks(scratch, set_name, _inspect_audio, recordings, RECORDINGS_PER_TASK)
        elif data.feats:
            tasks[set_name] = _tasks(scratch, set_name, _inspect_features, supplied_in(data), RECORDINGS_PER_TASK)
        else:
            tasks[set_name] = []
    return tasks


def _claim_unread(data: DataDir, origin_of: Mapping[str, str], covered: set[str]) -> list[Segmented]:
    """Return the recordings with an utterance whose origin is not yet `covered`, and add their origins to that."""
    unread = []
    for recording in recordings_of(data):
        origins = [origin_of[utterance] for utterance in recording.segments]
        if not covered.issuperset(origins):
            unread.append(recording)
            covered.update(origins)
    return unread


def _vector_tasks(corpus: Corpus, scratch: Path) -> dict[str, list[Task]]:
    """For each set, the tasks that read its vectors."""
    tasks = {}
    for set_name, data in corpus.sets().items():
        utterances = sorted(data.utt2spk) if data.vectors else []
        entries = [(utterance, data.vectors[utterance]) for utterance in utterances]
        tasks[set_name] = _tasks(scratch, f"{set_name}.vectors", _inspect_vectors, entries, VECTORS_PER_TASK)
    return tasks


def _tasks[Item](
    scratch: Path, name: str, function: Callable[[Path, list[Item]], None], items: Sequence[Item], per_task: int
) -> list[Task]:
    """Share items out among tasks. The count is in their files' names, since another count is shared otherwise."""
    groups = split(items, per_task)
    return [
        task(scratch / f"{name}.{len(items)}.{number}.json", function, group) for number, group in enumerate(groups)
    ]


def _gather(tasks: list[Task]) -> dict[str, Finding]:
    findings: dict[str, Finding] = {}
    for finished in tasks:
        findings |= read_findings(finished.output)
    return findings


def _remember(memo: Path, by_origin: Mapping[str, Finding], origins: Origins) -> None:
    """Store the findings on this corpus's audio for the next run.

    Errors are not stored, since their remedy may lie where no digest looks, such as on PATH.
    """
    faultless = {}
    for origin_of in origins.values():
        for origin in origin_of.values():
            if not by_origin[origin].error:
                faultless[origin] = by_origin[origin]
    write_findings(memo, faultless)


def _inspect_audio(output: Path, recordings: list[Segmented]) -> None:
    findings: dict[str, Finding] = {}
    for recording in recordings:
        findings |= _inspect_recording(recording)
    write_findings(output, findings)


def _inspect_recording(recording: Segmented) -> dict[str, Finding]:
    """Return a finding for each utterance that is cut from the recording."""
    try:
        audio = read_audio(recording.source)
    except BagvoxError as error:
        return dict.fromkeys(recording.segments, Finding(error=str(error)))
    recording_digest = _digest_unless_constant(audio.samples)
    recording_bandwidth = bandwidth(audio.samples, audio.rate)
    findings = {}
    for utterance, segment in recording.segments.items():
        try:
            samples = cut(audio, utterance, segment)
        except BagvoxError as error:
            findings[utterance] = Finding(error=str(error), in_segments=True)
            continue
        is_whole = len(samples) == len(audio.samples)
        findings[utterance] = Finding(
            seconds=len(samples) / audio.rate,
            rate=audio.rate,
            bandwidth=recording_bandwidth,
            channels=audio.channels,
            kaldi_reads=audio.kaldi_reads,
            digest=recording_digest if is_whole else _digest_unless_constant(samples),
            recording_digest=recording_digest,
        )
    return findings


def _inspect_features(output: Path, utterances: list[Supplied]) -> None:
    findings = {}
    for utterance in utterances:
        try:
            findings[utterance.name] = _inspect_matrix(utterance)
        except BagvoxError as error:
            findings[utterance.name] = Finding(error=str(error))
    write_findings(output, findings)


def _inspect_matrix(utterance: Supplied) -> Finding:
    frames = read_matrix(utterance.feats)
    if utterance.vad:
        decisions = read_vector(utterance.vad)
        if len(decisions) != len(frames):
            raise BagvoxError(f"{utterance.name} has {len(frames)} frames, and {len(decisions)} in vad.scp")
    frames_differ = (frames != frames[:1]).any()
    digest = _digest_unless_constant(frames) if frames_differ else ""
    return Finding(seconds=len(frames) / FRAMES_PER_SECOND, columns=frames.shape[1], digest=digest)


def _inspect_vectors(output: Path, entries: list[tuple[str, str]]) -> None:
    """Inspect pairs of an utterance and its vector's place in an archive.

    Vectors that are like the first are read in bulk, and any others one by one.
    """
    places = [place for _, place in entries]
    dimension = 1
    with suppress(BagvoxError):
        dimension = len(read_vector(places[0])) or 1
    vectors, was_read = read_plain_vectors(places, dimension)
    ordinary = was_read & (vectors.min(axis=1) < vectors.max(axis=1))
    findings = {}
    for (utterance, place), vector, is_ordinary in zip(entries, vectors, ordinary.tolist(), strict=True):
        if is_ordinary:
            findings[utterance] = Finding(columns=len(vector), digest=_digest(vector))
        else:
            findings[utterance] = _inspect_vector(place)
    write_findings(output, findings)


def _inspect_vector(place: str) -> Finding:
    try:
        vector = read_vector(place)
    except BagvoxError as error:
        return Finding(error=str(error))
    if not len(vector):
        return Finding(error="it is empty")
    return Finding(columns=len(vector), digest=_digest_unless_constant(vector))


def _digest_unless_constant(values: Floats) -> str:
    """Constant values get an empty digest, so that two silent files do not count as the same audio."""
    return _digest(values) if values.size and values.min() < values.max() else ""


def _digest(values: Floats) -> str:
    return hashlib.sha256(values.data).hexdigest()[:24]
