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
from bagvox.errors import BagvoxError
from bagvox.extractors.pretrained import CAMPPLUS, find_network
from bagvox.kaldi.archive import read_vector
from bagvox.kaldi.datadir import DataDir, read_data_dir
from bagvox.recipe.storage.utterances import recordings_of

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
