"""Learning a model's table of calibrations and thresholds, and trying it on people whom it has not seen."""

import itertools
import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from bagvox.arrays import Bools, Floats, Ints
from bagvox.evaluation.cross_validation import CrossValidation, Labelled
from bagvox.evaluation.evaluator import entry
from bagvox.recogniser.calibration.cuts import SECONDS, SINGLE, Design
from bagvox.recogniser.durations import DurationTable, GridPoint
from bagvox.recogniser.rule import Side, Verdicts
from bagvox.recogniser.voiceprint import MIN_SPEECH_SECONDS

MIN_STEP = 1.3  # a point of the grid has at least this many times the speech of the one before


class TooFewTrialsError(Exception):
    """Some durations lack target or nontarget trials."""


@dataclass(frozen=True)
class Cuts:
    """The cuts of the enrolments, or of the tests."""

    owners: Ints
    people: Ints
    planned: Floats  # seconds of audio, as in SECONDS, or SINGLE
    speech: Side

    def points(self) -> dict[float, float]:
        """The median seconds of speech at each planned duration that adds to the grid."""
        points: dict[float, float] = {}
        for seconds in SECONDS:
            if (rows := self.rows(seconds)).any():
                median = float(np.median(self.speech.seconds[rows]))
                if median > MIN_STEP * max(points.values(), default=0):
                    points[seconds] = median
        return points

    def rows(self, seconds: float, least: float = 0) -> Bools:
        return np.asarray((self.planned == seconds) & (self.speech.seconds >= least))


class Learner:
    def __init__(
        self, design: Design, enroll: Cuts, test: Cuts, scores: Floats, symmetric: bool, validation: CrossValidation
    ) -> None:
        """`scores` is [enrolment cuts, test cuts]."""
        self._design, self._validation = design, validation
        self._enroll, self._test, self._scores = enroll, test, scores
        self._symmetric, self._axes = symmetric, (enroll.points(), test.points())
        if not all(self._axes):
            raise TooFewTrialsError
        self._grid = {
            (first, second): self._trials(enroll.rows(first), test.rows(second))[0]
            for first, second in itertools.product(*self._axes)
        }

    def table(self, people: Bools | None = None) -> DurationTable:
        """Learnt on all the people, or only on some. Cells are computed when they are first used."""
        axes = [list(axis) for axis in self._axes]
        swap = self._symmetric and max(self._axes[1].values()) > max(self._axes[0].values())  # the tests are longer

        @cache
        def learn(i: int, j: int) -> GridPoint:
            trials = self._grid[(axes[0][j], axes[1][i]) if swap else (axes[0][i], axes[1][j])]
            trials = trials if people is None else trials[people[trials.left] & people[trials.right]]
            if not trials.has_both_kinds:
                raise TooFewTrialsError
            spread = float(trials.scores[~trials.targets].std())
            return GridPoint(trials.calibration(), self._validation.thresholds(trials), spread)

        rows, columns = (list(axis.values()) for axis in (self._axes[::-1] if swap else self._axes))
        return DurationTable(rows, columns, learn, self._symmetric)

    def held_out(self, rate: float, own_trials: str) -> dict[str, dict[str, Any]]:
        """What the model's own rule does at several durations, when learnt without either person of a trial.

        The last entry, named `own_trials`, is of whole enrolments against single tests.
        """
        durations = {f"{a:g} s against {b:g} s": (a, b) for a, b in self._grid if a == b and 3 <= a < math.inf}
        folds, results = self._validation.folds(next(iter(self._grid.values()))), {}
        tables: dict[bytes, DurationTable] = {}
        for name, (left, right) in (durations | {own_trials: (math.inf, SINGLE)}).items():
            enough = self._enroll.rows(left, MIN_SPEECH_SECONDS), self._test.rows(right, MIN_SPEECH_SECONDS)
            trials, i, j = self._trials(*enough)
            if not trials.has_both_kinds:
                continue
            ratios, accepted, doubtful = np.empty(len(i)), np.empty(len(i), bool), np.empty(len(i), bool)
            for people, rows in self._validation.splits(folds, trials):
                table = tables.setdefault(people.tobytes(), self.table(people))
                sides = self._enroll.speech[i[rows]], self._test.speech[j[rows]]
                verdicts = Verdicts.of(table, trials.scores[rows, 0], *sides, rate)
                accepted[rows], doubtful[rows] = verdicts.accepted, verdicts.doubtful
                ratios[rows] = np.where(verdicts.doubtful, 0, verdicts.ratios(trials.scores[rows, 0]))
            miss, false_accept = self._validation.means(trials, accepted != trials.targets, 100)
            speech = np.median([self._enroll.speech.seconds[i], self._test.speech.seconds[j]], axis=1)
            results[name] = {"trials": len(ratios), "speech": speech.tolist()}
            results[name] |= entry("false_accept", false_accept) | entry("miss", miss)
            results[name] |= entry("no_decision", self._validation.means(trials, doubtful, 100)[0])
            results[name] |= entry("cllr", self._validation.cllr(trials, ratios))
        return results

    def _trials(self, enrolled: Bools, tested: Bools) -> tuple[Labelled, Ints, Ints]:
        """The trials between these cuts, and the two cuts of each."""
        rows, columns = np.flatnonzero(enrolled), np.flatnonzero(tested)
        labels = self._design.labels[np.ix_(self._enroll.owners[rows], self._test.owners[columns])]
        kept = np.nonzero(labels >= 0)
        i, j = rows[kept[0]], columns[kept[1]]
        return Labelled(self._scores[i, j, None], labels[kept] == 1, self._enroll.people[i], self._test.people[j]), i, j
