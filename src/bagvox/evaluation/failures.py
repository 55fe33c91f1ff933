"""Whom a system gets wrong, and which labels look doubtful."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagvox.arrays import Bools, Floats, Ints, group_rows
from bagvox.evaluation.people import People
from bagvox.evaluation.provenance import Origins
from bagvox.evaluation.risk import Pairs, find_pairs
from bagvox.trials.trial_list import Trials

type Names = NDArray[np.str_]

LEAST_TRIALS = 3  # to say anything of a session, or of a pair of people
MATCH_QUANTILE = 0.9  # two sessions match if they score above this quantile of the nontarget scores
MAX_FAILING = 0.25  # if a larger share of all target trials do not match, it is the system that fails
SPEAKER_QUANTILE = 0.25  # two people score as one if they score above this quantile of the target scores
# A system confuses too many people to tell if, apart from SUSPECTS pairs, over MAX_ALIKE of the nontargets score so.
SUSPECTS = 4
MAX_ALIKE = 0.01
DURATION_GROUPS = 4


class ErrorsByPerson(NamedTuple):
    """Counts for each person. A nontarget trial or a false accept counts for both of its people."""

    targets: Ints
    misses: Ints
    nontargets: Ints
    false_accepts: Ints


class Confusion(NamedTuple):
    """Two people, the number of trials between them, and how many of those were accepted."""

    first: int
    second: int
    trials: int
    false_accepts: int


class StraySession(NamedTuple):
    """A session that matches none of its person's others."""

    person: int
    session: str  # or "A and B", if the person has only those two
    others_match: bool  # whether the other sessions match each other, which singles this one out


