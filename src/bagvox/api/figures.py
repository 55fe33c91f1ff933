"""Figures of scores and their labels, as the recipe computes them. `bagvox evaluate` adds intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bagvox.arrays import Bools, Floats
from bagvox.errors import require
from bagvox.evaluation.cost import Cost, log_losses
from bagvox.evaluation.detection import Ranking
from bagvox.trials.layouts import LABELS
from bagvox.trials.trial_list import as_loaded

# What each label means: 1 for a target, and 0 for a nontarget. True and False are the same keys as 1 and 0.
MEANINGS: dict[object, int] = dict([(1, 1), (0, 0), (-1, 0), *LABELS.items()])


class DetPoints(NamedTuple):
    """Rates in percent at each bend of the curve, from the lowest threshold up."""

    false_accept: Floats
    miss: Floats


def eer(scores: ArrayLike, labels: ArrayLike) -> float:
    """The equal error rate of the ROC's convex hull, in percent. A label is true, 1 or "target" for a target."""
    return 100 * _ranking(scores, labels).figures(Cost()).eer


def min_dcf(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    p_target: float = Cost.p_target,
    c_miss: float = Cost.c_miss,
    c_fa: float = Cost.c_fa,
) -> float:
    """The least detection cost at any threshold, where 1 is the cost of the better fixed answer."""
    return _ranking(scores, labels).figures(Cost(c_miss, c_fa, p_target)).min_dcf


def det_points(scores: ArrayLike, labels: ArrayLike) -> DetPoints:
    """The points of the DET curve, for a plot of your own."""
    miss, false_accept = _ranking(scores, labels).curve()
    return DetPoints(100 * false_accept, 100 * miss)


def cllr(llrs: ArrayLike, labels: ArrayLike) -> float:
    """The cost in bits of natural-log likelihood ratios. Ratios that are all zero cost 1."""
    ratios, targets = _checked(llrs, labels)
    losses = log_losses(ratios, targets)
    return float(losses[targets].mean() + losses[~targets].mean()) / 2


def _ranking(scores: ArrayLike, labels: ArrayLike) -> Ranking:
    return Ranking(*_checked(scores, labels))


def _checked(scores: ArrayLike, labels: ArrayLike) -> tuple[Floats, Bools]:
    """Return the scores, and which of them are of targets, as flat arrays. Refuse what cannot be evaluated."""
    values = np.asarray(scores, np.float64)
    given = np.asarray(labels)
    require(values.shape == given.shape, f"the scores have the shape {values.shape}, and the labels {given.shape}")
    require(not np.isnan(values).any(), "some scores are NaN")

    distinct, label_index = np.unique(given.ravel(), return_inverse=True)
    meanings = [MEANINGS.get(label) for label in distinct.tolist()]
    unknown = f"labels must be true or false, 1 or 0, or 'target' or 'nontarget'; found {distinct[:5]}"
    require(None not in meanings, unknown)
    require(len(set(meanings)) == 2, "the labels need both targets and nontargets")
    return as_loaded(values.ravel()), np.array(meanings, bool)[label_index]
