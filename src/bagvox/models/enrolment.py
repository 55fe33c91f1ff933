"""An enrolment as MAP needs it: statistics of its units, and the draws that make replicates of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Bools, Floats, Ints
from bagvox.features.frontend import FrontEnd
from bagvox.models.bootstrap import Unit, draw_counts, segment_numbers, unit_numbers
from bagvox.models.gmm import Gmm

Speech = Sequence[tuple[Floats, Bools]]  # the static features and the voice activity of each utterance


@dataclass(frozen=True)
class Replicates:
    """Replicate r has the statistics `sum(draws[r, u] * statistics[u])`."""

    statistics: Floats  # [units, components, 2D + 1]
    draws: Ints  # [replicates, units]

    def __getitem__(self, replicate: int) -> Floats:
        """Float32 throughout, as stored, so that it is the same whether it is summed before storing or after."""
        total = np.zeros(self.statistics.shape[1:], np.float32)
        for unit in np.flatnonzero(self.draws[replicate]):
            total += int(self.draws[replicate, unit]) * self.statistics[unit].astype(np.float32, copy=False)
        return total

    def smallest(self) -> "Replicates":
        """The same replicates, already summed if they are fewer than the units."""
        count, units = self.draws.shape
        if count >= units:
            return self
        return Replicates(np.stack([self[index] for index in range(count)]), np.eye(count, dtype=int))


class Enrolment:
    """One speaker's speech under a fixed UBM. Each unit's statistics are computed once."""

    def __init__(self, ubm: Gmm, frontend: FrontEnd, speech: Speech, restart_segments: bool = False) -> None:
        """With `restart_segments`, RASTA, deltas and normalisation start afresh at each cut between segments."""
        self._ubm, self._frame_seconds = ubm, frontend.frame_seconds
        self._voiced = [voiced for _, voiced in speech]
        pieces = _cut_at_segments(speech, frontend.frame_seconds) if restart_segments else speech
        self.frames = np.concatenate([frontend.processing(*piece) for piece in pieces])
        self._by_unit: dict[Unit, Floats] = {}

    def replicates(self, unit: Unit, count: int, seed: int, speaker: str) -> Replicates:
        """Draw `count` replicates. With the unit "none" there is one, which holds all the speech."""
        if unit == "frame":  # too many units to keep apart, so the draw weights the frames
            weights = draw_counts(len(self.frames), count, seed, speaker)
            return Replicates(self._ubm.statistics(self.frames, weights)[0], np.eye(count, dtype=int))
        if unit == "none":
            return Replicates(self._statistics("segment").sum(axis=0, keepdims=True), np.ones((1, 1), int))
        statistics = self._statistics(unit)
        return Replicates(statistics, draw_counts(len(statistics), count, seed, speaker))

    def _statistics(self, unit: Unit) -> Floats:
        if unit not in self._by_unit:
            cuts = np.flatnonzero(np.diff(unit_numbers(unit, self._voiced, self._frame_seconds))) + 1
            self._by_unit[unit] = np.concatenate([self._ubm.statistics(p)[0] for p in np.split(self.frames, cuts)])
        return self._by_unit[unit]


def _cut_at_segments(speech: Speech, frame_seconds: float) -> Speech:
    numbers = segment_numbers(sum(len(voiced) for _, voiced in speech), frame_seconds)
    pieces: list[tuple[Floats, Bools]] = []
    for cepstra, voiced in speech:
        cuts = np.flatnonzero(np.diff(numbers[: len(voiced)])) + 1
        pieces += zip(np.split(cepstra, cuts), np.split(voiced, cuts), strict=True)
        numbers = numbers[len(voiced) :]
    return pieces
