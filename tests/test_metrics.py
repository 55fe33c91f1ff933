import numpy as np
import pytest
from llreval import cllr
from llreval.pav_rocch import PAV, ROCCH
from scipy.special import logit
from sklearn.metrics import roc_curve

from bagvox.evaluation.cost import Cost
from bagvox.evaluation.detection import Ranking
from bagvox.evaluation.identification import Lineups
from bagvox.evaluation.people import find_people
from bagvox.trials.trial_list import make_trials


def random_trials(seed):
    """Every other seed has many tied scores."""
    rng = np.random.default_rng(seed)
    targets = np.r_[True, False, rng.random(rng.integers(5, 600)) < rng.uniform(0.05, 0.6)]
    scores = rng.normal(size=len(targets)) + targets * rng.uniform(0, 3)
    return (np.round(scores * 2) if seed % 2 else scores), targets


@pytest.mark.parametrize("seed", range(20))
def test_eer_and_min_dcf_agree_with_llreval(seed):
    scores, targets = random_trials(seed)
    hull = ROCCH(PAV(scores, targets.astype(int)))
    prior = 0.1 / (0.1 + 0.99)
    eer, min_dcf, min_cllr = Ranking(scores, targets).figures(Cost())
    assert eer == pytest.approx(hull.EER(), abs=1e-5)
    assert min_cllr == pytest.approx(cllr.min_cllr(PAV(scores, targets.astype(int))))
    assert min_dcf == pytest.approx(hull.Bayes_error_rate(logit(prior)) / prior)


@pytest.mark.parametrize("seed", range(6))
def test_the_curve_agrees_with_scikit_learn(seed):
    scores, targets = random_trials(seed)
    false_accept, hit, _ = roc_curve(targets, scores, drop_intermediate=False)
    miss, accept = Ranking(scores, targets).curve()
    assert set(zip(miss.round(9), accept.round(9), strict=True)) <= set(
        zip((1 - hit).round(9), false_accept.round(9), strict=True)
    )
    assert np.trapezoid(miss[::-1], accept[::-1]) == pytest.approx(np.trapezoid(1 - hit, false_accept))


@pytest.mark.parametrize("seed", range(1, 12, 2))
def test_order_changes_nothing_despite_ties(seed):
    scores, targets = random_trials(seed)
    orders = [np.argsort(targets), np.argsort(~targets), np.random.default_rng(0).permutation(len(scores))]
    assert len({Ranking(scores[order], targets[order]).figures(Cost()) for order in orders}) == 1


@pytest.mark.parametrize(
    ("scores", "figures"),
    [([1, 1, 1, 1], (0.5, 1)), ([3, 4, 1, 2], (0, 0)), ([1, 2, 3, 4], (0.5, 1)), ([2, 4, 1, 3], (0.25, 0.5))],
)
def test_small_cases(scores, figures):
    assert Ranking(np.array(scores, float), np.array([True, True, False, False])).figures(Cost())[:2] == figures


def test_a_resample_equals_the_list_with_its_people_copied(rng):
    left, right = rng.integers(6, size=(2, 400))
    targets, copies = left == right, np.array([[2, 0, 1, 3, 0, 1], [0, 6, 0, 0, 0, 0]], np.int16)
    scores = np.round(rng.normal(size=400) + targets, 1)
    times = np.where(targets, copies[0, left], copies[0, left] * copies[0, right])
    eers, costs, cllrs = Ranking(scores, targets, (left, right)).resampled(Cost(), copies)
    assert (eers[0], costs[0], cllrs[0]) == pytest.approx(
        Ranking(scores.repeat(times), targets.repeat(times)).figures(Cost())
    )
    assert np.isnan(eers[1])


def lineups(rows):
    """Rows of (test, person, is a target, score of each voter...)."""
    table = np.array(rows, float)
    return Lineups(table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2] > 0), table[:, 3:]


def test_which_tests_count_and_the_chance_rate():
    both = [(0, 0, 1, 2), (0, 1, 0, 1), (3, 0, 0, 5), (3, 1, 1, 1), (3, 2, 0, 0), (3, 3, 0, 0)]
    only_own_models, only_others = [(1, 0, 1, 1), (1, 0, 1, 2)], [(2, 0, 0, 1), (2, 1, 0, 2)]
    found, scores = lineups([*only_others, *both, *only_own_models])
    assert found.tests.tolist() == [0, 3]
    assert found.chance() == (1 / 2 + 1 / 4) / 2
    assert found.outcomes(scores[:, 0])[1].tolist() == [True, False]


def test_a_tie_is_not_an_identification():
    found, scores = lineups([(0, 0, 1, 1), (0, 1, 0, 1), (1, 0, 0, 1), (1, 1, 1, 1)])
    assert not found.outcomes(scores[:, 0])[1].any()
    assert not found.outcomes(scores[:, 0], scores)[1].any()


def test_an_error_has_a_culprit_only_if_one_person_is_ahead():
    rows = [
        (test, person, person == 0, own[person])
        for test, own in enumerate([(3, 2, 1), (2, 1, 3), (1, 2, 3)])
        for person in range(3)
    ]
    found, scores = lineups(rows)
    assert [each.tolist() for each in found.outcomes(scores[:, 0])] == [[-1, 2, -1], [True, False, False]]


def test_the_majority_beats_the_mean_and_votes_are_pooled_by_person():
    # The true person's two models win one voter each; the impostor wins one by a mile, and has the best mean.
    found, voters = lineups([(0, 0, 1, 2, 0, 0), (0, 0, 1, 0, 2, 0), (0, 1, 0, 1, 1, 90)])
    assert found.outcomes(voters.mean(axis=1), voters)[1].tolist() == [True]
    assert found.outcomes(voters.mean(axis=1))[1].tolist() == [False]


def test_the_mean_breaks_a_tied_vote_among_the_leaders_only():
    rows = [(0, 0, 1, 9, 1), (0, 1, 0, 0, 9), (0, 2, 0, 8, 8), (1, 0, 1, 9, 0), (1, 1, 0, 1, 9)]
    found, voters = lineups(rows)
    assert found.outcomes(voters.mean(axis=1), voters)[1].tolist() == [True, False]


def test_people_come_from_the_lists_or_are_inferred():
    trials = make_trials([("a1", "x", True), ("a2", "x", True), ("b", "x", False), ("a1", "y", False)])
    listed = find_people(trials, {"a1": "A", "a2": "A", "b": "B"}, {"x": "A", "y": "B"})
    assert (listed.count, listed.inferred) == (2, False)
    guessed = find_people(trials, {}, {})
    assert (guessed.count, guessed.inferred) == (3, True)
    assert find_people(trials, {}, {}, [(("model", "b"), ("test", "y"))]).count == 2
    assert find_people(trials, {}, {}, [(("model", "a1"), ("test", "y"))]).count == 3
