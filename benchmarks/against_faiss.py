"""Bagging VQ beside faiss and scikit-learn. All sides start from frames in memory, and get the same draws."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from bench import Bench
from rows import Row, agree
from timing import in_turns

from bagvox.array_files import read_arrays
from bagvox.arrays import Floats
from bagvox.features.frontend import FrameFrontEnd
from bagvox.kernels.codebooks import mean_distortions
from bagvox.maths.bootstrap import draw_counts
from bagvox.systems.vq import VqSystem

CODEWORDS = 32
VOTERS = 10
TOLERANCE = 0.002  # of a peer's distortion, relative to ours
ITERATIONS = (10, 15, 20, 30, 45, 70, 100, 150, 300)


class Draw(NamedTuple):
    """One bootstrap sample of a speaker's frames, on which one codebook is trained."""

    points: Floats  # [frames that were drawn, dimension]
    weights: Floats  # how often each was drawn


KMeans = Callable[[Draw, int], Floats]  # trains a codebook on a draw, in so many iterations


def vq_training(bench: Bench) -> Iterator[Row]:
    """Train all the voters. Each peer gets the fewest iterations that bring it within 0.2% of our distortion."""
    utterances = bench.frames("mfcc_vq", "enroll")
    speakers = bench.features("mfcc_vq", "enroll").data.spk2utt()
    frames_of = {speaker: np.concatenate([utterances[name] for name in names]) for speaker, names in speakers.items()}
    draws = _draws(frames_of)

    system = VqSystem(name="", kind="vq", frontend="", codewords=CODEWORDS, resample="frame", replicates=VOTERS)
    scorer = system.scorer(system, FrameFrontEnd.as_given(draws[0].points.shape[1]), {}, 0)

    def train_ours() -> list[Floats]:
        speech = [[(frames, np.ones(len(frames), bool))] for frames in frames_of.values()]
        models = scorer.enrol(speech, list(frames_of))
        return [codebook for model in models for codebook in model["codebooks"]]

    def train_peer(kmeans: KMeans, iterations: int) -> list[Floats]:
        return [kmeans(draw, iterations) for draw in draws]

    our_distortion = _distortion(draws, train_ours())
    for peer, kmeans in (("faiss", _faiss_kmeans), ("scikit-learn", _sklearn_kmeans)):
        for iterations in ITERATIONS:
            excess = _distortion(draws, train_peer(kmeans, iterations)) / our_distortion - 1
            if excess <= TOLERANCE:
                break
        agree(f"our distortion and that of {peer}", abs(excess), TOLERANCE)
        peer_seconds, our_seconds = in_turns(partial(train_peer, kmeans, iterations), train_ours)
        agreement = f"its distortion {excess:+.2%} after {iterations} iterations"
        yield Row(f"Bagging VQ training: {len(draws)} codebooks", peer, peer_seconds, our_seconds, agreement)


def _draws(frames_of: Mapping[str, Floats]) -> list[Draw]:
    """Make the draws that our own enrolment makes, speaker by speaker."""
    draws = []
    for speaker, frames in frames_of.items():
        for counts in draw_counts(len(frames), VOTERS, 0, speaker):
            drawn = counts > 0
            draws.append(Draw(frames[drawn], counts[drawn].astype(np.float32)))
    return draws


def _faiss_kmeans(draw: Draw, iterations: int) -> Floats:
    import faiss

    count, dimension = draw.points.shape
    kmeans = faiss.Kmeans(
        dimension, CODEWORDS, niter=iterations, max_points_per_centroid=count, min_points_per_centroid=1
    )
    kmeans.train(draw.points, draw.weights)
    return np.asarray(kmeans.centroids)


def _sklearn_kmeans(draw: Draw, iterations: int) -> Floats:
    from sklearn import cluster

    kmeans = cluster.KMeans(CODEWORDS, n_init=1, max_iter=iterations, random_state=0)
    return np.asarray(kmeans.fit(draw.points, sample_weight=draw.weights).cluster_centers_)


def _distortion(draws: list[Draw], codebooks: list[Floats]) -> float:
    """Return the mean distortion of the codebooks, each on the draw that trained it."""
    distortions = []
    for draw, codebook in zip(draws, codebooks, strict=True):
        frames = np.repeat(draw.points, draw.weights.astype(int), axis=0)
        distortions.append(mean_distortions([frames], codebook[None]))
    return float(np.mean(distortions))


def vq_scoring(bench: Bench) -> Iterator[Row]:
    """Score all the tests. faiss searches all their frames at once in each codebook, which is its fastest way."""
    import faiss

    tests = bench.spoken_tests("mfcc_vq")
    lengths = np.array([len(frames) for frames in tests])
    by_speaker = read_arrays(bench.exp / "vq_bagging/codebooks.npz")["codebooks"]
    codebooks = np.concatenate(by_speaker)  # [speakers * voters, codewords, dimension]

    def score_by_faiss() -> Floats:
        frames = np.concatenate(tests)
        starts = np.cumsum(lengths) - lengths
        distortions = []
        for codebook in codebooks:
            distances, _ = faiss.knn(frames, codebook, 1)
            distortions.append(np.add.reduceat(distances[:, 0], starts) / lengths)
        return np.array(distortions).T

    def score_ours() -> Floats:
        return mean_distortions(tests, codebooks)

    agreement = agree("relative distortions", float(np.abs(score_ours() / score_by_faiss() - 1).max()), 1e-3)
    peer_seconds, our_seconds = in_turns(score_by_faiss, score_ours)
    work = f"Bagging VQ scoring: {len(codebooks)} codebooks x {len(tests)} tests"
    yield Row(work, "faiss", peer_seconds, our_seconds, agreement)
