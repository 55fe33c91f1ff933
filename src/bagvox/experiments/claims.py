"""Judging a paper's claim by the interval of a paired difference."""

from typing import Literal

from bagvox.evaluation.evaluator import SAME_WITHIN, verdict
from bagvox.metrics.intervals import Estimate
from bagvox.report.sections import Cell, Claim, Figure
from bagvox.report.summary import CHANGE, RATE

Expected = Literal["helps", "hurts", "same"]
WORDS_ONLY = "in words only"


def cell(estimate: Estimate, spec: str = RATE) -> Figure:
    return Figure(estimate.value, estimate.interval(), spec)


def change_cells(difference: Estimate, lower_is_better: bool) -> list[Cell]:
    return [cell(difference, CHANGE), verdict(difference, lower_is_better)]


def judge(
    source: str,
    claim: str,
    measure: str,
    difference: Estimate,
    expected: Expected,
    *,
    lower_is_better: bool,
    published: tuple[float, float] | None = None,
) -> Claim:
    """`published` is the paper's figure before and after the change, where it gives them."""
    low, high = difference.interval()
    found = verdict(difference, lower_is_better)
    if expected == "same":
        holds, fails = max(-low, high) <= SAME_WITHIN, max(low, -high) > SAME_WITHIN
    else:
        holds, fails = found == expected, found not in (expected, "cannot tell")
    outcome = "holds" if holds else "does not hold" if fails else "is not settled"
    stated = WORDS_ONLY
    if published:
        change = published[1] - published[0]
        stated = f"{published[0]:g} to {published[1]:g} ({change:+.1f})"
        if not low <= change <= high and not fails:
            outcome = "holds, but not at the published size" if holds else "does not hold at the published size"
    return Claim(source, claim, stated, measure, cell(difference, CHANGE), found, outcome)
