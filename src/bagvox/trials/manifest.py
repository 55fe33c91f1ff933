"""Reading the rows of a manifest, as people, spreadsheets and Common Voice write them."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bagvox.audio.suffixes import SUFFIX
from bagvox.errors import BagvoxError, Problems, counted
from bagvox.files import text_lines
from bagvox.trials.sheets import ERROR_VALUE, SEPARATORS, find_columns, heading, number_reader, split_rows

# The names that a column may have, as `heading` reduces them.
FILE_NAMES = "file path filename filepath audio audiofile audiopath audiofilepath wav wavpath"
COLUMNS = {
    "file": FILE_NAMES.split(),
    "speaker": ["speaker", "speakerid", "speakername", "clientid", "spk", "spkid", "person"],
    "sex": ["sex", "gender"],
    "session": ["session", "sessionid"],
    "start": ["start", "starttime", "begin"],
    "end": ["end", "endtime", "stop"],
}
HEADER_LINES = 30  # the header is among this many first lines
ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")  # what a spreadsheet makes of a long number


@dataclass(frozen=True, order=True)
class Entry:
    """One recording, or one segment of a recording, that a manifest lists."""

    speaker: str
    file: str
    start: float  # seconds
    end: float  # seconds, or infinity
    sex: str
    session: str
    line: int

    @property
    def is_segment(self) -> bool:
        return self.start > 0 or self.end < math.inf


class _Header(NamedTuple):
    line: int
    cells: list[str]
    separator: str


class _ManifestRow(NamedTuple):
    line: int
    first_cell: str
    cells: dict[str, str]  # by role, for the COLUMNS that the manifest has


def find_manifest(folder: Path) -> Path:
    """Find the one manifest in a folder."""
    tables = sorted(
        path for path in folder.iterdir() if path.suffix.lower() in (".csv", ".tsv") and path.name[0] not in ".~"
    )
    if folder / "validated.tsv" in tables:  # Common Voice's
        return folder / "validated.tsv"
    if len(tables) == 1:
        return tables[0]
    manifests = [path for path in tables if _find_header(path)]
    if len(manifests) != 1:
        names = ", ".join(path.name for path in tables) or "none"
        raise BagvoxError(f"give the manifest itself as --corpus-dir; the .csv and .tsv files in {folder} are: {names}")
    return manifests[0]


def read_manifest(path: Path, problems: Problems, notes: list[str]) -> list[Entry]:
    """Read a manifest's entries. Faults in single rows go to `problems`, and what was passed over to `notes`."""
    header = _find_header(path)
    if header is None:
        first = next((line.strip() for line in text_lines(path) if line.strip()), "")
        raise BagvoxError(
            f"{path} needs a line that names its columns, with 'file' and 'speaker' among them, between commas, "
            f"semicolons or tabs; it starts with {first[:120]!r}"
        )
    columns = _manifest_columns(path, header)
    unused = [name for column, name in enumerate(header.cells) if name and column not in columns.values()]
    notes += counted("Columns of the manifest that are not used", unused)

    rows = _read_rows(path, header, columns, problems)
    times = []
    for row in rows:
        times += [row.cells.get("start", ""), row.cells.get("end", "")]
    parse_number = number_reader(path, times, header.separator)

    first_cells = {row.first_cell for row in rows}
    entries = []
    commented_lines = []
    for row in rows:
        if _is_comment(path, row):
            commented_lines.append(row.line)
            continue
        if row.first_cell.startswith("#") and row.first_cell[1:] in first_cells:
            doubt = f"{row.first_cell} could be a name, or a line that is commented out"
            problems.add(path, row.line, f"{doubt}; remove the line, or start it with '# '")
        try:
            entries.append(_make_entry(row, parse_number))
        except ValueError as error:
            problems.add(path, row.line, str(error))
    notes += counted("Lines of the manifest that are commented out", commented_lines)
    if not entries and not problems:
        problems.add(path, None, "has no rows below its header")
    return entries


