"""Each compiled kernel beside the same arithmetic in NumPy and SciPy. One that does not win by half should go."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.fft
from bench import Bench, Row, agree, in_turns
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import isotonic_regression

from bagvox.arrays import Floats, Ints, batches, group_rows
from bagvox.audio.reading import read_audio
from bagvox.evaluation.cost import Cost
from bagvox.evaluation.detection import Ranking
from bagvox.evaluation.intervals import resample_people
from bagvox.features import mfcc
from bagvox.kaldi.datadir import read_data_dir
from bagvox.kaldi.dubm import read_dubm
from bagvox.kernels import codebooks, halves, top_scoring
from bagvox.kernels.panels import Linear
from bagvox.recipe.storage.ubm import MODEL
from bagvox.seeds import stream
from bagvox.systems.maths.adaptation import map_adapt
from bagvox.systems.maths.mixture import Gmm
from bagvox.trials.reading import read_scores, read_trials

TESTS, TOP = 200, 5


def kernels(bench: Bench) -> Iterator[Row]:
    """The k-means kernel has its own comparison, with scikit-learn."""
    ubm, tests = (
        read_dubm(bench.exp / "ubm" / MODEL),
        [each for each in bench.frames("mfcc_gmm", "test").values() if len(each)],
    )
    frames = np.concatenate(tests[:TESTS])
    yield _spectra(bench)
    yield _row(
        "E step",
        lambda: ubm.statistics(frames)[0][0],
        lambda: _statistics(ubm, frames),
    )
    yield from _top_scoring(ubm, tests[:TESTS])
    yield _distortions(bench)
    yield _hull(bench)
    yield _projection()
    if (member := bench.exp / "best/member.1.npz").exists():
        yield _halves(np.load(member)["cohort"])


def _row(name: str, ours: Callable[[], Floats], plain: Callable[[], Floats]) -> Row:
    own, theirs = ours(), plain()
    agreement = agree("relative values", float(np.abs(own - theirs).max() / np.abs(theirs).max()), 1e-4)
    peer, seconds = in_turns(plain, ours, repeats=5)
    return Row(f"Kernel: {name}", "NumPy and SciPy", peer, seconds, agreement)


def _log_densities(ubm: Gmm, frames: Floats) -> Iterator[tuple[Floats, Floats]]:
    """For each block of frames, its [x, x^2, 1] and their product with the terms."""
    for block in (frames[place] for place in batches(len(frames), 512)):
        powers = np.c_[block, block**2, np.ones(len(block), "f")]
        yield powers, powers @ ubm.terms.T


def _statistics(ubm: Gmm, frames: Floats) -> Floats:
    totals = np.zeros(ubm.terms.shape)
    for powers, densities in _log_densities(ubm, frames):
        densities -= densities.max(axis=1, keepdims=True)
        sums = np.exp(np.maximum(densities, -60, out=densities), out=densities).sum(axis=1, keepdims=True)
        totals += densities.T @ (powers / sums)
    return totals


def _spectra(bench: Bench) -> Row:
    data, options = read_data_dir(bench.data / "background"), bench.context.settings.extraction("mfcc_vq").mfcc
    sounds = [read_audio(data.source(name)).samples for name in list(data.utt2spk)[:50]]
    size, shift = options.window_size, options.shift

    def plain(samples: Floats) -> Floats:
        frames = sliding_window_view(samples, size)[::shift]
        frames = frames - frames.mean(axis=1, keepdims=True)
        frames -= np.float32(options.preemphasis_coefficient) * np.hstack([frames[:, :1], frames[:, :-1]])
        spectra = scipy.fft.rfft(frames * mfcc.window(options), options.fft_size)
        return np.asarray((spectra.real**2 + spectra.imag**2) @ mfcc.filterbank(options))

    def ours(samples: Floats) -> Floats:
        return mfcc.analyser(options)(samples, shift, 1 + (len(samples) - size) // shift)[:, :-2]

    return _row("filterbank", lambda: np.vstack([*map(ours, sounds)]), lambda: np.vstack([*map(plain, sounds)]))


def _top_scoring(ubm: Gmm, tests: list[Floats]) -> Iterator[Row]:
    def select(frames: Floats) -> float:
        best = np.vstack(
            [np.take_along_axis(d, np.argpartition(d, -TOP)[:, -TOP:], 1) for _, d in _log_densities(ubm, frames)]
        )
        return float(np.logaddexp.reduce(best, axis=1).mean())

    yield _row(
        "selecting components",
        lambda: np.array([top_scoring.select_components(ubm, each, TOP)[1] for each in tests]),
        lambda: np.array([select(each) for each in tests]),
    )
    packed = top_scoring.pack([map_adapt(ubm, ubm.statistics(each)[0][0], "wmv", 16) for each in tests[:16]])
    selected, lengths = [top_scoring.select_components(ubm, each, TOP)[0] for each in tests], [*map(len, tests)]

    def score() -> Floats:
        frames, components = np.vstack(tests), np.vstack(selected).ravel()
        powers, densities = np.c_[frames, frames**2, np.ones(len(frames), "f")], np.empty((len(components), 16), "f")
        for component, slots in group_rows(components).items():
            densities[slots] = powers[slots // TOP] @ packed[component]
        peaks = (by_frame := densities.reshape(-1, TOP, 16)).max(axis=1)
        sums = peaks + np.log(np.exp(by_frame - peaks[:, None]).sum(axis=1))
        return np.asarray(np.add.reduceat(sums, np.cumsum(lengths) - lengths, dtype=float) / np.c_[lengths])

    yield _row("scoring on them", lambda: top_scoring.mean_log_likelihoods(packed, tests, selected), score)


def _distortions(bench: Bench) -> Row:
    tests = [each for each in bench.frames("mfcc_vq", "test").values() if len(each)][:TESTS]
    books = np.concatenate(np.load(bench.exp / "vq_bagging/codebooks.npz")["codebooks"][:10])
    terms = np.c_[-2 * books, (books**2).sum(axis=2, keepdims=True)].swapaxes(0, 1).reshape(-1, books.shape[2] + 1)

    def plain(frames: Floats) -> Floats:
        distances = (terms @ np.c_[frames, np.ones(len(frames), "f")].T).reshape(-1, len(books), len(frames))
        return np.asarray(distances.min(axis=0).mean(axis=1) + (frames**2).sum(axis=1).mean())

    return _row(
        "VQ distortions", lambda: codebooks.mean_distortions(tests, books), lambda: np.array([*map(plain, tests)])
    )


def _hull(bench: Bench) -> Row:
    trials = read_trials(bench.data / "trials")
    assert trials.targets is not None
    scores, targets, models = read_scores(bench.exp / "scores/gmm_baseline", trials), trials.targets, trials.model_index
    sides, copies = (models, trials.test_index % len(trials.models)), resample_people(len(trials.models), 1000, 0)
    order = np.argsort(scores)
    scores[order] = np.arange(len(order))  # the plain side makes no allowance for ties
    own, left, right = targets[order], sides[0][order], sides[1][order]
    starts = np.flatnonzero(np.r_[True, own[1:] != own[:-1]])

    def eer(counts: Ints) -> float:
        weights = counts[left] * np.where(own, 1, counts[right])
        hits, totals = np.add.reduceat(weights * own, starts), np.add.reduceat(weights, starts)
        hits, totals = hits[totals > 0], totals[totals > 0]
        corners = isotonic_regression(hits / totals, weights=totals).blocks
        miss, rejected = (np.r_[0, np.cumsum(each) / each.sum()][corners] for each in (hits, totals - hits))
        return float(np.interp(1, miss + rejected, miss))

    return _row(
        "EER of 1,000 resamples",
        lambda: Ranking(scores, targets, sides).resampled(Cost(), copies)[0],
        lambda: np.array([eer(counts) for counts in copies]),
    )


def _projection() -> Row:
    """On generated numbers. NumPy projects in float64, since in float32 a row would depend on the others."""
    rng = stream(0, "products")
    vectors, matrix, centre = rng.normal(size=(256, 512)).astype("f"), rng.normal(size=(200, 512)), rng.normal(size=512)
    linear = Linear(matrix, centre)
    return _row(
        "projecting vectors",
        lambda: np.array([linear(vectors) for _ in range(100)]),
        lambda: np.array([(vectors - centre) @ matrix.T for _ in range(100)], "f"),
    )


def _halves(cohort: Floats) -> Row:
    test = cohort[:1].astype(float)
    return _row(
        "one supervector against a half-precision cohort",
        lambda: halves.products(test, cohort),
        lambda: np.hstack([test @ cohort[rows].astype(float).T for rows in batches(len(cohort), halves.LEAST_ROWS)]),
    )
