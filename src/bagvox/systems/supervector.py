"""Comparing speech by the cosine of whitened MAP supervectors, under each of several UBMs.

A supervector is the shift of all a UBM's means under MAP, in units of standard deviations, with each component
weighted by the root of its weight. Whitening shrinks the directions in which short stretches of background speech
vary most, which are mainly those of the words spoken, the room, the noise and the channel.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bagvox.arrays import Arrays, Bools, Floats, Ints, batches, stacked, unit_rows, unstacked
from bagvox.errors import BagvoxError, require
from bagvox.features.frames import MIN_SPEECH_FRAMES, Speech, Summary
from bagvox.seeds import spread, stream
from bagvox.systems.interface import Background, Cohort, Part, Scorer, System, Traits

CHUNK_FRAMES = 300  # of speech: about as much as a short test holds
MIN_CHUNKS = 8
MAX_CHUNKS = 5000
MIN_COHORT = 50
MAX_COHORT = 800
ROWS_AT_ONCE = 512
SPREAD_DIRECTIONS = 3000  # the regularisation is the covariance's trace, spread over at most this many
# Differences between speakers count at half their size, and less where people are fewer than this. Otherwise each of
# a few people would have a direction of their own, and whitening would wipe out their voices.
MANY_PEOPLE = 250


class SupervectorScorer(Scorer["SupervectorSystem"]):
    """Its state has the `centre`, the `directions` and their `shrinkage`, the `cohort`, and that one's `people`."""

    def survey(self, number: int, share: Background) -> Arrays:
        """The supervectors of short chunks of speech, for the whitening, and those of the cohort's members.

        A speaker is one member of the cohort. Where speakers are few, each is several, so that scores spread.
        """
        used = spread(range(share.total), MAX_COHORT)
        least_chunks = math.ceil(MIN_CHUNKS / len(used))
        most_chunks = math.ceil(MAX_CHUNKS / len(used))
        members_per_speaker = math.ceil(MIN_COHORT / len(used))
        chunks: list[Floats] = []
        chunks_per_speaker: list[int] = []
        members: list[Floats] = []
        people: list[str] = []
        for speaker in used:
            if speaker not in share.numbers:
                continue
            place = speaker - share.before
            speakers_chunks = self._chunks(share.speech[place], least_chunks, most_chunks)
            if not speakers_chunks:
                continue
            chunks += speakers_chunks
            chunks_per_speaker.append(len(speakers_chunks))
            for group in np.array_split(np.array(speakers_chunks), min(members_per_speaker, len(speakers_chunks))):
                members.append(group.sum(axis=0))
                people.append(share.people[place] if share.people else str(speaker))
        return {
            "chunks": self._supervectors(chunks, np.float32),
            "members": self._supervectors(members, np.float32),
            "sizes": np.array(chunks_per_speaker, int),
            "people": np.array(people, str),
        }

    def learn(self, number: int, surveys: Sequence[Arrays]) -> Arrays:
        def joined(name: str) -> NDArray[Any]:
            return np.concatenate([survey[name] for survey in surveys])

        members = joined("members")
        if len(members) < 2:
            raise BagvoxError("the background has too little speech for a cohort; give it a few seconds at least")
        people, person_of_member = np.unique(joined("people"), return_inverse=True)
        whitening = _whitening(joined("chunks"), joined("sizes"), len(people), self.system.rank)
        cohort = self.with_state(whitening)._whitened(members).astype(np.float16)
        can_spare_a_person = len(people) > 2
        return {**whitening, "cohort": cohort, "people": person_of_member if can_spare_a_person else np.empty(0, int)}

    def enrol(self, speech: Sequence[Speech], names: Sequence[str]) -> Sequence[Arrays]:
        return self.represent(speech)

    def represent(self, speech: Sequence[Speech]) -> Sequence[Arrays]:
        vectors = self._supervectors([self._statistics(utterances) for utterances in speech], np.float64)
        return unstacked({"vectors": self._whitened(vectors).astype(np.float32)})

    def score(self, models: Sequence[Arrays], tests: Sequence[Arrays], wanted: Bools) -> Floats:
        """Float64 keeps each cosine independent of what else is in the product."""
        from bagvox.kernels.halves import products

        enrolled = stacked(models)["vectors"]
        blocks = [products(enrolled, stacked(tests[rows])["vectors"]) for rows in batches(len(tests), ROWS_AT_ONCE)]
        return np.hstack(blocks)[..., None]

    def cohort(self) -> Cohort:
        members = unstacked({"vectors": self.state["cohort"]})
        people = self.state.get("people", np.empty(0, int))  # a model of format version 1 lacks them
        return Cohort(members, members, people if len(people) else None)

    def condense(self, speech: Speech) -> Speech:
        return [Summary(self._statistics(speech))]

    def distance_from_background(self, speech: Speech) -> float:
        counts = self._statistics(speech)[:, -1]
        return self.ubm.narrowness(counts)

    def _statistics(self, speech: Speech) -> Floats:
        """[components, D + 1]: whitened offsets from the means, and then counts. They add over utterances."""
        total = np.zeros((self.ubm.size, self.ubm.dimension + 1))
        for piece in speech:
            if isinstance(piece, Summary):
                total += piece.values
            else:
                total += self._statistics_of_frames(self.frames([piece]))
        return total

    def _statistics_of_frames(self, frames: Floats) -> Floats:
        statistics = self.ubm.first_statistics(frames)
        sums = statistics[:, :-1]
        counts = statistics[:, -1:]
        sums[:] = (sums - counts * self.ubm.means) / self._deviations
        return statistics

    def _chunks(self, speech: Speech, least: int, most: int) -> list[Floats]:
        """The statistics of short stretches of one speaker."""
        chunks: list[Floats] = []
        for utterance in spread(speech, most):
            frames = self.frames([utterance])
            count = max(round(len(frames) / CHUNK_FRAMES), math.ceil(least / len(speech)))
            if len(frames) >= MIN_SPEECH_FRAMES:
                chunks += np.array_split(frames, min(count, len(frames) // MIN_SPEECH_FRAMES))
        return [self._statistics_of_frames(chunk).astype(np.float32) for chunk in spread(chunks, most)]

    def _supervectors(self, all_statistics: Sequence[Floats], precision: type) -> Floats:
        """A supervector of unit length for each set of statistics: [sets, components * D]."""
        vectors: Floats = np.empty((len(all_statistics), self.ubm.means.size), precision)
        weights = np.sqrt(self.ubm.weights)[:, None]
        for vector, statistics in zip(vectors, all_statistics, strict=True):
            offsets = statistics[:, :-1]
            counts = statistics[:, -1:]
            shifts = offsets * (weights / (counts + self.system.relevance_factor))
            vector[:] = unit_rows(shifts.reshape(1, -1))
        return vectors

    def _whitened(self, supervectors: Floats) -> Floats:
        from bagvox.kernels.halves import in_blocks, products

        vectors = np.subtract(supervectors, self.state["centre"], dtype=np.float64)
        excess = products(vectors, self.state["directions"]) * self.state["shrinkage"]
        for place, directions in in_blocks(self.state["directions"], 4 * len(vectors)):
            vectors -= excess[:, place] @ directions
        return unit_rows(vectors)

    @cached_property
    def _deviations(self) -> Floats:
        return np.sqrt(self.ubm.variances)


def _whitening(rows: Floats, sizes: Ints, people: int, rank: int) -> Arrays:
    """The centre of some supervectors, their leading directions, and the share to remove along each of those.

    `sizes` says how many of the `rows` each speaker has. The rows are overwritten, since they are large. The covariance
    is regularised by adding a floor to every eigenvalue: their sum, spread over as many directions as there are rows,
    up to a limit. Whitening then scales a direction with the eigenvalue v by 1 / sqrt(1 + v / floor).
    """
    blocks = np.split(rows, np.cumsum(sizes)[:-1])
    centre = (np.sum([block.sum(axis=0) for block in blocks], axis=0) / len(rows)).astype(np.float32)
    between = 0.5 * min(people / MANY_PEOPLE, 1) ** 0.5
    for block in blocks:  # each row keeps its offset from its speaker's mean, and a share of that one's from the centre
        block -= (1 - between) * block.mean(axis=0) + between * centre
    floor = np.vecdot(rows, rows).sum(dtype=np.float64) / min(len(rows), SPREAD_DIRECTIONS)
    roots: Floats = np.empty(0)
    directions: Floats = np.empty((0, rows.shape[1]))
    if rank and floor:
        roots, directions = _leading(rows, rank)
    return {
        "centre": centre,
        "directions": directions.astype(np.float16),
        "shrinkage": 1 - (1 + roots**2 / floor) ** -0.5,
    }


def _leading(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest singular values and their directions, from a random start (Halko, Martinsson and Tropp, 2011).

    scikit-learn's `randomized_svd` does the same, and takes longer to load than this takes to run.
    """
    mixes: Floats = stream(0, "whitening").standard_normal((len(rows), min(count + 10, *rows.shape)), np.float32)
    for _ in range(2):
        mixes = np.linalg.qr(rows @ (rows.T @ mixes))[0]
    basis = np.linalg.qr(rows.T @ mixes)[0]
    _, roots, axes = np.linalg.svd(rows @ basis, full_matrices=False)
    return roots[:count].astype(np.float64), axes[:count] @ basis.T


@dataclass(frozen=True, kw_only=True)
class SupervectorSystem(System):
    scorer = SupervectorScorer

    ubms: tuple[str, ...]
    relevance_factor: float
    rank: int
    combine: Literal["mean", "median"] = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(bool(self.ubms), "ubms must name at least one UBM")
        require(self.relevance_factor > 0, "relevance-factor must be positive")
        require(self.rank >= 0, "rank must not be negative")
        require(
            self.resample == "none" and self.replicates == 1, "resample and replicates do not apply; list more ubms"
        )

    def parts(self) -> list[Part]:
        return [Part(ubm=ubm) for ubm in self.ubms]

    @property
    def passes(self) -> int:
        return 1

    @property
    def traits(self) -> Traits:
        return Traits(needs_audio=True, symmetric=True, batch=256)


KIND = SupervectorSystem
