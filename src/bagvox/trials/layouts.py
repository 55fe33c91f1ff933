"""Which columns of a trial list or a score file are the model, the test, the label and the score."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bagvox.audio.suffixes import SUFFIX
from bagvox.errors import BagvoxError
from bagvox.files import lines_of, text_blocks
from bagvox.program import say
from bagvox.trials.sheets import (
    NUMBER,
    SEPARATORS,
    SPACES,
    Columns,
    Row,
    find_columns,
    heading,
    split_columns,
    split_rows,
)

WORDS = {"target": 1, "nontarget": 0, "non-target": 0, "tgt": 1, "imp": 0, "true": 1, "false": 0}
LABELS = WORDS | {"1": 1, "0": 0, "-1": 0, "1.0": 1, "0.0": 0}
KALDI_LABELS = ("target", "nontarget", "non-target")
LABEL_FORMS = "target or nontarget, tgt or imp, true or false, or 1 or 0"
FIRST = "model modelid enroll enrol enrollment enrolment enrollid speaker reference utt1 file1 path1 wav1 audio1"
SECOND = "test testid segment segmentid probe utterance utt2 file2 path2 wav2 audio2"
HEADINGS = {
    "model": FIRST.split(),
    "test": SECOND.split(),
    "label": ["label", "labels", "target", "targettype", "istarget", "key", "same", "samespeaker", "truth"],
    "score": ["score", "scores", "llr", "similarity", "cosine", "distance"],
}
SAMPLE_LINES, HEADER_ROWS = 500, 10


@dataclass(frozen=True)
class Layout:
    """Columns count from 0."""

    model: int
    test: int
    label: int | None = None
    score: int | None = None
    width: int | None = None  # the most cells that a row may have

    def __str__(self) -> str:
        named = sorted((place, role) for role, place in vars(self).items() if role != "width" and place is not None)
        return " ".join(role for _, role in named)

    def too_wide(self, cells: Sequence[str]) -> bool:
        return self.width is not None and len(cells) > self.width and not cells[self.width].startswith("#")

    def fits(self, cells: Sequence[str]) -> bool:
        if len(cells) <= max(self.model, self.test, self.label or 0, self.score or 0) or self.too_wide(cells):
            return False
        return (
            bool(cells[self.model] and cells[self.test] and cells[self.test].lower() not in WORDS)
            and (self.label is None or cells[self.label].lower() in LABELS)
            and (self.score is None or bool(NUMBER.fullmatch(cells[self.score])))
        )


KALDI = Layout(0, 1, label=2)  # also CN-Celeb's and SITW's
SPEECHBRAIN = Layout(0, 1, label=2, score=3, width=4)
SCORES = Layout(0, 1, score=2, width=3)
PAIRS = Layout(0, 1, width=2)
WITHOUT_HEADER = (
    Layout(0, 1, score=2, label=3),  # WeSpeaker
    SPEECHBRAIN,
    KALDI,
    Layout(1, 2, label=0, width=3),  # VoxCeleb
    Layout(1, 2, label=0, score=3, width=4),
    SCORES,
    PAIRS,
)


@dataclass(frozen=True)
class PairSheet:
    layout: Layout
    sample: list[list[str]]  # the cells of its first rows
    blocks: Iterator[Columns]  # all the rows below any header, once
    header: list[str]
    separator: str


def open_pairs(path: Path, scored: bool) -> PairSheet:
    """A list that must have scores if it is `scored`. The file is read once, so it may be a pipe."""
    rest, read, misfit = text_blocks(path), list[str](), ""
    while len(read) < SAMPLE_LINES and (block := next(rest, "")):
        read += lines_of([block])
    head = read[:SAMPLE_LINES]
    for separator in _separators(head):
        header, sample = _part_header(path, list(split_rows(path, head, separator)), separator)
        options = _best(path, header, sample, scored)
        if separator == SPACES and options == [PAIRS] and _are_two_cells(head):
            continue
        if len(options) > 1:  # as with ids that are 0 or 1. A later row may settle it
            read += lines_of(rest)
            head = read
            _, all_rows = _part_header(path, list(split_rows(path, head, separator)), separator)
            options = _best(path, header, all_rows, scored)
        if len(options) > 1:
            raise BagvoxError(
                f"{path} could be '{options[0]}' or '{options[1]}'; add a first line that names its columns like that"
            )
        if options:
            cells, (top, names) = [each for _, each in sample], header or (0, [])
            if separator == "," and not header and _split_decimals(options[0], cells):
                raise BagvoxError(
                    f"{path}: in {','.join(cells[0])!r}, the last comma could mark decimals or a column; write "
                    "numbers as 1.5, or add a first line that names the columns: model,test,label,score"
                )
            blocks = split_columns(path, itertools.chain(["".join(read[top:])], rest), separator, top + 1)
            return PairSheet(options[0], cells, blocks, names, separator)
        misfit = misfit or (_misfit(path, header, sample, scored) if header else "")
    if misfit:
        raise BagvoxError(misfit)
    if not (first := next(split_rows(path, head, SPACES), None)):
        return PairSheet(SCORES if scored else PAIRS, [], iter(()), [], SPACES)
    expected = "'model test score', with a number like -1.25" if scored else f"'model test label', with {LABEL_FORMS}"
    raise BagvoxError(
        f"{path}:{first[0]}: expected lines of {expected}; found {head[first[0] - 1].strip()[:120]!r}. For other "
        "columns, add a first line that names them: model, test, and label or score"
    )


def _separators(head: list[str]) -> list[str]:
    """The likeliest first. Names in Kaldi's lists may hold commas, and those in a spreadsheet's may hold spaces."""
    text, lines = "".join(head), [line for line in head if line.strip() and not line.startswith("#")]
    present = [each for each in SEPARATORS if each in text]
    if "\t" in present and not re.search(r'"|\S +\S|(?m:^\t)|\t\t', "".join(lines)):  # then tabs are like any blanks
        present.remove("\t")
    likely = [
        each for each in present if 2 * sum(line.count(each) > 1 or f"{each} " in line for line in lines) > len(lines)
    ]
    likely += [
        each
        for each in present
        if each not in likely and any(_is_header(line.split(each), each) for line in lines[:HEADER_ROWS])
    ]
    return [*likely, SPACES, *(each for each in present if each not in likely)]


def _are_two_cells(head: list[str]) -> bool:
    """As in 'Ada Lovelace,a.wav'."""
    lines = [line for line in head if line.strip() and not line.startswith("#")]
    return any(all(each in line for line in lines) for each in (";", ","))


def _part_header(path: Path, rows: list[Row], separator: str) -> tuple[Row | None, list[Row]]:
    """The header, if there is one below any titles, and the rows after it that are not commented out."""
    header = None
    for place, (number, cells) in enumerate(rows[:HEADER_ROWS]):
        if _is_header(cells, separator) and not _is_one_of(cells, rows):
            header = number, cells
            _require_titles(path, rows[:place], header, rows[place + 1 :])
            rows = rows[place + 1 :]
            break
        if not place and _is_header(cells, separator):
            remark(f"{path}:{number}: {' '.join(cells)[:80]!r} is read as a trial, since others have names like these.")
        if not cells[0].startswith("#") and any(each.fits(cells) for each in WITHOUT_HEADER if each != PAIRS):
            break
    return header, [row for row in rows if not row[1][0].startswith("#")] or rows


def _is_one_of(cells: list[str], rows: list[Row]) -> bool:
    """Whether a row that could be a header is a trial like the others, as 'utt1,utt2' is among 'utt1,utt7'."""
    others = [other for _, other in rows if other != cells]
    for layout in (layout for layout in WITHOUT_HEADER if layout.fits(cells)):
        trials = [other for other in others if layout.fits(other)]
        if layout.label is not None and not any(other[layout.label].lower() in KALDI_LABELS for other in trials):
            continue  # then "target" is the name of a column
        names = {_without_numbers(other[side]) for other in trials for side in (layout.model, layout.test)}
        if {_without_numbers(cells[layout.model]), _without_numbers(cells[layout.test])} & names:
            return True
    return False


def _require_titles(path: Path, above: list[Row], header: Row, below: list[Row]) -> None:
    """Refuse rows above the header that could be trials. Sorting a sheet can leave some there.

    Above bare pairs, any two words could be one. A single such row is a title if it is unlike the pairs below.
    """
    if not above:
        return
    (layout,) = _named(path, header)
    possible = [(number, cells) for number, cells in above if layout.fits(cells) and not cells[0].startswith("#")]
    if not possible:
        return
    number, cells = possible[0]
    shown = repr(" ".join(cells)[:80])
    is_alone = len(possible) == 1 and layout.label is None and layout.score is None
    is_unlike = _shape(cells) not in {_shape(other) for _, other in below} and not any(map(SUFFIX.search, cells))
    if not (is_alone and is_unlike):
        raise BagvoxError(
            f"{path}:{number}: {shown} looks like a trial, but line {header[0]} below it looks like the header; "
            "put the header first, or start a title with '# '"
        )
    remark(f"{path}:{number}: {shown} is taken for a title.")


@cache
def remark(message: str) -> None:
    """Say how a doubtful row was read, once."""
    say(message)


def _without_numbers(name: str) -> str:
    """Numbers that are padded with zeros are of another kind than plain ones."""
    return re.sub(r"\d+", lambda number: "00" if re.match(r"0\d", number[0]) else "0", name)


def _shape(cells: list[str]) -> tuple[str, ...]:
    """Each cell with any number as "0", and any word as "A" or "a", by its first letter."""
    return tuple(re.sub(r"[^\W\d]+", lambda word: "aA"[word[0][0].isupper()], _without_numbers(cell)) for cell in cells)


def _is_header(cells: list[str], separator: str) -> bool:
    """'utt1 utt2 target' is a trial, and 'enroll,test,target' is a header."""
    if any(NUMBER.fullmatch(cell) or (cell.lower() in LABELS and cell.lower() != "target") for cell in cells):
        return False
    names = {heading(cell) for cell in cells} - {"target"}
    roles = {role for role, known in HEADINGS.items() if names.intersection(known)}
    if roles & {"label", "score"}:
        return len(cells) > 2
    return len(roles) == 2 and (separator != SPACES or not re.search(r"\d", "".join(cells)))


def _best(path: Path, header: Row | None, sample: list[Row], scored: bool) -> list[Layout]:
    """The layouts that fit most rows, if that is at least half."""
    layouts = _named(path, header) if header else WITHOUT_HEADER
    usable = [each for each in layouts if each.score is not None or not scored]
    counts = {each: sum(each.fits(cells) for _, cells in sample) for each in usable}
    most = max(counts.values(), default=0)
    best = [each for each, count in counts.items() if count == most and (count or header) and 2 * count >= len(sample)]
    # KALDI takes any further columns, and SCORES takes labels that are numbers.
    return [each for each in best if not (each == KALDI and SPEECHBRAIN in best) and (each != SCORES or best == [each])]


def _named(path: Path, header: Row) -> list[Layout]:
    """Where just two other columns have a name, they are the model and the test, whatever they are called."""
    where, cells = f"{path}:{header[0]}", header[1]
    found = find_columns(where, cells, {role: HEADINGS[role] for role in ("label", "score")})
    sides = find_columns(where, cells, {role: HEADINGS[role] for role in ("model", "test")}, strict=True)
    rest = [n for n, cell in enumerate(cells) if cell and n not in (*found.values(), *sides.values())]
    lacking = [role for role in ("model", "test") if role not in sides]
    if lacking and len(lacking) != len(rest):
        raise BagvoxError(f"{where}: which of the columns {', '.join(cells)} is the {lacking[0]}? Call it that")
    if "label" not in found and "score" not in found and (unknown := rest[len(lacking) :]):
        raise BagvoxError(f"{where}: if the column {cells[unknown[0]]!r} is the label or the score, call it that")
    return [Layout(**found, **sides, **dict(zip(lacking, rest, strict=False)), width=len(cells))]


def _misfit(path: Path, header: Row, sample: list[Row], scored: bool) -> str:
    """Why the rows are not what their header says."""
    (layout,) = _named(path, header)
    if scored and layout.score is None:
        return f"{path}:{header[0]}: none of the columns {', '.join(header[1])} is the score; call one 'score'"
    line, cells = next(row for row in sample if not layout.fits(row[1]))
    return (
        f"{path}:{line}: most rows, such as {cells}, do not match the header {header[1]}. A score is a number like "
        f"-1.25, and a label is {LABEL_FORMS}"
    )


def _split_decimals(layout: Layout, sample: list[list[str]]) -> bool:
    return layout.score == 3 and all(cells[3].isdecimal() for cells in sample if len(cells) == 4)
