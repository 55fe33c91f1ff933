"""Opening a trial list or a score file, and telling its separator and its layout from its first rows."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.files import lines_of, text_blocks
from bagvox.trials.headers import HEADER_ROWS, could_be_header, layout_of_header, split_header
from bagvox.trials.layouts import KALDI, LABEL_FORMS, PAIRS, SCORES, SPEECHBRAIN, WITHOUT_HEADER, Layout
from bagvox.trials.sheets import SEPARATORS, SPACES, Columns, Row, split_columns, split_rows

SAMPLE_LINES = 500


@dataclass(frozen=True)
class PairSheet:
    """An open list of pairs, whose form is known."""

    layout: Layout
    sample: list[list[str]]  # the cells of its first rows
    blocks: Iterator[Columns]  # all the rows below any header, once
    header: list[str]  # empty if it has none
    separator: str


def open_pairs(path: Path, scored: bool) -> PairSheet:
    """Open a list of pairs, which must have scores if it is `scored`. The file is read once, so it may be a pipe."""
    unread = text_blocks(path)
    lines: list[str] = []
    while len(lines) < SAMPLE_LINES and (block := next(unread, "")):
        lines += lines_of([block])
    head = lines[:SAMPLE_LINES]

    misfit = ""
    for separator in _likely_separators(head):
        header, sample = split_header(path, list(split_rows(path, head, separator)), separator)
        layouts = _best_layouts(path, header, sample, scored)
        if separator == SPACES and layouts == [PAIRS] and _all_have_a_separator(head):
            continue  # 'Ada Lovelace,a.wav' is two words, but they are not the pair
        if len(layouts) > 1:  # as with ids that are 0 or 1. A later row may settle it
            lines += lines_of(unread)
            head = lines
            _, all_rows = split_header(path, list(split_rows(path, head, separator)), separator)
            layouts = _best_layouts(path, header, all_rows, scored)
        if len(layouts) > 1:
            raise BagvoxError(
                f"{path} could be '{layouts[0]}' or '{layouts[1]}'; add a first line that names its columns like that"
            )
        if layouts:
            sample_cells = [row.cells for row in sample]
            if separator == "," and not header:
                _refuse_split_decimals(path, layouts[0], sample_cells)
            header_line = header.line if header else 0
            body = itertools.chain(["".join(lines[header_line:])], unread)
            blocks = split_columns(path, body, separator, header_line + 1)
            return PairSheet(layouts[0], sample_cells, blocks, header.cells if header else [], separator)
        if header and not misfit:
            misfit = _describe_misfit(path, header, sample, scored)

    if misfit:
        raise BagvoxError(misfit)
    _require_no_rows(path, head, scored)
    return PairSheet(SCORES if scored else PAIRS, [], iter(()), [], SPACES)


def _likely_separators(head: list[str]) -> list[str]:
    """List the separators to try, the likeliest first.

    Names in Kaldi's lists may hold commas, and those in a spreadsheet's may hold spaces.
    """
    text = "".join(head)
    lines = _uncommented(head)
    present = [separator for separator in SEPARATORS if separator in text]
    if "\t" in present and not re.search(r'"|\S +\S|(?m:^\t)|\t\t', "".join(lines)):  # then tabs are like any blanks
        present.remove("\t")

    in_most_lines = []
    in_a_header = []
    unlikely = []
    for separator in present:
        separated = sum(line.count(separator) > 1 or f"{separator} " in line for line in lines)
        if 2 * separated > len(lines):
            in_most_lines.append(separator)
        elif any(could_be_header(line.split(separator), separator) for line in lines[:HEADER_ROWS]):
            in_a_header.append(separator)
        else:
            unlikely.append(separator)
    return [*in_most_lines, *in_a_header, SPACES, *unlikely]


def _all_have_a_separator(head: list[str]) -> bool:
    lines = _uncommented(head)
    return all(";" in line for line in lines) or all("," in line for line in lines)


def _uncommented(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip() and not line.startswith("#")]


def _best_layouts(path: Path, header: Row | None, rows: list[Row], scored: bool) -> list[Layout]:
    """List the layouts that fit most rows, if that is at least half."""
    candidates = [layout_of_header(path, header)] if header else WITHOUT_HEADER
    fit_counts = {}
    for layout in candidates:
        if layout.score is not None or not scored:
            fit_counts[layout] = sum(layout.fits(row.cells) for row in rows)
    most = max(fit_counts.values(), default=0)
    if 2 * most < len(rows) or not (most or header):
        return []
    best = [layout for layout, count in fit_counts.items() if count == most]
    if SCORES in best and len(best) > 1:  # SCORES also fits labels that are numbers
        best.remove(SCORES)
    if KALDI in best and SPEECHBRAIN in best:  # KALDI also fits any further columns
        best.remove(KALDI)
    return best


def _refuse_split_decimals(path: Path, layout: Layout, sample: list[list[str]]) -> None:
    """In 'a,b,1,25' the score could be 25 after the label 1, or it could be 1.25."""
    if layout.score == 3 and all(cells[3].isdecimal() for cells in sample if len(cells) == 4):
        raise BagvoxError(
            f"{path}: in {','.join(sample[0])!r}, the last comma could mark decimals or a column; write "
            "numbers as 1.5, or add a first line that names the columns: model,test,label,score"
        )


def _describe_misfit(path: Path, header: Row, sample: list[Row], scored: bool) -> str:
    """Say why the rows are not what their header says."""
    layout = layout_of_header(path, header)
    if scored and layout.score is None:
        return f"{path}:{header.line}: none of the columns {', '.join(header.cells)} is the score; call one 'score'"
    row = next(row for row in sample if not layout.fits(row.cells))
    return (
        f"{path}:{row.line}: most rows, such as {row.cells}, do not match the header {header.cells}. A score is a "
        f"number like -1.25, and a label is {LABEL_FORMS}"
    )


def _require_no_rows(path: Path, head: list[str], scored: bool) -> None:
    """Refuse a file that no layout fits, unless it is empty."""
    first = next(split_rows(path, head, SPACES), None)
    if first is None:
        return
    expected = "'model test score', with a number like -1.25" if scored else f"'model test label', with {LABEL_FORMS}"
    text = head[first.line - 1].strip()
    raise BagvoxError(
        f"{path}:{first.line}: expected lines of {expected}; found {text[:120]!r}. For other "
        "columns, add a first line that names them: model, test, and label or score"
    )
