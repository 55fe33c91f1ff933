"""Each compiled kernel beside the same arithmetic in NumPy and SciPy. One that does not win by half should go."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.fft
from bench import Bench
from numpy.lib.stride_tricks import sliding_window_view
from rows import Row, agree
from scipy.optimize import isotonic_regression
from timing import in_turns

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
from bagvox.maths.adaptation import map_adapt
from bagvox.maths.mixture import Gmm
from bagvox.recipe.storage.ubm import MODEL
from bagvox.seeds import stream
from bagvox.trials.reading import read_scores, read_trials

TESTS = 200
TOP = 5
MODELS = 16  # that are scored on the selected components


def kernels(bench: Bench) -> Iterator[Row]:
    """Compare every kernel but that of k-means, which has its own comparison, with scikit-learn."""
    ubm = read_dubm(bench.exp / "ubm" / MODEL)
    tests = bench.spoken_tests("mfcc_gmm")[:TESTS]
    yield _filterbank(bench)
    yield _e_step(ubm, np.concatenate(tests))
    yield _selection(ubm, tests)
    yield _top_scoring(ubm, tests)
    yield _distortions(bench)
    yield _resampled_eer(bench)
    yield _projection()
    member = bench.exp / "best/member.1.npz"
    if member.exists():
        yield _half_precision(np.load(member)["cohort"])


def _compare(name: str, compiled: Callable[[], Floats], plain: Callable[[], Floats]) -> Row:
    """Check that a kernel gives what the plain code gives, and time both."""
    result = compiled()
    expected = plain()
    agreement = agree("relative values", float(np.abs(result - expected).max() / np.abs(expected).max()), 1e-4)
    plain_seconds, compiled_seconds = in_turns(plain, compiled, repeats=5)
    return Row(f"Kernel: {name}", "NumPy and SciPy", plain_seconds, compiled_seconds, agreement)


def _powers(frames: Floats) -> Floats:
    """Return [x, x^2, 1] for each frame x. A Gaussian's log density is linear in those."""
    return np.asarray(np.c_[frames, frames**2, np.ones(len(frames), np.float32)])


