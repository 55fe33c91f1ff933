"""report.html: one file, with its plots inside."""

from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

import jinja2

from bagvox.report.sections import Figure, ReportTable, Section
from bagvox.report.summary import (
    CHANGE,
    Results,
    calibration_remarks,
    calibration_table,
    claim_table,
    difference_table,
    duration_table,
    figure,
    protocol_lines,
    summary_table,
    threshold_table,
)

HEADLINES = [
    ("vq_bagging", "identification", "accuracy", "Bagging VQ", "The identification rate"),
    ("gmm_bootstrap", "verification", "eer", "Averaging bootstrap GMMs", "The EER"),
    ("gmm_bagging", "verification", "eer", "Bagging GMM scores", "The EER"),
    ("neural_bagging", "verification", "eer", "Bagging a network's enrolment segments", "The EER"),
    ("neural_plda_bagging", "verification", "eer", "Bagging PLDA on a network's embeddings", "The EER"),
    ("vectors_plda_bagging", "verification", "eer", "Bagging PLDA on the supplied vectors", "The EER"),
]


@dataclass(frozen=True)
class Report:
    exp: Path
    results: Results | None  # None for a report of the waveform experiment alone
    sections: list[Section]
    left_out: list[str]

    def claims(self) -> ReportTable:
        claims = [claim for section in self.sections for claim in section.claims]
        return claim_table(sorted(claims, key=lambda claim: claim.source if claim.source.startswith("VQ") else "~"))

    def overview(self) -> dict[str, list[ReportTable]]:
        """The tables of the systems: the headline ones, those by sex, and those of every system."""
        if not (results := self.results) or not results["verification"]:
            return {"headline": [], "decisions": [], "by_sex": [], "all": []}
        headline, everything, by_sex = results["headline"], list(results["systems"]), []
        for sex, part in results["by_sex"].items():
            caption = "{sex}: {trials} trials, {people} people".format(sex=sex.capitalize(), **part["protocol"])
            by_sex += [
                summary_table(part, headline, f"summary_{sex}", caption),
                difference_table(part, headline, f"differences_{sex}"),
            ]
        complete = [
            summary_table(results, everything, "summary_all", "All systems"),
            difference_table(results, everything, "differences_all"),
        ]
        return {
            "headline": [summary_table(results, headline), difference_table(results, headline)],
            "decisions": [
                calibration_table(results["calibration"]),
                threshold_table(results["calibration"]),
                *([duration_table(results["model"])] if results["model"] else []),
            ],
            "by_sex": by_sex,
            "all": complete if everything != headline else [],
        }

    def answers(self) -> list[str]:
        """Each headline comparison of bagging, in a sentence."""
        sentences = []
        for system, part, name, subject, measure in HEADLINES:
            if self.results and "baseline" in (entry := self.results[part].get(system, {})):
                before = self.results[part][entry["baseline"]][name]
                sentences.append(
                    f"{subject}: {entry['verdict']}. {measure} is {entry[name]:.1f}%, against {before:.1f}% for "
                    f"{entry['baseline']}: a change of {figure(entry, 'difference', CHANGE)} points."
                )
        return sentences

    def tables(self) -> list[ReportTable]:
        groups = [[self.claims()], *self.overview().values(), *(section.tables for section in self.sections)]
        return [table for group in groups for table in group if table.rows]

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("bagvox", "report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["remarks"] = calibration_remarks
        environment.tests["figure"] = lambda cell: isinstance(cell, Figure)
        environment.filters["embedded"] = lambda stem: b64encode((self.exp / f"{stem}.png").read_bytes()).decode()
        protocol = protocol_lines(self.results["protocol"]) if self.results and self.results["verification"] else []
        return environment.get_template("report.html").render(report=self, results=self.results, protocol=protocol)
