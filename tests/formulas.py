"""Plain float64 formulas, with which the package's own arithmetic is compared."""

import numpy as np
from scipy.special import logsumexp

from bagvox.maths.mixture import Gmm


def random_gmm(rng, size=12, dimension=5):
    """Its means are far from zero, where a wrong variance update would hide."""
    weights = rng.dirichlet(np.full(size, 5))
    return Gmm(weights, rng.normal(3, 2, (size, dimension)), rng.uniform(0.5, 2, (size, dimension)))


def naive_log_densities(gmm, frames):
    gaps = frames.astype(float)[:, None] - gmm.means
    return np.log(gmm.weights) - 0.5 * (np.log(2 * np.pi * gmm.variances) + gaps**2 / gmm.variances).sum(axis=2)


def log_likelihoods(gmm, frames):
    """Of each frame, as the package computes them."""
    return np.array([gmm.statistics(frame[None])[1] for frame in frames])


def naive_map(ubm, frames, parameters, relevance):
    """The textbook update, from the frames themselves. Variances are right only if the means adapt too."""
    frames, densities = frames.astype(float), naive_log_densities(ubm, frames)
    posteriors = np.exp(densities - logsumexp(densities, axis=1, keepdims=True)) + 1e-300
    n = posteriors.sum(axis=0)[:, None]
    alpha = n / (n + relevance)
    weights = (alpha * n / len(frames))[:, 0] + (1 - alpha[:, 0]) * ubm.weights
    means = alpha * (posteriors.T @ frames) / n + (1 - alpha) * ubm.means
    variances = alpha * (posteriors.T @ frames**2) / n + (1 - alpha) * (ubm.variances + ubm.means**2) - means**2
    return Gmm(
        weights / weights.sum() if "w" in parameters else ubm.weights,
        means if "m" in parameters else ubm.means,
        variances if "v" in parameters else ubm.variances,
    )


def naive_ratio(ubm, model, frames, top):
    background = naive_log_densities(ubm, frames)
    best = np.argsort(-background, axis=1)[:, :top]
    own, other = (np.take_along_axis(each, best, 1) for each in (naive_log_densities(model, frames), background))
    return (logsumexp(own, axis=1) - logsumexp(other, axis=1)).mean()


def naive_distortion(frames, codebook, weights=None):
    return np.average(((frames.astype(float)[:, None] - codebook) ** 2).sum(axis=2).min(axis=1), weights=weights)
