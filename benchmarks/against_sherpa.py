"""CAM++ beside sherpa-onnx, with the same file. Both go from audio files to vectors, and models are their means."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from bench import Bench
from rows import Row
from timing import in_turns, seconds_of, timed

from bagvox.api import eer, min_dcf, read_trials
from bagvox.arrays import Floats, unit_rows
from bagvox.audio.reading import write_wav
from bagvox.errors import BagvoxError
from bagvox.extractors.pretrained import CAMPPLUS, find_network
from bagvox.features import speech
from bagvox.features.sound import Sound
from bagvox.kaldi.archive import read_vector
from bagvox.kaldi.datadir import DataDir, read_data_dir
from bagvox.recipe.storage.utterances import recordings_of
from bagvox.seeds import spread, stream

PARTS = ("enroll", "test")
SHERPA_COMPARE = """
import sys, sherpa_onnx, soundfile
extractor = sherpa_onnx.SpeakerEmbeddingExtractor(sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=sys.argv[1]))
vectors = []
for samples, rate in map(soundfile.read, sys.argv[2:]):
    stream = extractor.create_stream()
    stream.accept_waveform(rate, samples)
    stream.input_finished()
    vectors.append(extractor.compute(stream))
print(sum(a * b for a, b in zip(*vectors)))
"""
# The usual method: windows of 1.5 s every 0.75 s, and average linkage. It is given the speech, so it needs no detector.
SHERPA_DIARIZE = """
import sys, sherpa_onnx, soundfile
from scipy.cluster.hierarchy import fcluster, linkage
extractor = sherpa_onnx.SpeakerEmbeddingExtractor(sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=sys.argv[1]))
samples, rate = soundfile.read(sys.argv[2], dtype="float32")
vectors = []
for start in range(0, len(samples) - rate * 3 // 2, rate * 3 // 4):
    stream = extractor.create_stream()
    stream.accept_waveform(rate, samples[start : start + rate * 3 // 2])
    stream.input_finished()
    vectors.append(extractor.compute(stream))
print(*fcluster(linkage(vectors, "average", "cosine"), 0.72, "distance"))
"""
RATE = 16000
MEETING_SECONDS = 3600
MEETING_PEOPLE = 6

type Vectors = dict[str, dict[str, Floats]]  # by part of the corpus, and then by utterance


class Errors(NamedTuple):
    """How well one side's vectors verify speakers."""

    eer: float  # in percent
    min_dcf: float


def network(bench: Bench) -> Iterator[Row]:
    """Embed the enrolments and the tests, and compare the errors that the two sides' vectors lead to.

    The vectors themselves differ, since sherpa-onnx's mel bank is not the one that the network was trained on.
    """
    import sherpa_onnx  # noqa: F401  (so that loading it is not timed)

    network_file = find_network(CAMPPLUS).path
    parts = {part: read_data_dir(bench.data / part) for part in PARTS}

    def embed_ours() -> None:
        for part in PARTS:
            bench.call(sys.executable, "-m", "bagvox", "embed", "--nj", 1, bench.data / part, part)

    peer_seconds, their_vectors = timed(lambda: _embed_by_sherpa(network_file, parts))
    our_seconds = seconds_of(embed_ours)
    our_vectors = {part: dict(bench.read_scp(f"{part}/xvector.scp", read_vector)) for part in PARTS}

    ours = _cosine_errors(bench, parts["enroll"], our_vectors)
    theirs = _cosine_errors(bench, parts["enroll"], their_vectors)
    agreement = f"ours EER {ours.eer:.2f}%, minDCF {ours.min_dcf:.3f}; its {theirs.eer:.2f}%, {theirs.min_dcf:.3f}"
    if ours.eer > theirs.eer + 0.5:
        raise BagvoxError(f"our vectors are the worse: {agreement}")
    yield Row("bagvox embed", "sherpa-onnx", peer_seconds, our_seconds, agreement)


def _embed_by_sherpa(network_file: Path, parts: Mapping[str, DataDir]) -> Vectors:
    import sherpa_onnx

    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(network_file))
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
    vectors: Vectors = {part: {} for part in parts}
    for part, data in parts.items():
        for recording in recordings_of(data):
            for name, sound in recording.sounds():
                stream = extractor.create_stream()
                stream.accept_waveform(sound.rate, sound.at(sound.rate) / 32768)
                stream.input_finished()
                vectors[part][name] = np.array(extractor.compute(stream))
    return vectors


def _cosine_errors(bench: Bench, enroll: DataDir, vectors: Vectors) -> Errors:
    """Score the run's trials by the cosine of a test's vector and the mean of a speaker's."""
    trials = read_trials(bench.data / "trials")
    assert trials.targets is not None
    utterances = enroll.spk2utt()
    means = []
    for model in trials.models:
        means.append(np.mean([vectors["enroll"][name] for name in utterances[model]], axis=0))
    tests = np.array([vectors["test"][name] for name in trials.tests])
    cosines = unit_rows(np.array(means)) @ unit_rows(tests).T
    scores = cosines[trials.model_index, trials.test_index]
    return Errors(eer(scores, trials.targets), min_dcf(scores, trials.targets))


def network_pair(bench: Bench) -> Iterator[Row]:
    """Compare two files from the command line, on one core, since we would otherwise embed them side by side."""
    network_file = find_network(CAMPPLUS).path
    pair = bench.write_pair()
    python = ("taskset", "-c", min(os.sched_getaffinity(0)), sys.executable)
    peer_seconds, our_seconds = in_turns(
        lambda: bench.call(*python, "-c", SHERPA_COMPARE, network_file, *pair),
        lambda: bench.call(*python, "-m", "bagvox", "compare", *pair, answers=True),
    )
    yield Row("bagvox compare", "a script on sherpa-onnx", peer_seconds, our_seconds, "ours a decision; its a score")


def network_meeting(bench: Bench) -> Iterator[Row]:
    """Diarise an hour, on one core. Both sides get audio whose pauses have been cut out."""
    network_file = find_network(CAMPPLUS).path
    meeting = _write_meeting(bench)
    python = ("taskset", "-c", min(os.sched_getaffinity(0)), sys.executable)
    peer_seconds = seconds_of(lambda: bench.call(*python, "-c", SHERPA_DIARIZE, network_file, meeting))
    our_seconds = seconds_of(lambda: bench.call(*python, "-m", "bagvox", "diarize", "--rttm", "rttm", meeting))
    talkers = len({line.split()[7] for line in (bench.scratch / "rttm").read_text().splitlines()})
    if not MEETING_PEOPLE <= talkers <= 2 * MEETING_PEOPLE:
        raise BagvoxError(f"we found {talkers} talkers where {MEETING_PEOPLE} talk")
    agreement = f"ours {talkers} talkers of {MEETING_PEOPLE}, with their turns; its a label for each window"
    yield Row("bagvox diarize", "the usual method on sherpa-onnx", peer_seconds, our_seconds, agreement)


def _write_meeting(bench: Bench) -> Path:
    """Let a few enrolled speakers take turns, with an utterance each. Their utterances recur, at other offsets."""
    enroll = read_data_dir(bench.data / "enroll")
    by_person = {enroll.person(names[0]): names for names in enroll.spk2utt().values()}
    voices = []
    for names in spread(list(by_person.values()), MEETING_PEOPLE):
        sounds = [sound for recording in recordings_of(enroll.subset(names)) for _, sound in recording.sounds()]
        voices.append([_without_pauses(sound) for sound in sounds])
    rng = stream(0, "meeting")
    turns: list[Floats] = []
    while sum(map(len, turns)) < MEETING_SECONDS * RATE:
        utterances = voices[rng.integers(len(voices))]
        turns.append(utterances[rng.integers(len(utterances))])
    path = bench.scratch / "meeting.wav"
    with path.open("wb") as file:
        write_wav(file, np.concatenate(turns)[: MEETING_SECONDS * RATE], RATE)
    return path


def _without_pauses(sound: Sound) -> Floats:
    is_speech = sound.speech(speech.LATEST).repeat(round(speech.STEP * RATE))
    samples = sound.at(RATE)[: len(is_speech)]
    return samples[is_speech[: len(samples)]]
