import sys

import numpy as np
import pytest
from formulas import log_likelihoods, naive_log_densities, naive_map, naive_ratio, random_gmm
from running import ENVIRONMENT, ROOT, call
from scipy.special import logsumexp, softmax
from sklearn.mixture import GaussianMixture

from bagvox.kernels import top_scoring
from bagvox.maths import em
from bagvox.maths.adaptation import average, map_adapt
from bagvox.maths.mixture import Gmm


def some_frames(rng, count=700, dimension=5):
    return rng.normal(3, 2.5, (count, dimension)).astype("f")


def assert_same(first, second, tolerance=2e-4):
    for name in ("weights", "means", "variances"):
        np.testing.assert_allclose(getattr(first, name), getattr(second, name), rtol=tolerance, atol=tolerance / 10)


@pytest.mark.parametrize(
    ("size", "dimension", "count"),
    [(1, 1, 1), (12, 5, 700), (33, 7, 257), (64, 38, 1100), (1024, 38, 5), (1061, 3, 4100)],
)
def test_statistics_match_the_formula(rng, size, dimension, count):
    gmm, frames = random_gmm(rng, size, dimension), some_frames(rng, count, dimension)
    weights, densities = rng.integers(3, size=(2, count)), naive_log_densities(gmm, frames)
    statistics, total = gmm.statistics(frames, weights)
    powers = np.column_stack([frames, frames**2, np.ones(count)])
    expected = np.einsum("rt,tc,tk->rck", weights, softmax(densities, axis=1), powers)
    np.testing.assert_allclose(statistics, expected, rtol=3e-4, atol=3e-3)
    assert total == pytest.approx(logsumexp(densities, axis=1).sum(), rel=1e-5)


@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_em_steps_match_scikit_learn(rng):
    frames = some_frames(rng, 3000)
    gmm = em.initial_gmm(frames[:6], frames.var(axis=0))
    start = {"weights_init": gmm.weights, "means_init": gmm.means, "precisions_init": 1 / gmm.variances}
    peer = GaussianMixture(6, covariance_type="diag", reg_covar=0, max_iter=4, tol=0, **start).fit(frames.astype(float))
    for _ in range(4):
        gmm = em.maximise(gmm.statistics(frames)[0][0], np.zeros(5), rng)
    assert_same(gmm, Gmm(peer.weights_, peer.means_, peer.covariances_))


@pytest.mark.parametrize("seed", range(5))
def test_em_never_lowers_the_likelihood(seed):
    rng = np.random.default_rng(seed)
    frames = (rng.normal(0, 3, (5, 4))[rng.integers(5, size=2000)] + rng.normal(size=(2000, 4))).astype("f")
    gmm, history = em.initial_gmm(frames[:8], frames.var(axis=0)), []
    for _ in range(12):
        statistics, total = gmm.statistics(frames)
        gmm = em.maximise(statistics[0], 0.01 * frames.var(axis=0), rng)
        history.append(total)
    assert np.diff(history).min() > -0.01
    assert history[-1] > history[0] + 1000


def test_variances_are_floored_and_starved_components_reused(rng):
    frames = np.r_[np.full((50, 2), 9.0), rng.normal(size=(200, 2))].astype("f")
    start = Gmm(np.full(3, 1 / 3), np.array([[9.0, 9], [0, 0], [-400, 400]]), np.ones((3, 2)))
    gmm = em.maximise(start.statistics(frames)[0][0], np.array([0.1, 0.2]), rng)
    assert gmm.variances[0].tolist() == [0.1, 0.2]
    np.testing.assert_allclose(gmm.weights, [0.2, 0.4, 0.4], atol=1e-6)
    assert np.abs(gmm.means[2]).max() < 1
    assert not np.allclose(gmm.means[1], gmm.means[2])


@pytest.mark.parametrize(("frames", "size"), [(102_400, 1024), (102_399, 512), (10**7, 1024), (150, 1), (0, 1)])
def test_the_size_rule(frames, size):
    assert em.supported_size(1024, frames, 100) == size


