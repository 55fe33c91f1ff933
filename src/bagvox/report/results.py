"""The results of an evaluation: what stage 7 stores in results.json, and what every report is made from."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bagvox.evaluation.metrics import Entry, Metrics, Protocol
from bagvox.report.sections import Section


@dataclass(frozen=True)
class Diagnosis:
    """How well the headline systems decide: their calibration and thresholds, and the section on who fails."""

    calibration: dict[str, Entry]
    failures: Section

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Diagnosis:
        """Rebuild a diagnosis from what `dataclasses.asdict` made of it."""
        return cls(stored["calibration"], Section.from_dict(stored["failures"]))


@dataclass(kw_only=True)
class Results:
    """Everything that a report says. The fields are the keys of results.json, in its order.

    The defaults stand for what bare score files lack, or for what has not been measured. `add_measurements` fills
    in the figures.
    """

    id: str = ""  # a fingerprint of all that the results depend on
    corpus: dict[str, Any]  # its summary from stage 0
    systems: dict[str, str]  # a description of each system
    headline: list[str]  # the systems of the main tables and of the DET plot
    outside: list[str]  # the systems that are known only by their score files
    verification: dict[str, Entry] = field(default_factory=dict)
    identification: dict[str, Entry] = field(default_factory=dict)
    by_sex: dict[str, Metrics] = field(default_factory=dict)
    calibration: dict[str, Entry] = field(default_factory=dict)
    model: dict[str, Any] | None = None  # some fields of the exported model's model.json
    failures: Section | None = None
    sweeps: list[Section] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)  # of the papers' experiments
    notes: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # what was not run, and why
    no_speech: dict[str, list[str]] = field(default_factory=dict)  # names, under "models" and "tests"
    seed: int
    settings: list[str] = field(default_factory=list)  # as lines of a conf file
    versions: dict[str, str] = field(default_factory=dict)
    protocol: Protocol | None = None  # None, and absent from the file, if the trials have no labels

    @classmethod
    def of_score_files(cls, title: str, systems: Sequence[str], seed: int, notes: list[str]) -> Results:
        """Start the results of score files that have no run behind them. Each system is named after its file."""
        return cls(
            corpus={"description": title, "synthetic": False, "sets": {}},
            systems={name: f"The scores in '{Path(name).name}'" for name in systems},
            headline=list(systems),
            outside=list(systems),
            notes=notes,
            seed=seed,
        )

    def add_measurements(self, metrics: Metrics, diagnosis: Diagnosis | None) -> None:
        """Fill in the error rates, and the calibration and the failures if those were looked at."""
        self.protocol = metrics.protocol
        self.verification = metrics.verification
        self.identification = metrics.identification
        if diagnosis:
            self.calibration = diagnosis.calibration
            self.failures = diagnosis.failures

    @property
    def title(self) -> str:
        """The data in words, as plots and tables are labelled."""
        return str(self.corpus["description"])

    @property
    def metrics(self) -> Metrics | None:
        """The error rates on all the trials, or None if the trials have no labels."""
        if self.protocol is None:
            return None
        return Metrics(self.protocol, self.verification, self.identification)

    def to_dict(self) -> dict[str, Any]:
        """Return the contents of results.json."""
        stored = asdict(self)
        if self.protocol is None:
            del stored["protocol"]
        return stored

    def measurements(self) -> dict[str, Any]:
        """Return the parts of results.json that `bagvox evaluate --json` prints."""
        keys = ["protocol", "verification", "identification", "notes"]
        if self.failures:
            keys += ["calibration", "failures"]
        stored = self.to_dict()
        return {key: stored[key] for key in keys}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Results:
        """Rebuild results from the contents of results.json."""
        fields = dict(stored)
        fields["by_sex"] = {sex: Metrics.from_dict(metrics) for sex, metrics in stored["by_sex"].items()}
        fields["sweeps"] = [Section.from_dict(section) for section in stored["sweeps"]]
        fields["sections"] = [Section.from_dict(section) for section in stored["sections"]]
        if stored["failures"]:
            fields["failures"] = Section.from_dict(stored["failures"])
        if "protocol" in stored:
            fields["protocol"] = Protocol(**stored["protocol"])
        return cls(**fields)
