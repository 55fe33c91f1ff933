"""MAP adaptation from a UBM, and the mean or median of several adapted models."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from bagvox.arrays import Floats, middle_of
from bagvox.maths.mixture import Gmm, split_statistics

MIN_VARIANCE_RATIO = 1e-3  # of the UBM's; only a relevance factor near zero can reach it


def map_adapt(ubm: Gmm, statistics: Floats, parameters: str, relevance: float) -> Gmm:
    """Adapt a UBM to statistics [components, 2D + 1]. `parameters` has any of "w", "m" and "v".

    Those stand for the weights, means and variances. A component that saw n frames moves n / (n + relevance) of the way
    from the UBM to the data. Variances are taken about the model's own means, whether or not those were adapted.
    """
    counts, sums, squares = split_statistics(statistics.astype(np.float64, copy=False))
    if not counts.any():
        return ubm
    scale = 1 / (counts + relevance)

    weights = ubm.weights
    if "w" in parameters:
        data_share = (counts * scale)[:, 0]
        weights = data_share * counts[:, 0] / counts.sum() + (1 - data_share) * ubm.weights
        weights = weights / weights.sum()

    means = ubm.means
    if "m" in parameters:
        means = (sums + relevance * ubm.means) * scale

    variances = ubm.variances
    if "v" in parameters:
        from_data = squares - means * (2 * sums - counts * means)
        from_prior = relevance * (ubm.variances + (ubm.means - means) ** 2)
        variances = np.maximum((from_data + from_prior) * scale, MIN_VARIANCE_RATIO * ubm.variances)
    return Gmm(weights, means, variances)


def average(models: Sequence[Gmm], how: Literal["mean", "median"]) -> Gmm:
    """Combine replicates parameter by parameter (GMM paper, section 4.2)."""
    weights = _combine([model.weights for model in models], how)
    means = _combine([model.means for model in models], how)
    variances = _combine([model.variances for model in models], how)
    return Gmm(weights / weights.sum(), means, variances)


def _combine(arrays: list[Floats], how: Literal["mean", "median"]) -> Floats:
    if all(array is arrays[0] for array in arrays):  # this parameter was not adapted
        return arrays[0]
    if how == "mean":
        return np.asarray(np.mean(arrays, axis=0))
    return middle_of(np.sort(np.stack(arrays, axis=-1)))  # several times as fast as np.median on such short rows
