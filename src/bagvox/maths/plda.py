"""Linear discriminant analysis, and its probabilistic form with two covariances (Ioffe, 2006).

A speaker's vectors scatter about their own centre with one covariance, and the centres scatter with another.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bagvox.arrays import Arrays, Floats, Ints

EM_PASSES = 10
FOLDS = 5  # of the cross-validation that corrects the scatter of few vectors
ENOUGH_PER_DIMENSION = 10  # vectors, beyond the first of each speaker; so many need no such correction
UNSEEN = 1e-10  # of the largest variance; anything less is rounding
VARIANCE_FLOOR = 1e-6  # of the mean variance, for directions in which vectors never vary


@dataclass(frozen=True)
class Scatter:
    """What training needs to know of some speakers' vectors."""

    means: Floats  # [speakers, D]
    counts: Floats  # [speakers, 1]: the number of vectors
    within: Floats  # [D, D]: the sum of the squares about each speaker's mean, as `_cross_validated` corrects it
    speakers: int  # the number of distinct ones: a speaker who was drawn twice has two rows above

    @classmethod
    def of(cls, tallies: Sequence[Arrays]) -> Self:
        """Join the results of `tally` for each share of the speakers."""
        means = np.concatenate([share["means"] for share in tallies])
        counts = np.concatenate([share["counts"] for share in tallies])
        times = np.concatenate([share["times"] for share in tallies])
        dimension = means.shape[1]
        fold_squares = np.zeros((FOLDS, dimension, dimension))
        for share in tallies:
            fold_squares[share["times"].any(axis=0)] += share["squares"]
        degrees_of_freedom = (counts - 1) @ (times > 0)
        within = _cross_validated(fold_squares, degrees_of_freedom)
        drawn = np.repeat(np.arange(len(means)), times.sum(axis=1))
        return cls(means[drawn], counts[drawn, None].astype(float), within, len(np.unique(drawn)))


def share_out(draw: Ints) -> Ints:
    """Return how often each speaker is in each fold [speakers, FOLDS], given how often each was drawn.

    All of a speaker's copies are in one fold, or else one would be trained on while another is held out.
    """
    times = np.zeros((len(draw), FOLDS), int)
    for fold, speakers in enumerate(np.array_split(np.flatnonzero(draw), FOLDS)):
        times[speakers, fold] = draw[speakers]
    return times


def tally(vectors: Floats, counts: Ints, times: Ints) -> Arrays:
    """Sum up one share of the speakers for `Scatter.of`, as named arrays that a job can store.

    The vectors [count, D] lie speaker by speaker, `counts` of each, and `times` has those speakers' rows of
    `share_out`. The result has their means, and the squares about those [folds, D, D] for each fold that they are in.
    """
    starts = np.cumsum(counts) - counts
    means = np.add.reduceat(vectors, starts, dtype=np.float64) / counts[:, None]
    speaker_of_row = np.repeat(np.arange(len(counts)), counts)
    squares = []
    for times_in_fold in times.T[times.any(axis=0)]:
        rows = np.flatnonzero(times_in_fold[speaker_of_row])
        speakers = speaker_of_row[rows]
        deviations = (vectors[rows] - means[speakers]) * np.sqrt(times_in_fold[speakers, None])
        squares.append(deviations.T @ deviations)
    dimension = means.shape[1]
    fold_squares = np.reshape(squares, (-1, dimension, dimension))
    return {"means": means, "counts": counts, "times": times, "squares": fold_squares}


@dataclass(frozen=True)
class Plda:
    """A two-covariance model. The fields are those of Kaldi's file, in its order."""

    mean: Floats  # [D]
    transform: Floats  # [D, D]: makes the covariance within speakers the identity, and that between them diagonal
    psi: Floats  # [D]: that diagonal

    def project(self, vectors: Floats, counts: Floats | int = 1) -> Floats:
        """Transform vectors, and give each the length that the model expects.

        `counts` [vectors, 1] says how many vectors each is the mean of.
        """
        projected = self._centred_transform(vectors)
        variances = self.psi.astype(np.float32) + 1 / np.asarray(counts, np.float32)
        mean_squares = np.vecdot(projected, projected / variances)[:, None] / len(self.psi)
        return np.asarray(projected / np.sqrt(np.maximum(mean_squares, 1e-30)))

    @cached_property
    def _centred_transform(self) -> Callable[[Floats], Floats]:
        from bagvox.kernels.panels import Linear

        return Linear(self.transform, self.mean)

    def ratio_terms(self, models: Floats, counts: Floats) -> Floats:
        """Return terms [models, 2D + 1] for projected models, which are means of `counts` [models, 1] vectors.

        A row times a projected test's [x, x^2, 1] is the log-likelihood ratio for that model.
        """
        # The variances depend only on the count, so they are found once for each distinct count.
        distinct_counts, count_index = np.unique(counts, return_inverse=True)
        count_index = count_index.ravel()
        posterior_variances = self.psi / (distinct_counts[:, None] * self.psi + 1)  # of the speaker's centre
        target_variances = 1 + posterior_variances
        nontarget_variances = 1 + self.psi

        centres = (distinct_counts[:, None] * posterior_variances)[count_index] * models
        linear = centres / target_variances[count_index]
        quadratic = (1 / nontarget_variances - 1 / target_variances) / 2
        log_determinants = np.log(nontarget_variances / target_variances).sum(axis=1)
        constants = (log_determinants[count_index] - np.vecdot(centres, linear)) / 2
        return np.column_stack([linear, quadratic[count_index], constants])

    def adapted(self, vectors: Floats, within_share: float) -> Plda:
        """Share out, between the two covariances, the variance that unlabelled vectors have beyond the model's."""
        whitening = self.transform / np.sqrt(1 + self.psi)[:, None]  # of the model's total covariance
        deviations = vectors - self.mean
        covariance = deviations.T @ deviations / len(deviations)
        variances, axes = np.linalg.eigh(whitening @ covariance @ whitening.T)
        excess = (axes * np.maximum(variances - 1, 0)) @ axes.T
        within = np.diag(1 / (1 + self.psi)) + within_share * excess
        between = np.diag(self.psi / (1 + self.psi)) + (1 - within_share) * excess
        transform, psi = _diagonalise(within, between)
        return Plda(vectors.mean(axis=0), transform @ whitening, psi)


