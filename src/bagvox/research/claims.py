"""Judging a paper's claim by the interval of a paired difference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bagvox.evaluation.evaluator import SAME_WITHIN, people_to_settle, verdict
from bagvox.evaluation.intervals import Estimate
from bagvox.report.sections import Cell, Claim, Figure, Verdict
from bagvox.report.summary import CHANGE, RATE

Expected = Literal["helps", "hurts", "same"]
UNSETTLED = "cannot tell"


def cell(estimate: Estimate, spec: str = RATE) -> Figure:
    return Figure(estimate.value, estimate.interval(), spec)


@dataclass(frozen=True)
class Yardstick:
    name: str
    lower_is_better: bool

    def cells(self, own: Estimate, *baselines: Estimate) -> list[Cell]:
        """The figure, and then its change from each baseline with a verdict."""
        row: list[Cell] = [cell(own)]
        for each in baselines:
            row += [cell(own - each, CHANGE), self.verdict(own - each)]
        return row

    def verdict(self, change: Estimate) -> Verdict:
        return Verdict(verdict(change, self.lower_is_better), people_to_settle(change))

    def judge(
        self, source: str, claim: str, compared: str, change: Estimate, expected: Expected, paper: Sequence[float] = ()
    ) -> Claim:
        """`paper` is its figure before and after the change, where it gives them."""
        (low, high), found = change.interval(), verdict(change, self.lower_is_better)
        if expected == "same":
            holds, fails = max(-low, high) <= SAME_WITHIN, max(low, -high) > SAME_WITHIN
        else:
            holds, fails = found == expected, found not in (expected, "cannot tell")
        outcome = "holds" if holds else "does not hold" if fails else UNSETTLED
        stated = f"{paper[0]:g} to {paper[1]:g} ({paper[1] - paper[0]:+.1f})" if paper else "in words only"
        if paper and not low <= paper[1] - paper[0] <= high and not fails:
            outcome = "holds, but not at the published size" if holds else "does not hold at the published size"
        people = people_to_settle(change) if outcome == UNSETTLED else None
        return Claim(source, claim, stated, f"{self.name}: {compared}", cell(change, CHANGE), outcome, people)


EER, IDENTIFIED = Yardstick("EER", lower_is_better=True), Yardstick("Identified", lower_is_better=False)
