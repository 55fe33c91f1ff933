"""Comparing speech by the cosine of whitened MAP supervectors.

A supervector is the shift of all a UBM's means under MAP, in units of standard deviations, with each component
weighted by the root of its weight. Whitening shrinks the directions in which short stretches of background speech
vary most, which are mainly those of the words spoken, the room, the noise and the channel.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.errors import BagvoxError
from bagvox.features.frontend import FrontEnd
from bagvox.models.gmm import Gmm, split_statistics
from bagvox.models.normalisation import Norm, cohort_statistics, normalise, without_nearest_person

ROWS_AT_ONCE, VOICES_PER_PRODUCT = 64, 128
KINDS_OF_SOUND = 8
SPREAD_DIRECTIONS = 3000  # the regularisation is the covariance's trace, spread over at most this many
# Differences between speakers count at half their size, and less where people are fewer than this. Otherwise each of
# a few people would have a direction of their own, and whitening would wipe out their voices.
MANY_PEOPLE = 250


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


@dataclass(frozen=True)
class BackgroundSpeaker:
    person: int  # several speakers may be made from one person's recordings
    chunks: Sequence[Floats]  # the statistics of short stretches
    parts: int  # how many members of the cohort the chunks make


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
    people: Ints  # [count]: whom each member of the cohort is made from. If empty, the whole cohort always counts

    @classmethod
    def train(
        cls, frontend: FrontEnd, ubm: Gmm, scoring: Scoring, speakers: Iterable[BackgroundSpeaker], rank: int
    ) -> "Space":
        """The covariance is regularised by adding its own mean eigenvalue in every direction."""
        blocks, members, people = [], [], []
        for speaker in speakers:
            blocks.append(supervectors(ubm, speaker.chunks, scoring.relevance_factor).astype(np.float32))
            for part in np.array_split(np.array(speaker.chunks), speaker.parts):
                members.append(part.sum(axis=0))
                people.append(speaker.person)
        if len(members) < 2:
            raise BagvoxError("the background has too little speech for a cohort; give it a few seconds at least")
        centre = (np.sum([block.sum(axis=0) for block in blocks], axis=0) / sum(map(len, blocks))).astype(np.float32)
        between = 0.5 * min(len(set(people)) / MANY_PEOPLE, 1) ** 0.5
        for block in blocks:
            block -= (1 - between) * block.mean(axis=0) + between * centre
        parts = frontend, ubm, scoring, centre, *_whitening(blocks, rank)
        cohort = cls(*parts, np.empty(0), np.empty(0, int))._whiten(members).astype(np.float16)
        return cls(*parts, cohort, np.array(people if len(set(people)) > 2 else [], int))

    def embed(self, statistics: Sequence[Floats]) -> Voices:
        vectors = self._whiten(statistics)
        scores: Floats = np.hstack([vectors @ rows.T for _, rows in _widened(self.cohort)])
        scores = without_nearest_person(scores, self.people) if len(self.people) else scores
        return Voices(vectors.astype(np.float32), cohort_statistics(scores, self.scoring.norm, self.scoring.norm_top))

    def narrowness(self, statistics: Floats) -> float:
        """How much speech keeps to a few kinds of sound: the divergence of its counts from the UBM's weights."""
        shares = (statistics[:, -1] + 1e-3) @ self._neighbours
        shares /= shares.sum()
        return float(shares @ np.log(shares / (self.ubm.weights @ self._neighbours)))

    @cached_property
    def _neighbours(self) -> Floats:
        """Spreads each component's count over those nearest to it, since one voice, too, has its favourites."""
        squares = np.square(self.ubm.means).sum(axis=1)
        distances = squares[:, None] + squares - 2 * self.ubm.means @ self.ubm.means.T
        near = distances <= np.sort(distances)[:, [self.ubm.size // KINDS_OF_SOUND]]
        return np.asarray(near / near.sum(axis=1, keepdims=True))

    def embed_speech(self, speech: Iterable[Iterable[Floats]]) -> tuple[Voices, Ints, Floats]:
        """Each item is the processed frames of some utterances. Return their voices, frame counts and narrowness."""
        items, parts, counts, narrow = iter(speech), [], [], []
        while batch := [self._total(item) for item in islice(items, VOICES_PER_PRODUCT)]:
            parts.append(self.embed([statistics for statistics, _ in batch]))
            counts += [count for _, count in batch]
            narrow += [self.narrowness(statistics) for statistics, _ in batch]
        voices = Voices(np.concatenate([part.vectors for part in parts]), np.hstack([part.cohort for part in parts]))
        return voices, np.array(counts), np.array(narrow)

    def _total(self, utterances: Iterable[Floats]) -> tuple[Floats, int]:
        statistics, count = np.zeros((self.ubm.size, self.ubm.dimension + 1)), 0
        for frames in utterances:
            np.add(statistics, collect(self.ubm, frames), out=statistics)
            count += len(frames)
        return statistics, count

    def _whiten(self, statistics: Sequence[Floats]) -> Floats:
        vectors = supervectors(self.ubm, statistics, self.scoring.relevance_factor) - self.centre
        whitened = vectors.copy()
        for place, rows in _widened(self.directions):
            whitened -= (vectors @ rows.T * self.shrinkage[place]) @ rows
        return _unit(whitened)


def _whitening(blocks: list[Floats], rank: int) -> tuple[Floats, Floats]:
    """The leading directions of the rows of these blocks, which are used up, and the share to remove along each."""
    from sklearn.utils.extmath import randomized_svd

    rows = np.concatenate(blocks)
    blocks.clear()
    floor = np.einsum("ij,ij", rows, rows, dtype=np.float64) / min(len(rows), SPREAD_DIRECTIONS)
    if not rank or not floor:
        return np.empty((0, rows.shape[1]), np.float16), np.empty(0)
    _, roots, directions = randomized_svd(rows, min(rank, *rows.shape), n_iter=2, random_state=0)
    return directions.astype(np.float16), 1 - (1 + roots.astype(np.float64) ** 2 / floor) ** -0.5


def _widened(matrix: Floats) -> Iterator[tuple[slice, Floats]]:
    """A float16 matrix in float64, a few rows at a time."""
    for start in range(0, len(matrix), ROWS_AT_ONCE):
        yield slice(start, start + ROWS_AT_ONCE), matrix[start : start + ROWS_AT_ONCE].astype(np.float64)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))
