"""Learning a model's table of calibrations and thresholds, and trying it on people whom it has not seen."""

import itertools
import math
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bagvox.arrays import Bools, Floats, Ints
from bagvox.evaluation.cross_validation import CrossValidation, Labelled
from bagvox.evaluation.evaluator import entry
from bagvox.recogniser.calibration.cuts import NO_TRIAL, SECONDS, SINGLE, Design
from bagvox.recogniser.calibration.tails import Earlier, for_same_sex, with_earlier
from bagvox.recogniser.durations import DurationTable, GridPoint
from bagvox.recogniser.rule import TrialSide, Verdicts
from bagvox.recogniser.voiceprint import MIN_SPEECH_SECONDS

MIN_STEP = 1.3  # a point of the grid has at least this many times the speech of the one before
SHORTEST_REPORTED = 3  # seconds of audio, for the held-out figures


class TooFewTrialsError(Exception):
    """Some durations lack target or nontarget trials."""


@dataclass(frozen=True)
class MeasuredCuts:
    """The cuts of the enrolments, or of the tests. Each array has a value for each cut."""

    owners: Ints
    people: Ints
    planned: Floats  # seconds of audio, as in SECONDS, or SINGLE
    speech: TrialSide

    def grid_points(self) -> dict[float, float]:
        """Return the median seconds of speech at each planned duration that adds to the grid."""
        points: dict[float, float] = {}
        for planned in SECONDS:
            chosen = self.planned_at(planned)
            if not chosen.any():
                continue
            median = float(np.median(self.speech.seconds[chosen]))
            if median > MIN_STEP * max(points.values(), default=0):
                points[planned] = median
        return points

    def planned_at(self, planned: float, least_speech: float = 0) -> Bools:
        """Tell which cuts have this planned duration, and at least so many seconds of speech."""
        return np.asarray((self.planned == planned) & (self.speech.seconds >= least_speech))


class CutTrials(NamedTuple):
    """Some trials between cuts."""

    labelled: Labelled
    enrolments: Ints  # [trials]: the number of each one's enrolment cut
    tests: Ints  # [trials]: and of its test cut


