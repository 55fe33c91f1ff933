"""Tables as CSV."""

import csv
import io
import re
from pathlib import Path

from bagvox.files import replacing
from bagvox.report.sections import Cell, Figure, ReportTable, Verdict

ENDINGS: dict[type, list[str]] = {Figure: ["", " low", " high"], Verdict: ["", ", people to settle it"]}


def write_csv(path: Path, table: ReportTable, data: str) -> None:
    """A figure becomes three columns. The last column names the `data`, since a file travels without its report."""
    kinds = ([ENDINGS.get(type(row[n]), [""]) for row in table.rows] for n in range(len(table.header)))
    endings = [max(column, key=len, default=[""]) for column in kinds]
    lines: list[list[object]] = [
        [_text(name + end) for name, own in zip(table.header, endings, strict=True) for end in own]
    ]
    for row in table.rows:
        padded = ([*_values(cell), "", ""][: len(own)] for cell, own in zip(row, endings, strict=True))
        lines.append([value for values in padded for value in values])
    text = io.StringIO()
    csv.writer(text).writerows([[*lines[0], "Data"], *([*line, _text(data)] for line in lines[1:])])
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def _values(cell: Cell) -> list[object]:
    if isinstance(cell, Figure):
        return [round(number, 4) for number in (cell.value, *cell.interval)]
    return [cell.word, cell.people or ""] if isinstance(cell, Verdict) else [_text(cell)]


def _text(cell: str) -> str:
    """Keep a spreadsheet from taking the cell for a formula."""
    risky = cell.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"-\d+(\.\d+)?(e[-+]\d+)?", cell)
    return f"'{cell}" if risky else cell
