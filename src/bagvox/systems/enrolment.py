"""An enrolment as MAP needs it: statistics of its units, and the draws that make replicates of them."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.features.frames import Frames, Speech
from bagvox.features.processing import Processing
from bagvox.maths.bootstrap import Unit, draw_counts, segment_numbers, unit_numbers
from bagvox.maths.mixture import Gmm

MAX_KEPT_UNITS = 64  # the statistics of a longer enrolment are computed again for each use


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
        if totals is None:
            totals = np.zeros((len(draws), *statistics.shape), np.float32)
        for total, count in zip(totals, counts.tolist(), strict=True):
            if count == 1:
                total += statistics
            elif count:
                total += count * statistics
    assert totals is not None
    return totals


class Enrolment:
    """One speaker's speech under a fixed UBM. The systems share each unit's statistics."""

    def __init__(
        self, ubm: Gmm, processing: Processing, frame_seconds: float, speech: Speech, restart_segments: bool = False
    ) -> None:
        """With `restart_segments`, RASTA, deltas and normalisation start afresh at each cut between segments."""
        self._ubm = ubm
        self._frame_seconds = frame_seconds
        self._voiced = [voiced for _, voiced in speech]
        if restart_segments:
            speech = _cut_at_segments(speech, frame_seconds)
        self.frames = np.concatenate([processing(values, voiced) for values, voiced in speech])
        self._statistics_by_unit: dict[str, list[Floats]] = {}

    def units_kept(self, unit: Unit, count: int) -> int:
        """How many sets of statistics `replicates` gives."""
        units = int(unit_numbers(unit, self._voiced, self._frame_seconds)[-1]) + 1
        return min(count, units)

    def replicates(self, unit: Unit, count: int, seed: int, speaker: str) -> Replicates:
        """Draw `count` replicates. With the unit "none" there is one, which holds all the speech.

        If they are fewer than the units, they are summed at once, and each is a unit of the result.
        """
        one_unit_each = np.eye(count, dtype=int)
        if unit == "frame":  # too many units to take apart, so the draw weights the frames
            weights = draw_counts(len(self.frames), count, seed, speaker)
            return Replicates(self._ubm.statistics(self.frames, weights)[0].astype(np.float32), one_unit_each)
        units, statistics = self._unit_statistics("segment" if unit == "none" else unit)
        draws = np.ones((1, units), int) if unit == "none" else draw_counts(units, count, seed, speaker)
        if count < units:
            return Replicates(_sum_draws(statistics, draws), one_unit_each)
        return Replicates(np.stack(list(statistics)), draws)

    def _unit_statistics(self, unit: Unit) -> tuple[int, Iterable[Floats]]:
        """The number of units, and the statistics of each. Those of a long enrolment are computed as they are used."""
        if unit not in self._statistics_by_unit:
            numbers = unit_numbers(unit, self._voiced, self._frame_seconds)
            stretches = np.split(self.frames, np.flatnonzero(np.diff(numbers)) + 1)
            statistics = (self._ubm.statistics(frames)[0][0].astype(np.float32) for frames in stretches)
            if len(stretches) > MAX_KEPT_UNITS:
                return len(stretches), statistics
            self._statistics_by_unit[unit] = list(statistics)
        kept = self._statistics_by_unit[unit]
        return len(kept), kept


def _cut_at_segments(speech: Speech, frame_seconds: float) -> list[Frames]:
    """Cut the utterances wherever one segment of the enrolment ends and the next begins."""
    numbers = segment_numbers(sum(len(voiced) for _, voiced in speech), frame_seconds)
    pieces = []
    for values, voiced in speech:
        cuts = np.flatnonzero(np.diff(numbers[: len(voiced)])) + 1
        for start, end in itertools.pairwise([0, *cuts, len(voiced)]):
            pieces.append(Frames(values, voiced).stretch(start, end))
        numbers = numbers[len(voiced) :]
    return pieces
