"""Vectors that come with the corpus, in Kaldi's archives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bagvox.errors import BagvoxError
from bagvox.extractors.embeddings import Embeddings, Extractor
from bagvox.features.frames import Frames
from bagvox.features.sound import Sound
from bagvox.kaldi.vector_lists import read_vectors

NO_AUDIO = "supplied vectors cannot be made from audio"


# A vector's place as in xvector.scp, and how many utterances it is the mean of. Millions may be pickled, and a plain
# tuple is by far the quickest at that.
type VectorEntry = tuple[str, int]


@dataclass(frozen=True)
class SuppliedVectors(Extractor):
    gives_unit_length = False

    @classmethod
    def of_size(cls, size: int) -> SuppliedVectors:
        return cls(None, None, size)

    def read(self, entries: Sequence[VectorEntry]) -> Embeddings:
        """All utterances weigh the same, as in Kaldi's `ivector-mean`."""
        vectors = read_vectors([place for place, _ in entries], self.columns)
        counts = np.array([utterances for _, utterances in entries], np.float32)
        return Embeddings(vectors, counts, counts)

    def analyse(self, sound: Sound) -> Frames:
        raise BagvoxError(NO_AUDIO)

    def piece(self, frames: Frames) -> Embeddings:
        raise BagvoxError(NO_AUDIO)
