"""The rule that turns scores into decisions. New audio and the held-out figures both go through it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.recogniser.durations import DurationTable
from bagvox.recogniser.guard import Deviations


@dataclass(frozen=True)
class Side:
    """One side of some trials: how much speech it has, and how its recording differs from the usual."""

    seconds: Floats
    deviations: Deviations

    def __getitem__(self, rows: Any) -> "Side":
        return Side(self.seconds[rows], self.deviations[rows])


@dataclass(frozen=True)
class Verdicts:
    """Each array has one entry a trial. A trial that is neither accepted nor doubtful is rejected."""

    table: DurationTable
    first: Side
    second: Side
    margins: Floats  # of the scores over the calibration's thresholds
    allowances: Floats  # for what the two recordings share

    @classmethod
    def of(cls, table: DurationTable, scores: Floats, first: Side, second: Side, rate: float) -> "Verdicts":
        spreads = table.spreads(first.seconds, second.seconds)
        margins = scores - table.thresholds(first.seconds, second.seconds, rate)
        margins -= np.minimum(first.deviations.reserve, second.deviations.reserve) * spreads
        allowances = first.deviations.allowance(second.deviations) * spreads
        return cls(table, first, second, margins, allowances)

    @property
    def doubtful(self) -> Bools:
        """A recording is unlike the calibration's, or what the two share could explain a score that would accept."""
        explained = (self.margins > 0) & (self.margins <= self.allowances)
        return np.asarray(self.first.deviations.far | self.second.deviations.far | explained)

    @property
    def accepted(self) -> Bools:
        return np.asarray((self.margins > 0) & ~self.doubtful)

    def ratios(self, scores: Floats) -> Floats:
        """Log-likelihood ratios. Evidence for one speaker takes no credit for what the recordings share."""
        seconds = self.first.seconds, self.second.seconds
        whole, discounted = (self.table.ratios(each, *seconds) for each in (scores, scores - self.allowances))
        return np.asarray(np.maximum(discounted, np.minimum(whole, 0)))
