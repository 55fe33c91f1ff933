"""From two speaker vectors to a score: centring, LDA, length normalisation, and the cosine or PLDA."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from bagvox.arrays import Arrays, Floats, unit_rows
from bagvox.systems.maths.plda import Plda

ARRAYS = ("centre", "lda", "dimension", "normalises_first", "mean", "transform", "psi")


@dataclass(frozen=True)
class BackEnd:
    centre: Floats
    lda: Floats | None = None  # its last column is an offset
    plda: Plda | None = None  # without one, the score is the cosine
    # As in Kaldi's older i-vector recipes: each vector, and each mean of some, gets a fixed length before centring.
    normalises_first: bool = False

    def adapted(self, vectors: Floats, within_share: float) -> "BackEnd":
        """To unlabelled vectors from the domain of the trials."""
        centred = replace(self, centre=self.prepared(vectors).mean(axis=0, dtype=np.float64))
        if not self.plda:
            return centred
        return replace(centred, plda=self.plda.adapted(centred.reduce(vectors).astype(float), within_share))

    def project(self, vectors: Floats, counts: Floats | int = 1) -> Floats:
        """Make means of `counts` [vectors, 1] vectors ready for `factors`."""
        reduced = self.reduce(vectors)
        return self.plda.project(reduced, counts) if self.plda else unit_rows(reduced)

    def factors(self, models: Floats, counts: Floats, tests: Floats) -> tuple[Floats, Floats]:
        """A row for each model and for each test. The product of two is their score."""
        if not self.plda:
            return models.astype(float), tests.astype(float)
        return self.plda.ratio_terms(models, counts), np.column_stack(
            [tests, np.square(tests, dtype=float), np.ones(len(tests))]
        )

    @property
    def dimension(self) -> int:
        """Of the vectors that `project` gives."""
        return len(self.centre if self.lda is None else self.lda)

    def arrays(self, dimension: int) -> Arrays:
        """Padded with zeros to this dimension, so that the arrays of several back ends can be stacked."""
        spare = 0, dimension - self.dimension
        named = {"centre": self.centre}
        if self.lda is not None:
            named["dimension"] = np.array(self.dimension)
            named["lda"] = np.pad(self.lda, [spare, (0, 0)])
        if self.plda:
            named |= {name: np.pad(array, spare) for name, array in asdict(self.plda).items()}
        if self.normalises_first:
            named["normalises_first"] = np.array(True)
        return named

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "BackEnd":
        kept = slice(arrays.get("dimension"))
        lda = arrays["lda"][kept] if "lda" in arrays else None
        plda = None
        if "psi" in arrays:
            plda = Plda(arrays["mean"][kept], arrays["transform"][kept, kept], arrays["psi"][kept])
        return cls(arrays["centre"], lda, plda, "normalises_first" in arrays)

    def prepared(self, vectors: Floats) -> Floats:
        """As they are averaged and centred."""
        return _at_kaldis_length(vectors) if self.normalises_first else vectors

    def reduce(self, vectors: Floats) -> Floats:
        """Centre them, apply any LDA, and normalise their length."""
        vectors = self.prepared(vectors)
        if self.lda is None:
            vectors = np.subtract(vectors, self.centre, dtype=np.float64)
        else:
            vectors = self._lda(vectors) + self.lda[:, -1].astype(np.float32)
        return _at_kaldis_length(vectors)

    @cached_property
    def _lda(self) -> Callable[[Floats], Floats]:
        from bagvox.kernels.panels import Linear

        assert self.lda is not None
        return Linear(self.lda[:, :-1], self.centre)


def _at_kaldis_length(vectors: Floats) -> Floats:
    """Each with a squared length that equals its dimension."""
    return unit_rows(vectors) * math.sqrt(vectors.shape[1])
