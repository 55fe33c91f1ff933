"""Bagging VQ beside faiss and scikit-learn. All sides start from frames in memory, and get the same draws."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from bench import Bench, Row, agree, in_turns

from bagvox.array_files import read_arrays
from bagvox.arrays import Floats
from bagvox.features.frontend import FrontEnd
from bagvox.kernels.codebooks import mean_distortions
from bagvox.systems.maths.bootstrap import draw_counts
from bagvox.systems.vq import VqSystem

CODEWORDS, VOTERS, TOLERANCE = 32, 10, 0.002
ITERATIONS = (10, 15, 20, 30, 45, 70, 100, 150, 300)


def vq_training(bench: Bench) -> Iterator[Row]:
    """Each peer gets the fewest iterations that bring it within 0.2% of our distortion."""
    import faiss
    from sklearn.cluster import KMeans

    frames, speakers = bench.frames("mfcc_vq", "enroll"), bench.features("mfcc_vq", "enroll").data.spk2utt()
    speech = {speaker: np.concatenate([frames[name] for name in names]) for speaker, names in speakers.items()}
    draws = {speaker: draw_counts(len(each), VOTERS, 0, speaker) for speaker, each in speech.items()}
    problems = [
        (speech[name][counts > 0], counts[counts > 0].astype(np.float32)) for name in speech for counts in draws[name]
    ]

    system = VqSystem(name="", kind="vq", frontend="", codewords=CODEWORDS, resample="frame", replicates=VOTERS)
    scorer = system.scorer(system, FrontEnd.as_given(problems[0][0].shape[1]), {}, 0)

    def train() -> list[Floats]:
        models = scorer.enrol([[(each, np.ones(len(each), bool))] for each in speech.values()], list(speech))
        return [book for model in models for book in model["codebooks"]]

    def by_faiss(points: Floats, weights: Floats, iterations: int) -> Floats:
        kmeans = faiss.Kmeans(
            points.shape[1], CODEWORDS, niter=iterations, max_points_per_centroid=len(points), min_points_per_centroid=1
        )
        kmeans.train(points, weights)
        return np.asarray(kmeans.centroids)

    def by_sklearn(points: Floats, weights: Floats, iterations: int) -> Floats:
        kmeans = KMeans(CODEWORDS, n_init=1, max_iter=iterations, random_state=0)
        return np.asarray(kmeans.fit(points, sample_weight=weights).cluster_centers_)

    def distortion(codebooks: list[Floats]) -> float:
        drawn = (np.repeat(points, weights.astype(int), axis=0) for points, weights in problems)
        return float(
            np.mean([mean_distortions([each], book[None]) for each, book in zip(drawn, codebooks, strict=True)])
        )

    def train_by(fit: Callable[[Floats, Floats, int], Floats], iterations: int) -> list[Floats]:
        return [fit(*problem, iterations) for problem in problems]

    target = distortion(train())
    for peer, fit in (("faiss", by_faiss), ("scikit-learn", by_sklearn)):
        for iterations in ITERATIONS:
            if (excess := distortion(train_by(fit, iterations)) / target - 1) <= TOLERANCE:
                break
        agree(f"our distortion and that of {peer}", abs(excess), TOLERANCE)
        seconds, ours = in_turns(partial(train_by, fit, iterations), train)
        agreement = f"its distortion {excess:+.2%} after {iterations} iterations"
        yield Row(f"Bagging VQ training: {len(problems)} codebooks", peer, seconds, ours, agreement)


def vq_scoring(bench: Bench) -> Iterator[Row]:
    """faiss searches all the tests' frames at once in each codebook, which is its fastest way."""
    import faiss

    tests = [each for each in bench.frames("mfcc_vq", "test").values() if len(each)]
    codebooks, lengths = (
        read_arrays(bench.exp / "vq_bagging/codebooks.npz")["codebooks"],
        np.array([len(each) for each in tests]),
    )

    def by_faiss() -> Floats:
        frames, starts = np.concatenate(tests), np.cumsum(lengths) - lengths
        nearest = (faiss.knn(frames, book, 1)[0][:, 0] for book in codebooks.reshape(-1, *codebooks.shape[2:]))
        return np.array([np.add.reduceat(each, starts) / lengths for each in nearest]).T

    def score() -> Floats:
        return mean_distortions(tests, np.concatenate(codebooks))

    agreement = agree("relative distortions", float(np.abs(score() / by_faiss() - 1).max()), 1e-3)
    work = f"Bagging VQ scoring: {len(np.concatenate(codebooks))} codebooks x {len(tests)} tests"
    peer, ours = in_turns(by_faiss, score)
    yield Row(work, "faiss", peer, ours, agreement)
