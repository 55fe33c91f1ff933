"""A simulation with known truth, to measure how often the intervals and the threshold's bound hold it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bagvox.arrays import Floats
from bagvox.evaluation.calibration_figures import label
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.cross_validation import CrossValidation
from bagvox.evaluation.evaluator import Evaluator, Figures
from bagvox.evaluation.intervals import Estimate, mean_estimate
from bagvox.evaluation.people import find_people
from bagvox.seeds import stream
from bagvox.trials.trial_list import Trials, make_trials

MODELS_PER_PERSON = 2
TESTS_PER_PERSON = 10
FALSE_ACCEPT_PERCENT = 1.0  # that the threshold is asked for


class ErrorRates(NamedTuple):
    """The two error rates at each of some thresholds, as fractions."""

    miss: Floats
    false_accept: Floats


@dataclass(frozen=True)
class World:
    """A population, and the scores that two systems give it. Scores are sums of normal effects.

    A target's mean depends on the person; "goats" have a far lower one. A nontarget has effects of its model's person,
    its test's person and the pair. Every trial has noise of its own.
    """

    separation: float  # the mean target score. The mean nontarget score is 0
    person_sd: float  # of a person's mean target score
    goat_share: float = 0
    goat_drop: float = 0
    side_sd: float = 0.35  # of a person's effect on nontargets, on either side of the trial
    pair_sd: float = 0.5
    noise_sd: float = 0.7
    second_sd: float = 0.3  # the second system adds effects of this size, by person and by trial,
    second_gain: float = 0.3  # and raises its targets by this much

    def draw(self, trials: Trials, people: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Draw a fresh sample of people, and return the scores [trials] of the first system and of the second."""
        model_person = trials.model_index // MODELS_PER_PERSON
        test_person = trials.test_index // TESTS_PER_PERSON
        is_target = model_person == test_person

        target_means = rng.normal(self.separation, self.person_sd, people)
        target_means -= self.goat_drop * (rng.random(people) < self.goat_share)
        pair_effects = rng.normal(0, self.pair_sd, (people, people))
        side_effects = rng.normal(0, self.side_sd, people)
        pairs = (np.minimum(model_person, test_person), np.maximum(model_person, test_person))
        nontarget_means = side_effects[model_person] + side_effects[test_person] + pair_effects[pairs]
        means = np.where(is_target, target_means[model_person], nontarget_means)
        first = means + rng.normal(0, self.noise_sd, len(trials))

        second_effects = rng.normal(0, self.second_sd, (people, people))[model_person, test_person]
        second_effects += rng.normal(0, self.second_sd, len(trials))
        second = first + second_effects + self.second_gain * is_target
        return first, second

    def rates(self, thresholds: Floats, second: bool = False) -> ErrorRates:
        """Return the population's exact error rates for the first system, or for the `second`."""
        noise_variance = self.noise_sd**2
        above_targets = thresholds - self.separation
        if second:
            noise_variance += 2 * self.second_sd**2
            above_targets = above_targets - self.second_gain
        target_sd = np.sqrt(self.person_sd**2 + noise_variance)
        nontarget_sd = np.sqrt(2 * self.side_sd**2 + self.pair_sd**2 + noise_variance)
        sheep_miss = ndtr(above_targets / target_sd)
        goat_miss = ndtr((above_targets + self.goat_drop) / target_sd)
        miss = (1 - self.goat_share) * sheep_miss + self.goat_share * goat_miss
        return ErrorRates(miss, ndtr(-thresholds / nontarget_sd))


WORLDS = {
    "mild speaker effects": World(separation=2.6, person_sd=0.5),
    "strong speaker effects": World(separation=3.8, person_sd=1.0, side_sd=0.5),
    "a tenth of the people are goats": World(separation=4.0, person_sd=0.6, goat_share=0.1, goat_drop=2.5),
}


def simulated_trials(people: int) -> Trials:
    """Make the trials of every model against every test."""
    return make_trials(
        (f"{model:05}", f"{test:06}", model // MODELS_PER_PERSON == test // TESTS_PER_PERSON)
        for model in range(people * MODELS_PER_PERSON)
        for test in range(people * TESTS_PER_PERSON)
    )


def coverage(world: World, people: int, repeats: int, options: EvaluationOptions, seed: int) -> dict[str, float]:
    """Return the percentage of simulated corpora in which each kind of interval, and the threshold's bound, holds."""
    trials = simulated_trials(people)
    known_people = find_people(trials, {}, {})
    estimates: dict[str, list[Estimate]] = defaultdict(list)
    threshold_held = []
    for repeat in range(repeats):
        first_scores, second_scores = world.draw(trials, people, stream(seed, "coverage", repeat))
        evaluator = Evaluator(trials, known_people, options, seed + repeat)
        first = _measures(evaluator.figures(first_scores))
        second = _measures(evaluator.figures(second_scores))
        for name in first:
            estimates[name].append(first[name])
            estimates[f"{name} change"].append(second[name] - first[name])

        validation = CrossValidation(people, options, seed + repeat)
        thresholds = validation.thresholds(label(trials, known_people, first_scores))
        promised_percent = max(FALSE_ACCEPT_PERCENT, thresholds.supported)
        true_rates = world.rates(np.array(thresholds.at(promised_percent)))
        threshold_held.append(100 * true_rates.false_accept <= promised_percent)

    truth = _exact_measures(world, options)
    # An identification rate is unbiased, so its mean over all the corpora stands for its truth.
    for name in ("Identified", "Identified change"):
        truth[name] = mean_estimate(estimates[name]).value
    covered = {name: _percent_holding(estimates[name], truth[name]) for name in estimates}
    covered[f"Threshold for {FALSE_ACCEPT_PERCENT:g}%"] = 100 * float(np.mean(threshold_held))
    return covered


def _measures(figures: Figures) -> dict[str, Estimate]:
    assert figures.accuracy
    return {"EER": figures.eer, "minDCF": figures.min_dcf, "Identified": figures.accuracy}


def _exact_measures(world: World, options: EvaluationOptions) -> dict[str, float]:
    """Return the population's EER and minDCF for the first system, and their changes to the second."""
    thresholds = np.linspace(-10, 15, 50_001)
    first = world.rates(thresholds)
    second = world.rates(thresholds, second=True)
    weights = np.array(options.costs[0].weights())

    def eer(rates: ErrorRates) -> float:
        return 100 * float(np.interp(0, rates.miss - rates.false_accept, rates.miss))

    def min_dcf(rates: ErrorRates) -> float:
        return float(np.min(weights @ np.array(rates)))

    return {
        "EER": eer(first),
        "EER change": eer(second) - eer(first),
        "minDCF": min_dcf(first),
        "minDCF change": min_dcf(second) - min_dcf(first),
    }


def _percent_holding(estimates: Sequence[Estimate], truth: float) -> float:
    intervals = [estimate.interval() for estimate in estimates]
    return 100 * float(np.mean([low <= truth <= high for low, high in intervals]))
