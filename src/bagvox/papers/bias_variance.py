"""Breiman's bias and variance of a classifier (VQ paper, equations 5 to 7)."""

import numpy as np

from bagvox.arrays import Floats, Ints


def decompose(predictions: Ints, bayes: Ints, truth: Ints) -> dict[str, Floats]:
    """Return the terms [training sets, test points] whose means are the "bias", the "variance" and the "error".

    `predictions` [training sets, test points] are the classifier's answers. `bayes` and `truth` [test points] are the
    Bayes classifier's answers and the true classes.

    A classifier is unbiased at a point where its most frequent answer agrees with the Bayes classifier's;
    the paper's equation 5 misprints this. Errors beyond the Bayes classifier's count as variance there and
    as bias elsewhere, so error = Bayes error + bias + variance on the sample itself.
    """
    votes = [(predictions == label).sum(axis=0) for label in range(predictions.max() + 1)]
    unbiased = np.argmax(votes, axis=0) == bayes
    error = (predictions != truth).astype(np.float32)
    excess = error - (bayes != truth)
    return {"bias": excess * ~unbiased, "variance": excess * unbiased, "error": error}
