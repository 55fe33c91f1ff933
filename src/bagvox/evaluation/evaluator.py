"""Figures with intervals for one trial list. All systems share the resamples, so differences are paired."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Bools, Floats, present
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.detection import Ranking, eer_if_reversed
from bagvox.evaluation.identification import Lineups
from bagvox.evaluation.intervals import MIN_PEOPLE, Estimate, resample_people
from bagvox.evaluation.metrics import Entry, Metrics, Protocol
from bagvox.evaluation.people import People
from bagvox.evaluation.risk import resampled_sums
from bagvox.fingerprints import fingerprint
from bagvox.trials.trial_list import Trials

SAME_WITHIN = 0.5  # percentage points


@dataclass(frozen=True)
class Figures:
    """One system's results. Rates are in percent."""

    eer: Estimate
    min_dcfs: list[Estimate]  # at each operating point
    accuracy: Estimate | None  # the identification rate; None if no test can be identified
    negated_eer: float | None  # the EER of the negated scores, if they run the wrong way

    @property
    def min_dcf(self) -> Estimate:
        """The minDCF at the first operating point."""
        return self.min_dcfs[0]


class Evaluator:
    """Measures any system's scores on one list of labelled trials, or on a subset of it."""

    def __init__(
        self, trials: Trials, people: People, options: EvaluationOptions, seed: int, subset: Bools | None = None
    ) -> None:
        """Even with a `subset`, the methods take scores for all the trials."""
        assert trials.targets is not None
        self._rows = slice(None) if subset is None else subset
        self.targets = trials.targets[self._rows]
        self._options = options
        self._people_inferred = people.inferred
        models = trials.model_index[self._rows]
        tests = trials.test_index[self._rows]
        self._models = present(models)
        self._tests = present(tests)

        # People are numbered anew, so that only those in these trials are resampled.
        everyone = np.union1d(people.of_model[self._models], people.of_test[self._tests])
        of_model = everyone.searchsorted(people.of_model).astype(np.int32)
        of_test = everyone.searchsorted(people.of_test).astype(np.int32)
        model_people = of_model[models]
        self._sides = (model_people, of_test[tests])
        self._copies = resample_people(len(everyone), options.resamples, seed)
        self._target_people = len(np.unique(model_people[self.targets]))
        self._lineups = Lineups(tests, model_people, self.targets)
        self._tested_people = of_test[self._lineups.tests]

    def protocol(self) -> Protocol:
        """Count what the figures rest on."""
        identification_tests = len(self._lineups.tests)
        return Protocol(
            models=len(self._models),
            tests=len(self._tests),
            trials=len(self.targets),
            targets=int(self.targets.sum()),
            people=self._copies.shape[1],
            people_inferred=self._people_inferred,
            resamples=len(self._copies),
            cost=str(self._options),
            identification_tests=identification_tests,
            chance=100 * self._lineups.chance() if identification_tests else None,
        )

    def verify(self, scores: Floats) -> list[Estimate]:
        """Return the EER in percent, and then minDCF at each operating point."""
        scores = scores[self._rows]
        ranking = Ranking(scores, self.targets, self._sides)
        # One more error moves an error rate by this much, and the EER by half of it.
        step = 1 / min(self.targets.sum(), (~self.targets).sum())
        source = fingerprint(scores)
        people = self._target_people
        min_dcfs = []
        for cost in self._options.costs:
            figures = ranking.figures(cost)
            resampled_eers, resampled_dcfs, _ = ranking.resampled(cost, self._copies)
            min_dcfs.append(Estimate(figures.min_dcf, resampled_dcfs, people, step, (0, 1), whole=1, source=source))
        # The EER is the same at every operating point.
        eer = Estimate(100 * figures.eer, 100 * resampled_eers, people, 100 * step / 2, (0, 50), 100, source=source)
        return [eer, *min_dcfs]

    def identify(self, scores: Floats, voters: Floats | None = None) -> Estimate | None:
        """Return the identification rate in percent, or None if no test can be identified.

        `voters` [trials, members] are the scores of a system that identifies by vote. In a resample, an error recurs
        with each copy of the tested person, and with each extra copy of a person who alone caused it.
        """
        tested = self._tested_people
        if not len(tested):
            return None
        given = [scores[self._rows]]
        if voters is not None:
            given.append(voters[self._rows])
        culprits, correct = self._lineups.outcomes(*given)
        has_culprit = culprits >= 0
        victims = tested[has_culprit]
        culprits = culprits[has_culprit]

        people = self._copies.shape[1]
        copies = self._copies.astype(np.float32)
        # Each of these has a count for each resample.
        tests = copies @ np.bincount(tested, minlength=people)
        suffered = copies @ np.bincount(tested[~correct], minlength=people)  # errors, by the tested person's copies
        caused = (copies - 1) @ np.bincount(culprits, minlength=people)  # more or fewer, by the culprit's copies
        # The part that varies with both people at once, which the interval must not count twice.
        shared = resampled_sums(self._copies - 1, victims, culprits, np.ones((len(victims), 1)))[:, 0]
        with np.errstate(invalid="ignore", divide="ignore"):
            points_per_test = np.where(tests, 100 / tests, np.nan)
        return Estimate(
            value=100 * float(correct.mean()),
            resampled=100 - points_per_test * (suffered + caused),
            people=len(np.unique(tested)),
            step=100 / len(tested),
            limits=(0, 100),
            whole=100,
            doubled=points_per_test * shared,
            source=fingerprint(*given),
        )

    def figures(self, scores: Floats, voters: Floats | None = None) -> Figures:
        """Measure one system's verification and identification."""
        eer, *min_dcfs = self.verify(scores)
        negated_eer = eer_if_reversed(scores[self._rows], self.targets, eer.value / 100)
        if negated_eer is not None:
            negated_eer *= 100
        return Figures(eer, min_dcfs, self.identify(scores, voters), negated_eer)

    def metrics(self, figures: Mapping[str, Figures], baselines: Mapping[str, str]) -> Metrics:
        """Give the systems' figures their intervals, and compare each system with its baseline if that is there too."""
        verification = {}
        identification = {}
        for name, system in figures.items():
            verification[name] = self._verification_entry(system)
            if system.accuracy:
                identification[name] = entry("accuracy", system.accuracy)

            baseline = figures.get(baselines.get(name, ""))
            if baseline is None:
                continue
            verification[name] |= _comparison(baselines[name], system.eer - baseline.eer, lower_is_better=True)
            verification[name] |= entry("min_dcf_difference", system.min_dcf - baseline.min_dcf)
            if system.accuracy and baseline.accuracy:
                gain = system.accuracy - baseline.accuracy
                identification[name] |= _comparison(baselines[name], gain, lower_is_better=False)
        return Metrics(self.protocol(), verification, identification)

    def _verification_entry(self, system: Figures) -> Entry:
        verification = entry("eer", system.eer) | entry("min_dcf", system.min_dcf)
        verification |= operating_points(self._options, "min_dcf", system.min_dcfs)
        if system.negated_eer is not None:
            verification["negated_eer"] = round(system.negated_eer, 6)
        return verification


