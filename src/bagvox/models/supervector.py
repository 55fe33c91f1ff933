"""Comparing speech by the cosine of whitened MAP supervectors.

A supervector is the shift of all a UBM's means under MAP, in units of standard deviations, with each component
weighted by the root of its weight. Whitening shrinks the directions in which short stretches of background speech
vary most, which are mainly those of the words spoken and of the room.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.features.frontend import FrontEnd
from bagvox.models.gmm import Gmm, split_statistics
from bagvox.models.normalisation import Norm, cohort_statistics, normalise

ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class Scoring:
    relevance_factor: float
    norm: Norm
    norm_top: int


@dataclass(frozen=True)
class Voices:
    """Stretches of speech as one space sees them. Comparing two needs nothing else."""

    vectors: Floats  # float32 [count, size], of unit length
    cohort: Floats  # [2, count]: the mean and the spread of each one's scores on the cohort

    def __getitem__(self, index: Ints | slice) -> "Voices":
        return Voices(self.vectors[index], self.cohort[:, index])

    def compare(self, tests: "Voices", norm: Norm) -> Floats:
        """Scores [these, tests]. Float64 keeps each independent of what else is in the product."""
        cosines = self.vectors.astype(np.float64) @ tests.vectors.astype(np.float64).T
        return normalise(cosines, self.cohort[:, :, None], tests.cohort[:, None], norm)


def collect(ubm: Gmm, frames: Floats) -> Floats:
    """Statistics [components, D + 1] that add over utterances: whitened offsets from the means, and counts."""
    counts, first, _ = split_statistics(ubm.statistics(frames)[0][0])
    return np.hstack([(first - counts * ubm.means) / np.sqrt(ubm.variances), counts])


def supervectors(ubm: Gmm, statistics: Sequence[Floats], relevance: float) -> Floats:
    """[count, components * D], of unit length."""
    vectors = np.empty((len(statistics), ubm.means.size))
    for vector, each in zip(vectors, statistics, strict=True):
        vector[:] = (each[:, :-1] * (np.sqrt(ubm.weights)[:, None] / (each[:, -1:] + relevance))).ravel()
    return _unit(vectors)


@dataclass(frozen=True, eq=False)
class Space:
    """One member of an ensemble: a front end, its UBM, the whitening and the cohort."""

    frontend: FrontEnd
    ubm: Gmm
    scoring: Scoring
    centre: Floats  # [size]
    directions: Floats  # float16 [rank, size], orthonormal
    shrinkage: Floats  # [rank]: the share that is removed along each direction
    cohort: Floats  # float16 [count, size]

    @classmethod
    def train(
        cls, frontend: FrontEnd, ubm: Gmm, scoring: Scoring, chunks: Sequence[Floats], groups: Ints, rank: int
    ) -> "Space":
        """From the statistics of background chunks. The chunks of each group make one member of the cohort.

        The covariance is regularised by adding its own mean eigenvalue in every direction.
        """
        vectors = supervectors(ubm, chunks, scoring.relevance_factor).astype(np.float32)
        centre = vectors.mean(axis=0)
        vectors -= centre
        # There are fewer chunks than dimensions, so the eigenvectors come from the chunks' Gram matrix.
        values, bases = np.linalg.eigh((vectors @ vectors.T).astype(np.float64))
        kept = np.flatnonzero(values > max(values[-1] * 1e-5, 1e-9))[::-1][:rank]
        directions = (bases[:, kept] / np.sqrt(values[kept])).T.astype(np.float32) @ vectors
        shrinkage = 1 - (1 + values[kept] / values.mean()) ** -0.5
        parts = frontend, ubm, scoring, centre, directions.astype(np.float16), shrinkage
        members = [
            np.sum([chunks[n] for n in np.flatnonzero(groups == group).tolist()], axis=0) for group in np.unique(groups)
        ]
        return cls(*parts, cls(*parts, np.empty(0))._whiten(members).astype(np.float16))

    def embed(self, statistics: Sequence[Floats]) -> Voices:
        vectors = self._whiten(statistics)
        scores = np.hstack([vectors @ rows.T for _, rows in _widened(self.cohort)])
        return Voices(vectors.astype(np.float32), cohort_statistics(scores, self.scoring.norm, self.scoring.norm_top))

    def _whiten(self, statistics: Sequence[Floats]) -> Floats:
        vectors = supervectors(self.ubm, statistics, self.scoring.relevance_factor) - self.centre
        whitened = vectors.copy()
        for place, rows in _widened(self.directions):
            whitened -= (vectors @ rows.T * self.shrinkage[place]) @ rows
        return _unit(whitened)


def _widened(matrix: Floats) -> Iterator[tuple[slice, Floats]]:
    """A float16 matrix in float64, a few rows at a time."""
    for start in range(0, len(matrix), ROWS_AT_ONCE):
        yield slice(start, start + ROWS_AT_ONCE), matrix[start : start + ROWS_AT_ONCE].astype(np.float64)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))
