"""MAP adaptation from a UBM, and the mean or median of several adapted models."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from bagvox.arrays import Floats, middle_of
from bagvox.systems.maths.mixture import Gmm, split_statistics

MIN_VARIANCE_RATIO = 1e-3  # of the UBM's; only a relevance factor near zero can reach it


def map_adapt(ubm: Gmm, statistics: Floats, parameters: str, relevance: float) -> Gmm:
    """Adapt any of "w", "m" and "v": weights, means and variances.

    A component that saw n frames moves n / (n + relevance) of the way from the UBM to the data. Variances
    are taken about the model's own means, whether or not those were adapted.
    """
    counts, first, second = split_statistics(statistics.astype(np.float64, copy=False))
    if not counts.any():
        return ubm
    weights, means, variances = ubm.weights, ubm.means, ubm.variances
    scale = 1 / (counts + relevance)
    if "w" in parameters:
        share = (counts * scale)[:, 0]
        weights = share * counts[:, 0] / counts.sum() + (1 - share) * ubm.weights
        weights = weights / weights.sum()
    if "m" in parameters:
        means = (first + relevance * ubm.means) * scale
    if "v" in parameters:
        from_data = second - means * (2 * first - counts * means)
        from_prior = relevance * (ubm.variances + (ubm.means - means) ** 2)
        variances = np.maximum((from_data + from_prior) * scale, MIN_VARIANCE_RATIO * ubm.variances)
    return Gmm(weights, means, variances)


def average(models: Sequence[Gmm], how: Literal["mean", "median"]) -> Gmm:
    """Combine replicates parameter by parameter (GMM paper, section 4.2)."""

    def combined(values: list[Floats]) -> Floats:
        if all(value is values[0] for value in values):  # not adapted
            return values[0]
        if how == "mean":
            return np.asarray(np.mean(values, axis=0))
        return middle_of(np.sort(np.stack(values, axis=-1)))  # several times as fast as np.median on such short rows

    weights = combined([model.weights for model in models])
    means = combined([model.means for model in models])
    return Gmm(weights / weights.sum(), means, combined([model.variances for model in models]))