def test_joined_halves_have_equal_weight(rng):
    halves, frames = [random_gmm(rng, 4), random_gmm(rng, 8)], some_frames(rng, 20)
    expected = np.logaddexp(*(log_likelihoods(half, frames) for half in halves)) - np.log(2)
    np.testing.assert_allclose(log_likelihoods(em.join(halves), frames), expected, atol=1e-4)


@pytest.mark.parametrize("parameters", ["m", "w", "wm", "mv", "wmv"])
def test_map_matches_the_textbook(rng, parameters):
    ubm, frames = random_gmm(rng), some_frames(rng)
    assert_same(map_adapt(ubm, ubm.statistics(frames)[0][0], parameters, 16), naive_map(ubm, frames, parameters, 16))


def test_variances_alone_adapt_about_the_unchanged_means(rng):
    ubm, frames = random_gmm(rng, size=1), some_frames(rng, 48)
    model = map_adapt(ubm, ubm.statistics(frames)[0][0], "v", 16)
    expected = 0.75 * ((frames - ubm.means) ** 2).mean(axis=0) + 0.25 * ubm.variances
    assert_same(model, Gmm(ubm.weights, ubm.means, expected))


def test_mean_and_median_of_models():
    models = [Gmm(np.ones(1), np.array([[value]]), np.ones((1, 1))) for value in (1.0, 2.0, 9.0)]
    assert [average(models, how).means.item() for how in ("mean", "median")] == [4, 2]
    assert average(models[1:], "median").means.item() == 5.5


@pytest.mark.parametrize(
    ("size", "top", "models"),
    [(40, 5, 16), (40, 1, 3), (3, 5, 1), (120, 100, 2), (256, 5, 1), (600, 5, 2), (300, 40, 1)],
)
def test_top_scoring_matches_the_formula(rng, monkeypatch, size, top, models):
    monkeypatch.setattr(top_scoring, "FRAMES_PER_PASS", 100)
    ubm, frames = random_gmm(rng, size), some_frames(rng, 500)
    speakers = [naive_map(ubm, some_frames(rng, 100) + rng.normal(size=5), "wmv", 4) for _ in range(models)]
    spans = np.array([[0, 1], [1, 40], [70, 400], [400, 500]])
    tests = [frames[start:end] for start, end in spans]
    selected, background = zip(*(top_scoring.select_components(ubm, each, top) for each in tests), strict=True)
    ours = top_scoring.mean_log_likelihoods(top_scoring.pack(speakers), tests, selected)
    expected = [[naive_ratio(ubm, model, frames[start:end], top) for model in speakers] for start, end in spans]
    np.testing.assert_allclose(ours[:, :models] - np.c_[[*background]], expected, atol=5e-5)


def test_a_score_does_not_depend_on_its_company(rng):
    ubm, frames = random_gmm(rng), some_frames(rng, 300)
    models, tests = [random_gmm(rng) for _ in range(9)], np.split(frames, [100, 171])
    selected = [top_scoring.select_components(ubm, each, 5)[0] for each in tests]
    together = top_scoring.mean_log_likelihoods(top_scoring.pack(models), tests, selected)
    alone = top_scoring.mean_log_likelihoods(top_scoring.pack(models[7:8]), tests[1:2], selected[1:2])
    assert together[1, 7] == alone[0, 0]


def test_the_kernels_are_right_on_a_processor_without_wide_vectors(tmp_path):
    """Compiled for the plainest processor of this architecture, as on one with 128-bit vectors only."""
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    files = [ROOT / f"tests/test_{name}.py" for name in ("gmm", "vq", "features", "kernels")]
    chosen = "match_the_formula or matches_the_formula or matches_numpy or has_converged or products_of_halves"
    done = call(sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *files, "-k", chosen, env=ENVIRONMENT | plain)
    assert " passed" in done.stdout
