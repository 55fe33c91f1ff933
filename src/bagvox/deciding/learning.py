"""Learning a model's table of calibrations and thresholds, and trying it on people whom it has not seen."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bagvox.arrays import Bools, Floats, Ints
from bagvox.deciding.cuts import SECONDS, Design
from bagvox.deciding.durations import Cell, DurationTable
from bagvox.deciding.model import MIN_SPEECH_SECONDS
from bagvox.evaluation.decisions import Judge, Labelled
from bagvox.evaluation.evaluator import entry

MIN_STEP = 1.3  # a point of the grid has at least this many times the speech of the one before


class TooFewTrialsError(Exception):
    """Some durations lack target or nontarget trials."""


@dataclass(frozen=True)
class Side:
    """The cuts of the enrolments, or of the tests."""

    owners: Ints
    people: Ints
    planned: Floats  # seconds of audio, as in SECONDS
    speech: Floats  # seconds

    def points(self) -> dict[float, float]:
        """The median seconds of speech at each planned duration that adds to the grid."""
        points: dict[float, float] = {}
        for seconds in SECONDS:
            if (rows := self.rows(seconds)).any():
                median = float(np.median(self.speech[rows]))
                if median > MIN_STEP * max(points.values(), default=0):
                    points[seconds] = median
        return points

    def rows(self, seconds: float) -> Bools:
        return np.asarray((self.planned == seconds) & (self.speech >= MIN_SPEECH_SECONDS / 2))


@dataclass(frozen=True)
class Condition:
    trials: Labelled
    first: Floats  # seconds of speech on each side
    second: Floats


class Learner:
    def __init__(self, design: Design, enroll: Side, test: Side, scores: Floats, judge: Judge) -> None:
        """`scores` is [enrolment cuts, test cuts]."""
        self._judge, self._axes = judge, (enroll.points(), test.points())
        if not all(self._axes):
            raise TooFewTrialsError
        self.conditions: dict[tuple[float, float], Condition] = {}
        for first, second in ((first, second) for first in self._axes[0] for second in self._axes[1]):
            rows, columns = np.flatnonzero(enroll.rows(first)), np.flatnonzero(test.rows(second))
            labels = design.labels[np.ix_(enroll.owners[rows], test.owners[columns])]
            i, j = np.nonzero(labels >= 0)
            trials = Labelled(
                scores[rows[i], columns[j], None], labels[i, j] == 1, enroll.people[rows[i]], test.people[columns[j]]
            )
            self.conditions[first, second] = Condition(trials, enroll.speech[rows[i]], test.speech[columns[j]])

    def table(self, people: Bools | None = None) -> DurationTable:
        """Learnt on all the people, or only on some. Cells are computed when they are first used."""
        axes = [list(axis) for axis in self._axes]
        swap = max(self._axes[1].values()) > max(self._axes[0].values())  # the tests are the longer side

        def learn(i: int, j: int) -> Cell:
            trials = self.conditions[(axes[0][j], axes[1][i]) if swap else (axes[0][i], axes[1][j])].trials
            trials = trials if people is None else trials[people[trials.left] & people[trials.right]]
            if not trials.has_both_kinds:
                raise TooFewTrialsError
            return trials.calibration(), self._judge.thresholds(trials)

        longer, shorter = (list(axis.values()) for axis in (self._axes[::-1] if swap else self._axes))
        return DurationTable(longer, shorter, _Lazy(learn))

    def held_out(self, conditions: Mapping[str, Condition], rate: float) -> dict[str, dict[str, Any]]:
        """What the model's own rule does in each condition, when learnt without either person of a trial."""
        folds, results = self._judge.folds(next(iter(self.conditions.values())).trials), {}
        tables: dict[bytes, DurationTable] = {}
        for name, whole in conditions.items():
            kept = np.minimum(whole.first, whole.second) >= MIN_SPEECH_SECONDS
            trials, first, second = whole.trials[kept], whole.first[kept], whole.second[kept]
            if not trials.has_both_kinds:
                continue
            ratios, accepted = np.empty(kept.sum()), np.empty(kept.sum(), bool)
            for people, rows in self._judge.splits(folds, trials):
                table = tables.setdefault(people.tobytes(), self.table(people))
                scores, sides = trials.scores[rows, 0], (first[rows], second[rows])
                ratios[rows], accepted[rows] = table.ratios(scores, *sides), scores > table.thresholds(*sides, rate)
            miss, false_accept = self._judge.means(trials, accepted != trials.targets, 100)
            results[name] = {"trials": len(ratios), "speech": [float(np.median(first)), float(np.median(second))]}
            results[name] |= entry("false_accept", false_accept) | entry("miss", miss)
            results[name] |= entry("cllr", self._judge.cllr(trials, ratios))
        return results

    def named_conditions(self) -> Iterator[tuple[str, Condition]]:
        """Equal durations on both sides."""
        for (first, second), condition in self.conditions.items():
            if first == second and 3 <= first < math.inf:
                yield f"{first:g} s against {second:g} s", condition


class _Lazy(dict[tuple[int, int], Cell]):
    def __init__(self, learn: Callable[[int, int], Cell]) -> None:
        self._learn = learn

    def __missing__(self, key: tuple[int, int]) -> Cell:
        self[key] = self._learn(*key)
        return self[key]
