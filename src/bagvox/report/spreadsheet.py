"""Tables as CSV."""

import csv
import io
import re
from pathlib import Path

from bagvox.files import replacing
from bagvox.report.sections import Cell, Figure, ReportTable, Verdict


def write_csv(path: Path, table: ReportTable, data: str) -> None:
    """Write all the rows of a table. A figure becomes three columns, and a verdict two.

    The last column names the `data`, since a file travels without its report.
    """
    header = []
    widths = []
    for column, heading in enumerate(table.header):
        headings = _headings(heading, [row[column] for row in table.rows])
        header += [_escaped(text) for text in headings]
        widths.append(len(headings))

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*header, "Data"])
    for row in table.rows:
        line: list[object] = []
        for cell, width in zip(row, widths, strict=True):
            values = _values(cell)
            line += values + [""] * (width - len(values))
        writer.writerow([*line, _escaped(data)])
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def _headings(heading: str, cells: list[Cell]) -> list[str]:
    """Return the headings of the CSV columns that one column of a table needs."""
    if any(isinstance(cell, Figure) for cell in cells):
        return [heading, f"{heading} low", f"{heading} high"]
    if any(isinstance(cell, Verdict) for cell in cells):
        return [heading, f"{heading}, people to settle it"]
    return [heading]


def _values(cell: Cell) -> list[object]:
    if isinstance(cell, Figure):
        return [round(number, 4) for number in (cell.value, *cell.interval)]
    if isinstance(cell, Verdict):
        return [cell.word, cell.people or ""]
    return [_escaped(cell)]


def _escaped(cell: str) -> str:
    """Keep a spreadsheet from taking the cell for a formula."""
    looks_like_formula = cell.lstrip().startswith(("=", "+", "-", "@"))
    if looks_like_formula and not re.fullmatch(r"-\d+(\.\d+)?(e[-+]\d+)?", cell):  # a negative number is harmless
        return f"'{cell}"
    return cell
