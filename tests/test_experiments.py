"""The statistics and the experiments of the two papers."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.evaluator import Evaluator, people_to_settle, verdict
from bagvox.evaluation.intervals import Estimate, range_estimate
from bagvox.evaluation.people import find_people
from bagvox.papers import breiman, oracle
from bagvox.papers.bias_variance import decompose
from bagvox.research.claims import EER, IDENTIFIED, Published
from bagvox.research.coverage import WORLDS, coverage, simulated_trials


def test_waveform_densities_match_numerical_integration(rng):
    points = np.r_[breiman.generate(30, rng)[0], 30 * rng.normal(size=(3, 21))]
    shares = (np.arange(20_000)[:, None] + 0.5) / 20_000
    expected = [
        [logsumexp(norm.logpdf(x - shares * a - (1 - shares) * b).sum(axis=1), b=1 / 20_000) for x in points]
        for a, b in breiman.TRIANGLES[breiman.PAIRS]
    ]
    np.testing.assert_allclose(breiman.log_densities(points).T, expected, atol=1e-3)


def test_the_bayes_error_is_the_known_one(rng):
    points, classes = breiman.generate(200_000, rng)
    assert np.mean(breiman.log_densities(points).argmax(axis=1) != classes) == pytest.approx(0.133, abs=0.003)


def test_bias_and_variance_are_the_excess_errors_where_the_majority_is_wrong_and_right(rng):
    predictions, bayes, truth = rng.integers(2, size=(9, 500)), *rng.integers(2, size=(2, 500))
    expected = {"bias": 0, "variance": 0, "error": np.mean(predictions != truth)}
    for answers, best, true in zip(predictions.T.tolist(), bayes, truth, strict=True):
        part = "variance" if answers.count(best) >= 5 else "bias"
        expected[part] += (1 - answers.count(true) / 9 - (best != true)) / 500
    parts = {name: terms.mean(dtype=float) for name, terms in decompose(predictions, bayes, truth).items()}
    assert parts == pytest.approx(expected)


def test_a_steady_mistake_is_bias_and_an_occasional_one_is_variance():
    parts = decompose(np.array([[1, 0], [1, 0], [1, 2]]), bayes=np.array([0, 0]), truth=np.array([0, 0]))
    assert (parts["bias"].mean(), parts["variance"].mean()) == pytest.approx((1 / 2, 1 / 6))


@pytest.mark.parametrize("world", WORLDS)
def test_intervals_cover_the_truth_with_40_people(world):
    covered = coverage(WORLDS[world], 40, 60, EvaluationOptions(resamples=200), seed=0)
    assert np.mean(list(covered.values())) >= 92
    assert min(covered.values()) >= 85  # 60 corpora measure each only roughly; docs/results.md has 300


@pytest.mark.parametrize("world", WORLDS)
def test_identification_intervals_are_as_wide_as_its_real_spread(world, rng):
    trials = simulated_trials(40)
    evaluator = Evaluator(trials, find_people(trials, {}, {}), EvaluationOptions(resamples=200), 0)
    pairs = [list(map(evaluator.identify, WORLDS[world].draw(trials, 40, rng))) for _ in range(300)]
    for estimates in ([first for first, _ in pairs], [second - first for first, second in pairs]):
        truth = np.mean([estimate.value for estimate in estimates])
        assert 0.91 <= np.mean([low <= truth <= high for low, high in map(Estimate.interval, estimates)]) <= 0.985


def between(low, high, people=10_000):
    return Estimate((low + high) / 2, np.r_[np.full(50, low), np.full(50, high)], people, 0, (-100, 100))


@pytest.mark.parametrize(
    ("low", "high", "found", "helps", "same"),
    [
        (-3, -1, "helps", "holds", "does not hold"),
        (-0.4, -0.1, "helps", "holds", "holds"),
        (0.2, 2, "hurts", "does not hold", "cannot tell"),
        (-0.5, 0.4, "the same within half a point", "does not hold", "holds"),
        (-0.6, 0.1, "cannot tell", "cannot tell", "cannot tell"),
    ],
)
def test_verdicts_follow_the_interval(low, high, found, helps, same):
    assert verdict(between(low, high), lower_is_better=True) == found
    assert verdict(between(-high, -low), lower_is_better=False) == found
    outcomes = [EER.judge("", "", "", between(low, high), expected).outcome for expected in ("helps", "same")]
    assert outcomes == [helps, same]


def test_a_published_gain_outside_the_interval_is_said():
    claim = IDENTIFIED.judge("", "", "", between(-0.4, 1), "helps", Published(85, 90))
    assert (claim.outcome, claim.people) == ("does not hold at the published size", None)


@pytest.mark.parametrize(
    ("low", "high", "people"),
    [
        (-1, 3, 160),  # half the width excludes zero
        (-3, 1, 160),
        (-1.5, 1.5, 360),  # a third of the width is within half a point
        (-0.01, 3, 60),
        (1, 3, None),
        (-0.4, 0.4, None),
    ],
)
def test_the_people_who_would_settle_a_change(low, high, people):
    assert people_to_settle(between(low, high, people=40)) == people


def test_no_errors_or_few_people_give_no_false_certainty():
    assert Estimate(100, np.full(100, 100.0), 20, 1, (0, 100), 100).interval() == (97, 100)
    assert verdict(between(-3, -1, people=4), lower_is_better=True) == "cannot tell"


def test_the_best_of_many_equals_is_not_found_better_than_the_worst(rng):
    def noisy():
        return [Estimate(v, v + rng.normal(size=300), 1000, 0, (-100, 100)) for v in rng.normal(size=10)]

    assert np.mean([range_estimate(noisy()).interval()[0] > 0 for _ in range(200)]) < 0.1


def test_the_oracle_its_ties_and_its_blind_models():
    members = np.array([[1, 5, 9], [2, 4, 1], [0, 1, 0], [1, 0, 1], [1, 2, 3]], float)
    models, targets = np.array([0, 0, 1, 1, 2]), np.array([True, False, True, False, False])
    choice = oracle.choose(members, models, targets, np.ones(5, bool))
    assert (choice.replicate.tolist(), choice.tied, choice.blind) == ([2, 1, 0], 1, 1)


def test_the_held_out_oracle_never_reads_the_labels_it_is_scored_on(rng):
    members, models, targets = rng.normal(size=(400, 20)), rng.integers(5, size=400), rng.random(400) < 0.3
    people = rng.integers(7, size=400)
    half = oracle.halve(people, 0)
    assert np.abs(np.bincount(people, half) - np.bincount(people) / 2).max() <= 0.5
    honest, flipped = (oracle.held_out_scores(members, models, labels, half) for labels in (targets, targets ^ half))
    assert np.array_equal(honest[half], flipped[half])
    assert not np.array_equal(honest[~half], flipped[~half])
