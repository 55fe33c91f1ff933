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
FOLDS = 5
ENOUGH = 10  # vectors for each dimension, beyond the first of each speaker
FLOOR = 1e-6  # of the mean variance, for directions in which vectors never vary


@dataclass(frozen=True)
class Scatter:
    """What training needs of some speakers' vectors."""

    means: Floats  # [speakers, D]
    counts: Floats  # [speakers, 1]
    within: Floats  # the sum of the squares about each speaker's mean [D, D], as `_validated` corrects it
    speakers: int  # who differ: one who was drawn twice has two rows above

    @classmethod
    def of(cls, tallies: Sequence[Arrays]) -> Self:
        """From the `tally` of each share of the speakers."""
        means, counts, times = (
            np.concatenate([each[name] for each in tallies]) for name in ("means", "counts", "times")
        )
        folds = np.zeros((FOLDS, means.shape[1], means.shape[1]))
        for each in tallies:
            folds[each["times"].any(axis=0)] += each["squares"]
        drawn = np.repeat(np.arange(len(means)), times.sum(axis=1))
        within = _validated(folds, (counts - 1) @ (times > 0))
        return cls(means[drawn], counts[drawn, None].astype(float), within, len(np.unique(drawn)))


def share_out(draw: Ints) -> Ints:
    """How often each speaker is in each fold [speakers, FOLDS], given how often each was drawn.

    All of a speaker's copies are in one fold, or else one would be trained on while another is held out.
    """
    times = np.zeros((len(draw), FOLDS), int)
    for fold, speakers in enumerate(np.array_split(np.flatnonzero(draw), FOLDS)):
        times[speakers, fold] = draw[speakers]
    return times


def tally(vectors: Floats, counts: Ints, times: Ints) -> Arrays:
    """Of some speakers, who have `counts` of the vectors each, and these rows of `share_out`."""
    means = np.add.reduceat(vectors, np.cumsum(counts) - counts, dtype=np.float64) / counts[:, None]
    owners, squares = np.repeat(np.arange(len(counts)), counts), []
    for fold in times.T[times.any(axis=0)]:
        rows = np.flatnonzero(fold[owners])
        gaps = (vectors[rows] - means[owners[rows]]) * np.sqrt(fold[owners[rows], None])
        squares.append(gaps.T @ gaps)
    size = means.shape[1]
    return {"means": means, "counts": counts, "times": times, "squares": np.reshape(squares, (-1, size, size))}


@dataclass(frozen=True)
class Plda:
    """The fields are those of Kaldi's file, in its order."""

    mean: Floats
    transform: Floats  # makes the covariance within speakers the identity, and that between them diagonal
    psi: Floats  # that diagonal

    def project(self, vectors: Floats, counts: Floats | int = 1) -> Floats:
        """Transform means of `counts` [vectors, 1] vectors, and give each the length that the model expects."""
        projected, variances = self._linear(vectors), self.psi.astype(np.float32) + 1 / np.asarray(counts, np.float32)
        squares = np.vecdot(projected, projected / variances)[:, None] / len(self.psi)
        return np.asarray(projected / np.sqrt(np.maximum(squares, 1e-30)))

    @cached_property
    def _linear(self) -> Callable[[Floats], Floats]:
        from bagvox.kernels.panels import Linear

        return Linear(self.transform, self.mean)

    def ratio_terms(self, models: Floats, counts: Floats) -> Floats:
        """For projected vectors. A row times a test's [x, x^2, 1] is the log-likelihood ratio for that model."""
        distinct, which = np.unique(counts, return_inverse=True)
        doubt = self.psi / (distinct[:, None] * self.psi + 1)  # the variance of the speaker's centre, given the model
        which, own, other = which.ravel(), 1 + doubt, 1 + self.psi
        centres = (distinct[:, None] * doubt)[which] * models
        linear = centres / own[which]
        constants = np.log(other / own).sum(axis=1)[which] - np.vecdot(centres, linear)
        return np.column_stack([linear, ((1 / other - 1 / own) / 2)[which], constants / 2])

    def adapted(self, vectors: Floats, within_share: float) -> "Plda":
        """Share out, between the two covariances, the variance that unlabelled vectors have beyond the model's."""
        whitening, gaps = self.transform / np.sqrt(1 + self.psi)[:, None], vectors - self.mean
        variances, axes = np.linalg.eigh(whitening @ (gaps.T @ gaps / len(gaps)) @ whitening.T)
        excess = (axes * np.maximum(variances - 1, 0)) @ axes.T
        within = np.diag(1 / (1 + self.psi)) + within_share * excess
        between = np.diag(self.psi / (1 + self.psi)) + (1 - within_share) * excess
        transform, psi = _diagonalise(within, between)
        return Plda(vectors.mean(axis=0), transform @ whitening, psi)


def train_lda(scatter: Scatter, size: int) -> Floats:
    """[size, D + 1]: the directions that tell speakers apart best. The last column is an offset, which centres."""
    mean = np.average(scatter.means, axis=0, weights=scatter.counts[:, 0])
    gaps, count = scatter.means - mean, scatter.counts.sum()
    rows = _diagonalise(scatter.within / count, (scatter.counts * gaps).T @ gaps / count)[0][:size]
    return np.column_stack([rows, -rows @ mean])


def train_plda(scatter: Scatter) -> Plda:
    """By EM from unit covariances, which suits vectors whose squared length is their dimension."""
    mean, counts = scatter.means.mean(axis=0), scatter.counts
    transform: Floats = np.eye(len(mean))
    psi: Floats = np.ones(len(mean))
    for _ in range(EM_PASSES):
        means, doubt, back = (scatter.means - mean) @ transform.T, psi / (counts * psi + 1), np.linalg.inv(transform)
        centres = counts * doubt * means
        between = centres.T @ centres + np.diag(doubt.sum(axis=0))
        strays = (counts * (means - centres)).T @ (means - centres) + np.diag((counts * doubt).sum(axis=0))
        within = (scatter.within + back @ strays @ back.T) / counts.sum()
        transform, psi = _diagonalise(within, back @ between @ back.T / len(counts))
    return Plda(mean, transform, psi)


def _validated(folds: Floats, freedoms: Floats) -> Floats:
    """The folds' sums of squares together. If vectors are few, each axis gets the variance of held-out speakers.

    Few vectors seem hardly to vary in some directions, which would then decide every score.
    """
    total = folds.sum(axis=0)
    variances, directions = np.linalg.eigh(total)
    if np.count_nonzero(freedoms) < 2:
        variances[:] = variances.mean()
    elif freedoms.sum() < ENOUGH * len(total):
        from scipy.optimize import isotonic_regression

        axes = (np.linalg.eigh(total - own)[1] for own in folds)
        held_out = sum((each * (own @ each)).sum(axis=0) for each, own in zip(axes, folds, strict=True))
        variances = isotonic_regression(held_out).x
    return np.asarray((directions * (variances + FLOOR * variances.mean() + 1e-12)) @ directions.T)


def _diagonalise(within: Floats, between: Floats) -> tuple[Floats, Floats]:
    """Rows that make `within` the identity and `between` diagonal, and that diagonal, largest first."""
    whitening = np.linalg.inv(np.linalg.cholesky(within))
    values, axes = np.linalg.eigh(whitening @ between @ whitening.T)
    return axes.T[::-1] @ whitening, np.maximum(values[::-1], 0)
