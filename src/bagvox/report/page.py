"""report.html: one file, with its plots inside."""

from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

import jinja2

from bagvox.report.sections import Claim, Figure, ReportTable, Section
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
    reversed_remarks,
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
    folders: list[Path]  # in which its plots lie
    results: Results | None  # None for a report of the waveform experiment alone
    sections: list[Section]  # of the papers' experiments
    left_out: list[str]

    def claims(self) -> list[Claim]:
        claims = [claim for section in self.sections for claim in section.claims]
        return sorted(claims, key=lambda claim: claim.source if claim.source.startswith("VQ") else "~")

    def failures(self) -> Section | None:
        stored = self.results and self.results["failures"]
        return Section.from_dict(stored) if stored else None

    def sweeps(self) -> list[Section]:
        return list(map(Section.from_dict, self.results["sweeps"] if self.results else []))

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

    def answers(self) -> list[tuple[str, str]]:
        """The lowest EER, and each headline comparison: its verdict, and then its figures."""
        if not (results := self.results) or not (eers := results["verification"]):
            return []
        best = min(results["headline"], key=lambda name: eers[name]["eer"])
        answers = [(f"The lowest EER is that of {best}.", f"It is {figure(eers[best], 'eer', '.1f')}%.")]
        outside = [
            (name, "verification", "eer", f"{name} in place of its baseline", "The EER") for name in results["outside"]
        ]
        for system, part, name, subject, measure in (*outside, *HEADLINES):
            if "baseline" in (entry := results[part].get(system, {})):
                before = f"{results[part][entry['baseline']][name]:.1f}% for {entry['baseline']}"
                change = f"a change of {figure(entry, 'difference', CHANGE)} points"
                people = entry.get("people_to_settle")
                settling = f" About {people:,} people could settle it." if people else ""
                answers.append(
                    (
                        f"{subject}: {entry['verdict']}.",
                        f"{measure} is {entry[name]:.1f}%, against {before}: {change}.{settling}",
                    )
                )
        return answers

    def tables(self) -> list[ReportTable]:
        """Some may have no rows."""
        sections = filter(None, [self.failures(), *self.sweeps(), *self.sections])
        claims = [claim_table(self.claims())] if self.claims() else []
        groups = [claims, *self.overview().values(), *(section.tables for section in sections)]
        return [table for group in groups for table in group]

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("bagvox", "report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"remarks": calibration_remarks, "embedded": self._embedded, "as_table": claim_table}
        environment.filters["wrong_way"] = reversed_remarks
        environment.tests["figure"] = lambda cell: isinstance(cell, Figure)
        protocol = protocol_lines(self.results["protocol"]) if self.results and self.results["verification"] else []
        return environment.get_template("report.html").render(report=self, results=self.results, protocol=protocol)

    def _embedded(self, stem: str) -> str:
        path = next(path for folder in self.folders if (path := folder / f"{stem}.png").exists())
        return b64encode(path.read_bytes()).decode()
