"""Calibration and thresholds on labelled trials, and how they do on people whom they have not seen."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bagvox.arrays import Bools, Floats, Ints
from bagvox.evaluation.calibration import Calibration, fit_calibration, ratio_limits
from bagvox.evaluation.cost import Cost, EvaluationOptions, log_losses
from bagvox.evaluation.detection import USELESS_EER, Ranking, negated
from bagvox.evaluation.evaluator import entry, operating_points
from bagvox.evaluation.intervals import MIN_PEOPLE, Estimate, resample_people
from bagvox.evaluation.risk import find_thresholds, pair_numbers, resampled_sums
from bagvox.evaluation.thresholds import Thresholds, least_cost_threshold
from bagvox.seeds import stream

FOLDS = 5
LEVELLING = 1  # so near to a bound, a log-likelihood ratio has begun to level off


@dataclass(frozen=True)
class Labelled:
    """Trials: the scores [trials, systems], the labels, and the person on each side."""

    scores: Floats
    targets: Bools
    left: Ints
    right: Ints

    def __getitem__(self, rows: Bools) -> "Labelled":
        return Labelled(self.scores[rows], self.targets[rows], self.left[rows], self.right[rows])

    @property
    def spoken(self) -> Bools:
        return np.asarray(np.isfinite(self.scores).all(axis=1))

    @property
    def has_both_kinds(self) -> bool:
        return len(np.unique(self.targets[self.spoken])) == 2

    @cached_property
    def pairs(self) -> tuple[Ints, Ints, Ints]:
        """Of the nontarget trials."""
        return pair_numbers(self.left[~self.targets], self.right[~self.targets])

    @property
    def target_people(self) -> int:
        return len(np.unique(self.left[self.targets]))

    def calibration(self) -> Calibration:
        spoken = self[self.spoken]
        return fit_calibration(spoken.scores, spoken.targets, spoken.target_people, len(spoken.pairs[0]))


class CrossValidation:
    """Holds the folds and the resamples of people, which all the systems on one trial list share."""

    def __init__(self, people: int, options: EvaluationOptions, seed: int) -> None:
        self._options = options
        # An interval can be left out, but a threshold cannot be found without its bound.
        self._threshold_copies = resample_people(people, options.resamples or EvaluationOptions.resamples, seed)
        self._copies = self._threshold_copies[: options.resamples]
        self._order = stream(seed, "folds").permutation(people)

    def folds(self, trials: Labelled) -> Ints:
        """Each person's fold. Those with target trials are dealt out first, so that every fold has its share."""
        with_targets = np.isin(self._order, trials.left[trials.targets])
        return np.argsort(np.r_[self._order[with_targets], self._order[~with_targets]]) % FOLDS

    @staticmethod
    def splits(folds: Ints, trials: Labelled) -> Iterator[tuple[Bools, Bools]]:
        """For each pair of folds: the people who may be trained on, and the trials between those two folds."""
        low, high = (pick(folds[trials.left], folds[trials.right]) for pick in (np.minimum, np.maximum))
        for first, second in itertools.combinations_with_replacement(range(FOLDS), 2):
            if (rows := (low == first) & (high == second)).any():
                yield (folds != first) & (folds != second), rows

    def held_out_ratios(self, trials: Labelled) -> Floats | None:
        """Each trial's log-likelihood ratio from a calibration that saw neither of its people; None if too few."""
        if trials.target_people < MIN_PEOPLE:
            return None
        ratios = np.empty(len(trials.targets))
        for usable, rows in self.splits(self.folds(trials), trials):
            if not (training := trials[usable[trials.left] & usable[trials.right]]).has_both_kinds:
                return None
            ratios[rows] = training.calibration()(trials.scores[rows])
        return ratios

    def thresholds(self, trials: Labelled) -> Thresholds:
        """For trials with one score each. Those without speech are rejected anyway, and do not dilute the risk."""
        counted = trials[trials.spoken | trials.targets]
        return find_thresholds(
            counted.scores[:, 0], counted.targets, counted.left, counted.right, self._threshold_copies
        )

    def means(self, trials: Labelled, values: Floats | Bools, scale: float = 1) -> tuple[Estimate, Estimate]:
        """The mean of a rate or a cost over the target trials, and over the nontarget trials."""
        own, other = values[trials.targets] * scale, values[~trials.targets] * scale
        people, (first, second, pair) = self._copies.shape[1], trials.pairs
        by_person = np.column_stack([np.bincount(trials.left[trials.targets], w, people) for w in (own, None)])
        by_pair = np.column_stack([np.bincount(pair, w) for w in (other, None)]).astype(float)
        sums = self._copies @ by_person.astype(float), resampled_sums(self._copies, first, second, by_pair)
        limits, whole = ((0, 100), 100) if scale == 100 else ((0, 1000), 0)

        def mean(each: Floats, total: Floats, count: int) -> Estimate:
            with np.errstate(invalid="ignore"):
                return Estimate(float(each.mean()), total[:, 0] / total[:, 1], count, scale / len(each), limits, whole)

        return mean(own, sums[0], trials.target_people), mean(other, sums[1], len(np.union1d(first, second)))

    def cost(self, trials: Labelled, values: Floats | Bools, weights: tuple[float, float]) -> Estimate:
        """The weighted sum of those two means."""
        own, other = self.means(trials, values)
        value = weights[0] * own.value + weights[1] * other.value
        resampled = weights[0] * own.resampled + weights[1] * other.resampled
        return Estimate(value, resampled, own.people, weights[0] * own.step, own.limits, 1)

    def cllr(self, trials: Labelled, ratios: Floats) -> Estimate:
        return self.cost(trials, log_losses(ratios, trials.targets), (0.5, 0.5))

    def figures(self, trials: Labelled, ratios: Floats) -> dict[str, Any]:
        """Cllr and actual DCF of held-out ratios, and minCllr of the scores (for a fusion, of the ratios)."""
        scores = trials.scores[:, 0] if trials.scores.shape[1] == 1 else ratios
        sides, cost = (trials.left, trials.right), self._options.costs[0]
        # A calibration may turn the scores round, so the best one may too.
        ranking = Ranking(scores, trials.targets, sides)
        if ranking.figures(cost)[0] > USELESS_EER:
            ranking = min(ranking, Ranking(negated(scores), trials.targets, sides), key=lambda r: r.figures(cost)[2])
        value, resampled = ranking.figures(cost)[2], ranking.resampled(cost, self._copies)[2]
        least = Estimate(value, resampled, trials.target_people, 0.5 / trials.targets.sum(), (0, 1), 1)
        actual, by_threshold = zip(
            *(self._actual_cost(trials, ratios, cost) for cost in self._options.costs), strict=True
        )
        figures = entry("cllr", self.cllr(trials, ratios)) | entry("min_cllr", least) | entry("act_dcf", actual[0])
        if any(by_threshold):
            figures["act_dcf_by_threshold"] = True
        return figures | operating_points(self._options, "act_dcf", actual)

    def _actual_cost(self, trials: Labelled, ratios: Floats, cost: Cost) -> tuple[Estimate, bool]:
        """The cost of the decisions that held-out ratios give, and whether a threshold had to stand in for them.

        With few people, the ratios are kept from reaching the odds at which the decision turns, however good the
        scores are. Each trial is then decided by the threshold that costs least on the other people.
        """
        weights = cost.weights()
        turning_point = np.log(weights[1] / weights[0])
        accepted = ratios > turning_point
        by_threshold = False
        for usable, rows in self.splits(self.folds(trials), trials):
            training = trials[usable[trials.left] & usable[trials.right] & trials.spoken]
            lowest, highest = ratio_limits(training.target_people, len(training.pairs[0]))
            if lowest + LEVELLING < turning_point < highest - LEVELLING:
                continue
            calibration = training.calibration()
            threshold = least_cost_threshold(calibration.unbounded(training.scores), training.targets, *weights)
            accepted[rows] = calibration.unbounded(trials.scores[rows]) > threshold
            by_threshold = True
        return self.cost(trials, accepted != trials.targets, weights), by_threshold

    def decision(self, trials: Labelled, rate: float) -> dict[str, Any]:
        """The threshold on all the trials whose upper bound meets a false-accept rate, and what it costs."""
        table = self.thresholds(trials)
        result: dict[str, Any] = {"asked": rate, "supported": table.supported, "threshold": None}
        if rate >= table.supported:
            threshold = table.at(rate)
            miss, accept = self.means(trials, (trials.scores[:, 0] > threshold) != trials.targets, 100)
            result |= {"threshold": threshold, "bound": table.bounds[table.place(rate)]}
            result |= entry("false_accept", accept) | entry("miss", miss)
        return result