def entry(name: str, estimate: Estimate) -> Entry:
    """Return a figure and its interval under `name` and `name_ci`, as results.json holds them."""
    return {name: round(estimate.value, 6), f"{name}_ci": [round(end, 6) for end in estimate.interval()]}


def operating_points(options: EvaluationOptions, name: str, costs: Sequence[Estimate]) -> Entry:
    """List a detection cost at each operating point. Return nothing if there is only one point."""
    points = []
    for title, point, cost in zip(options.names, options.costs, costs, strict=True):
        points.append({"name": title, **vars(point), **entry(name, cost)})
    return {"operating_points": points} if len(points) > 1 else {}


def _comparison(baseline: str, difference: Estimate, lower_is_better: bool) -> Entry:
    comparison = {"baseline": baseline, **entry("difference", difference)}
    comparison["verdict"] = verdict(difference, lower_is_better)
    people = people_to_settle(difference)
    if people:
        comparison["people_to_settle"] = people
    return comparison


def verdict(difference: Estimate, lower_is_better: bool) -> str:
    """Say what the interval of a paired difference, in percentage points, allows one to conclude."""
    if difference.limits == (0, 0):  # it cannot be anything but zero
        return "the same scores"
    low, high = difference.interval()
    if high < 0:
        return "helps" if lower_is_better else "hurts"
    if low > 0:
        return "hurts" if lower_is_better else "helps"
    if max(-low, high) <= SAME_WITHIN:
        return "the same within half a point"
    return "cannot tell"


def people_to_settle(difference: Estimate) -> int | None:
    """Estimate how many people would turn "cannot tell" into a verdict, if the difference stayed as it was measured.

    An interval narrows with the root of the people, until it leaves zero out or lies within half a point.
    """
    if difference.people < MIN_PEOPLE or verdict(difference, lower_is_better=True) != "cannot tell":
        return None
    low, high = difference.interval()
    if (low, high) == difference.limits:
        return None

    change = difference.value
    narrowings = []  # factors by which the interval would have to narrow; any one of them would do
    if change > 0:
        narrowings.append((change - low) / change)
    elif change < 0:
        narrowings.append((high - change) / -change)
    if abs(change) < SAME_WITHIN:
        narrowings.append(max((high - change) / (SAME_WITHIN - change), (change - low) / (SAME_WITHIN + change)))
    needed = difference.people * max(min(narrowings) ** 2, 1.5)  # a few more would leave it to luck
    unit = 10 ** max(math.floor(math.log10(needed)) - 1, 1)  # two significant digits, and whole tens
    return int(math.ceil(needed / unit) * unit)
