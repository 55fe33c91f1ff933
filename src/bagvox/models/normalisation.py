"""Score normalisation against a cohort of background speakers."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from bagvox.arrays import Floats, Ints

Norm = Literal["none", "z", "t", "s", "as"]
# Z-norm standardises by the model's scores on the cohort, T-norm by the test's, and S-norm averages the two.
SIDES = {"none": (), "z": ("model",), "t": ("test",), "s": ("model", "test"), "as": ("model", "test")}


def cohort_statistics(scores: Floats, norm: Norm, top: int, people: Ints | None) -> Floats:
    """The mean and the standard deviation [2, ...] of scores [..., cohort]; for "as", of the `top` highest.

    Given the cohort's `people`, the one whom a voice is most like is left out, since that may be the speaker. So a
    background speaker is normalised as a stranger is. Rows stay equally long by losing their lowest scores.
    """
    kept = usable_cohort(scores.shape[-1], people)
    if norm == "as":
        kept = min(kept, top)
    if people is not None:
        scores = np.where(people == people[scores.argmax(axis=-1, keepdims=True)], -np.inf, scores)
    nearest = np.sort(scores.astype(np.float64))[..., -kept:]
    spread = nearest.std(axis=-1)
    return np.stack([nearest.mean(axis=-1), np.where(spread > 1e-9, spread, 1)])


def usable_cohort(size: int, people: Ints | None) -> int:
    """How many of a cohort's members are left once the nearest person is left out."""
    return size if people is None else size - int(np.bincount(people).max())


def normalise(scores: Floats, sides: Sequence[Floats]) -> Floats:
    """By the `cohort_statistics` of each side that the norm has."""
    return np.asarray(sum((scores - mean) / spread for mean, spread in sides) / len(sides)) if sides else scores
