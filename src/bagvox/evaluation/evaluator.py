"""Figures with intervals for one trial list. All systems share the resamples, so differences are paired."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bagvox.arrays import Bools, Floats, present
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.detection import Ranking, eer_if_reversed
from bagvox.evaluation.identification import Lineups
from bagvox.evaluation.intervals import MIN_PEOPLE, Estimate, resample_people
from bagvox.evaluation.people import People
from bagvox.evaluation.risk import resampled_sums
from bagvox.fingerprints import fingerprint
from bagvox.trials.trial_list import Trials

SAME_WITHIN = 0.5  # percentage points


@dataclass(frozen=True)
class Figures:
    """One system's results. Rates are in percent."""

    eer: Estimate
    min_dcf: Estimate
    accuracy: Estimate | None  # None if no test can be identified
    min_dcfs: list[Estimate]  # at each operating point; `min_dcf` is the first
    negated_eer: float | None  # if the scores run the wrong way


class Evaluator:
    def __init__(
        self, trials: Trials, people: People, options: EvaluationOptions, seed: int, subset: Bools | None = None
    ) -> None:
        """Evaluate all the trials, or a `subset`. Methods always take scores for all of them."""
        assert trials.targets is not None
        self._rows = slice(None) if subset is None else subset
        self.targets, self._options, self._inferred = trials.targets[self._rows], options, people.inferred
        models, tests = trials.model_index[self._rows], trials.test_index[self._rows]
        self._counts = {"models": len(tried := present(models)), "tests": len(tested := present(tests))}
        everyone = np.union1d(people.of_model[tried], people.of_test[tested])
        of_model, of_test = (everyone.searchsorted(side).astype(np.int32) for side in (people.of_model, people.of_test))
        self._sides = of_model[models], of_test[tests]
        self._copies = resample_people(len(everyone), options.resamples, seed)
        self._target_people = len(np.unique(self._sides[0][self.targets]))
        self._lineups = Lineups(tests, self._sides[0], self.targets)
        self._identified_people = of_test[self._lineups.tests]

    def protocol(self) -> dict[str, Any]:
        tests = len(self._lineups.tests)
        return self._counts | {
            "trials": len(self.targets),
            "targets": int(self.targets.sum()),
            "people": self._copies.shape[1],
            "people_inferred": self._inferred,
            "resamples": len(self._copies),
            "cost": str(self._options),
            "identification_tests": tests,
            "chance": 100 * self._lineups.chance() if tests else None,
        }

    def verify(self, scores: Floats) -> list[Estimate]:
        """The EER in percent, and then minDCF at each operating point."""
        ranking, min_dcfs = Ranking(scores[self._rows], self.targets, self._sides), []
        step = 1 / min(self.targets.sum(), (~self.targets).sum())  # in one error rate, and half that in the EER
        source, people = fingerprint(scores[self._rows]), self._target_people
        for cost in self._options.costs:
            (eer, min_dcf, _), resampled = ranking.figures(cost), ranking.resampled(cost, self._copies)
            min_dcfs.append(Estimate(min_dcf, resampled[1], people, step, (0, 1), 1, source=source))
        return [Estimate(100 * eer, 100 * resampled[0], people, 100 * step / 2, (0, 50), 100, source=source), *min_dcfs]

    def identify(self, scores: Floats, voters: Floats | None = None) -> Estimate | None:
        """The identification rate. In a resample, an error recurs with each copy of the tested person, and with each
        extra copy of a person who alone caused it.
        """
        if not len(tested := self._identified_people):
            return None
        given = [each[self._rows] for each in (scores, voters) if each is not None]
        culprits, correct = self._lineups.outcomes(*given)
        people, copies = self._copies.shape[1], self._copies.astype(np.float32)
        victims, culprits = tested[culprits >= 0], culprits[culprits >= 0]
        tests, missed, caused = (np.bincount(each, None, people) for each in (tested, tested[~correct], culprits))
        shared = resampled_sums(self._copies - 1, victims, culprits, np.ones((len(victims), 1)))[:, 0]
        with np.errstate(invalid="ignore", divide="ignore"):
            scale = np.where(copies @ tests, 100 / (copies @ tests), np.nan)
        rates = 100 - scale * (copies @ missed + (copies - 1) @ caused)
        rate, count = 100 * float(correct.mean()), len(np.unique(tested))
        return Estimate(rate, rates, count, 100 / len(tested), (0, 100), 100, scale * shared, fingerprint(*given))

    def figures(self, scores: Floats, voters: Floats | None = None) -> Figures:
        eer, *min_dcfs = self.verify(scores)
        other = eer_if_reversed(scores[self._rows], self.targets, eer.value / 100)
        return Figures(eer, min_dcfs[0], self.identify(scores, voters), min_dcfs, other and 100 * other)

    def results(self, figures: Mapping[str, Figures], baselines: Mapping[str, str]) -> dict[str, Any]:
        """The core of results.json. A system is compared with its baseline if that is among the figures."""
        verification, identification = {}, {}
        for name, own in figures.items():
            verification[name] = entry("eer", own.eer) | entry("min_dcf", own.min_dcf)
            verification[name] |= operating_points(self._options, "min_dcf", own.min_dcfs)
            if own.negated_eer is not None:
                verification[name]["negated_eer"] = round(own.negated_eer, 6)
            if own.accuracy:
                identification[name] = entry("accuracy", own.accuracy)
            if other := figures.get(baselines.get(name, "")):
                link = {"baseline": baselines[name]}
                verification[name] |= link | comparison(own.eer - other.eer, lower_is_better=True)
                verification[name] |= entry("min_dcf_difference", own.min_dcf - other.min_dcf)
                if own.accuracy and other.accuracy:
                    identification[name] |= link | comparison(own.accuracy - other.accuracy, lower_is_better=False)
        return {"protocol": self.protocol(), "verification": verification, "identification": identification}


