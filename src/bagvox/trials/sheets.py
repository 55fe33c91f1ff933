"""Tables as toolkits and spreadsheets save them: cells between spaces, tabs, semicolons or commas."""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.files import even_columns, lines_of

SPACES = ""  # as a separator: any run of blanks
ROWS_AT_ONCE = 4096
SEPARATORS = ("\t", ";", ",")
NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
# "#12" may be a name. Excel can write "sep=;" first.
COMMENT = re.compile(r'\s*"?(#+( |[,;\s]*$)|#\t|sep=.\s*$)')
ERROR_VALUE = re.compile(r"#(N/[ADB]|NV|[A-ZÄÜ/0_]+[!?]|##+)")  # what a spreadsheet writes where a formula failed

Row = tuple[int, list[str]]  # a line's number, and its cells
Columns = tuple[Sequence[int], Sequence[Sequence[str]]]  # of rows that are equally long: their lines, and their cells


def split_rows(path: Path, lines: Iterable[str], separator: str, first: int = 1) -> Iterator[Row]:
    """Without blank rows and comments, and without the empty cells at the end of a row."""
    if separator == SPACES:
        for number, line in enumerate(lines, first):
            if (cells := line.split()) and not COMMENT.match(line):
                yield number, cells
        return
    plain = ("" if COMMENT.match(line) else f"{line.rstrip()}\n" for line in lines)
    # In Common Voice's TSV a quotation mark is a character like any other, and may never be closed.
    quote = None if separator == "\t" else '"'
    reader, number = csv.reader(plain, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True), first
    try:
        for cells in reader:
            cells = [_unquoted(cell.strip()) for cell in cells] if separator == "\t" else list(map(str.strip, cells))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield number, cells
            number = reader.line_num + first
    except csv.Error as error:
        raise BagvoxError(f"{path}:{number}: {error}; is a quotation mark left open there?") from None


def split_columns(path: Path, blocks: Iterable[str], separator: str, first: int) -> Iterator[Columns]:
    """The same cells as `split_rows` gives, for blocks of whole lines."""
    if separator != SPACES:
        yield from _as_columns(split_rows(path, lines_of(blocks), separator, first))
        return
    for block in blocks:
        if "#" not in block and (columns := even_columns(block)):
            yield range(first, first + len(columns[0])), columns
            first += len(columns[0])
        else:
            yield from _as_columns(split_rows(path, lines_of([block]), separator, first))
            first += block.count("\n")


def _as_columns(rows: Iterator[Row]) -> Iterator[Columns]:
    for _, run in itertools.groupby(rows, lambda row: len(row[1])):
        while block := list(itertools.islice(run, ROWS_AT_ONCE)):
            lines, cells = zip(*block, strict=True)
            yield lines, list(zip(*cells, strict=True))


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def heading(cell: str) -> str:
    """A column's name without its case, its punctuation and any unit in brackets."""
    return re.sub(r"\(.*\)|\[.*]|[\W_]", "", cell.lower())


def find_columns(
    where: str, header: Sequence[str], roles: Mapping[str, Sequence[str]], strict: bool = False
) -> dict[str, int]:
    """The place of each role that the header has. Unless `strict`, its first name counts before the others."""
    found: dict[str, int] = {}
    for role, names in roles.items():
        places = [n for n, cell in enumerate(header) if heading(cell) == names[0] and not strict]
        places = places or [n for n, cell in enumerate(header) if heading(cell) in names]
        if len(places) > 1:
            both = " and ".join(repr(header[n]) for n in places)
            raise BagvoxError(
                f"{where}: the columns {both} could each be the {role}; call one '{names[0]}', and rename the other"
            )
        if places:
            found[role] = places[0]
    return found


def number_reader(path: Path, samples: Sequence[str], separator: str) -> Callable[[str], float]:
    """For a column with cells like these, in which decimals follow either a point or a comma."""
    commas = [cell for cell in samples if "," in cell and NUMBER.fullmatch(cell)]
    points = [cell for cell in samples if "." in cell]
    if commas and points:
        raise BagvoxError(f"{path} has both {points[0]!r} and {commas[0]!r}; write all numbers in one way, as 1234.5")
    # Where a point marks thousands, spreadsheets separate cells by semicolons or tabs.
    whole = separator in (";", "\t") and any(re.fullmatch(r"\D?\d{3}", cell) for cell in samples)
    marked = commas or (points if whole else [])
    if marked and all(re.fullmatch(r"\D?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in marked):
        raise BagvoxError(f"{path}: the mark in {marked[0]!r} could be for decimals or thousands; write it as 1234.5")
    marks = {"\N{MINUS SIGN}": "-", "_": "?"} | ({",": ".", ".": "?"} if commas else {})
    table = str.maketrans(marks)
    return lambda cell: float(cell.translate(table))