def _log_densities(ubm: Gmm, frames: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Yield, for each block of frames, its `_powers` and its log densities [frames, components]."""
    for block in batches(len(frames), 512):
        powers = _powers(frames[block])
        yield powers, powers @ ubm.terms.T


def _filterbank(bench: Bench) -> Row:
    data = read_data_dir(bench.data / "background")
    options = bench.context.settings.extraction("mfcc_vq").mfcc
    sounds = [read_audio(data.source(name)).samples for name in list(data.utt2spk)[:50]]

    def plain(samples: Floats) -> Floats:
        frames = sliding_window_view(samples, options.window_size)[:: options.shift]
        frames = frames - frames.mean(axis=1, keepdims=True)
        frames -= np.float32(options.preemphasis_coefficient) * np.hstack([frames[:, :1], frames[:, :-1]])
        spectra = scipy.fft.rfft(frames * mfcc.window(options), options.fft_size)
        return np.asarray((spectra.real**2 + spectra.imag**2) @ mfcc.filterbank(options))

    def compiled(samples: Floats) -> Floats:
        frame_count = 1 + (len(samples) - options.window_size) // options.shift
        return mfcc.analyser(options)(samples, options.shift, frame_count)[:, :-2]

    return _compare(
        "filterbank",
        lambda: np.vstack([compiled(samples) for samples in sounds]),
        lambda: np.vstack([plain(samples) for samples in sounds]),
    )


def _e_step(ubm: Gmm, frames: Floats) -> Row:
    def plain() -> Floats:
        totals = np.zeros(ubm.terms.shape)
        for powers, densities in _log_densities(ubm, frames):
            densities -= densities.max(axis=1, keepdims=True)
            np.maximum(densities, -60, out=densities)
            np.exp(densities, out=densities)
            totals += densities.T @ (powers / densities.sum(axis=1, keepdims=True))
        return totals

    return _compare("E step", lambda: ubm.statistics(frames)[0][0], plain)


def _selection(ubm: Gmm, tests: list[Floats]) -> Row:
    def plain(frames: Floats) -> float:
        best = []
        for _, densities in _log_densities(ubm, frames):
            components = np.argpartition(densities, -TOP)[:, -TOP:]
            best.append(np.take_along_axis(densities, components, 1))
        return float(np.logaddexp.reduce(np.vstack(best), axis=1).mean())

    return _compare(
        "selecting components",
        lambda: np.array([top_scoring.select_components(ubm, frames, TOP)[1] for frames in tests]),
        lambda: np.array([plain(frames) for frames in tests]),
    )


def _top_scoring(ubm: Gmm, tests: list[Floats]) -> Row:
    models = [map_adapt(ubm, ubm.statistics(frames)[0][0], "wmv", 16) for frames in tests[:MODELS]]
    packed = top_scoring.pack(models)
    selected = [top_scoring.select_components(ubm, frames, TOP)[0] for frames in tests]
    lengths = np.array([len(frames) for frames in tests])

    def plain() -> Floats:
        powers = _powers(np.vstack(tests))
        components = np.vstack(selected).ravel()  # [frames * TOP]
        densities = np.empty((len(components), MODELS), np.float32)
        for component, slots in group_rows(components).items():
            densities[slots] = powers[slots // TOP] @ packed[component]
        by_frame = densities.reshape(-1, TOP, MODELS)
        peaks = by_frame.max(axis=1)
        log_likelihoods = peaks + np.log(np.exp(by_frame - peaks[:, None]).sum(axis=1))
        starts = np.cumsum(lengths) - lengths
        return np.asarray(np.add.reduceat(log_likelihoods, starts, dtype=float) / lengths[:, None])

    return _compare("scoring on them", lambda: top_scoring.mean_log_likelihoods(packed, tests, selected), plain)


def _distortions(bench: Bench) -> Row:
    tests = bench.spoken_tests("mfcc_vq")[:TESTS]
    books = np.concatenate(np.load(bench.exp / "vq_bagging/codebooks.npz")["codebooks"][:10])
    book_count, _, dimension = books.shape
    # |x - c|^2 = [-2c, |c|^2] . [x, 1] + |x|^2, so one product finds the nearest codewords.
    terms = np.c_[-2 * books, (books**2).sum(axis=2, keepdims=True)].swapaxes(0, 1).reshape(-1, dimension + 1)

    def plain(frames: Floats) -> Floats:
        extended = np.c_[frames, np.ones(len(frames), np.float32)]
        distances = (terms @ extended.T).reshape(-1, book_count, len(frames))  # [codewords, books, frames]
        return np.asarray(distances.min(axis=0).mean(axis=1) + (frames**2).sum(axis=1).mean())

    return _compare(
        "VQ distortions",
        lambda: codebooks.mean_distortions(tests, books),
        lambda: np.array([plain(frames) for frames in tests]),
    )


def _resampled_eer(bench: Bench) -> Row:
    """Compare the EERs on the ROC's convex hull, which the plain side finds by isotonic regression."""
    trials = read_trials(bench.data / "trials")
    targets = trials.targets
    assert targets is not None
    scores = read_scores(bench.exp / "scores/gmm_baseline", trials)
    people = len(trials.models)
    model_people = trials.model_index
    test_people = trials.test_index % people
    resamples = resample_people(people, 1000, 0)

    order = np.argsort(scores)
    scores[order] = np.arange(len(order))  # the plain side makes no allowance for ties
    sorted_targets = targets[order]
    sorted_model_people = model_people[order]
    sorted_test_people = test_people[order]
    run_starts = np.flatnonzero(np.r_[True, sorted_targets[1:] != sorted_targets[:-1]])  # runs of one label

    def share_below(weights: Ints, corners: Ints) -> Floats:
        return np.asarray(np.r_[0, np.cumsum(weights) / weights.sum()][corners])

    def plain(copies: Ints) -> float:
        weights = copies[sorted_model_people] * np.where(sorted_targets, 1, copies[sorted_test_people])
        hits = np.add.reduceat(weights * sorted_targets, run_starts)
        totals = np.add.reduceat(weights, run_starts)
        hits = hits[totals > 0]
        totals = totals[totals > 0]
        corners = isotonic_regression(hits / totals, weights=totals).blocks
        miss = share_below(hits, corners)
        rejected = share_below(totals - hits, corners)
        return float(np.interp(1, miss + rejected, miss))

    return _compare(
        "EER of 1,000 resamples",
        lambda: Ranking(scores, targets, (model_people, test_people)).resampled(Cost(), resamples)[0],
        lambda: np.array([plain(copies) for copies in resamples]),
    )


def _projection() -> Row:
    """Compare on generated numbers. NumPy projects in float64, since in float32 a row would depend on the others."""
    rng = stream(0, "products")
    vectors = rng.normal(size=(256, 512)).astype(np.float32)
    matrix = rng.normal(size=(200, 512))
    centre = rng.normal(size=512)
    linear = Linear(matrix, centre)
    return _compare(
        "projecting vectors",
        lambda: np.array([linear(vectors) for _ in range(100)]),
        lambda: np.array([(vectors - centre) @ matrix.T for _ in range(100)], np.float32),
    )


def _half_precision(cohort: Floats) -> Row:
    test = cohort[:1].astype(float)
    return _compare(
        "one supervector against a half-precision cohort",
        lambda: halves.products(test, cohort),
        lambda: np.hstack([test @ cohort[rows].astype(float).T for rows in batches(len(cohort), halves.LEAST_ROWS)]),
    )
