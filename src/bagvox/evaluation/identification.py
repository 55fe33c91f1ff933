"""Closed-set identification among the people whom the trial list pairs with each test."""

import numpy as np

from bagvox.arrays import Bools, Floats, Ints, order_of


class Lineups:
    """For each test, the people against whose models it is tried: its candidates.

    A test counts for identification if its candidates include the true person and another. Arrays of shape
    [candidates] list the candidates of the first test, then those of the second, and so on.
    """

    def __init__(self, tests: Ints, candidates: Ints, targets: Bools) -> None:
        """Each argument has one entry a trial; `candidates` numbers the person behind the model."""
        keys = tests.astype(np.int64) * (int(candidates.max()) + 1) + candidates
        self._order = order_of(keys)
        self._candidate_starts = _run_starts(keys[self._order])  # a candidate with several models has several trials
        first_trials = self._order[self._candidate_starts]
        self._people = candidates[first_trials]
        self._is_true = np.logical_or.reduceat(targets[self._order], self._candidate_starts)

        self._test_starts = _run_starts(tests[first_trials])
        self._sizes = np.diff(np.r_[self._test_starts, len(first_trials)])
        self._counted = np.logical_or.reduceat(self._is_true, self._test_starts) & (self._sizes > 1)
        self.tests: Ints = tests[first_trials][self._test_starts][self._counted]  # those that count

    def chance(self) -> float:
        """Return the identification rate of guessing, as a fraction."""
        return float(np.mean(1 / self._sizes[self._counted]))

    def standings(self, scores: Floats, voters: Floats | None = None) -> Floats:
        """Return the scores [candidates]. A person's score is that of their best model.

        With `voters` [trials, members], each column votes for the person it scores highest. Those who do not lead
        that vote get minus infinity, so `scores` only break ties in it.
        """
        best = self._best_scores(scores)
        if voters is None:
            return best
        return np.where(self._leading(self._votes(voters)), best, -np.inf)

    def outcomes(self, scores: Floats, voters: Floats | None = None) -> tuple[Ints, Bools]:
        """For each test that counts, return the culprit and whether the test is identified.

        The culprit is the one person who kept the true one from coming first. It is -1 if nobody did, or if several
        did, since the error would then remain without any one of them.
        """
        best = self._best_scores(scores)
        votes = np.zeros(len(best)) if voters is None else self._votes(voters)
        true_best = self._highest(np.where(self._is_true, best, -np.inf))
        true_votes = self._highest(np.where(self._is_true, votes, -np.inf))
        wins_tie = (votes == true_votes) & (best >= true_best)
        is_ahead = ~self._is_true & ((votes > true_votes) | wins_tie)

        rivals = np.add.reduceat(is_ahead, self._test_starts, dtype=int)
        last_rival = np.maximum.reduceat(np.where(is_ahead, self._people, -1), self._test_starts)
        culprits = np.where(rivals == 1, last_rival, -1)
        return culprits[self._counted], (rivals == 0)[self._counted]

    def _best_scores(self, scores: Floats) -> Floats:
        """Reduce scores [trials] to those of each person's best model [candidates]."""
        return np.asarray(np.maximum.reduceat(scores[self._order], self._candidate_starts))

    def _votes(self, voters: Floats) -> Floats:
        """Count the votes [candidates]. A member whose highest scores tie does not vote."""
        ballots = [self._leading_alone(self._best_scores(member)) for member in voters.T]
        return np.asarray(np.sum(ballots, axis=0, dtype=float))

    def _highest(self, values: Floats) -> Floats:
        """Give every candidate the highest of the values [candidates] in their lineup."""
        return np.repeat(np.maximum.reduceat(values, self._test_starts), self._sizes)

    def _leading(self, values: Floats) -> Bools:
        return np.asarray(values == self._highest(values))

    def _leading_alone(self, values: Floats) -> Bools:
        leading = self._leading(values)
        leaders = np.add.reduceat(leading, self._test_starts, dtype=int)
        alone: Bools = np.repeat(leaders == 1, self._sizes)
        return leading & alone


def elect(members: Floats) -> Ints:
    """For members' scores [candidates, tests, members], return the candidate who wins each test's vote."""
    candidates, tests = np.indices(members.shape[:2]).reshape(2, -1)
    voters = members.reshape(len(tests), -1)
    lineups = Lineups(tests, candidates, targets=np.zeros(len(tests), bool))
    standings = lineups.standings(voters.mean(axis=1), voters)
    return np.asarray(standings.reshape(-1, len(members)).argmax(axis=1))


def _run_starts(values: Ints) -> Ints:
    """Return the index at which each run of equal values starts."""
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
