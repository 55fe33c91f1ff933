"""The rule that turns scores into decisions. New audio and the held-out figures both go through it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.recogniser.durations import DurationTable
from bagvox.recogniser.guard import Deviations
from bagvox.recogniser.store_evidence import store_evidence

FEW = 5  # of a recording's comparisons, so many may be of voices that share something, before their scores show it


@dataclass(frozen=True)
class TrialSide:
    """One side of some trials: how much speech it has, and how its recording differs from the usual."""

    seconds: Floats  # [trials]
    deviations: Deviations

    def __getitem__(self, rows: Any) -> TrialSide:
        return TrialSide(self.seconds[rows], self.deviations[rows])


@dataclass(frozen=True)
class Verdicts:
    """The outcomes of some trials. A trial that is neither accepted nor doubtful is rejected."""

    table: DurationTable
    first: TrialSide  # the enrolled speech
    second: TrialSide  # the tested speech
    margins: Floats  # [trials]: how far the scores are above their thresholds
    allowances: Floats  # [trials]: how much of a score may be due to what the two recordings share
    rises: Floats  # [trials]: the part of each threshold that is due to the others who are enrolled

    @classmethod
    def of(cls, table: DurationTable, scores: Floats, first: TrialSide, second: TrialSide, rate: float) -> Verdicts:
        """Judge scores [trials] one by one, at a false-accept rate in percent."""
        spreads = table.spreads(first.seconds, second.seconds)
        margins = scores - table.thresholds(first.seconds, second.seconds, rate)
        margins -= np.minimum(first.deviations.reserve, second.deviations.reserve) * spreads
        allowances = first.deviations.allowance(second.deviations) * spreads
        return cls(table, first, second, margins, allowances, np.zeros(len(scores)))

    @classmethod
    def of_gallery(
        cls, table: DurationTable, scores: Floats, first: TrialSide, second: TrialSide, rate: float, talkers: int = 1
    ) -> Verdicts:
        """Judge the scores of one of so many `talkers` against everyone who is enrolled, each at this rate.

        A score must pass two thresholds. One is for this rate, and rises with the others' scores. The other is for one
        of a few comparisons, with a lone comparison's caution, whose reserve fades as there are more others to go by.
        """
        among_few = cls.of(table, scores, first, second, rate * max(talkers * len(scores) / FEW, 1))
        if len(scores) == 1 and talkers <= FEW:
            return among_few

        def margins_at(percent: float) -> Floats:
            return np.asarray(scores - table.thresholds(first.seconds, second.seconds, percent))

        spreads = table.spreads(first.seconds, second.seconds)
        plain = margins_at(rate)
        evidence = store_evidence(plain, margins_at, spreads)
        rises = evidence.rise * spreads
        reserves = np.minimum(first.deviations.reserve, second.deviations.reserve) * spreads
        few_margins = among_few.margins + evidence.trust * reserves
        margins = np.minimum(plain - rises, few_margins)
        allowances = np.maximum(among_few.allowances - (few_margins - margins), 0)
        return cls(table, first, second, margins, allowances, rises)

    @property
    def doubtful(self) -> Bools:
        """The trials that get no decision.

        Either a recording is unlike the calibration's, or what the two share could explain a score that would accept.
        """
        explained = (self.margins > 0) & (self.margins <= self.allowances)
        return np.asarray(self.first.deviations.far | self.second.deviations.far | explained)

    @property
    def accepted(self) -> Bools:
        """The trials whose scores are above their thresholds, and not in doubt."""
        return np.asarray((self.margins > 0) & ~self.doubtful)

    def ratios(self, scores: Floats) -> Floats:
        """Turn scores [trials] into log-likelihood ratios.

        Evidence for one speaker takes no credit for what the recordings share, but that discount never turns it into
        evidence for two.
        """
        whole = self.table.ratios(scores, self.first.seconds, self.second.seconds)
        discounted = self.table.ratios(scores - self.allowances, self.first.seconds, self.second.seconds)
        return np.asarray(np.maximum(discounted, np.minimum(whole, 0)))