@dataclass(frozen=True)
class Failures:
    """One system's errors at one threshold. Scores above it are accepted."""

    trials: Trials
    people: People
    scores: Floats
    threshold: float
    rate: float | None  # the false accepts in percent that the threshold is for; None if it is that of the EER
    negated: bool  # whether `scores` are minus those that the system gave

    @cached_property
    def targets(self) -> Bools:
        assert self.trials.targets is not None
        return self.trials.targets

    @cached_property
    def wrong(self) -> Bools:
        """Which trials are misses or false accepts."""
        return np.asarray((self.scores > self.threshold) != self.targets)

    def by_person(self) -> ErrorsByPerson:
        """Count each person's trials and errors."""
        model_people, test_people = self._sides
        people = self.people.count

        def on_either_side(rows: Bools) -> Ints:
            return np.bincount(np.r_[model_people[rows], test_people[rows]], minlength=people)

        return ErrorsByPerson(
            targets=np.bincount(model_people[self.targets], minlength=people),
            misses=np.bincount(model_people[self.targets & self.wrong], minlength=people),
            nontargets=on_either_side(~self.targets),
            false_accepts=on_either_side(~self.targets & self.wrong),
        )

    def confusions(self, count: int) -> list[Confusion]:
        """Return up to `count` pairs of people who have false accepts, those with the most first."""
        pairs = self._pairs
        trials = np.bincount(pairs.of_trial)
        false_accepts = np.bincount(pairs.of_trial[self.wrong[~self.targets]], minlength=len(pairs))
        order = np.lexsort([trials, -false_accepts])
        worst = order[false_accepts[order] > 0][:count]
        rows = np.column_stack([pairs.first, pairs.second, trials, false_accepts])[worst]
        return [Confusion(*row) for row in rows.tolist()]

    def worst_misses(self, count: int) -> Ints:
        """Return the rows of up to `count` misses, from the lowest score up. Trials without speech are left out."""
        rows = np.flatnonzero(self.wrong & self.targets & np.isfinite(self.scores))
        return rows[np.argsort(self.scores[rows], kind="stable")[:count]]

    def worst_false_accepts(self, count: int) -> Ints:
        """Return the rows of up to `count` false accepts, from the highest score down."""
        rows = np.flatnonzero(self.wrong & ~self.targets & np.isfinite(self.scores))
        return rows[np.argsort(-self.scores[rows], kind="stable")[:count]]

    def stray_sessions(self, origins: Origins) -> list[StraySession]:
        """Find the sessions that match none of their person's others, and so may be another voice."""
        bar = _quantile(self.scores[~self.targets], MATCH_QUANTILE)
        spoken = np.flatnonzero(self.targets & np.isfinite(self.scores))
        scores = self.scores[spoken]
        if not len(spoken) or np.mean(scores <= bar) > MAX_FAILING:
            return []

        models = self.trials.model_index[spoken]
        tests = self.trials.test_index[spoken]
        model_sessions = np.array(origins.models.sessions or self.trials.models)[models]
        test_sessions = np.array(origins.tests.sessions or self.trials.tests)[tests]
        if np.mean(model_sessions == test_sessions) > 0.5:  # then the folders are not sessions
            model_sessions = np.array(self.trials.models)[models]
            test_sessions = np.array(self.trials.tests)[tests]

        strays = []
        model_people, _ = self._sides
        for person, rows in group_rows(model_people[spoken]).items():
            across = rows[model_sessions[rows] != test_sessions[rows]]
            strays += _strays_of(person, model_sessions[across], test_sessions[across], scores[across], bar)
        return strays

    def doubles(self) -> list[tuple[int, int]]:
        """Find pairs of people who may be one: their trials mostly score as targets do, and as hardly any others."""
        pairs = self._pairs
        target_scores = self.scores[self.targets]
        nontarget_scores = self.scores[~self.targets]
        bar = _quantile(target_scores, SPEAKER_QUANTILE)
        trials = np.bincount(pairs.of_trial)
        high_trials = np.bincount(pairs.of_trial[nontarget_scores > bar], minlength=len(pairs))

        suspects = np.argsort(-high_trials, kind="stable")[: np.clip(len(pairs) // 10, 1, SUSPECTS)]
        other_scores = nontarget_scores[~np.isin(pairs.of_trial, suspects)]
        if not len(other_scores) or np.mean(other_scores > bar) > MAX_ALIKE:
            return []

        doubles = []
        model_people, _ = self._sides
        speakers = model_people[self.targets]
        for pair in np.flatnonzero((trials >= LEAST_TRIALS) & (2 * high_trials > trials)):
            people = (int(pairs.first[pair]), int(pairs.second[pair]))
            # Some people score high against everyone, so the pair is also held against its own target scores.
            theirs = target_scores[np.isin(speakers, people)]
            between = np.median(nontarget_scores[pairs.of_trial == pair])
            if not len(theirs) or between > _quantile(theirs, SPEAKER_QUANTILE):
                doubles.append(people)
        return doubles

    @cached_property
    def _sides(self) -> tuple[Ints, Ints]:
        return self.people.of_trials(self.trials)

    @cached_property
    def _pairs(self) -> Pairs:
        model_people, test_people = self._sides
        return find_pairs(model_people[~self.targets], test_people[~self.targets])


def _quantile(scores: Floats, share: float) -> float:
    return float(np.quantile(scores, share, method="lower"))


def _strays_of(person: int, left: Names, right: Names, scores: Floats, bar: float) -> list[StraySession]:
    """Search one person's target trials, each of which is between the sessions `left` and `right`.

    A session matches if its median score is above `bar`, over all its trials or over those with one other session.
    """
    strays = []
    failing = scores <= bar
    for session in np.union1d(left[failing], right[failing]).tolist():
        involved = (left == session) | (right == session)
        if involved.sum() < LEAST_TRIALS:
            continue
        session_scores = scores[involved]
        partners = np.where(left == session, right, left)[involved]
        by_partner = group_rows(partners).values()
        medians = [np.median(session_scores)]
        medians += [np.median(session_scores[rows]) for rows in by_partner if len(rows) >= LEAST_TRIALS]
        if max(medians) > bar:
            continue
        if involved.all():
            if len(by_partner) == 1:
                return [StraySession(person, f"{session} and {partners[0]}", others_match=False)]
        elif np.quantile(scores[~involved], 0.75) > bar:
            strays.append(StraySession(person, session, others_match=True))
    return strays


def equal_error_threshold(scores: Floats, targets: Bools) -> float:
    """Find the score above which about as many nontargets lie, in proportion, as targets lie at it or below."""
    target_scores = np.sort(scores[targets])
    nontarget_scores = np.sort(scores[~targets])
    stride = max(len(nontarget_scores) // 100_000, 1)
    candidates = np.unique(np.r_[target_scores, nontarget_scores[::stride]])
    misses = np.searchsorted(target_scores, candidates, "right") / len(target_scores)
    false_accepts = 1 - np.searchsorted(nontarget_scores, candidates, "right") / len(nontarget_scores)
    return float(candidates[np.argmin(np.maximum(misses, false_accepts))])


def duration_groups(seconds: Floats) -> list[Bools]:
    """Divide durations into up to four groups of about equal size, from the shortest up."""
    rounded = seconds.round(1)
    edges = np.unique(np.quantile(rounded, np.arange(1, DURATION_GROUPS) / DURATION_GROUPS))
    groups = np.searchsorted(edges, rounded)
    return [groups == group for group in np.unique(groups)]
