"""Tables as toolkits and spreadsheets save them: cells between spaces, tabs, semicolons or commas."""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bagvox.errors import BagvoxError
from bagvox.files import even_columns, lines_of

SPACES = ""  # as a separator: any run of blanks
ROWS_AT_ONCE = 4096
SEPARATORS = ("\t", ";", ",")
NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
# "#12" may be a name. Excel can write "sep=;" first.
COMMENT = re.compile(r'\s*"?(#+( |[,;\s]*$)|#\t|sep=.\s*$)')
ERROR_VALUE = re.compile(r"#(N/[ADB]|NV|[A-ZÄÜ/0_]+[!?]|##+)")  # what a spreadsheet writes where a formula failed


class Row(NamedTuple):
    """One row of a table."""

    line: int  # from 1
    cells: list[str]


class Columns(NamedTuple):
    """Some rows that are equally long, column by column."""

    lines: Sequence[int]  # [rows]
    columns: Sequence[Sequence[str]]  # [columns][rows]


# What a Row holds, as a plain tuple, which is quicker to make for each of millions of lines.
_BareRow = tuple[int, list[str]]


def split_rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Split lines into cells. Blank rows and comments are left out, and so are the empty cells at the end of a row."""
    return itertools.starmap(Row, _split_lines(path, lines, separator, first_line=1))


def split_columns(path: Path, blocks: Iterable[str], separator: str, first_line: int) -> Iterator[Columns]:
    """Split blocks of whole lines into the same cells as `split_rows` gives, but column by column."""
    if separator != SPACES:
        yield from _as_columns(_split_lines(path, lines_of(blocks), separator, first_line))
        return
    for block in blocks:
        columns = [] if "#" in block else even_columns(block)
        if columns:
            line_count = len(columns[0])
            yield Columns(range(first_line, first_line + line_count), columns)
        else:
            line_count = block.count("\n")
            yield from _as_columns(_split_at_blanks(lines_of([block]), first_line))
        first_line += line_count


def _split_lines(path: Path, lines: Iterable[str], separator: str, first_line: int) -> Iterator[_BareRow]:
    if separator == SPACES:
        return _split_at_blanks(lines, first_line)
    return _split_at_separator(path, lines, separator, first_line)


def _split_at_blanks(lines: Iterable[str], first_line: int) -> Iterator[_BareRow]:
    for number, line in enumerate(lines, first_line):
        cells = line.split()
        if cells and not COMMENT.match(line):
            yield number, cells


def _split_at_separator(path: Path, lines: Iterable[str], separator: str, first_line: int) -> Iterator[_BareRow]:
    uncommented = ("" if COMMENT.match(line) else f"{line.rstrip()}\n" for line in lines)
    # In Common Voice's TSV a quotation mark is a character like any other, and may never be closed.
    is_tsv = separator == "\t"
    quote = None if is_tsv else '"'
    reader = csv.reader(uncommented, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True)
    number = first_line
    try:
        for cells in reader:
            cells = [_unquoted(cell.strip()) for cell in cells] if is_tsv else list(map(str.strip, cells))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield number, cells
            number = first_line + reader.line_num  # a quoted cell may span several lines
    except csv.Error as error:
        raise BagvoxError(f"{path}:{number}: {error}; is a quotation mark left open there?") from None


def _as_columns(rows: Iterator[_BareRow]) -> Iterator[Columns]:
    for _, equally_long in itertools.groupby(rows, lambda row: len(row[1])):
        while block := list(itertools.islice(equally_long, ROWS_AT_ONCE)):
            lines, cells = zip(*block, strict=True)
            yield Columns(lines, list(zip(*cells, strict=True)))


def _unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] == '"':
        return cell[1:-1].replace('""', '"')
    return cell


def heading(cell: str) -> str:
    """Reduce a column's name: to lower case, without its punctuation and any unit in brackets."""
    return re.sub(r"\(.*\)|\[.*]|[\W_]", "", cell.lower())


def find_columns(
    where: str, header: Sequence[str], roles: Mapping[str, Sequence[str]], strict: bool = False
) -> dict[str, int]:
    """Find the column of each role that the header has. `roles` gives the names that each may go by.

    Two columns for one role are refused, except that without `strict` the role's first name counts before the others.
    """
    headings = [heading(cell) for cell in header]
    columns: dict[str, int] = {}
    for role, names in roles.items():
        accepted = names[:1] if names[0] in headings and not strict else names
        matches = [column for column, name in enumerate(headings) if name in accepted]
        if len(matches) > 1:
            both = " and ".join(repr(header[column]) for column in matches)
            raise BagvoxError(
                f"{where}: the columns {both} could each be the {role}; call one '{names[0]}', and rename the other"
            )
        if matches:
            columns[role] = matches[0]
    return columns


def number_reader(path: Path, samples: Sequence[str], separator: str) -> Callable[[str], float]:
    """Make a parser for a column with cells like these, in which decimals follow either a point or a comma."""
    with_comma = [cell for cell in samples if "," in cell and NUMBER.fullmatch(cell)]
    with_point = [cell for cell in samples if "." in cell]
    if with_comma and with_point:
        raise BagvoxError(
            f"{path} has both {with_point[0]!r} and {with_comma[0]!r}; write all numbers in one way, as 1234.5"
        )
    doubtful = with_comma
    # Where a point marks thousands, spreadsheets separate cells by semicolons or tabs.
    if with_point and separator in (";", "\t") and any(re.fullmatch(r"\D?\d{3}", cell) for cell in samples):
        doubtful = with_point
    if doubtful and all(re.fullmatch(r"\D?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in doubtful):
        raise BagvoxError(f"{path}: the mark in {doubtful[0]!r} could be for decimals or thousands; write it as 1234.5")

    # A "?" makes `float` refuse what it would otherwise take, such as 1_000.
    replacements = {"\N{MINUS SIGN}": "-", "_": "?"}
    if with_comma:
        replacements |= {",": ".", ".": "?"}
    table = str.maketrans(replacements)
    return lambda cell: float(cell.translate(table))