def train_lda(scatter: Scatter, size: int) -> Floats:
    """Find the directions [size, D + 1] that tell speakers apart best. The last column is an offset, which centres."""
    mean = np.average(scatter.means, axis=0, weights=scatter.counts[:, 0])
    deviations = scatter.means - mean
    count = scatter.counts.sum()
    between = (scatter.counts * deviations).T @ deviations / count
    transform, _ = _diagonalise(scatter.within / count, between)
    directions = transform[:size]
    return np.column_stack([directions, -directions @ mean])


def train_plda(scatter: Scatter) -> Plda:
    """Train by EM from unit covariances, a start that suits vectors whose squared length is their dimension."""
    mean = scatter.means.mean(axis=0)
    counts = scatter.counts
    transform: Floats = np.eye(len(mean))
    psi: Floats = np.ones(len(mean))
    for _ in range(EM_PASSES):
        # The E step finds the posterior of each speaker's centre, in the space where both covariances are diagonal.
        means = (scatter.means - mean) @ transform.T
        posterior_variances = psi / (counts * psi + 1)
        centres = counts * posterior_variances * means
        residuals = means - centres
        centre_squares = centres.T @ centres + np.diag(posterior_variances.sum(axis=0))
        residual_squares = (counts * residuals).T @ residuals + np.diag((counts * posterior_variances).sum(axis=0))

        # The M step estimates the covariances, back in the space of the vectors.
        inverse = np.linalg.inv(transform)
        within = (scatter.within + inverse @ residual_squares @ inverse.T) / counts.sum()
        between = inverse @ centre_squares @ inverse.T / len(counts)
        transform, psi = _diagonalise(within, between)
    return Plda(mean, transform, psi)


def _cross_validated(fold_squares: Floats, degrees_of_freedom: Floats) -> Floats:
    """Add up the folds' sums of squares. If vectors are few, each axis gets the variance of held-out speakers.

    Few vectors seem hardly to vary in some directions, which would then decide every score.
    """
    total = fold_squares.sum(axis=0)
    variances, axes = np.linalg.eigh(total)
    if np.count_nonzero(degrees_of_freedom) < 2:  # nothing can be held out
        variances[:] = variances.mean()
    elif degrees_of_freedom.sum() < ENOUGH_PER_DIMENSION * len(total):
        from scipy.optimize import isotonic_regression

        held_out_variances = np.zeros(len(total))
        for held_out in fold_squares:
            held_out_variances += _variances_on_axes_of(total - held_out, held_out)
        variances = isotonic_regression(held_out_variances).x
    floored = variances + VARIANCE_FLOOR * variances.mean() + 1e-12
    return np.asarray((axes * floored) @ axes.T)


def _variances_on_axes_of(trained: Floats, held_out: Floats) -> Floats:
    """Return the held-out sum of squares along each principal axis of the trained one, the least axis first."""
    trained_variances, axes = np.linalg.eigh(trained)
    variances = (axes * (held_out @ axes)).sum(axis=0)
    # Where the trained vectors do not vary at all, rounding alone picks the axes. So those share their mean.
    is_unseen = trained_variances <= UNSEEN * trained_variances[-1]
    if is_unseen.any():
        variances[is_unseen] = variances[is_unseen].mean()
    return np.asarray(variances)


def _diagonalise(within: Floats, between: Floats) -> tuple[Floats, Floats]:
    """Return a transform that makes `within` the identity and `between` diagonal, and that diagonal, largest first."""
    whitening = np.linalg.inv(np.linalg.cholesky(within))
    variances, axes = np.linalg.eigh(whitening @ between @ whitening.T)
    return axes.T[::-1] @ whitening, np.maximum(variances[::-1], 0)
