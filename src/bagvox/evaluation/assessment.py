"""What is measured beyond the error rates: each system's calibration, its threshold, and its errors there."""

from collections.abc import Mapping
from dataclasses import dataclass

from bagvox.arrays import Floats
from bagvox.evaluation.calibration_figures import Calibrated, calibrate
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.detection import negated
from bagvox.evaluation.failures import Failures, equal_error_threshold
from bagvox.evaluation.metrics import Entry
from bagvox.evaluation.people import People
from bagvox.evaluation.provenance import Origins
from bagvox.trials.trial_list import Trials


@dataclass(frozen=True)
class Assessment:
    """Labelled trials, with the settings by which any system's decisions on them are judged."""

    trials: Trials
    people: People
    origins: Origins
    options: EvaluationOptions
    rate: float  # of false accepts, in percent, that thresholds are to meet
    seed: int

    def calibrate(self, scores: Mapping[str, Floats]) -> Calibrated:
        """Cross-validate each system's calibration, and find its threshold."""
        return calibrate(self.trials, self.people, scores, [self.rate], self.options, self.seed)

    def failures(
        self, scores: Mapping[str, Floats], eers: Mapping[str, float], calibrated: Calibrated
    ) -> dict[str, Failures]:
        """Return each system's errors at its threshold, from the system with the lowest EER up."""
        ranked = sorted(scores, key=lambda name: eers[name])
        return {name: self._failures_of(scores[name], calibrated.entries.get(name, {})) for name in ranked}

    def _failures_of(self, scores: Floats, calibration: Entry) -> Failures:
        """If the data cannot vouch for the rate, the errors are those at the threshold of the EER."""
        assert self.trials.targets is not None
        is_negated = calibration.get("negated", False)
        if is_negated:
            scores = negated(scores)
        rate: float | None = self.rate
        threshold = calibration.get("threshold")
        if threshold is None:
            rate = None
            threshold = equal_error_threshold(scores, self.trials.targets)
        return Failures(self.trials, self.people, scores, threshold, rate, is_negated)
