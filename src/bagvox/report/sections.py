"""The parts that a report is made of. They are stored as JSON, so that later scripts can add to a report."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Figure:
    """A cell that holds a number and its 95% interval."""

    value: float
    interval: tuple[float, float]
    spec: str

    def __str__(self) -> str:
        value, low, high = (format(number, self.spec) for number in (self.value, *self.interval))
        return f"{value} [{low}, {high}]"


@dataclass(frozen=True)
class Verdict:
    """A cell that says what a paired interval allows, and how many people would settle what it leaves open."""

    word: str
    people: int | None = None

    def __str__(self) -> str:
        return f"{self.word} (needs about {self.people:,} people)" if self.people else self.word


Cell = Figure | Verdict | str


@dataclass(frozen=True)
class ReportTable:
    name: str  # of its CSV file
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    shown: int | None = None  # how many rows are for reading. The CSV file has all

    def text(self) -> str:
        lines = [self.header, *([str(cell) for cell in row] for row in self.rows[: self.shown])]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([self.caption, *padded])


@dataclass(frozen=True)
class Claim:
    """What a paper says, and what the same comparison gives here."""

    source: str
    claim: str
    published: str
    measure: str
    ours: Figure
    outcome: str
    people: int | None = None  # who would settle it


@dataclass
class Section:
    title: str
    paragraphs: list[str] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    tables: list[ReportTable] = field(default_factory=list)
    plots: dict[str, str] = field(default_factory=dict)  # the caption of each file in figures/, by its stem

    def add_table(
        self, name: str, caption: str, header: list[str], rows: Iterable[list[Cell]], shown: int | None = None
    ) -> None:
        self.tables.append(ReportTable(name, caption, header, list(rows), shown))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Section":
        """The inverse of `dataclasses.asdict`."""
        claims = [Claim(**claim | {"ours": Figure(**claim["ours"])}) for claim in stored["claims"]]
        section = cls(stored["title"], stored["paragraphs"], claims, [], stored["plots"])
        for table in stored["tables"]:
            rows = (list(map(_cell, row)) for row in table["rows"])
            section.add_table(**table | {"rows": rows})
        return section


def _cell(stored: Any) -> Cell:
    if isinstance(stored, str):
        return stored
    return Verdict(**stored) if "word" in stored else Figure(**stored)
