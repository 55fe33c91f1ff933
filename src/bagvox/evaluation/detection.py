"""EER, minDCF and the DET curve. Tied scores form one operating point, so the order of trials never matters."""

from typing import NamedTuple

import numpy as np

from bagvox.arrays import Bools, Floats, Ints
from bagvox.evaluation.cost import Cost
from bagvox.kernels.hulls import hull_figures

USELESS_EER = 0.4  # above this, the scores may run the wrong way
CLEAR_GAIN = 0.05  # they do, if negating them lowers the EER by more than this


class DetectionFigures(NamedTuple):
    """The figures that come from the convex hull of the ROC."""

    eer: float  # as a fraction
    min_dcf: float  # normalised
    min_cllr: float


class Ranking:
    """Trials sorted once by score, so that the ROC can be traced under many weightings of people."""

    def __init__(self, scores: Floats, targets: Bools, people: tuple[Ints, Ints] | None = None) -> None:
        """`people` numbers the person on each side of each trial; only resampling needs it."""
        target_scores = scores[targets]
        nontarget_scores = scores[~targets]
        if people is None:
            self._people = 1
            self._speakers = np.zeros(len(target_scores), np.int32)
            nobody = np.zeros(len(nontarget_scores), np.int32)
            self._pairs = (nobody, nobody)
            self._steps = _roc_steps(np.sort(target_scores), np.sort(nontarget_scores))
        else:
            model_people = people[0].astype(np.int32, copy=False)
            test_people = people[1].astype(np.int32, copy=False)
            target_order = np.argsort(target_scores)
            nontarget_order = np.argsort(nontarget_scores)
            self._people = 1 + int(max(model_people.max(), test_people.max()))
            self._speakers = model_people[targets][target_order]
            self._pairs = (model_people[~targets][nontarget_order], test_people[~targets][nontarget_order])
            self._steps = _roc_steps(target_scores[target_order], nontarget_scores[nontarget_order])

    def curve(self) -> tuple[Floats, Floats]:
        """Return the miss and false-accept rates at every bend of the ROC, from the lowest threshold up."""
        moves = np.diff(self._steps, axis=0).any(axis=1)
        points = self._steps[np.r_[True, moves]]
        upright = np.diff(points[:, 0]) == 0
        bends = np.r_[True, ~(upright[:-1] & upright[1:]), True]
        rejected, missed = points[bends].T
        return missed / missed[-1], 1 - rejected / rejected[-1]

    def figures(self, cost: Cost) -> DetectionFigures:
        """Return the figures of the trials as they are, with every person counted once."""
        everyone_once = np.ones((1, self._people), np.int16)
        return DetectionFigures(*self.resampled(cost, everyone_once).ravel().tolist())

    def resampled(self, cost: Cost, copies: Ints) -> Floats:
        """Return the EER, minDCF and minCllr [3, resamples]. They are NaN where one kind of trial is absent.

        With person p present `copies[resample, p]` times, a target trial counts that often, and a nontarget trial
        once for each pairing of its two people's copies.
        """
        # The hull can turn only below a target, with a nontarget since the last such turn.
        below = self._steps[1::2]  # the threshold just below each distinct target score, and then the last of all
        rejected_nontargets = below[:, 0]
        turns = np.ones(len(below), bool)
        turns[1:-1] = np.diff(rejected_nontargets[:-1]) > 0
        return hull_figures(self._speakers, self._pairs, below[turns], copies, cost.weights())


def _roc_steps(target_scores: Floats, nontarget_scores: Floats) -> Ints:
    """From sorted scores, count the nontargets and the targets [thresholds, 2] that each threshold rejects.

    The first threshold rejects nothing, and the last everything. Between them are two for each distinct target
    score: one that rejects the scores below it, and one that rejects those equal to it too.
    """
    is_new = target_scores[1:] != target_scores[:-1]
    distinct = np.concatenate([target_scores[:1], target_scores[1:][is_new]])
    steps = np.zeros((2 * len(distinct) + 2, 2), int)
    for column, scores in enumerate((nontarget_scores, target_scores)):
        steps[1:-1:2, column] = scores.searchsorted(distinct)
        steps[2:-1:2, column] = scores.searchsorted(distinct, "right")
        steps[-1, column] = len(scores)
    return steps


def negated(scores: Floats) -> Floats:
    """Turn the scores round. A trial without speech keeps the lowest score."""
    return np.where(np.isneginf(scores), scores, -scores)


def eer_if_reversed(scores: Floats, targets: Bools, eer: float) -> float | None:
    """Return the EER of the negated scores, if it shows that they run the wrong way, as distances do.

    `eer` is that of the scores as they are. Both are fractions.
    """
    if eer > USELESS_EER:
        negated_eer = Ranking(negated(scores), targets).figures(Cost()).eer
        if negated_eer < eer - CLEAR_GAIN:
            return negated_eer
    return None