def _find_header(path: Path) -> _Header | None:
    """Find the first row with a column for the file and one for the speaker."""
    for number, line in enumerate(islice(text_lines(path), HEADER_LINES), 1):
        for separator in SEPARATORS:
            names = set(map(heading, line.split(separator)))
            if names.intersection(COLUMNS["file"]) and names.intersection(COLUMNS["speaker"]):
                row = next(split_rows(path, [line.lstrip("# ")], separator))
                return _Header(number, row.cells, separator)
    return None


def _manifest_columns(path: Path, header: _Header) -> dict[str, int]:
    """Find the column of each role, and check those of the times."""
    where = f"{path}:{header.line}"
    columns = find_columns(where, header.cells, COLUMNS)
    if ("start" in columns) != ("end" in columns):
        raise BagvoxError(f"{where}: for parts of files it needs both the columns 'start' and 'end', in seconds")
    titles = [header.cells[columns[role]] for role in ("start", "end") if role in columns]
    for title in titles:
        has_other_unit = re.search(r"[(\[](?!s(ec(ond)?s?)?[)\]])", title.lower())
        if has_other_unit:
            raise BagvoxError(f"{where}: the column {title!r} must be in seconds")
    return columns


def _read_rows(path: Path, header: _Header, columns: dict[str, int], problems: Problems) -> list[_ManifestRow]:
    """Read the rows below the header, but not the header again where manifests were joined."""
    width = len(header.cells)
    file_column = columns["file"]
    rows = []
    for line, cells in split_rows(path, text_lines(path), header.separator):
        if line < header.line:
            if len(cells) > max(file_column, 1) and SUFFIX.search(cells[file_column]):
                fault = f"names a recording, but the header is on line {header.line}; put the header first"
                problems.add(path, line, fault)
        elif line == header.line or cells == header.cells:
            continue
        elif len(cells) > width:
            fault = f"has {len(cells)} cells for {width} columns; quote any that holds {header.separator!r}"
            problems.add(path, line, fault)
        else:
            by_role = {role: cells[column] if column < len(cells) else "" for role, column in columns.items()}
            rows.append(_ManifestRow(line, cells[0], by_role))
    return rows


def _is_comment(manifest: Path, row: _ManifestRow) -> bool:
    """A first cell such as "#12" may be a name. It starts a comment if its row names no recording."""
    if not row.first_cell.startswith("#") or ERROR_VALUE.fullmatch(row.first_cell):
        return False
    file = row.cells["file"]
    if row.first_cell == file and not any((manifest.parent / folder / file).exists() for folder in ("", "clips")):
        return True
    return not file or not row.cells["speaker"]


def _make_entry(row: _ManifestRow, parse_number: Callable[[str], float]) -> Entry:
    """Check a row and make its entry. A fault is a ValueError that says what is wrong."""
    cells = row.cells
    for role in ("file", "speaker"):
        if not cells[role]:
            raise ValueError(f"its {role} is empty; fill it in, or remove this row")
    for role, cell in cells.items():
        if role != "sex" and ERROR_VALUE.fullmatch(cell):
            raise ValueError(f"its {role} is {cell}; mend the spreadsheet's formula")
    if ROUNDED.fullmatch(cells["speaker"]):
        raise ValueError(f"a spreadsheet has rounded the speaker to {cells['speaker']}; keep that column as text")

    start = _seconds(cells["start"], parse_number) if cells.get("start") else 0
    end = _seconds(cells["end"], parse_number) if cells.get("end") else math.inf
    if cells.get("end") and not cells["start"]:
        raise ValueError("it has an end and no start; write 0 for the start of the file")
    if not 0 <= start < end:
        raise ValueError("it must start at 0 or later, and end after that")
    speaker = unicodedata.normalize("NFC", " ".join(cells["speaker"].split()))
    return Entry(speaker, cells["file"], start, end, cells.get("sex", ""), cells.get("session", ""), row.line)


def _seconds(cell: str, parse_number: Callable[[str], float]) -> float:
    """Parse a time in seconds, or in minutes:seconds with any hours before them."""
    clock = re.fullmatch(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)", cell)
    try:
        if not clock:
            return parse_number(cell)
        hours, minutes, seconds = clock.groups(default="0")
        return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
    except ValueError:
        raise ValueError(f"the time {cell!r} must be in seconds, such as 83.5, or such as 1:23.5") from None