def entry(name: str, estimate: Estimate) -> dict[str, Any]:
    """`name` and `name_ci`, as results.json holds them."""
    return {name: round(estimate.value, 6), f"{name}_ci": [round(end, 6) for end in estimate.interval()]}


def operating_points(options: EvaluationOptions, name: str, costs: Sequence[Estimate]) -> dict[str, Any]:
    """A detection cost at each, where there are several."""
    points = zip(options.names, options.costs, costs, strict=True)
    entries = [{"name": title, **vars(point), **entry(name, cost)} for title, point, cost in points]
    return {"operating_points": entries} if len(entries) > 1 else {}


def comparison(difference: Estimate, lower_is_better: bool) -> dict[str, Any]:
    found = entry("difference", difference) | {"verdict": verdict(difference, lower_is_better)}
    return found | ({"people_to_settle": people} if (people := people_to_settle(difference)) else {})


def verdict(difference: Estimate, lower_is_better: bool) -> str:
    """What the interval of a paired difference in points allows one to say."""
    low, high = difference.interval()
    if difference.limits == (0, 0):
        return "the same scores"
    if high < 0 or low > 0:
        return "helps" if (high < 0) == lower_is_better else "hurts"
    return "the same within half a point" if max(-low, high) <= SAME_WITHIN else "cannot tell"


def people_to_settle(difference: Estimate) -> int | None:
    """About how many people would turn "cannot tell" into a verdict, if the difference stayed as it was measured.

    An interval narrows with the root of the people, until it leaves zero out or lies within half a point.
    """
    (low, high), size = difference.interval(), difference.value
    if verdict(difference, True) != "cannot tell" or difference.people < MIN_PEOPLE or (low, high) == difference.limits:
        return None
    shrinks = [(size - low) / size if size > 0 else (high - size) / -size] if size else []
    if abs(size) < SAME_WITHIN:
        shrinks.append(max((high - size) / (SAME_WITHIN - size), (size - low) / (SAME_WITHIN + size)))
    needed = difference.people * max(min(shrinks) ** 2, 1.5)  # a few more would leave it to luck
    unit = 10 ** max(math.floor(math.log10(needed)) - 1, 1)
    return int(math.ceil(needed / unit) * unit)
