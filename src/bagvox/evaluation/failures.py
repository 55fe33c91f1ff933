"""Whom a system gets wrong, and which labels look doubtful."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bagvox.arrays import Bools, Floats, Ints, group_rows
from bagvox.evaluation.people import People
from bagvox.evaluation.risk import pair_numbers
from bagvox.trials.trial_list import Trials

LEAST_TRIALS = 3  # to say anything of a session, or of a pair of people
STRANGER, SPEAKER = 0.9, 0.25  # quantiles: of nontarget scores, which a match must pass, and of target scores
MAX_FAILING = 0.25  # of all target trials, below the first of those. With more, it is the system that fails
# A system confuses too many to tell if, apart from this many pairs, this share of nontargets lies above the second.
SUSPECTS, MAX_ALIKE = 4, 0.01
DURATION_GROUPS = 4


@dataclass(frozen=True)
class Provenance:
    """What is known of each of the trials' models, or of each of their tests. An empty list stands for nothing."""

    files: list[str] = field(default_factory=list)  # in words
    sessions: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Failures:
    """One system's errors at one threshold. Scores above it are accepted."""

    trials: Trials
    people: People
    scores: Floats
    threshold: float

    @cached_property
    def targets(self) -> Bools:
        assert self.trials.targets is not None
        return self.trials.targets

    @cached_property
    def wrong(self) -> Bools:
        return np.asarray((self.scores > self.threshold) != self.targets)

    @cached_property
    def sides(self) -> tuple[Ints, Ints]:
        return self.people.of_model[self.trials.model_index], self.people.of_test[self.trials.test_index]

    def by_person(self) -> Ints:
        """[people, 4]: target trials, misses, nontarget trials and false accepts. The last two count for both."""
        (left, right), count = self.sides, self.people.count
        own = [np.bincount(left[rows], None, count) for rows in (self.targets, self.targets & self.wrong)]
        kinds = ~self.targets, ~self.targets & self.wrong
        return np.column_stack([*own, *(np.bincount(np.r_[left[rows], right[rows]], None, count) for rows in kinds)])

    def confusions(self) -> Ints:
        """[pairs, 4]: two people, their trials and their false accepts, for those with any, the most first."""
        first, second, pair = self._pairs
        counts = np.bincount(pair), np.bincount(pair[self.wrong[~self.targets]], None, len(first))
        order = np.lexsort([counts[0], -counts[1]])
        return np.column_stack([first, second, *counts])[order[counts[1][order] > 0]]

    def worst(self, targets: bool, count: int) -> Ints:
        """The errors with the lowest target scores, or the highest nontarget scores. Those without speech are apart."""
        rows = np.flatnonzero(self.wrong & (self.targets == targets) & np.isfinite(self.scores))
        return rows[np.argsort(self.scores[rows] * (1 if targets else -1), kind="stable")[:count]]

    def stray_sessions(self, models: Provenance, tests: Provenance) -> list[tuple[int, str, bool]]:
        """Each person and session that matches none of their others, and whether those others match each other."""
        bar = self._quantile(False, STRANGER)
        spoken = np.flatnonzero(self.targets & np.isfinite(self.scores))
        if not len(spoken) or np.mean(self.scores[spoken] <= bar) > MAX_FAILING:
            return []
        indexes, ids = (
            (self.trials.model_index[spoken], self.trials.test_index[spoken]),
            (self.trials.models, self.trials.tests),
        )
        left, right = (
            np.array(side.sessions or own)[index]
            for side, own, index in zip((models, tests), ids, indexes, strict=True)
        )
        if np.mean(left == right) > 0.5:  # then the folders are not sessions
            left, right = (np.array(own)[index] for own, index in zip(ids, indexes, strict=True))
        found = []
        for person, rows in group_rows(self.sides[0][spoken]).items():
            rows = rows[left[rows] != right[rows]]
            found += [(person, *each) for each in _strays(left[rows], right[rows], self.scores[spoken[rows]], bar)]
        return found

    def doubles(self) -> list[tuple[int, int]]:
        """Pairs of people whose trials with each other mostly score as target trials do, and as hardly any others."""
        (first, second, pair), scores, bar = self._pairs, self.scores[~self.targets], self._quantile(True, SPEAKER)
        counts, high = np.bincount(pair), np.bincount(pair[scores > bar], None, len(first))
        others = scores[~np.isin(pair, np.argsort(-high, kind="stable")[: np.clip(len(first) // 10, 1, SUSPECTS)])]
        if not len(others) or np.mean(others > bar) > MAX_ALIKE:
            return []
        found, speakers, own = [], self.sides[0][self.targets], self.scores[self.targets]
        for n in np.flatnonzero((counts >= LEAST_TRIALS) & (2 * high > counts)):
            theirs = own[np.isin(speakers, [first[n], second[n]])]  # some people score high against everyone
            if not len(theirs) or np.median(scores[pair == n]) > np.quantile(theirs, SPEAKER, method="lower"):
                found.append((int(first[n]), int(second[n])))
        return found

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints, Ints]:
        return pair_numbers(*(side[~self.targets] for side in self.sides))

    def _quantile(self, targets: bool, share: float) -> float:
        return float(np.quantile(self.scores[self.targets == targets], share, method="lower"))


def _strays(left: Ints, right: Ints, scores: Floats, bar: float) -> list[tuple[str, bool]]:
    """Among one person's target trials, each between the sessions `left` and `right`."""
    found = []
    for session in np.union1d(left[scores <= bar], right[scores <= bar]).tolist():
        own = (left == session) | (right == session)
        partners = group_rows(np.where(left == session, right, left)[own]).values()
        groups = [scores[own], *(scores[own][rows] for rows in partners if len(rows) >= LEAST_TRIALS)]
        if own.sum() < LEAST_TRIALS or max(map(np.median, groups)) > bar:
            continue
        if own.all() and len(partners) == 1:
            return [(f"{session} and {np.where(left == session, right, left)[0]}", False)]
        if not own.all() and np.quantile(scores[~own], 0.75) > bar:
            found.append((session, True))
    return found


def equal_error_threshold(scores: Floats, targets: Bools) -> float:
    """The score above which about as many nontargets lie, in proportion, as targets lie at it or below."""
    own, others = np.sort(scores[targets]), np.sort(scores[~targets])
    candidates = np.unique(np.r_[own, others[:: max(len(others) // 100_000, 1)]])
    misses = np.searchsorted(own, candidates, "right") / len(own)
    accepts = 1 - np.searchsorted(others, candidates, "right") / len(others)
    return float(candidates[np.argmin(np.maximum(misses, accepts))])


def duration_groups(seconds: Floats) -> list[Bools]:
    """Up to four groups of about equal size, from the shortest up."""
    edges = np.unique(np.quantile(seconds.round(1), np.arange(1, DURATION_GROUPS) / DURATION_GROUPS))
    group = np.searchsorted(edges, seconds.round(1))
    return [group == number for number in np.unique(group)]
