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

from bagvox.arrays import Arrays, Bools, Floats, batches, unit_rows
from bagvox.errors import BagvoxError, require
from bagvox.seeds import spread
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

    def fit(self, background: Background) -> Arrays:
        """A speaker is one member of the cohort. Where speakers are few, each is several, so that scores spread."""
        names = spread(list(background.speakers), MAX_COHORT)
        numbers = np.unique([background.people.get(name, name) for name in names], return_inverse=True)[1]
        least, most, parts = (math.ceil(count / len(names)) for count in (MIN_CHUNKS, MAX_CHUNKS, MIN_COHORT))
        blocks, members, people = [], [], []
        for name, person in zip(names, numbers.tolist(), strict=True):
            if chunks := self._chunks(background.speakers[name], least, most):
                blocks.append(self._supervectors(chunks).astype(np.float32))
                for part in np.array_split(np.array(chunks), min(parts, len(chunks))):
                    members.append(part.sum(axis=0))
                    people.append(person)
        if len(members) < 2:
            raise BagvoxError("the background has too little speech for a cohort; give it a few seconds at least")
        whitening = _whitening(blocks, len(set(people)), self.system.rank)
        cohort = replace(self, state={**self.state, **whitening})._whitened(members).astype(np.float16)
        return {**whitening, "cohort": cohort, "people": np.array(people if len(set(people)) > 2 else [], int)}

    def enrol(self, speech: Sequence[Speech], names: Sequence[str]) -> list[Arrays]:
        return self.represent(speech)

    def represent(self, speech: Sequence[Speech]) -> list[Arrays]:
        vectors = self._whitened([self._statistics(each) for each in speech]).astype(np.float32)
        return [{"vectors": vector} for vector in vectors]

    def score(self, models: Sequence[Arrays], tests: Sequence[Arrays], wanted: Bools) -> Floats:
        """Float64 keeps each cosine independent of what else is in the product."""
        enrolled = _stacked(models)
        return np.hstack([enrolled @ _stacked(tests[rows]).T for rows in batches(len(tests), ROWS_AT_ONCE)])[..., None]

    def cohort(self) -> Cohort:
        members, people = [{"vectors": row} for row in self.state["cohort"]], self.state.get("people", np.empty(0, int))
        return Cohort(members, members, people if len(people) else None)

    def condense(self, speech: Speech) -> Speech:
        return [(self._statistics(speech),)]

    def embedding(self, speech: Speech) -> Floats:
        return self.represent([speech])[0]["vectors"]

    def oddness(self, speech: Speech) -> float:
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
            chunks += np.array_split(frames, min(count, len(frames) // 10)) if len(frames) >= 10 else []
        return [self._collect(chunk).astype(np.float32) for chunk in spread(chunks, most)]

    def _supervectors(self, statistics: Sequence[Floats]) -> Floats:
        """[count, components * D], of unit length."""
        vectors, weights = np.empty((len(statistics), self.ubm.means.size)), np.sqrt(self.ubm.weights)[:, None]
        for vector, each in zip(vectors, statistics, strict=True):
            vector[:] = (each[:, :-1] * (weights / (each[:, -1:] + self.system.relevance_factor))).ravel()
        return unit_rows(vectors)

    def _whitened(self, statistics: Sequence[Floats]) -> Floats:
        vectors = self._supervectors(statistics) - self.state["centre"]
        vectors -= (vectors @ self._directions.T * self.state["shrinkage"]) @ self._directions
        return unit_rows(vectors)

    @cached_property
    def _deviations(self) -> Floats:
        return np.sqrt(self.ubm.variances)

    @cached_property
    def _directions(self) -> Floats:
        return self.state["directions"].astype(np.float64)


def _whitening(blocks: list[Floats], people: int, rank: int) -> Arrays:
    """From each speaker's supervectors, which are used up: the leading directions, and the share to remove along each.

    The covariance is regularised by adding its own mean eigenvalue in every direction.
    """
    from sklearn.utils.extmath import randomized_svd

    centre = (np.sum([block.sum(axis=0) for block in blocks], axis=0) / sum(map(len, blocks))).astype(np.float32)
    between = 0.5 * min(people / MANY_PEOPLE, 1) ** 0.5
    for block in blocks:
        block -= (1 - between) * block.mean(axis=0) + between * centre
    rows = np.concatenate(blocks)
    blocks.clear()
    floor = np.einsum("ij,ij", rows, rows, dtype=np.float64) / min(len(rows), SPREAD_DIRECTIONS)
    directions, shrinkage = np.empty((0, rows.shape[1])), np.empty(0)
    if rank and floor:
        _, roots, directions = randomized_svd(rows, min(rank, *rows.shape), n_iter=2, random_state=0)
        shrinkage = 1 - (1 + roots.astype(np.float64) ** 2 / floor) ** -0.5
    return {"centre": centre, "directions": directions.astype(np.float16), "shrinkage": shrinkage}


def _stacked(items: Sequence[Arrays]) -> Floats:
    return np.stack([item["vectors"] for item in items], dtype=np.float64)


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
    def symmetric(self) -> bool:
        return True

    @property
    def batch(self) -> int:
        return 256


KIND = SupervectorSystem
