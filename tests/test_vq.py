import numpy as np
import pytest
from formulas import naive_distortion
from sklearn.cluster import KMeans

from bagvox.kernels import codebooks as vq
from bagvox.maths.bootstrap import draw_counts


@pytest.mark.parametrize("seed", range(12))
def test_a_codebook_has_converged_and_has_no_empty_cell(seed):
    rng = np.random.default_rng(seed)
    count, dimension, size = rng.integers(200, 900), rng.integers(1, 25), rng.integers(1, 45)
    frames, weights = rng.normal(5, 3, (count, dimension)).astype("f"), draw_counts(count, 1, seed, "a")[0]
    codebook = vq.train_codebook(frames, weights, size, rng)
    cells = ((frames.astype(float)[:, None] - codebook) ** 2).sum(axis=2).argmin(axis=1)
    centroids = [np.average(frames[cells == k], axis=0, weights=weights[cells == k]) for k in range(size)]
    np.testing.assert_allclose(codebook, centroids, atol=1e-4)


def test_distortion_is_as_low_as_scikit_learns(rng):
    frames = (rng.normal(0, 2, (50, 12))[rng.integers(50, size=1500)] + rng.normal(size=(1500, 12)) * 2).astype("f")
    ours = [naive_distortion(frames, vq.train_codebook(frames, np.ones(1500), 32, rng)) for _ in range(8)]
    theirs = [KMeans(32, n_init=1, tol=0, random_state=seed).fit(frames).inertia_ / 1500 for seed in range(8)]
    assert np.mean(ours) < 1.015 * np.mean(theirs)


def test_an_empty_cell_is_refilled(rng):
    points = rng.normal(size=(100, 2)).astype("f")
    codebook = np.array([[0, 0], [500, 500], [-900, 900]], "f")
    vq._improve(points, vq._interleave(points), np.ones(100), codebook)
    assert set(((points[:, None] - codebook) ** 2).sum(axis=2).argmin(axis=1)) == {0, 1, 2}


def test_fewer_distinct_frames_than_codewords(rng):
    frames = np.repeat(rng.normal(size=(3, 4)), 5, axis=0).astype("f")
    assert naive_distortion(frames, vq.train_codebook(frames, np.ones(15), 8, rng)) < 1e-10


def test_frames_left_out_of_a_draw_have_no_say(rng):
    frames, weights = rng.normal(size=(300, 4)).astype("f"), draw_counts(300, 1, 0, "a")
    spoilt = np.where(weights.T == 0, np.float32(1000), frames)
    assert np.array_equal(
        *(vq.train_codebook(each, weights[0], 8, np.random.default_rng(0)) for each in (frames, spoilt))
    )


@pytest.mark.parametrize(("count", "size"), [(1, 1), (16, 8), (17, 9), (333, 32)])
def test_distortions_match_the_formula(rng, count, size):
    tests = [rng.normal(2, 3, (length, 12)).astype("f") for length in (count, 1, 3000, count)]
    codebooks = rng.normal(2, 3, (4, size, 12)).astype("f")
    expected = [[naive_distortion(frames, each) for each in codebooks] for frames in tests]
    np.testing.assert_allclose(vq.mean_distortions(tests, codebooks), expected, rtol=1e-5)
