"""From two speaker vectors to a score: centring, LDA, length normalisation, and the cosine or PLDA."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from bagvox.arrays import Arrays, Floats, unit_rows
from bagvox.models.plda import Plda

PLDA_FIELDS = ("mean", "transform", "psi")
ARRAYS = ("centre", "lda", *PLDA_FIELDS)


@dataclass(frozen=True)
class BackEnd:
    centre: Floats
    lda: Floats | None = None  # its last column is an offset
    plda: Plda | None = None  # without one, the score is the cosine

    def adapted(self, vectors: Floats, within_share: float) -> "BackEnd":
        """To unlabelled vectors from the domain of the trials."""
        centred = replace(self, centre=vectors.mean(axis=0, dtype=np.float64))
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

    def arrays(self) -> Arrays:
        named = {"centre": self.centre, "lda": self.lda, **(asdict(self.plda) if self.plda else {})}
        return {name: array for name, array in named.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "BackEnd":
        plda = Plda(*(arrays[name] for name in PLDA_FIELDS)) if "psi" in arrays else None
        return cls(arrays["centre"], arrays.get("lda"), plda)

    def reduce(self, vectors: Floats) -> Floats:
        """As Kaldi does, this leaves each with a squared length that equals its dimension."""
        if self.lda is None:
            vectors = np.subtract(vectors, self.centre, dtype=np.float64)
        else:
            vectors = self._lda(vectors) + self.lda[:, -1].astype(np.float32)
        return unit_rows(vectors) * math.sqrt(vectors.shape[1])

    @cached_property
    def _lda(self) -> Callable[[Floats], Floats]:
        from bagvox.kernels.panels import Linear

        assert self.lda is not None
        return Linear(self.lda[:, :-1], self.centre)
