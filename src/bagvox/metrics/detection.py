"""EER, minDCF and the DET curve. Tied scores form one operating point, so order never matters."""

import numpy as np

from bagvox.arrays import Bools, Floats, Ints
from bagvox.kernels.lanes import kernel
from bagvox.metrics.cost import Cost

USELESS_EER, CLEARLY = 0.4, 0.05


class Ranking:
    """Trials sorted once by score, so that the ROC can be traced under many weightings of people."""

    def __init__(self, scores: Floats, targets: Bools, people: tuple[Ints, Ints] | None = None) -> None:
        """`people` numbers the person on each side of each trial; only resampling needs it."""
        order = np.argsort(scores)
        self._targets = targets[order]
        nobody = np.zeros(len(scores), np.int32)
        self._left, self._right = (side[order].astype(np.int32, copy=False) for side in people or (nobody, nobody))
        ranked = scores[order]
        self._ends = np.r_[np.flatnonzero(ranked[1:] != ranked[:-1]) + 1, len(ranked)]  # of groups of ties
        starts = np.r_[0, self._ends[:-1]]
        self._has_target = np.logical_or.reduceat(self._targets, starts)
        self._has_nontarget = np.logical_or.reduceat(~self._targets, starts)

    def curve(self) -> tuple[Floats, Floats]:
        """The miss and false-accept rates at every bend of the ROC, from the lowest threshold up."""
        alone = self._has_target.astype(np.int8) - self._has_nontarget  # 0 for a group that holds both kinds
        straight = (alone[:-1] == alone[1:]) & (alone[1:] != 0)
        bends = self._ends[np.r_[~straight, True]]
        missed = np.r_[0, np.cumsum(self._targets)[bends - 1]]
        rejected = np.r_[0, bends] - missed
        return missed / missed[-1], 1 - rejected / rejected[-1]

    def figures(self, cost: Cost) -> tuple[float, ...]:
        """The EER of the ROC's convex hull, as a fraction, the normalised minDCF, and minCllr."""
        once = np.ones((1, max(self._left.max(), self._right.max()) + 1), np.int16)
        return tuple(self.resampled(cost, once).ravel().tolist())

    def resampled(self, cost: Cost, copies: Ints) -> Floats:
        """The figures [3, rows of `copies`]; NaN where one kind of trial is absent.

        With person p present `copies[row, p]` times, a target trial counts that often, and a nontarget trial
        once for each pairing of its two people's copies.
        """
        # The hull can turn only between a group that holds a nontarget and one that holds a target.
        corners = self._ends[np.r_[self._has_nontarget[:-1] & self._has_target[1:], True]]
        return _hull_figures(self._targets, self._left, self._right, corners, copies, cost.weights())


def negated(scores: Floats) -> Floats:
    """A trial without speech stays the lowest."""
    return np.where(np.isneginf(scores), scores, -scores)


def eer_if_reversed(scores: Floats, targets: Bools, eer: float) -> float | None:
    """The EER of the negated scores, if that shows that they run the wrong way, as distances do. Both are fractions."""
    other = Ranking(negated(scores), targets).figures(Cost())[0] if eer > USELESS_EER else eer
    return other if other < eer - CLEARLY else None


@kernel
def _hull_figures(
    targets: Bools, left: Ints, right: Ints, corners: Ints, resamples: Ints, weights: tuple[float, float]
) -> Floats:
    figures = np.full((3, len(resamples)), np.nan)
    eers, costs, cllrs = figures[0], figures[1], figures[2]
    xs, ys = np.zeros(len(corners) + 1), np.zeros(len(corners) + 1)
    for row in range(len(resamples)):
        # A monotone chain through the points (x nontargets rejected, y targets missed).
        copies, size, start, x, y = resamples[row], 1, 0, 0, 0
        for corner in corners:
            for trial in range(start, corner):
                if targets[trial]:
                    y += copies[left[trial]]
                else:
                    x += copies[left[trial]] * copies[right[trial]]
            start = corner
            while size > 1:
                run, rise = xs[size - 1] - xs[size - 2], ys[size - 1] - ys[size - 2]
                if run * (y - ys[size - 2]) > rise * (x - xs[size - 2]):
                    break
                size -= 1
            xs[size], ys[size] = x, y
            size += 1
        if not x or not y:
            continue
        costs[row], cllrs[row], last_miss, last_gap = weights[1], 0.0, 0.0, -1.0
        for vertex in range(1, size):
            miss, accept = ys[vertex] / y, 1 - xs[vertex] / x
            costs[row] = min(costs[row], weights[0] * miss + weights[1] * accept)
            if last_gap < 0 <= miss - accept:
                eers[row] = last_miss + (miss - last_miss) * last_gap / (last_gap - (miss - accept))
            # Along one edge, the best likelihood ratio is the ratio of the two kinds' shares in it.
            own, other = miss - last_miss, (xs[vertex] - xs[vertex - 1]) / x
            if own and other:
                cllrs[row] += (own * np.log2(1 + other / own) + other * np.log2(1 + own / other)) / 2
            last_miss, last_gap = miss, miss - accept
    return figures
