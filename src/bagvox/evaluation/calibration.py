"""From scores to log-likelihood ratios: logistic regression, with bounds on what it may claim."""

from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Bools, Floats, Ints

FIT_TRIALS = 3000  # a fit uses about this many target trials, and as many nontarget trials


@dataclass(frozen=True)
class Calibration:
    """A weighted sum z of the systems' scores becomes log((e^z + e^lower) / (1 + e^(z - upper))).

    That is z between the bounds, and levels off at them. It is the right ratio if a few target trials look just
    like nontargets, as a person with a cold does, and a few nontargets just like targets.
    """

    weights: list[float]
    offset: float
    lower: float
    upper: float

    def __call__(self, scores: Floats) -> Floats:
        """Return natural-log likelihood ratios for scores [trials, systems]. A trial without speech gets the lowest."""
        return _levelled(self.unbounded(scores), self.lower, self.upper)

    def unbounded(self, scores: Floats) -> Floats:
        """Return the weighted sum z. It is minus infinity for a trial without speech."""
        finite = np.isfinite(scores)
        linear = np.where(finite, scores, 0) @ self.weights + self.offset
        return np.where(finite.all(axis=1), linear, -np.inf)


def _levelled(linear: Floats, lower: float, upper: float) -> Floats:
    return np.asarray(np.logaddexp(linear, lower) - np.logaddexp(0, linear - upper))


def ratio_limits(target_people: int, nontarget_pairs: int) -> tuple[float, float]:
    """Return the lowest and the highest log-likelihood ratio that so many people can support.

    One more person than those seen might have had only misleading target trials, and one more pair of people only
    misleading nontarget trials.
    """
    return float(-np.log(target_people + 1)), float(np.log(nontarget_pairs + 1))


def fit_calibration(scores: Floats, targets: Bools, target_people: int, nontarget_pairs: int) -> Calibration:
    """Find the calibration of scores [trials, systems] with the least Cllr.

    Its bounds are learnt too, and stay within the `ratio_limits`.
    """
    from scipy.optimize import minimize

    centre = (scores[targets].mean(axis=0) + scores[~targets].mean(axis=0)) / 2
    scale = np.sqrt((scores[targets].var(axis=0) + scores[~targets].var(axis=0)) / 2)
    scale = np.where(scale > 0, scale, np.maximum(scores.std(axis=0), 1e-12))
    standardised = (scores - centre) / scale
    target_scores = standardised[targets]
    nontarget_scores = standardised[~targets]

    target_points, target_masses = _thinned(target_scores, sign=1)
    nontarget_points, nontarget_masses = _thinned(nontarget_scores, sign=-1)
    loss = _Loss(
        points=np.concatenate([target_points, nontarget_points]),
        masses=np.concatenate([target_masses, nontarget_masses]),
        signs=np.repeat([1, -1], [len(target_points), len(nontarget_points)]),
        ridge=0.01 / target_people,
    )

    lowest, highest = ratio_limits(target_people, nontarget_pairs)
    systems = scores.shape[1]
    separation = target_scores.mean(axis=0) - nontarget_scores.mean(axis=0)
    start = np.r_[separation.clip(-3, 3) / systems, 0, lowest, highest]
    limits = [(None, None)] * (systems + 1) + [(lowest, -0.1), (0.1, highest)]
    best = minimize(loss.with_gradient, start, jac=True, method="L-BFGS-B", bounds=limits).x

    weights = best[:-3] / scale
    offset, lower, upper = best[-3:]
    return Calibration(weights.tolist(), float(offset - weights @ centre), float(lower), float(upper))


@dataclass(frozen=True)
class _Loss:
    """The log loss of a calibration on weighted trials."""

    points: Floats  # standardised scores [trials, systems]
    masses: Floats  # the weight of each trial
    signs: Ints  # 1 for a target trial, and -1 for a nontarget trial
    ridge: float  # keeps the slope finite when targets and nontargets do not overlap

    def with_gradient(self, parameters: Floats) -> tuple[float, Floats]:
        """The parameters are a weight for each system, the offset, the lower bound and the upper bound."""
        from scipy.special import expit

        weights = parameters[:-3]
        offset, lower, upper = parameters[-3:]
        linear = self.points @ weights + offset
        margins = self.signs * _levelled(linear, lower, upper)
        loss = self.masses @ np.logaddexp(0, -margins) + self.ridge * (weights @ weights) / 2

        by_ratio = -self.signs * self.masses * expit(-margins)
        at_lower = expit(lower - linear)
        at_upper = expit(linear - upper)
        by_linear = by_ratio * (1 - at_lower - at_upper)
        by_weights = by_linear @ self.points + self.ridge * weights
        return float(loss), np.r_[by_weights, by_linear.sum(), by_ratio @ at_lower, by_ratio @ at_upper]


def _thinned(scores: Floats, sign: int) -> tuple[Floats, Floats]:
    """Keep the hardest trials of one kind and evenly spaced ones of the rest, with weights that sum to a half.

    `sign` is 1 for target trials, whose lowest scores are the hardest, and -1 for nontarget trials.
    """
    ranked = scores[np.argsort(sign * scores.sum(axis=1))]
    hard = ranked[: FIT_TRIALS // 2]
    easy = ranked[FIT_TRIALS // 2 :]
    step = len(easy) // FIT_TRIALS * 2 + 1
    picked = easy[step // 2 :: step]
    masses = np.r_[np.ones(len(hard)), np.full(len(picked), len(easy) / max(len(picked), 1))]
    return np.concatenate([hard, picked]), masses / (2 * len(scores))
