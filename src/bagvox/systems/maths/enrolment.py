"""An enrolment as MAP needs it: statistics of its units, and the draws that make replicates of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bagvox.arrays import Bools, Floats, Ints
from bagvox.features.frontend import FrontEnd
from bagvox.systems.maths.bootstrap import Unit, draw_counts, segment_numbers, unit_numbers
from bagvox.systems.maths.mixture import Gmm

MAX_KEPT_UNITS = 64  # the statistics of a longer enrolment are computed again for each use

Utterances = Sequence[tuple[Any, ...]]  # the static features and the voice activity of each


@dataclass(frozen=True)
class Replicates:
    """Replicate r has the statistics `sum(draws[r, u] * statistics[u])`."""

    statistics: Floats  # [units, components, 2D + 1]
    draws: Ints  # [replicates, units]

    def __getitem__(self, replicate: int) -> Floats:
        return np.asarray(_sum_draws(self.statistics, self.draws[replicate : replicate + 1])[0])


def _sum_draws(units: Iterable[Floats], draws: Ints) -> Floats:
    """Float32 throughout, as stored, so that a replicate is the same whether summed before storing or after."""
    totals: Floats | None = None
    for statistics, counts in zip(units, draws.T, strict=True):
        totals = np.zeros((len(draws), *statistics.shape), np.float32) if totals is None else totals
        for total, count in zip(totals, counts.tolist(), strict=True):
            if count:
                total += statistics if count == 1 else count * statistics
    assert totals is not None
    return totals


class Enrolment:
    """One speaker's speech under a fixed UBM. The systems share each unit's statistics."""

    def __init__(self, ubm: Gmm, frontend: FrontEnd, speech: Utterances, restart_segments: bool = False) -> None:
        """With `restart_segments`, RASTA, deltas and normalisation start afresh at each cut between segments."""
        self._ubm, self._frame_seconds = ubm, frontend.frame_seconds
        self._voiced = [voiced for _, voiced in speech]
        pieces = _cut_at_segments(speech, frontend.frame_seconds) if restart_segments else speech
        self.frames = np.concatenate([frontend.processing(*piece) for piece in pieces])
        self._by_unit: dict[str, list[Floats]] = {}

    def units_kept(self, unit: Unit, count: int) -> int:
        """How many sets of statistics `replicates` gives."""
        return min(count, int(unit_numbers(unit, self._voiced, self._frame_seconds)[-1]) + 1)

    def replicates(self, unit: Unit, count: int, seed: int, speaker: str) -> Replicates:
        """Draw `count` replicates. With the unit "none" there is one, which holds all the speech.

        If they are fewer than the units, they are summed at once, and each is a unit of the result.
        """
        summed = np.eye(count, dtype=int)
        if unit == "frame":  # too many units to take apart, so the draw weights the frames
            weights = draw_counts(len(self.frames), count, seed, speaker)
            return Replicates(self._ubm.statistics(self.frames, weights)[0].astype(np.float32), summed)
        cut = "segment" if unit == "none" else unit
        numbers = unit_numbers(cut, self._voiced, self._frame_seconds)
        pieces = np.split(self.frames, np.flatnonzero(np.diff(numbers)) + 1)
        draws = np.ones((1, len(pieces)), int) if unit == "none" else draw_counts(len(pieces), count, seed, speaker)
        units = self._by_unit.get(cut) or (self._ubm.statistics(piece)[0][0].astype(np.float32) for piece in pieces)
        if len(pieces) <= MAX_KEPT_UNITS:
            units = self._by_unit[cut] = list(units)
        if count < len(pieces):
            return Replicates(_sum_draws(units, draws), summed)
        return Replicates(np.stack(list(units)), draws)


def _cut_at_segments(speech: Utterances, frame_seconds: float) -> Utterances:
    numbers = segment_numbers(sum(len(voiced) for _, voiced in speech), frame_seconds)
    pieces: list[tuple[Floats, Bools]] = []
    for cepstra, voiced in speech:
        cuts = np.flatnonzero(np.diff(numbers[: len(voiced)])) + 1
        pieces += zip(np.split(cepstra, cuts), np.split(voiced, cuts), strict=True)
        numbers = numbers[len(voiced) :]
    return pieces
