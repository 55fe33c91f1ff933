"""Judging a paper's claim by the interval of a paired difference."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from bagvox.evaluation.evaluator import SAME_WITHIN, people_to_settle, verdict
from bagvox.evaluation.intervals import Estimate
from bagvox.report.sections import Cell, Claim, Figure, Verdict
from bagvox.report.summary import CHANGE, RATE

Expected = Literal["helps", "hurts", "same"]  # what a claim says of a change

# The outcomes of a claim.
HOLDS = "holds"
FAILS = "does not hold"
UNSETTLED = "cannot tell"


class Published(NamedTuple):
    """A paper's figure before and after a change."""

    before: float
    after: float

    @property
    def change(self) -> float:
        return self.after - self.before

    def __str__(self) -> str:
        return f"{self.before:g} to {self.after:g} ({self.change:+.1f})"


def cell(estimate: Estimate, spec: str = RATE) -> Figure:
    """Make a table's cell that shows an estimate and its interval, in the number format `spec`."""
    return Figure(estimate.value, estimate.interval(), spec)


@dataclass(frozen=True)
class Yardstick:
    """A measure by which systems are compared, and the direction in which it improves."""

    name: str
    lower_is_better: bool

    def cells(self, estimate: Estimate, *baselines: Estimate) -> list[Cell]:
        """Make the cells of a table's row: the estimate, and then its `changes` from the baselines."""
        return [cell(estimate), *self.changes(estimate, *baselines)]

    def changes(self, estimate: Estimate, *baselines: Estimate) -> list[Cell]:
        """Make two cells for each baseline: the paired change from it, and the verdict on that change."""
        cells: list[Cell] = []
        for baseline in baselines:
            change = estimate - baseline
            cells.append(cell(change, CHANGE))
            cells.append(Verdict(verdict(change, self.lower_is_better), people_to_settle(change)))
        return cells

    def judge(
        self,
        source: str,
        claim: str,
        compared: str,
        change: Estimate,
        expected: Expected,
        paper: Published | None = None,
    ) -> Claim:
        """Say whether the measured `change` bears a claim out, and whether it does so at the size in the `paper`.

        `source` is the claim's place in the paper, and `compared` says in words what was subtracted from what.
        """
        outcome = self._outcome(change, expected)
        low, high = change.interval()
        if paper and not low <= paper.change <= high:
            if outcome == HOLDS:
                outcome = "holds, but not at the published size"
            elif outcome == UNSETTLED:
                outcome = "does not hold at the published size"
        published = str(paper) if paper else "in words only"
        people = people_to_settle(change) if outcome == UNSETTLED else None
        return Claim(source, claim, published, f"{self.name}: {compared}", cell(change, CHANGE), outcome, people)

    def _outcome(self, change: Estimate, expected: Expected) -> str:
        """Judge the direction of a change, whatever size the paper gives it."""
        if expected == "same":
            low, high = change.interval()
            if max(-low, high) <= SAME_WITHIN:
                return HOLDS
            if max(low, -high) > SAME_WITHIN:
                return FAILS
            return UNSETTLED
        measured = verdict(change, self.lower_is_better)
        if measured == expected:
            return HOLDS
        if measured == UNSETTLED:
            return UNSETTLED
        return FAILS


EER = Yardstick("EER", lower_is_better=True)
IDENTIFIED = Yardstick("Identified", lower_is_better=False)
