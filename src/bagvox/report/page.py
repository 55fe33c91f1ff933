"""report.html: one file, with its plots inside."""

from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import jinja2

from bagvox.evaluation.metrics import Entry
from bagvox.report.results import Results
from bagvox.report.sections import Claim, Figure, ReportTable, Section
from bagvox.report.summary import (
    CHANGE,
    calibration_remarks,
    calibration_table,
    claim_table,
    difference_table,
    duration_table,
    figure,
    protocol_lines,
    reversed_remarks,
    summary_table,
    threshold_table,
)


class Question(NamedTuple):
    """A comparison of a system with its baseline, which the top of the page answers if both were run."""

    system: str
    subject: str
    by_identification: bool = False  # otherwise the EER decides


QUESTIONS = [
    Question("vq_bagging", "Bagging VQ", by_identification=True),
    Question("gmm_bootstrap", "Averaging bootstrap GMMs"),
    Question("gmm_bagging", "Bagging GMM scores"),
    Question("neural_bagging", "Bagging a network's enrolment segments"),
    Question("neural_plda_bagging", "Bagging PLDA on a network's embeddings"),
    Question("vectors_plda_bagging", "Bagging PLDA on the supplied vectors"),
]


class Answer(NamedTuple):
    """A line at the top of the page: a verdict in bold, and the figures behind it."""

    verdict: str
    evidence: str


@dataclass
class Overview:
    """The tables of the systems, by their place on the page."""

    headline: list[ReportTable] = field(default_factory=list)
    decisions: list[ReportTable] = field(default_factory=list)  # the calibration table comes first
    by_sex: list[ReportTable] = field(default_factory=list)
    all_systems: list[ReportTable] = field(default_factory=list)  # empty if all are in the headline


@dataclass(frozen=True)
class Report:
    """The contents of the page, which the template report.html lays out."""

    folders: list[Path]  # in which its plots lie
    results: Results | None  # None for a report of the waveform experiment alone
    sections: list[Section]  # of the papers' experiments
    left_out: list[str]

    def claims(self) -> list[Claim]:
        """Return the VQ paper's claims in the order of their sources, and then the others as they come."""
        claims: list[Claim] = []
        for section in self.sections:
            claims += section.claims
        vq_claims = [claim for claim in claims if claim.source.startswith("VQ")]
        other_claims = [claim for claim in claims if not claim.source.startswith("VQ")]
        return sorted(vq_claims, key=lambda claim: claim.source) + other_claims

    def failures(self) -> Section | None:
        return self.results.failures if self.results else None

    def sweeps(self) -> list[Section]:
        return self.results.sweeps if self.results else []

    def overview(self) -> Overview:
        """Make the tables of the systems. There are none if the trials have no labels."""
        overview = Overview()
        results = self.results
        if not results or not results.metrics:
            return overview
        metrics = results.metrics
        overview.headline = [summary_table(metrics, results.headline), difference_table(metrics, results.headline)]

        overview.decisions = [calibration_table(results.calibration), threshold_table(results.calibration)]
        if results.model:
            overview.decisions.append(duration_table(results.model))

        for sex, subset in results.by_sex.items():
            caption = f"{sex.capitalize()}: {subset.protocol.trials} trials, {subset.protocol.people} people"
            overview.by_sex.append(summary_table(subset, results.headline, f"summary_{sex}", caption))
            overview.by_sex.append(difference_table(subset, results.headline, f"differences_{sex}"))

        systems = list(results.systems)
        if systems != results.headline:
            overview.all_systems.append(summary_table(metrics, systems, "summary_all", "All systems"))
            overview.all_systems.append(difference_table(metrics, systems, "differences_all"))
        return overview

    def answers(self) -> list[Answer]:
        """Name the system with the lowest EER, and answer each question whose systems were run."""
        results = self.results
        if not results or not results.verification:
            return []
        best = min(results.headline, key=lambda name: results.verification[name]["eer"])
        lowest_eer = figure(results.verification[best], "eer", ".1f")
        answers = [Answer(f"The lowest EER is that of {best}.", f"It is {lowest_eer}%.")]

        outside = [Question(name, f"{name} in place of its baseline") for name in results.outside]
        for question in outside + QUESTIONS:
            entries = results.identification if question.by_identification else results.verification
            if "baseline" in entries.get(question.system, {}):
                answers.append(_answer(question, entries))
        return answers

    def tables(self) -> list[ReportTable]:
        """Return every table of the report. Some may have no rows."""
        claims = self.claims()
        tables = [claim_table(claims)] if claims else []
        overview = self.overview()
        tables += overview.headline + overview.decisions + overview.by_sex + overview.all_systems
        for section in (self.failures(), *self.sweeps(), *self.sections):
            if section:
                tables += section.tables
        return tables

    def html(self) -> str:
        """Render the page."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("bagvox", "report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["remarks"] = calibration_remarks
        environment.filters["embedded"] = self._embedded
        environment.filters["as_table"] = claim_table
        environment.filters["wrong_way"] = reversed_remarks
        environment.tests["figure"] = lambda cell: isinstance(cell, Figure)
        protocol = []
        if self.results and self.results.protocol:
            protocol = protocol_lines(self.results.protocol)
        return environment.get_template("report.html").render(report=self, results=self.results, protocol=protocol)

    def _embedded(self, stem: str) -> str:
        """Return a plot in base 64, from the first of the folders that has it."""
        candidates = [folder / f"{stem}.png" for folder in self.folders]
        path = next(path for path in candidates if path.exists())
        return b64encode(path.read_bytes()).decode()


def _answer(question: Question, entries: dict[str, Entry]) -> Answer:
    key = "accuracy" if question.by_identification else "eer"
    measure = "The identification rate" if question.by_identification else "The EER"
    entry = entries[question.system]
    baseline = entry["baseline"]
    evidence = (
        f"{measure} is {entry[key]:.1f}%, against {entries[baseline][key]:.1f}% for {baseline}: "
        f"a change of {figure(entry, 'difference', CHANGE)} points."
    )
    if people := entry.get("people_to_settle"):
        evidence += f" About {people:,} people could settle it."
    return Answer(f"{question.subject}: {entry['verdict']}.", evidence)
