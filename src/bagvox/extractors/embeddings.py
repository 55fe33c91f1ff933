"""Embeddings, the vectors that stand for stretches of speech, and the front ends that give them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bagvox.arrays import Floats, Ints, in_bulk, unit_rows
from bagvox.features.frames import Piece, Speech
from bagvox.features.frontend import FrontEnd
from bagvox.features.processing import Processing


class Embeddings(NamedTuple):
    """Some vectors of one speaker. Each is of one segment, or is the mean of several."""

    vectors: Floats  # [vectors, size]
    seconds: Floats  # [vectors]: the weight of each in a mean. A supplied vector has 1 for each of its utterances
    counts: Floats  # [vectors]: how many segments each stands for, which PLDA allows for

    @classmethod
    def of_segments(cls, vectors: Floats, seconds: Floats) -> Embeddings:
        return cls(vectors, seconds, np.ones(len(seconds), np.float32))

    @classmethod
    def joined(cls, pieces: Speech) -> Embeddings:
        """The vectors of several pieces, one after another."""
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    def at_unit_length(self) -> Embeddings:
        """As systems take a network's vectors, in single precision."""
        vectors = unit_rows(self.vectors).astype(np.float32)
        return Embeddings(vectors, self.seconds.astype(np.float32), self.counts)

    def repeated(self, times: Ints) -> Embeddings:
        """Each vector as often as a bootstrap drew it."""
        return Embeddings(*(array.repeat(times, axis=0) for array in self))

    def mean(self) -> Embeddings:
        """One vector in place of all, if there are any."""
        return self.means(np.array([len(self.vectors)])) if len(self.vectors) else self

    def means(self, sizes: Ints) -> Embeddings:
        """One vector in place of each run of so many, weighted by their seconds."""
        assert sizes.all()
        if len(sizes) == len(self.vectors):
            return self
        starts = np.cumsum(sizes) - sizes
        seconds = self.seconds.astype(float)
        total_seconds = np.add.reduceat(seconds, starts)
        sums = np.add.reduceat(self.vectors * seconds[:, None], starts)
        return Embeddings(sums / total_seconds[:, None], total_seconds, np.add.reduceat(self.counts, starts))

    def as_table(self) -> Floats:
        """As stores and models hold them: a row for each vector, followed by its seconds and its count."""
        return np.column_stack(self)

    @classmethod
    def from_table(cls, table: Floats) -> Embeddings:
        return cls(table[:, :-2], table[:, -2], table[:, -1])


def gather_embeddings(speakers: Sequence[Speech]) -> tuple[Embeddings, Ints]:
    """Everyone's vectors, one speaker after another, and how many each has."""
    arrays = in_bulk(speakers)
    if arrays:
        return Embeddings(arrays["vectors"], arrays["seconds"], arrays["counts"]), arrays["sizes"]
    by_speaker = [Embeddings.joined(speech) for speech in speakers]
    return Embeddings.joined(by_speaker), np.array([len(speaker.vectors) for speaker in by_speaker])


@dataclass(frozen=True)
class Extractor(FrontEnd):
    """A front end whose pieces are `Embeddings`, with `columns` values in a vector."""

    gives_unit_length: ClassVar[bool]

    def stored_piece(self, arrays: Piece) -> Embeddings:
        (table,) = arrays
        return Embeddings.from_table(table)

    def to_dict(self) -> dict[str, Any]:
        fields = self._fields()
        network = fields.pop("network", None)
        return fields | {"processing": asdict(Processing(keep_c0=True)), "network": network}
