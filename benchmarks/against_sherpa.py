"""CAM++ beside sherpa-onnx, with the same file. Both go from audio files to vectors, and models are their means."""

import os
import sys
from collections.abc import Iterator, Mapping

import numpy as np
from bench import Bench, Row, in_turns, timed

from bagvox.api import eer, min_dcf, read_trials
from bagvox.arrays import Floats, unit_rows
from bagvox.errors import BagvoxError
from bagvox.extractors.pretrained import CAMPPLUS, find_network
from bagvox.kaldi.archive import read_vector
from bagvox.kaldi.datadir import read_data_dir
from bagvox.recipe.storage.utterances import recordings_of

SETS = ("enroll", "test")
COMPARE = """
import sys, sherpa_onnx as s, soundfile
extractor, vectors = s.SpeakerEmbeddingExtractor(s.SpeakerEmbeddingExtractorConfig(model=sys.argv[1])), []
for samples, rate in map(soundfile.read, sys.argv[2:]):
    stream = extractor.create_stream()
    stream.accept_waveform(rate, samples)
    stream.input_finished()
    vectors.append(extractor.compute(stream))
print(sum(a * b for a, b in zip(*vectors)))
"""


def network(bench: Bench) -> Iterator[Row]:
    """The vectors differ, since sherpa-onnx's mel bank is not the one that the network was trained on."""
    import sherpa_onnx

    file, sets = find_network(CAMPPLUS).path, {name: read_data_dir(bench.data / name) for name in SETS}

    def by_sherpa() -> dict[str, dict[str, Floats]]:
        extractor = sherpa_onnx.SpeakerEmbeddingExtractor(sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(file)))
        found: dict[str, dict[str, Floats]] = {part: {} for part in SETS}
        for part, data in sets.items():
            for name, sound in (each for recording in recordings_of(data) for each in recording.sounds()):
                stream = extractor.create_stream()
                stream.accept_waveform(sound.rate, sound.at(sound.rate) / 32768)
                stream.input_finished()
                found[part][name] = np.array(extractor.compute(stream))
        return found

    def errors(vectors: Mapping[str, Mapping[str, Floats]]) -> tuple[float, float]:
        trials, speakers = read_trials(bench.data / "trials"), sets["enroll"].spk2utt()
        models = np.array([np.mean([vectors["enroll"][name] for name in speakers[each]], 0) for each in trials.models])
        tests = np.array([vectors["test"][name] for name in trials.tests])
        scores = (unit_rows(models) @ unit_rows(tests).T)[trials.model_index, trials.test_index]
        assert trials.targets is not None
        return eer(scores, trials.targets), min_dcf(scores, trials.targets)

    command = sys.executable, "-m", "bagvox"
    peer_seconds, theirs = timed(by_sherpa)
    seconds, _ = timed(lambda: [bench.call(*command, "embed", "--nj", 1, bench.data / part, part) for part in SETS])
    ours = {part: dict(bench.read_scp(f"{part}/xvector.scp", read_vector)) for part in SETS}
    own, other = errors(ours), errors(theirs)
    agreement = "ours EER {:.2f}%, minDCF {:.3f}; its {:.2f}%, {:.3f}".format(*own, *other)
    if own[0] > other[0] + 0.5:
        raise BagvoxError(f"our vectors are the worse: {agreement}")
    yield Row("bagvox embed", "sherpa-onnx", peer_seconds, seconds, agreement)


def network_pair(bench: Bench) -> Iterator[Row]:
    """On one core, since we would otherwise hear the two files side by side."""
    file, pair = find_network(CAMPPLUS).path, bench.write_pair()
    python = "taskset", "-c", min(os.sched_getaffinity(0)), sys.executable
    peer_seconds, seconds = in_turns(
        lambda: bench.call(*python, "-c", COMPARE, file, *pair),
        lambda: bench.call(*python, "-m", "bagvox", "compare", *pair, answers=True),
    )
    yield Row("bagvox compare", "a script on sherpa-onnx", peer_seconds, seconds, "ours a decision; its a score")
