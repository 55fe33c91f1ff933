"""From scores to log-likelihood ratios: logistic regression, with bounds on what it may claim."""

from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Bools, Floats

FIT_TRIALS = 3000  # of each kind, about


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
        """Natural-log likelihood ratios of scores [trials, systems]. A trial without speech gets the lowest."""
        linear = self.unbounded(scores)
        return np.asarray(np.logaddexp(linear, self.lower) - np.logaddexp(0, linear - self.upper))

    def unbounded(self, scores: Floats) -> Floats:
        """The weighted sum z. It is minus infinity for a trial without speech."""
        linear = np.where(np.isfinite(scores), scores, 0) @ self.weights + self.offset
        return np.where(np.isfinite(scores).all(axis=1), linear, -np.inf)


def ratio_limits(target_people: int, nontarget_pairs: int) -> tuple[float, float]:
    """The lowest and the highest log-likelihood ratio that so many people can support.

    One more person than those seen might have had only misleading target trials, and one more pair of people only
    misleading nontarget trials.
    """
    return float(-np.log(target_people + 1)), float(np.log(nontarget_pairs + 1))


def fit_calibration(scores: Floats, targets: Bools, target_people: int, nontarget_pairs: int) -> Calibration:
    """Minimise Cllr, learning the bounds too. They stay within the `ratio_limits`."""
    from scipy.optimize import minimize
    from scipy.special import expit

    centre = (scores[targets].mean(axis=0) + scores[~targets].mean(axis=0)) / 2
    scale = np.sqrt((scores[targets].var(axis=0) + scores[~targets].var(axis=0)) / 2)
    scale = np.where(scale > 0, scale, np.maximum(scores.std(axis=0), 1e-12))
    standard = (scores - centre) / scale
    kinds = [_thinned(standard[targets], hardest_first=1), _thinned(standard[~targets], hardest_first=-1)]
    points, masses = (np.concatenate(parts) for parts in zip(*kinds, strict=True))
    signs = np.repeat([1, -1], [len(rows) for rows, _ in kinds])
    ridge = 0.01 / target_people  # keeps the slope finite when the two kinds do not overlap

    def loss(parameters: Floats) -> tuple[float, Floats]:
        weights, (offset, lower, upper) = parameters[:-3], parameters[-3:]
        linear = points @ weights + offset
        margins = signs * (np.logaddexp(linear, lower) - np.logaddexp(0, linear - upper))
        pull, at_lower, at_upper = -signs * masses * expit(-margins), expit(lower - linear), expit(linear - upper)
        through = pull * (1 - at_lower - at_upper)
        gradient = np.r_[through @ points + ridge * weights, through.sum(), pull @ at_lower, pull @ at_upper]
        return masses @ np.logaddexp(0, -margins) + ridge * (weights @ weights) / 2, gradient

    least, most = ratio_limits(target_people, nontarget_pairs)
    systems = scores.shape[1]
    start = np.r_[
        (standard[targets].mean(axis=0) - standard[~targets].mean(axis=0)).clip(-3, 3) / systems, 0, least, most
    ]
    limits = [(None, None)] * (systems + 1) + [(least, -0.1), (0.1, most)]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=limits).x
    weights = best[:-3] / scale
    return Calibration(weights.tolist(), float(best[-3] - weights @ centre), float(best[-2]), float(best[-1]))


def _thinned(rows: Floats, hardest_first: int) -> tuple[Floats, Floats]:
    """The hardest rows of one kind and evenly spaced ones of the rest, with weights that sum to a half."""
    ranked = rows[np.argsort(hardest_first * rows.sum(axis=1))]
    hard, rest = ranked[: FIT_TRIALS // 2], ranked[FIT_TRIALS // 2 :]
    step = len(rest) // FIT_TRIALS * 2 + 1
    picked = rest[step // 2 :: step]
    masses = np.r_[np.ones(len(hard)), np.full(len(picked), len(rest) / max(len(picked), 1))]
    return np.concatenate([hard, picked]), masses / (2 * len(rows))
