"""Comparing speech by the cosine of whitened MAP supervectors, under each of several UBMs.

A supervector is the shift of all a UBM's means under MAP, in units of standard deviations, with each component
weighted by the root of its weight. Whitening shrinks the directions in which short stretches of background speech
vary most, which are mainly those of the words spoken, the room, the noise and the channel.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from bagvox.arrays import Arrays, Bools, Floats, Ints, batches, stacked, unit_rows, unstacked
from bagvox.errors import BagvoxError, require
from bagvox.features.frontend import MIN_SPEECH_FRAMES
from bagvox.seeds import spread, stream
from bagvox.systems.interface import Background, Cohort, Part, Scorer, Speech, System

CHUNK_FRAMES = 300  # of speech: about as much as a short test holds
MIN_CHUNKS, MAX_CHUNKS = 8, 5000
MIN_COHORT, MAX_COHORT = 50, 800
ROWS_AT_ONCE = 512
SPREAD_DIRECTIONS = 3000  # the regularisation is the covariance's trace, spread over at most this many
# Differences between speakers count at half their size, and less where people are fewer than this. Otherwise each of
# a few people would have a direction of their own, and whitening would wipe out their voices.
MANY_PEOPLE = 250


class SupervectorScorer(Scorer["SupervectorSystem"]):
    """Its state has the `centre`, the `directions` and their `shrinkage`, the `cohort`, and that one's `people`."""

    own_cohort = True

    def survey(self, number: int, share: Background) -> Arrays:
        """A speaker is one member of the cohort. Where speakers are few, each is several, so that scores spread."""
        used = spread(range(share.total), MAX_COHORT)
        least, most, parts = (math.ceil(count / len(used)) for count in (MIN_CHUNKS, MAX_CHUNKS, MIN_COHORT))
        chunks, sizes, members, people = [], [], list[Floats](), list[str]()
        for place in (each - share.before for each in used if each in share.numbers):
            if own := self._chunks(share.speech[place], least, most):
                chunks += own
                sizes.append(len(own))
                members += (part.sum(axis=0) for part in np.array_split(np.array(own), min(parts, len(own))))
                people += [share.people[place] if share.people else str(share.before + place)] * min(parts, len(own))
        found = {"chunks": self._supervectors(chunks, np.float32), "members": self._supervectors(members, np.float32)}
        return found | {"sizes": np.array(sizes, int), "people": np.array(people, str)}

    def learn(self, number: int, surveys: Sequence[Arrays]) -> Arrays:
        chunks, members, sizes, people = (
            np.concatenate([each[name] for each in surveys]) for name in ("chunks", "members", "sizes", "people")
        )
        if len(members) < 2:
            raise BagvoxError("the background has too little speech for a cohort; give it a few seconds at least")
        names, numbers = np.unique(people, return_inverse=True)
        whitening = _whitening(chunks, sizes, len(names), self.system.rank)
        cohort = replace(self, state={**self.state, **whitening})._whitened(members).astype(np.float16)
        return {**whitening, "cohort": cohort, "people": numbers if len(names) > 2 else np.empty(0, int)}

    def enrol(self, speech: Sequence[Speech], names: Sequence[str]) -> Sequence[Arrays]:
        return self.represent(speech)

    def represent(self, speech: Sequence[Speech]) -> Sequence[Arrays]:
        vectors = self._supervectors([self._statistics(each) for each in speech], np.float64)
        return unstacked({"vectors": self._whitened(vectors).astype(np.float32)})

    def score(self, models: Sequence[Arrays], tests: Sequence[Arrays], wanted: Bools) -> Floats:
        """Float64 keeps each cosine independent of what else is in the product."""
        from bagvox.kernels.halves import products

        enrolled, blocks = stacked(models)["vectors"], batches(len(tests), ROWS_AT_ONCE)
        return np.hstack([products(enrolled, stacked(tests[rows])["vectors"]) for rows in blocks])[..., None]

    def cohort(self) -> Cohort:
        members, people = unstacked({"vectors": self.state["cohort"]}), self.state.get("people", np.empty(0, int))
        return Cohort(members, members, people if len(people) else None)

    def condense(self, speech: Speech) -> Speech:
        return [(self._statistics(speech),)]

    def embedding(self, speech: Speech) -> Floats:
        return self.represent([speech])[0]["vectors"]

    def distance_from_background(self, speech: Speech) -> float:
        return self.ubm.narrowness(self._statistics(speech)[:, -1])

    def _statistics(self, speech: Speech) -> Floats:
        """[components, D + 1]: whitened offsets from the means, and counts. They add over utterances."""
        total = np.zeros((self.ubm.size, self.ubm.dimension + 1))
        for piece in speech:
            total += piece[0] if len(piece) == 1 else self._collect(self.frames([piece]))
        return total

    def _collect(self, frames: Floats) -> Floats:
        sums = self.ubm.first_statistics(frames)
        sums[:, :-1] = (sums[:, :-1] - sums[:, -1:] * self.ubm.means) / self._deviations
        return sums

    def _chunks(self, speech: Speech, least: int, most: int) -> list[Floats]:
        """The statistics of short stretches of one speaker."""
        chunks: list[Floats] = []
        for piece in spread(speech, most):
            frames = self.frames([piece])
            count = max(round(len(frames) / CHUNK_FRAMES), math.ceil(least / len(speech)))
            if len(frames) >= MIN_SPEECH_FRAMES:
                chunks += np.array_split(frames, min(count, len(frames) // MIN_SPEECH_FRAMES))
        return [self._collect(chunk).astype(np.float32) for chunk in spread(chunks, most)]

    def _supervectors(self, statistics: Sequence[Floats], kind: type) -> Floats:
        """[count, components * D], of unit length."""
        vectors: Floats = np.empty((len(statistics), self.ubm.means.size), kind)
        weights = np.sqrt(self.ubm.weights)[:, None]
        for vector, each in zip(vectors, statistics, strict=True):
            shifts = each[:, :-1] * (weights / (each[:, -1:] + self.system.relevance_factor))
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
    """From supervectors, which are used up: the leading directions, and the share to remove along each.

    `sizes` says how many each speaker has. The covariance is regularised by adding its own mean eigenvalue throughout.
    """
    blocks = np.split(rows, np.cumsum(sizes)[:-1])
    centre = (np.sum([block.sum(axis=0) for block in blocks], axis=0) / len(rows)).astype(np.float32)
    between = 0.5 * min(people / MANY_PEOPLE, 1) ** 0.5
    for block in blocks:
        block -= (1 - between) * block.mean(axis=0) + between * centre
    floor = np.vecdot(rows, rows).sum(dtype=np.float64) / min(len(rows), SPREAD_DIRECTIONS)
    roots, directions = _leading(rows, rank) if rank and floor else (np.empty(0), np.empty((0, rows.shape[1])))
    return {
        "centre": centre,
        "directions": directions.astype(np.float16),
        "shrinkage": 1 - (1 + roots**2 / floor) ** -0.5,
    }


def _leading(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest singular values and their directions, from a random start (Halko, Martinsson and Tropp, 2011).

    scikit-learn's `randomized_svd` does the same, and takes longer to load than this takes to run.
    """
    mixes = stream(0, "whitening").standard_normal((len(rows), min(count + 10, *rows.shape)), np.float32)
    for _ in range(2):
        mixes = np.linalg.qr(rows @ (rows.T @ mixes))[0]
    basis = np.linalg.qr(rows.T @ mixes)[0]
    _, roots, axes = np.linalg.svd(rows @ basis, full_matrices=False)
    return roots[:count].astype(np.float64), axes[:count] @ basis.T


@dataclass(frozen=True, kw_only=True)
class SupervectorSystem(System):
    scorer = SupervectorScorer
    needs_audio = True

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
    def symmetric(self) -> bool:
        return True

    @property
    def batch(self) -> int:
        return 256


KIND = SupervectorSystem
