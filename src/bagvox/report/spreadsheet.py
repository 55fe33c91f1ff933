"""Tables as CSV."""

import csv
import io
from pathlib import Path

from bagvox.files import replacing
from bagvox.report.sections import Figure, ReportTable


def write_csv(path: Path, table: ReportTable, data: str) -> None:
    """A figure becomes three columns. The last column names the `data`, since a file travels without its report."""
    numeric = [any(isinstance(row[n], Figure) for row in table.rows) for n in range(len(table.header))]
    lines: list[list[str | float]] = [[]]
    for name, is_numeric in zip(table.header, numeric, strict=True):
        lines[0] += [_text(name + end) for end in (["", " low", " high"] if is_numeric else [""])]
    for row in table.rows:
        lines.append([])
        for cell, is_numeric in zip(row, numeric, strict=True):
            if isinstance(cell, Figure):
                lines[-1] += [round(number, 4) for number in (cell.value, *cell.interval)]
            else:
                lines[-1] += [_text(cell), "", ""] if is_numeric else [_text(cell)]
    text = io.StringIO()
    csv.writer(text).writerows([[*lines[0], "Data"], *([*line, _text(data)] for line in lines[1:])])
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def _text(cell: str) -> str:
    """Keep a spreadsheet from taking the cell for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