class Learner:
    """Learns from the scores [enrolment cuts, test cuts] of all the cuts."""

    def __init__(
        self,
        design: Design,
        enrolments: MeasuredCuts,
        tests: MeasuredCuts,
        scores: Floats,
        symmetric: bool,
        validation: CrossValidation,
        earlier: Earlier | None,
    ) -> None:
        self._earlier = earlier
        self._design = design
        self._enrolments = enrolments
        self._tests = tests
        self._scores = scores
        self._symmetric = symmetric
        self._validation = validation
        self._enrolment_points = enrolments.grid_points()
        self._test_points = tests.grid_points()
        if not self._enrolment_points or not self._test_points:
            raise TooFewTrialsError
        self._grid: dict[tuple[float, float], Labelled] = {}  # by the planned durations: enrolled, and tested
        for enrolled, tested in itertools.product(self._enrolment_points, self._test_points):
            self._grid[enrolled, tested] = self._trials(enrolled, tested).labelled

    def table(self, people: Bools | None = None) -> DurationTable:
        """Learn a table on all the people, or only on some. Its cells are computed when they are first used."""
        # A symmetric table has the longer side in its rows.
        tests_in_rows = self._symmetric and max(self._test_points.values()) > max(self._enrolment_points.values())
        row_points = self._test_points if tests_in_rows else self._enrolment_points
        column_points = self._enrolment_points if tests_in_rows else self._test_points

        @cache
        def cell(row: int, column: int) -> GridPoint:
            row_planned = list(row_points)[row]
            column_planned = list(column_points)[column]
            enrolled, tested = (column_planned, row_planned) if tests_in_rows else (row_planned, column_planned)
            point = self._learn_point(self._grid[enrolled, tested], people)
            point = for_same_sex(point, self._design.same_sex_share)
            if self._earlier:
                seconds = (self._enrolment_points[enrolled], self._test_points[tested])
                point = with_earlier(point, self._design.same_sex_share, seconds, self._earlier)
            return point

        return DurationTable(list(row_points.values()), list(column_points.values()), cell, self._symmetric)

    def held_out(self, rate: float) -> dict[str, dict[str, Any]]:
        """Tell what the model's own rule does at several durations, when learnt without either person of a trial.

        The last entry, which has the design's title, is of whole enrolments against single tests.
        """
        durations = {}
        for enrolled, tested in self._grid:
            if enrolled == tested and SHORTEST_REPORTED <= enrolled < math.inf:
                durations[f"{enrolled:g} s against {tested:g} s"] = (enrolled, tested)
        durations[self._design.title] = (math.inf, SINGLE)

        folds = self._validation.folds(next(iter(self._grid.values())))
        tables: dict[bytes, DurationTable] = {}
        results = {}
        for name, (enrolled, tested) in durations.items():
            trials = self._trials(enrolled, tested, MIN_SPEECH_SECONDS)
            if trials.labelled.has_both_kinds:
                results[name] = self._held_out_figures(trials, rate, folds, tables)
        return results

    def _learn_point(self, trials: Labelled, people: Bools | None) -> GridPoint:
        if people is not None:
            trials = trials[people[trials.left] & people[trials.right]]
        if not trials.has_both_kinds:
            raise TooFewTrialsError
        spread = float(trials.scores[~trials.targets].std())
        return GridPoint(trials.calibration(), self._validation.thresholds(trials), spread)

    def _held_out_figures(
        self, trials: CutTrials, rate: float, folds: Ints, tables: dict[bytes, DurationTable]
    ) -> dict[str, Any]:
        """Judge each trial by a table that was learnt on other people. `tables` keeps those for the next duration."""
        validation = self._validation
        labelled = trials.labelled
        count = len(trials.tests)
        ratios = np.empty(count)
        accepted = np.empty(count, bool)
        doubtful = np.empty(count, bool)
        for people, rows in validation.splits(folds, labelled):
            table = tables.setdefault(people.tobytes(), self.table(people))
            scores = labelled.scores[rows, 0]
            enrolled = self._enrolments.speech[trials.enrolments[rows]]
            tested = self._tests.speech[trials.tests[rows]]
            verdicts = Verdicts.of(table, scores, enrolled, tested, rate)
            accepted[rows] = verdicts.accepted
            doubtful[rows] = verdicts.doubtful
            ratios[rows] = np.where(verdicts.doubtful, 0, verdicts.ratios(scores))

        miss, false_accept = validation.means(labelled, accepted != labelled.targets, 100)
        undecided_targets, _ = validation.means(labelled, doubtful, 100)
        seconds = [self._enrolments.speech.seconds[trials.enrolments], self._tests.speech.seconds[trials.tests]]
        return {
            "trials": count,
            "speech": np.median(seconds, axis=1).tolist(),
            **entry("false_accept", false_accept),
            **entry("miss", miss),
            **entry("no_decision", undecided_targets),
            **entry("cllr", validation.cllr(labelled, ratios)),
        }

    def _trials(self, enrolled: float, tested: float, least_speech: float = 0) -> CutTrials:
        """Return the trials between the cuts of these two planned durations."""
        enrolment_cuts = np.flatnonzero(self._enrolments.planned_at(enrolled, least_speech))
        test_cuts = np.flatnonzero(self._tests.planned_at(tested, least_speech))
        labels = self._design.labels[np.ix_(self._enrolments.owners[enrolment_cuts], self._tests.owners[test_cuts])]
        rows, columns = np.nonzero(labels != NO_TRIAL)
        enrolments = enrolment_cuts[rows]
        tests = test_cuts[columns]
        labelled = Labelled(
            self._scores[enrolments, tests, None],
            labels[rows, columns] == 1,
            self._enrolments.people[enrolments],
            self._tests.people[tests],
        )
        return CutTrials(labelled, enrolments, tests)
