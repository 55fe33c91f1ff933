"""Calibration and thresholds on labelled trials, and how they do on people whom they have not seen."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bagvox.arrays import Bools, Floats, Ints
from bagvox.evaluation.calibration import Calibration, fit_calibration, ratio_limits
from bagvox.evaluation.cost import Cost, EvaluationOptions, log_losses
from bagvox.evaluation.detection import USELESS_EER, Ranking, negated
from bagvox.evaluation.evaluator import entry, operating_points
from bagvox.evaluation.intervals import MIN_PEOPLE, Estimate, resample_people
from bagvox.evaluation.metrics import Entry
from bagvox.evaluation.risk import Pairs, find_pairs, find_thresholds, resampled_sums
from bagvox.evaluation.thresholds import Thresholds, least_cost_threshold
from bagvox.seeds import stream

FOLDS = 5
LEVELLING = 1  # so near to a bound, a log-likelihood ratio has begun to level off


@dataclass(frozen=True)
class Labelled:
    """Trials with their scores, their labels, and the number of the person on each side."""

    scores: Floats  # [trials, systems]
    targets: Bools
    left: Ints  # the person behind each trial's model
    right: Ints  # the person behind each trial's test

    def __getitem__(self, rows: Bools) -> Labelled:
        return Labelled(self.scores[rows], self.targets[rows], self.left[rows], self.right[rows])

    @property
    def spoken(self) -> Bools:
        """Which trials have speech on both sides."""
        return np.asarray(np.isfinite(self.scores).all(axis=1))

    @property
    def has_both_kinds(self) -> bool:
        """Whether the trials with speech include both targets and nontargets."""
        return len(np.unique(self.targets[self.spoken])) == 2

    @cached_property
    def pairs(self) -> Pairs:
        """The pairs of people who meet in the nontarget trials."""
        return find_pairs(self.left[~self.targets], self.right[~self.targets])

    @property
    def target_people(self) -> int:
        """The number of people who have a target trial."""
        return len(np.unique(self.left[self.targets]))

    def calibration(self) -> Calibration:
        """Fit a calibration to the trials that have speech."""
        spoken = self[self.spoken]
        return fit_calibration(spoken.scores, spoken.targets, spoken.target_people, len(spoken.pairs))


class CrossValidation:
    """The folds and the resamples of people, which all the systems on one trial list share."""

    def __init__(self, people: int, options: EvaluationOptions, seed: int) -> None:
        self._options = options
        # An interval can be left out, but a threshold cannot be found without its bound.
        self._threshold_copies = resample_people(people, options.resamples or EvaluationOptions.resamples, seed)
        self._copies = self._threshold_copies[: options.resamples]
        self._order = stream(seed, "folds").permutation(people)

    def folds(self, trials: Labelled) -> Ints:
        """Return each person's fold. Those with target trials are dealt out first, so that every fold has its share."""
        has_targets = np.isin(self._order, trials.left[trials.targets])
        dealing_order = np.r_[self._order[has_targets], self._order[~has_targets]]
        return np.argsort(dealing_order) % FOLDS

    @staticmethod
    def splits(folds: Ints, trials: Labelled) -> Iterator[tuple[Bools, Bools]]:
        """For each pair of folds, yield the people who may be trained on, and the trials between those two folds."""
        model_folds = folds[trials.left]
        test_folds = folds[trials.right]
        lower = np.minimum(model_folds, test_folds)
        higher = np.maximum(model_folds, test_folds)
        for first, second in itertools.combinations_with_replacement(range(FOLDS), 2):
            held_out = (lower == first) & (higher == second)
            if held_out.any():
                yield (folds != first) & (folds != second), held_out

    def held_out_ratios(self, trials: Labelled) -> Floats | None:
        """Return each trial's log-likelihood ratio, from a calibration that saw neither of its people.

        Return None if there are too few people for that.
        """
        if trials.target_people < MIN_PEOPLE:
            return None
        ratios = np.empty(len(trials.targets))
        for usable, held_out in self.splits(self.folds(trials), trials):
            training = trials[usable[trials.left] & usable[trials.right]]
            if not training.has_both_kinds:
                return None
            calibration = training.calibration()
            ratios[held_out] = calibration(trials.scores[held_out])
        return ratios

    def thresholds(self, trials: Labelled) -> Thresholds:
        """Bound the false-accept rate at many thresholds, for trials that have one score each.

        Nontarget trials without speech are left out: they are rejected anyway, and would dilute the risk.
        """
        strangers = trials[trials.spoken & ~trials.targets]
        return find_thresholds(strangers.scores[:, 0], strangers.pairs, self._threshold_copies)

    def means(self, trials: Labelled, values: Floats | Bools, scale: float = 1) -> tuple[Estimate, Estimate]:
        """Return the mean of `values` [trials] over the target trials, and their mean over the nontarget trials.

        A `scale` of 100 makes them rates in percent.
        """
        target_values = values[trials.targets] * scale
        speakers = trials.left[trials.targets]
        people = self._copies.shape[1]
        by_person = np.column_stack([np.bincount(speakers, target_values, people), np.bincount(speakers, None, people)])
        target_sums = self._copies @ by_person.astype(float)

        nontarget_values = values[~trials.targets] * scale
        pairs = trials.pairs
        by_pair = np.column_stack([np.bincount(pairs.of_trial, nontarget_values), np.bincount(pairs.of_trial)])
        nontarget_sums = resampled_sums(self._copies, pairs.first, pairs.second, by_pair.astype(float))

        return (
            _mean(target_values, target_sums, trials.target_people, scale),
            _mean(nontarget_values, nontarget_sums, pairs.people, scale),
        )

    def cost(self, trials: Labelled, values: Floats | Bools, weights: tuple[float, float]) -> Estimate:
        """Return the weighted sum of the mean of `values` over the target trials and over the nontarget trials."""
        targets, nontargets = self.means(trials, values)
        target_weight, nontarget_weight = weights
        value = target_weight * targets.value + nontarget_weight * nontargets.value
        resampled = target_weight * targets.resampled + nontarget_weight * nontargets.resampled
        return Estimate(value, resampled, targets.people, target_weight * targets.step, targets.limits, whole=1)

    def cllr(self, trials: Labelled, ratios: Floats) -> Estimate:
        """Return the cost in bits of log-likelihood ratios [trials]."""
        return self.cost(trials, log_losses(ratios, trials.targets), (0.5, 0.5))

    def figures(self, trials: Labelled, ratios: Floats) -> Entry:
        """Return Cllr and actual DCF of held-out ratios, and minCllr of the scores (for a fusion, of the ratios)."""
        is_fusion = trials.scores.shape[1] > 1
        min_cllr = self._min_cllr(trials, ratios if is_fusion else trials.scores[:, 0])
        actual_costs = []
        used_thresholds = False
        for cost in self._options.costs:
            actual_cost, by_threshold = self._actual_cost(trials, ratios, cost)
            actual_costs.append(actual_cost)
            used_thresholds |= by_threshold

        figures = entry("cllr", self.cllr(trials, ratios))
        figures |= entry("min_cllr", min_cllr)
        figures |= entry("act_dcf", actual_costs[0])
        if used_thresholds:
            figures["act_dcf_by_threshold"] = True
        return figures | operating_points(self._options, "act_dcf", actual_costs)

    def _min_cllr(self, trials: Labelled, scores: Floats) -> Estimate:
        """Return the Cllr of the best calibration. A calibration may turn the scores round, so the best one may too."""
        sides = (trials.left, trials.right)
        cost = self._options.costs[0]
        ranking = Ranking(scores, trials.targets, sides)
        if ranking.figures(cost).eer > USELESS_EER:
            turned = Ranking(negated(scores), trials.targets, sides)
            if turned.figures(cost).min_cllr < ranking.figures(cost).min_cllr:
                ranking = turned
        _, _, resampled = ranking.resampled(cost, self._copies)
        step = 0.5 / trials.targets.sum()
        return Estimate(ranking.figures(cost).min_cllr, resampled, trials.target_people, step, (0, 1), whole=1)

    def _actual_cost(self, trials: Labelled, ratios: Floats, cost: Cost) -> tuple[Estimate, bool]:
        """Return the cost of the decisions that held-out ratios give, and whether a threshold had to stand in for them.

        With few people, the ratios are kept from reaching the odds at which the decision turns, however good the
        scores are. Each trial is then decided by the threshold that costs least on the other people.
        """
        miss_weight, false_accept_weight = cost.weights()
        turning_point = np.log(false_accept_weight / miss_weight)
        accepted = ratios > turning_point
        by_threshold = False
        for usable, held_out in self.splits(self.folds(trials), trials):
            training = trials[usable[trials.left] & usable[trials.right] & trials.spoken]
            lowest, highest = ratio_limits(training.target_people, len(training.pairs))
            if lowest + LEVELLING < turning_point < highest - LEVELLING:
                continue
            calibration = training.calibration()
            training_scores = calibration.unbounded(training.scores)
            threshold = least_cost_threshold(training_scores, training.targets, miss_weight, false_accept_weight)
            accepted[held_out] = calibration.unbounded(trials.scores[held_out]) > threshold
            by_threshold = True
        return self.cost(trials, accepted != trials.targets, cost.weights()), by_threshold

    def decision(self, trials: Labelled, rate: float) -> Entry:
        """Find the threshold, on all the trials, whose upper bound meets a false-accept rate, and count its errors.

        The threshold is None if the data cannot vouch for so low a rate.
        """
        thresholds = self.thresholds(trials)
        decision: Entry = {"asked": rate, "supported": thresholds.supported, "threshold": None}
        if rate >= thresholds.supported:
            threshold = thresholds.at(rate)
            accepted = trials.scores[:, 0] > threshold
            miss, false_accept = self.means(trials, accepted != trials.targets, 100)
            decision["threshold"] = threshold
            decision["bound"] = thresholds.bounds[thresholds.place(rate)]
            decision |= entry("false_accept", false_accept)
            decision |= entry("miss", miss)
        return decision


def _mean(values: Floats, sums: Floats, people: int, scale: float) -> Estimate:
    """`sums` [resamples, 2] has the sum of the values in each resample, and their number."""
    with np.errstate(invalid="ignore"):
        value = float(values.mean())
        resampled = sums[:, 0] / sums[:, 1]
    step = scale / len(values)
    if scale == 100:
        return Estimate(value, resampled, people, step, (0, 100), whole=100)
    return Estimate(value, resampled, people, step, (0, 1000))
