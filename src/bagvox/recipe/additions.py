"""Sections that scripts in local/ add to a run's report, each in `<exp>/experiments/<name>`."""

from dataclasses import asdict
from pathlib import Path

from bagvox.files import read_json, write_json
from bagvox.fingerprints import installation
from bagvox.recipe.work import Work
from bagvox.report.sections import Section
from bagvox.report.summary import bullets, claim_table

SECTION = "section.json"
ADDITIONS = {
    "waveform": "the VQ paper's Table 1, which uses simulated data",
    "sentences": "the VQ paper's Tables 2, 3, 5 and 6, which need other splits",
    "seeds": "the bagging comparisons over 5 seeds, which need more training",
}


def directory(exp: Path, name: str) -> Path:
    return exp / "experiments" / name


def publish(work: Work, section: Section, run: str | None) -> None:
    """`run` is the id of the results that the section belongs with; None if it belongs with any."""
    write_json(work.staging / SECTION, {"run": run, "installation": installation(), "section": asdict(section)})
    work.publish()


def read(exp: Path, name: str, run: str | None) -> Section | None:
    """The section, unless it is absent, or was made for other results or by other code."""
    path = directory(exp, name) / SECTION
    if not path.exists():
        return None
    stored = read_json(path)
    if stored["run"] not in (None, run) or stored.get("installation") != installation():
        return None
    return Section.from_dict(stored["section"])


def show(work: Work) -> None:
    section = Section.from_dict(read_json(work.directory / SECTION)["section"])
    claims = (f"{row[1]} {row[3]} is {row[4]}. Verdict: {row[5]}." for row in claim_table(section.claims).rows)
    print("", *(table.text() for table in section.tables), bullets([*section.paragraphs, *claims]), sep="\n\n")
