"""Linear discriminant analysis, and its probabilistic form with two covariances (Ioffe, 2006).

A speaker's vectors scatter about their own centre with one covariance, and the centres scatter with another.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bagvox.arrays import Floats, batches

EM_PASSES = 10
SPEAKERS_AT_ONCE = 64
FOLDS = 5
ENOUGH = 10  # vectors for each dimension, beyond the first of each speaker
FLOOR = 1e-6  # of the mean variance, for directions in which vectors never vary


@dataclass(frozen=True)
class Scatter:
    """What training needs of some speakers' vectors."""

    means: Floats  # [speakers, D]
    counts: Floats  # [speakers, 1]
    within: Floats  # the sum of the squares about each speaker's mean [D, D], as `_validated` corrects it

    @classmethod
    def of(cls, speakers: Sequence[Floats]) -> Self:
        means, counts = np.zeros((len(speakers), speakers[0].shape[1])), np.zeros((len(speakers), 1))
        folds, freedoms = np.zeros((FOLDS, means.shape[1], means.shape[1])), np.zeros(FOLDS)
        for fold, numbers in enumerate(np.array_split(np.arange(len(speakers)), FOLDS)):
            for rows in (numbers[each] for each in batches(len(numbers), SPEAKERS_AT_ONCE)):
                batch = [speakers[number] for number in rows.tolist()]
                means[rows], counts[rows, 0] = [each.mean(axis=0, dtype=float) for each in batch], [*map(len, batch)]
                gaps = np.concatenate(batch) - means[rows].repeat(counts[rows, 0].astype(int), axis=0)
                folds[fold] += gaps.T @ gaps
                freedoms[fold] += len(gaps) - len(rows)
        return cls(means, counts, _validated(folds, freedoms))


@dataclass(frozen=True)
class Plda:
    """The fields are those of Kaldi's file, in its order."""

    mean: Floats
    transform: Floats  # makes the covariance within speakers the identity, and that between them diagonal
    psi: Floats  # that diagonal

    def project(self, vectors: Floats, counts: Floats | int = 1) -> Floats:
        """Transform means of `counts` [vectors, 1] vectors, and give each the length that the model expects."""
        projected = (vectors - self.mean) @ self.transform.T
        squares = (projected**2 / (self.psi + 1 / counts)).mean(axis=1, keepdims=True)
        return np.asarray(projected / np.sqrt(np.maximum(squares, 1e-30)))

    def ratios(self, models: Floats, counts: Floats, tests: Floats) -> Floats:
        """Log-likelihood ratios [models, tests] of projected vectors: the model's speaker, against any other."""
        doubt = self.psi / (counts * self.psi + 1)  # the variance of the speaker's centre, given the model
        centres, own, other = counts * doubt * models, 1 + doubt, 1 + self.psi
        constants = (np.log(other / own) - centres**2 / own).sum(axis=1, keepdims=True)
        return np.asarray((centres / own) @ tests.T + ((1 / other - 1 / own) @ (tests**2).T + constants) / 2)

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
