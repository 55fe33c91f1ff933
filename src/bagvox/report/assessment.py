"""What a report says of any systems' scores beyond their table: the calibration and who fails."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bagvox.arrays import Floats
from bagvox.evaluation.calibration_figures import calibrate
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.detection import negated
from bagvox.evaluation.failures import Failures, Provenance, equal_error_threshold
from bagvox.evaluation.people import People
from bagvox.report import who_fails
from bagvox.trials.trial_list import Trials, write_scores


@dataclass(frozen=True)
class Assessment:
    trials: Trials
    people: People
    options: EvaluationOptions
    rate: float  # of false accepts, in percent, that thresholds are to meet
    seed: int
    models: Provenance = field(default_factory=Provenance)
    tests: Provenance = field(default_factory=Provenance)

    def of(
        self,
        scores: Mapping[str, Floats],
        eers: Mapping[str, float],
        title: str,
        plots: Path | None = None,
        llr: Path | None = None,
    ) -> dict[str, Any]:
        """The parts of results.json. The Tippett plot and the held-out ratios go into any folders that are given."""
        targets = self.trials.targets
        assert targets is not None
        calibration, ratios = calibrate(self.trials, self.people, scores, [self.rate], self.options, self.seed)
        failures, rules = {}, {}
        for name in sorted(scores, key=eers.__getitem__):
            entry = calibration.get(name, {})
            own, threshold = negated(scores[name]) if entry.get("negated") else scores[name], entry.get("threshold")
            rules[name] = f"its threshold for {self.rate:g}% false accepts"
            if threshold is None:
                threshold, rules[name] = equal_error_threshold(own, targets), "the threshold of its EER"
            if entry.get("negated"):
                rules[name] += ", and with its scores negated"
            failures[name] = Failures(self.trials, self.people, own, threshold)
        if plots:
            from bagvox.report.plots import save, tippett_plot

            main = {name: each for name, each in ratios.items() if name in ("neural", "best", "gmm_baseline")}
            if shown := main or ratios:
                save(tippett_plot(shown, targets, title), plots / "figures/tippett")
        if llr:
            for name, held_out in ratios.items():
                write_scores(llr / name, self.trials, held_out)
        section = who_fails.section(failures, rules, self.models, self.tests)
        return {"calibration": calibration, "failures": asdict(section)}
