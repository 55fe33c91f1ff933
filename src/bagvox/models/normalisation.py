"""Score normalisation against a cohort of background speakers."""

from typing import Literal

import numpy as np

from bagvox.arrays import Floats, Ints

Norm = Literal["none", "z", "t", "s", "as"]


def without_nearest_person(scores: Floats, people: Ints) -> Floats:
    """Scores [voices, cohort] without those on the person whom each voice is most like, who may be the speaker.

    So a background speaker is normalised as a stranger is. Rows stay equally long by losing their lowest scores.
    """
    nearest = people[scores.argmax(axis=1)]
    return np.sort(np.where(people == nearest[:, None], -np.inf, scores))[:, np.bincount(people).max() :]


def cohort_statistics(scores: Floats, norm: Norm, top: int) -> Floats:
    """The mean and the standard deviation [2, ...] of scores [..., cohort]; for "as", of the `top` highest."""
    nearest = np.sort(scores.astype(np.float64), axis=-1)[..., -top if norm == "as" else 0 :]
    spread = nearest.std(axis=-1)
    return np.stack([nearest.mean(axis=-1), np.where(spread > 1e-9, spread, 1)])


def normalise(scores: Floats, of_model: Floats, of_test: Floats, norm: Norm) -> Floats:
    """Z-norm standardises by the model's cohort statistics, T-norm by the test's, and S-norm averages the two."""
    by_model, by_test = ((scores - mean) / spread for mean, spread in (of_model, of_test))
    return np.asarray({"none": scores, "z": by_model, "t": by_test}.get(norm, (by_model + by_test) / 2))
