"""Sections that scripts in local/ add to a run's report, each in `<exp>/experiments/<name>`."""

from dataclasses import asdict
from pathlib import Path

from bagvox.files import read_json, write_json
from bagvox.fingerprints import installation
from bagvox.recipe.work import Work
from bagvox.report.sections import Section, Verdict
from bagvox.report.summary import bullets

SECTION = "section.json"
# What each script local/run_<name>.sh adds.
ADDITIONS = {
    "waveform": "the VQ paper's Table 1, which uses simulated data",
    "sentences": "the VQ paper's Tables 2, 3, 5 and 6, which need other splits",
    "seeds": "the bagging comparisons over 5 seeds, which need more training",
}


def directory(exp: Path, name: str) -> Path:
    return exp / "experiments" / name


def publish(work: Work, section: Section, run: str | None) -> None:
    """Store a section. `run` is the id of the results that it belongs with, or None if it belongs with any."""
    write_json(work.staging / SECTION, {"run": run, "installation": installation(), "section": asdict(section)})
    work.publish()


def read(exp: Path, name: str, run: str | None) -> Section | None:
    """Read a stored section. Return None if it is absent, or was made for other results or by other code."""
    path = directory(exp, name) / SECTION
    if not path.exists():
        return None
    stored = read_json(path)
    if stored["run"] not in (None, run) or stored.get("installation") != installation():
        return None
    return Section.from_dict(stored["section"])


def show(work: Work) -> None:
    """Print a stored section."""
    section = Section.from_dict(read_json(work.directory / SECTION)["section"])
    remarks = list(section.paragraphs)
    for claim in section.claims:
        verdict = Verdict(claim.outcome, claim.people)
        remarks.append(f"{claim.claim} {claim.measure} is {claim.ours}. Verdict: {verdict}.")
    tables = [table.text() for table in section.tables]
    print("", *tables, bullets(remarks), sep="\n\n")
