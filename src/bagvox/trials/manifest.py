"""Reading the rows of a manifest, as people, spreadsheets and Common Voice write them."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from bagvox.audio.suffixes import SUFFIX
from bagvox.errors import BagvoxError, Problems, counted
from bagvox.files import text_lines
from bagvox.trials.sheets import ERROR_VALUE, SEPARATORS, Row, find_columns, heading, number_reader, split_rows

FILE = "file path filename filepath audio audiofile audiopath audiofilepath wav wavpath"
COLUMNS = {
    "file": FILE.split(),
    "speaker": ["speaker", "speakerid", "speakername", "clientid", "spk", "spkid", "person"],
    "sex": ["sex", "gender"],
    "session": ["session", "sessionid"],
    "start": ["start", "starttime", "begin"],
    "end": ["end", "endtime", "stop"],
}
HEADER_LINES = 30
ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")  # what a spreadsheet makes of a long number


@dataclass(frozen=True, order=True)
class Entry:
    speaker: str
    file: str
    start: float
    end: float
    sex: str
    session: str
    line: int

    @property
    def is_segment(self) -> bool:
        return self.start > 0 or self.end < math.inf


def find_manifest(folder: Path) -> Path:
    tables = sorted(p for p in folder.iterdir() if p.suffix.lower() in (".csv", ".tsv") and p.name[0] not in ".~")
    if folder / "validated.tsv" in tables:  # Common Voice's
        return folder / "validated.tsv"
    if len(found := [path for path in tables if len(tables) == 1 or _header(path)]) != 1:
        names = ", ".join(path.name for path in tables) or "none"
        raise BagvoxError(f"give the manifest itself as --corpus-dir; the .csv and .tsv files in {folder} are: {names}")
    return found[0]


def read_manifest(path: Path, problems: Problems, notes: list[str]) -> list[Entry]:
    if not (found := _header(path)):
        first = next((line.strip() for line in text_lines(path) if line.strip()), "")
        raise BagvoxError(
            f"{path} needs a line that names its columns, with 'file' and 'speaker' among them, between commas, "
            f"semicolons or tabs; it starts with {first[:120]!r}"
        )
    separator, (top, header) = found
    columns = find_columns(f"{path}:{top}", header, COLUMNS)
    if ("start" in columns) != ("end" in columns):
        raise BagvoxError(f"{path}:{top}: for parts of files it needs both the columns 'start' and 'end', in seconds")
    for title in (header[columns[role]] for role in ("start", "end") if role in columns):
        if re.search(r"[(\[](?!s(ec(ond)?s?)?[)\]])", title.lower()):
            raise BagvoxError(f"{path}:{top}: the column {title!r} must be in seconds")
    notes += counted(
        "Columns of the manifest that are not used",
        [c for n, c in enumerate(header) if c and n not in columns.values()],
    )

    rows = []
    for line, cells in split_rows(path, text_lines(path), separator):
        if line < top and len(cells) > columns["file"] and SUFFIX.search(cells[columns["file"]]) and cells[1:]:
            problems.add(path, line, f"names a recording, but the header is on line {top}; put the header first")
        elif line > top and len(cells) > len(header):
            problems.add(
                path, line, f"has {len(cells)} cells for {len(header)} columns; quote any that holds {separator!r}"
            )
        elif line > top and cells != header:
            rows.append((line, {role: cells[n] if n < len(cells) else "" for role, n in columns.items()}, cells[0]))
    number = number_reader(path, [row.get(role, "") for _, row, _ in rows for role in ("start", "end")], separator)
    entries, firsts, commented = [], {first for _, _, first in rows}, []
    for line, row, first in rows:
        if _is_comment(path, first, row):
            commented.append(line)
            continue
        if first.startswith("#") and first[1:] in firsts:
            message = (
                f"{first} could be a name, or a line that is commented out; remove the line, or start it with '# '"
            )
            problems.add(path, line, message)
        try:
            entries.append(_entry(line, row, number))
        except ValueError as error:
            problems.add(path, line, str(error))
    notes += counted("Lines of the manifest that are commented out", commented)
    if not entries and not problems:
        problems.add(path, None, "has no rows below its header")
    return entries


def _is_comment(manifest: Path, first: str, row: dict[str, str]) -> bool:
    """A first cell such as "#12" may be a name. It starts a comment if its row names no recording."""
    if not first.startswith("#") or ERROR_VALUE.fullmatch(first):
        return False
    no_file = first == row["file"] and not any((manifest.parent / folder / first).exists() for folder in ("", "clips"))
    return no_file or not (row["file"] and row["speaker"])


def _header(path: Path) -> tuple[str, Row] | None:
    """The separator, and the first row with a column for the file and one for the speaker."""
    for number, line in enumerate(islice(text_lines(path), HEADER_LINES), 1):
        for separator in SEPARATORS:
            names = set(map(heading, line.split(separator)))
            if all(names.intersection(COLUMNS[role]) for role in ("file", "speaker")):
                return separator, (number, next(split_rows(path, [line.lstrip("# ")], separator))[1])
    return None


def _entry(line: int, row: dict[str, str], number: Callable[[str], float]) -> Entry:
    if empty := [role for role in ("file", "speaker") if not row[role]]:
        raise ValueError(f"its {empty[0]} is empty; fill it in, or remove this row")
    if failed := [role for role, cell in row.items() if role != "sex" and ERROR_VALUE.fullmatch(cell)]:
        raise ValueError(f"its {failed[0]} is {row[failed[0]]}; mend the spreadsheet's formula")
    if ROUNDED.fullmatch(row["speaker"]):
        raise ValueError(f"a spreadsheet has rounded the speaker to {row['speaker']}; keep that column as text")
    start, end = _seconds(row.get("start"), 0, number), _seconds(row.get("end"), math.inf, number)
    if row.get("end") and not row["start"]:
        raise ValueError("it has an end and no start; write 0 for the start of the file")
    if not 0 <= start < end:
        raise ValueError("it must start at 0 or later, and end after that")
    speaker = unicodedata.normalize("NFC", " ".join(row["speaker"].split()))
    return Entry(speaker, row["file"], start, end, row.get("sex", ""), row.get("session", ""), line)


def _seconds(cell: str | None, default: float, number: Callable[[str], float]) -> float:
    """From seconds, or from minutes:seconds with any hours before them."""
    try:
        if cell and (clock := re.fullmatch(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)", cell)):
            return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
        return number(cell) if cell else default
    except ValueError:
        raise ValueError(f"the time {cell!r} must be in seconds, such as 83.5, or such as 1:23.5") from None
