"""A simulation with known truth, to measure how often the intervals and the threshold's bound hold it."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bagvox.arrays import Floats
from bagvox.evaluation.calibration_figures import label
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.cross_validation import CrossValidation
from bagvox.evaluation.evaluator import Evaluator
from bagvox.evaluation.intervals import Estimate, mean_estimate
from bagvox.evaluation.people import find_people
from bagvox.seeds import stream
from bagvox.trials.trial_list import Trials, make_trials

MODELS_EACH, TESTS_EACH = 2, 10
RATE = 1.0  # percent of false accepts that the threshold is asked for


@dataclass(frozen=True)
class World:
    """Scores are sums of normal effects. A target's mean depends on the person; "goats" have a far lower one.

    A nontarget has effects of its model's person, its test's person and the pair. All have noise of their own.
    """

    separation: float
    person_sd: float
    goat_share: float = 0
    goat_drop: float = 0
    side_sd: float = 0.35
    pair_sd: float = 0.5
    noise_sd: float = 0.7
    second_sd: float = 0.3  # the second system adds effects of this size, by person and by trial,
    second_gain: float = 0.3  # and raises its targets by this much

    def draw(self, trials: Trials, people: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The scores of two systems on a fresh sample of people."""
        left, right = trials.model_index // MODELS_EACH, trials.test_index // TESTS_EACH
        own = rng.normal(self.separation, self.person_sd, people)
        own -= self.goat_drop * (rng.random(people) < self.goat_share)
        pairs = rng.normal(0, self.pair_sd, (people, people))
        sides = rng.normal(0, self.side_sd, people)
        others = sides[left] + sides[right] + pairs[np.minimum(left, right), np.maximum(left, right)]
        first = np.where(left == right, own[left], others) + rng.normal(0, self.noise_sd, len(trials))
        extra = rng.normal(0, self.second_sd, (people, people))[left, right]
        extra += rng.normal(0, self.second_sd, len(trials))
        return first, first + extra + self.second_gain * (left == right)

    def rates(self, thresholds: Floats, second: bool = False) -> tuple[Floats, Floats]:
        """The exact miss and false-accept rates of the population."""
        noise = self.noise_sd**2 + second * 2 * self.second_sd**2
        below = thresholds - self.separation - second * self.second_gain
        sheep, goats = (ndtr((below + drop) / np.sqrt(self.person_sd**2 + noise)) for drop in (0, self.goat_drop))
        accept = ndtr(-thresholds / np.sqrt(2 * self.side_sd**2 + self.pair_sd**2 + noise))
        return (1 - self.goat_share) * sheep + self.goat_share * goats, accept


WORLDS = {
    "mild speaker effects": World(separation=2.6, person_sd=0.5),
    "strong speaker effects": World(separation=3.8, person_sd=1.0, side_sd=0.5),
    "a tenth of the people are goats": World(separation=4.0, person_sd=0.6, goat_share=0.1, goat_drop=2.5),
}


def simulated_trials(people: int) -> Trials:
    return make_trials(
        (f"{model:05}", f"{test:06}", model // MODELS_EACH == test // TESTS_EACH)
        for model in range(people * MODELS_EACH)
        for test in range(people * TESTS_EACH)
    )


def coverage(world: World, people: int, repeats: int, options: EvaluationOptions, seed: int) -> dict[str, float]:
    """The percentage of simulated corpora in which each kind of interval holds the truth."""
    trials, estimates = simulated_trials(people), defaultdict[str, list[Estimate]](list)
    known = find_people(trials, {}, {})
    risks = []
    for repeat in range(repeats):
        evaluator = Evaluator(trials, known, options, seed + repeat)
        scores = world.draw(trials, people, stream(seed, "coverage", repeat))
        first, second = map(evaluator.figures, scores)
        thresholds = CrossValidation(people, options, seed + repeat).thresholds(label(trials, known, scores[0]))
        risks.append(100 * world.rates(np.array(thresholds.at(rate := max(RATE, thresholds.supported))))[1] <= rate)
        for name, field in (("EER", "eer"), ("minDCF", "min_dcf"), ("Identified", "accuracy")):
            estimates[name].append(getattr(first, field))
            estimates[f"{name} change"].append(getattr(second, field) - getattr(first, field))

    # A rate is unbiased, so its mean over all the corpora stands for its truth. The others are exact.
    truth = {name: mean_estimate(estimates[name]).value for name in ("Identified", "Identified change")}
    curves = [world.rates(np.linspace(-10, 15, 50_001), second) for second in (False, True)]
    eers = [100 * float(np.interp(0, miss - accept, miss)) for miss, accept in curves]
    costs = [float(np.min(np.array(options.costs[0].weights()) @ np.array(curve))) for curve in curves]
    truth |= {"EER": eers[0], "EER change": eers[1] - eers[0], "minDCF": costs[0], "minDCF change": costs[1] - costs[0]}
    return {
        name: 100 * float(np.mean([low <= truth[name] <= high for low, high in map(Estimate.interval, group)]))
        for name, group in estimates.items()
    } | {f"Threshold for {RATE:g}%": 100 * float(np.mean(risks))}
