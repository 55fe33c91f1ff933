"""EER, minDCF and the DET curve. Tied scores form one operating point, so order never matters."""

import numpy as np

from bagvox.arrays import Bools, Floats, Ints
from bagvox.evaluation.cost import Cost
from bagvox.kernels.hulls import hull_figures

USELESS_EER, CLEARLY = 0.4, 0.05


class Ranking:
    """Trials sorted once by score, so that the ROC can be traced under many weightings of people."""

    def __init__(self, scores: Floats, targets: Bools, people: tuple[Ints, Ints] | None = None) -> None:
        """`people` numbers the person on each side of each trial; only resampling needs it."""
        own, others = scores[targets], scores[~targets]
        self._people = 1 + max((int(side.max()) for side in people or ()), default=0)
        if people is None:
            self._own, self._pairs = np.zeros(len(own), np.int32), (np.zeros(len(others), np.int32),) * 2
            own, others = np.sort(own), np.sort(others)
        else:
            left, right = (side.astype(np.int32, copy=False) for side in people)
            first, second = np.argsort(own), np.argsort(others)
            self._own, self._pairs = left[targets][first], (left[~targets][second], right[~targets][second])
            own, others = own[first], others[second]
        # The nontargets and the targets below each distinct target score, and then those up to it.
        distinct = np.concatenate([own[:1], own[1:][own[1:] != own[:-1]]])
        self._steps = np.zeros((2 * len(distinct) + 2, 2), int)
        for column, each in enumerate((others, own)):
            below, up_to = each.searchsorted(distinct), each.searchsorted(distinct, "right")
            self._steps[1:-1:2, column], self._steps[2:-1:2, column], self._steps[-1, column] = below, up_to, len(each)

    def curve(self) -> tuple[Floats, Floats]:
        """The miss and false-accept rates at every bend of the ROC, from the lowest threshold up."""
        points = self._steps[np.r_[True, np.diff(self._steps, axis=0).any(axis=1)]]
        upright = np.diff(points[:, 0]) == 0
        rejected, missed = points[np.r_[True, ~(upright[:-1] & upright[1:]), True]].T
        return missed / missed[-1], 1 - rejected / rejected[-1]

    def figures(self, cost: Cost) -> tuple[float, ...]:
        """The EER of the ROC's convex hull, as a fraction, the normalised minDCF, and minCllr."""
        return tuple(self.resampled(cost, np.ones((1, self._people), np.int16)).ravel().tolist())

    def resampled(self, cost: Cost, copies: Ints) -> Floats:
        """The figures [3, rows of `copies`]; NaN where one kind of trial is absent.

        With person p present `copies[row, p]` times, a target trial counts that often, and a nontarget trial
        once for each pairing of its two people's copies.
        """
        # The hull can turn only below a target, with a nontarget since the last such turn.
        below, turns = self._steps[1::2], np.ones(len(self._steps) // 2, bool)
        turns[1:-1] = below[1:-1, 0] > below[:-2, 0]
        corners = below[turns]
        return hull_figures(self._own, self._pairs, corners, copies, cost.weights())


def negated(scores: Floats) -> Floats:
    """A trial without speech stays the lowest."""
    return np.where(np.isneginf(scores), scores, -scores)


def eer_if_reversed(scores: Floats, targets: Bools, eer: float) -> float | None:
    """The EER of the negated scores, if that shows that they run the wrong way, as distances do. Both are fractions."""
    other = Ranking(negated(scores), targets).figures(Cost())[0] if eer > USELESS_EER else eer
    return other if other < eer - CLEARLY else None
