"""The parts that a report is made of. They are stored as JSON, so that later scripts can add to a report."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Figure:
    """A cell that holds a number and its 95% interval."""

    value: float
    interval: tuple[float, float]
    spec: str  # the format of the three numbers, such as ".2f"

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.value:{self.spec}} [{low:{self.spec}}, {high:{self.spec}}]"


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
    """A table, which is shown on the page or in the terminal, and written as CSV."""

    name: str  # of its CSV file
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    shown: int | None = None  # how many rows are for reading. The CSV file has all

    @property
    def shown_rows(self) -> list[list[Cell]]:
        return self.rows[: self.shown]

    def text(self) -> str:
        """Lay out the caption and the shown rows in aligned columns."""
        rows = [self.header]
        for row in self.shown_rows:
            rows.append([str(cell) for cell in row])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [self.caption]
        for texts in rows:
            padded = [text.ljust(width) for text, width in zip(texts, widths, strict=True)]
            lines.append("  ".join(padded).rstrip())
        return "\n".join(lines)


@dataclass(frozen=True)
class Claim:
    """What a paper says, and what the same comparison gives here."""

    source: str  # the paper, and the table or figure in it
    claim: str
    published: str
    measure: str  # which difference stands for the claim here
    ours: Figure
    outcome: str
    people: int | None = None  # how many people would settle it


@dataclass
class Section:
    """A part of the report under one heading."""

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
    def from_dict(cls, stored: dict[str, Any]) -> Section:
        """Rebuild a section from what `dataclasses.asdict` made of it."""
        section = cls(stored["title"], stored["paragraphs"], plots=stored["plots"])
        for claim in stored["claims"]:
            fields = claim | {"ours": Figure(**claim["ours"])}
            section.claims.append(Claim(**fields))
        for table in stored["tables"]:
            rows = [list(map(_stored_cell, row)) for row in table["rows"]]
            section.add_table(table["name"], table["caption"], table["header"], rows, table["shown"])
        return section


def _stored_cell(stored: Any) -> Cell:
    if isinstance(stored, str):
        return stored
    if "word" in stored:
        return Verdict(**stored)
    return Figure(**stored)
