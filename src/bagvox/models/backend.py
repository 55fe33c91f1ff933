"""From two speaker vectors to a score: centring, LDA, length normalisation, and the cosine or PLDA."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bagvox.arrays import Arrays, Floats, Lazy, unit_rows
from bagvox.models.plda import Plda, Scatter, train_lda, train_plda

PLDA_FIELDS = ("mean", "transform", "psi")
ARRAYS = ("centre", "lda", *PLDA_FIELDS)


@dataclass(frozen=True)
class BackEnd:
    centre: Floats
    lda: Floats | None = None  # its last column is an offset
    plda: Plda | None = None  # without one, the score is the cosine

    @classmethod
    def train(cls, speakers: Sequence[Floats], centre: Floats, lda_size: int, plda: bool) -> "BackEnd":
        """On each speaker's vectors. An `lda_size` of 0 leaves LDA out."""
        lda = train_lda(Scatter.of(Lazy(lambda each: each - centre, speakers)), lda_size) if lda_size else None
        reduced = cls(centre, lda)
        return replace(reduced, plda=train_plda(Scatter.of(Lazy(reduced._reduce, speakers)))) if plda else reduced

    def adapted(self, vectors: Floats, within_share: float) -> "BackEnd":
        """To unlabelled vectors from the domain of the trials."""
        centred = replace(self, centre=vectors.mean(axis=0, dtype=np.float64))
        return replace(centred, plda=self.plda and self.plda.adapted(centred._reduce(vectors), within_share))

    def project(self, vectors: Floats, counts: Floats | int = 1) -> Floats:
        """Make means of `counts` [vectors, 1] vectors ready for `scores`."""
        reduced = self._reduce(vectors)
        return self.plda.project(reduced, counts) if self.plda else unit_rows(reduced)

    def scores(self, models: Floats, counts: Floats, tests: Floats) -> Floats:
        return self.plda.ratios(models, counts, tests) if self.plda else models @ tests.T

    def arrays(self) -> Arrays:
        named = {"centre": self.centre, "lda": self.lda, **(vars(self.plda) if self.plda else {})}
        return {name: array for name, array in named.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "BackEnd":
        plda = Plda(*(arrays[name] for name in PLDA_FIELDS)) if "psi" in arrays else None
        return cls(arrays["centre"], arrays.get("lda"), plda)

    def _reduce(self, vectors: Floats) -> Floats:
        """As Kaldi does, this leaves each with a squared length that equals its dimension."""
        vectors = vectors.astype(np.float64) - self.centre
        if self.lda is not None:
            vectors = vectors @ self.lda[:, :-1].T + self.lda[:, -1]
        return np.asarray(unit_rows(vectors) * np.sqrt(vectors.shape[1]))
