"""Closed-set identification among the people whom the trial list pairs with each test."""

import numpy as np

from bagvox.arrays import Bools, Floats, Ints, order_of


class Lineups:
    """The tests that count: those whose candidates include the true person and another."""

    def __init__(self, tests: Ints, candidates: Ints, targets: Bools) -> None:
        """Each argument has one entry a trial; `candidates` numbers the person behind the model."""
        keys = tests.astype(np.int64) * (int(candidates.max()) + 1) + candidates
        self._order = order_of(keys)
        self._pair_starts = _run_starts(keys[self._order])  # a pair is a test and a person
        firsts = self._order[self._pair_starts]
        self._candidates = candidates[firsts]
        self._true = np.logical_or.reduceat(targets[self._order], self._pair_starts)
        self._test_starts = _run_starts(tests[firsts])
        self._sizes = np.diff(np.r_[self._test_starts, len(firsts)])
        self._counted = np.logical_or.reduceat(self._true, self._test_starts) & (self._sizes > 1)
        self.tests: Ints = tests[firsts][self._test_starts][self._counted]

    def chance(self) -> float:
        """The rate of guessing, as a fraction."""
        return float(np.mean(1 / self._sizes[self._counted]))

    def standings(self, scores: Floats, voters: Floats | None = None) -> Floats:
        """The score of each person for each test, test by test: that of their best model.

        With `voters` [trials, M], each column votes for the person it scores highest. Those who do not lead that
        vote get minus infinity, so `scores` only break ties in it.
        """
        if voters is None:
            return self._by_person(scores)
        return np.where(self._leading(self._votes(voters)), self._by_person(scores), -np.inf)

    def outcomes(self, scores: Floats, voters: Floats | None = None) -> tuple[Ints, Bools]:
        """For each test that counts: the one person who kept its own from coming first, and whether it is identified.

        The first is -1 if nobody did, or if several did, since the error would then remain without any one of them.
        """
        best, votes = self._by_person(scores), np.zeros(len(self._true)) if voters is None else self._votes(voters)
        own_best, own_votes = (self._highest(np.where(self._true, each, -np.inf)) for each in (best, votes))
        ahead = ~self._true & ((votes > own_votes) | ((votes == own_votes) & (best >= own_best)))
        counts = np.add.reduceat(ahead, self._test_starts, dtype=int)
        culprits = np.maximum.reduceat(np.where(ahead, self._candidates, -1), self._test_starts)
        return np.where(counts == 1, culprits, -1)[self._counted], (counts == 0)[self._counted]

    def _votes(self, voters: Floats) -> Floats:
        return np.asarray(np.sum([self._first(self._by_person(column)) for column in voters.T], axis=0, dtype=float))

    def _highest(self, values: Floats) -> Floats:
        """Of each test, for each of its people."""
        return np.repeat(np.maximum.reduceat(values, self._test_starts), self._sizes)

    def _by_person(self, scores: Floats) -> Floats:
        return np.asarray(np.maximum.reduceat(scores[self._order], self._pair_starts))

    def _leading(self, values: Floats) -> Bools:
        return np.asarray(values == self._highest(values))

    def _first(self, values: Floats) -> Bools:
        """Leading, and alone in that."""
        leading = self._leading(values)
        alone: Bools = np.repeat(np.add.reduceat(leading, self._test_starts, dtype=int) == 1, self._sizes)
        return leading & alone


def elect(members: Floats) -> Ints:
    """For members' scores [candidates, tests, members], the candidate who wins each test's vote."""
    candidates, tests = np.indices(members.shape[:2]).reshape(2, -1)
    voters = members.reshape(len(tests), -1)
    standings = Lineups(tests, candidates, np.zeros(len(tests), bool)).standings(voters.mean(axis=1), voters)
    return np.asarray(standings.reshape(-1, len(members)).argmax(axis=1))


def _run_starts(values: Ints) -> Ints:
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
