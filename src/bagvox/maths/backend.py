"""From two speaker vectors to a score: centring, LDA, length normalisation, and the cosine or PLDA."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from bagvox.arrays import Arrays, Floats, unit_rows
from bagvox.maths.plda import Plda

ARRAYS = ("centre", "lda", "dimension", "normalises_first", "mean", "transform", "psi")  # that may store a back end


@dataclass(frozen=True)
class BackEnd:
    """The transforms that speaker vectors go through, and the model that compares them."""

    centre: Floats  # [D]
    lda: Floats | None = None  # [reduced dimension, D + 1]; its last column is an offset
    plda: Plda | None = None  # without one, the score is the cosine
    # As in Kaldi's older i-vector recipes: each vector, and each mean of some, gets a fixed length before centring.
    normalises_first: bool = False

    @property
    def dimension(self) -> int:
        """The dimension of the vectors that `project` gives."""
        return len(self.centre) if self.lda is None else len(self.lda)

    def prepared(self, vectors: Floats) -> Floats:
        """Return vectors [count, D] in the form in which they are averaged and centred."""
        return _at_kaldis_length(vectors) if self.normalises_first else vectors

    def reduce(self, vectors: Floats) -> Floats:
        """Centre vectors [count, D], apply any LDA, and normalise their length."""
        vectors = self.prepared(vectors)
        if self.lda is None:
            vectors = np.subtract(vectors, self.centre, dtype=np.float64)
        else:
            offset = self.lda[:, -1].astype(np.float32)
            vectors = self._centred_lda(vectors) + offset
        return _at_kaldis_length(vectors)

    def project(self, vectors: Floats, counts: Floats | int = 1) -> Floats:
        """Make vectors ready for `factors`. `counts` [vectors, 1] says how many vectors each is the mean of."""
        reduced = self.reduce(vectors)
        if self.plda:
            return self.plda.project(reduced, counts)
        return unit_rows(reduced)

    def factors(self, models: Floats, counts: Floats, tests: Floats) -> tuple[Floats, Floats]:
        """Return a row for each projected model and for each projected test. The dot product of two is their score."""
        if not self.plda:
            return models.astype(float), tests.astype(float)
        model_terms = self.plda.ratio_terms(models, counts)
        test_powers = np.column_stack([tests, np.square(tests, dtype=float), np.ones(len(tests))])
        return model_terms, test_powers

    def adapted(self, vectors: Floats, within_share: float) -> BackEnd:
        """Adapt the centre and any PLDA to unlabelled vectors from the domain of the trials."""
        centred = replace(self, centre=self.prepared(vectors).mean(axis=0, dtype=np.float64))
        if not self.plda:
            return centred
        reduced = centred.reduce(vectors).astype(float)
        return replace(centred, plda=self.plda.adapted(reduced, within_share))

    def arrays(self, dimension: int) -> Arrays:
        """Return the arrays to store, padded with zeros to this dimension so that several back ends can be stacked."""
        padding = (0, dimension - self.dimension)
        arrays = {"centre": self.centre}
        if self.lda is not None:
            arrays["dimension"] = np.array(self.dimension)
            arrays["lda"] = np.pad(self.lda, [padding, (0, 0)])
        if self.plda:
            for name, array in asdict(self.plda).items():
                arrays[name] = np.pad(array, padding)
        if self.normalises_first:
            arrays["normalises_first"] = np.array(True)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> BackEnd:
        """Restore a back end from what `arrays` gave, without the padding."""
        kept = slice(arrays.get("dimension"))
        lda = arrays["lda"][kept] if "lda" in arrays else None
        plda = None
        if "psi" in arrays:
            plda = Plda(arrays["mean"][kept], arrays["transform"][kept, kept], arrays["psi"][kept])
        return cls(arrays["centre"], lda, plda, normalises_first="normalises_first" in arrays)

    @cached_property
    def _centred_lda(self) -> Callable[[Floats], Floats]:
        from bagvox.kernels.panels import Linear

        assert self.lda is not None
        return Linear(self.lda[:, :-1], self.centre)


def _at_kaldis_length(vectors: Floats) -> Floats:
    """Scale each vector so that its squared length equals its dimension."""
    return unit_rows(vectors) * math.sqrt(vectors.shape[1])
