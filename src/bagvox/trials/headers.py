"""Finding the header of a trial list or a score file, and the layout that it names."""

import re
from functools import cache
from pathlib import Path

from bagvox.audio.suffixes import SUFFIX
from bagvox.errors import BagvoxError
from bagvox.program import say
from bagvox.trials.layouts import KALDI_LABELS, LABELS, PAIRS, WITHOUT_HEADER, Layout
from bagvox.trials.sheets import NUMBER, SPACES, Row, find_columns, heading

HEADER_ROWS = 10  # a header is among this many first rows
# The names that a column may have, as `heading` reduces them.
MODEL_NAMES = "model modelid enroll enrol enrollment enrolment enrollid speaker reference utt1 file1 path1 wav1 audio1"
TEST_NAMES = "test testid segment segmentid probe utterance utt2 file2 path2 wav2 audio2"
SIDE_HEADINGS = {"model": MODEL_NAMES.split(), "test": TEST_NAMES.split()}
VALUE_HEADINGS = {
    "label": ["label", "labels", "target", "targettype", "istarget", "key", "same", "samespeaker", "truth"],
    "score": ["score", "scores", "llr", "similarity", "cosine", "distance"],
}
HEADINGS = SIDE_HEADINGS | VALUE_HEADINGS


@cache
def remark(message: str) -> None:
    """Say how a doubtful row was read. The same message is said only once."""
    say(message)


def split_header(path: Path, rows: list[Row], separator: str) -> tuple[Row | None, list[Row]]:
    """Return the header, if there is one below any titles, and the rows after it that are not commented out."""
    header = None
    for index, row in enumerate(rows[:HEADER_ROWS]):
        if could_be_header(row.cells, separator):
            if not _is_like_other_trials(row.cells, rows):
                header = row
                below = rows[index + 1 :]
                _require_titles(path, rows[:index], header, below)
                rows = below
                break
            if index == 0:
                remark(f"{path}:{row.line}: {_shown(row)} is read as a trial, since others have names like these.")
        is_trial = any(layout.fits(row.cells) for layout in WITHOUT_HEADER if layout != PAIRS)
        if is_trial and not _is_marked(row):
            break
    unmarked = [row for row in rows if not _is_marked(row)]
    return header, unmarked or rows


def could_be_header(cells: list[str], separator: str) -> bool:
    """Judge a row by itself: 'utt1 utt2 target' is a trial, and 'enroll,test,target' is a header."""
    for cell in cells:
        is_label = cell.lower() in LABELS and cell.lower() != "target"
        if is_label or NUMBER.fullmatch(cell):
            return False
    names = {heading(cell) for cell in cells} - {"target"}
    roles = {role for role, known in HEADINGS.items() if names.intersection(known)}
    if "label" in roles or "score" in roles:
        return len(cells) > 2
    if roles != {"model", "test"}:
        return False
    return separator != SPACES or not re.search(r"\d", "".join(cells))


def layout_of_header(path: Path, header: Row) -> Layout:
    """Make the layout that a header names.

    Where just two other columns have a name, they are the model and the test, whatever they are called.
    """
    where = f"{path}:{header.line}"
    cells = header.cells
    values = find_columns(where, cells, VALUE_HEADINGS)
    sides = find_columns(where, cells, SIDE_HEADINGS, strict=True)
    known = {*values.values(), *sides.values()}
    others = [column for column, cell in enumerate(cells) if cell and column not in known]
    lacking = [role for role in SIDE_HEADINGS if role not in sides]
    if lacking:
        if len(lacking) != len(others):
            raise BagvoxError(f"{where}: which of the columns {', '.join(cells)} is the {lacking[0]}? Call it that")
        sides.update(zip(lacking, others, strict=True))
    elif others and not values:
        raise BagvoxError(f"{where}: if the column {cells[others[0]]!r} is the label or the score, call it that")
    return Layout(sides["model"], sides["test"], values.get("label"), values.get("score"), width=len(cells))


def _is_like_other_trials(cells: list[str], rows: list[Row]) -> bool:
    """Say whether a row that could be a header is a trial like the others, as 'utt1,utt2' is among 'utt1,utt7'."""
    others = [row.cells for row in rows if row.cells != cells]
    for layout in WITHOUT_HEADER:
        if not layout.fits(cells):
            continue
        trials = [other for other in others if layout.fits(other)]
        if layout.label is not None and not any(trial[layout.label].lower() in KALDI_LABELS for trial in trials):
            continue  # then "target" is the name of a column
        names = _name_patterns(cells, layout)
        if any(names & _name_patterns(trial, layout) for trial in trials):
            return True
    return False


def _require_titles(path: Path, above: list[Row], header: Row, below: list[Row]) -> None:
    """Refuse rows above the header that could be trials. Sorting a sheet can leave some there.

    Above bare pairs, any two words could be one. A single such row is a title if it is unlike the pairs below.
    """
    if not above:
        return
    layout = layout_of_header(path, header)
    possible_trials = [row for row in above if layout.fits(row.cells) and not _is_marked(row)]
    if not possible_trials:
        return
    first = possible_trials[0]
    is_alone = len(possible_trials) == 1 and layout.label is None and layout.score is None
    is_unlike = _shape(first.cells) not in {_shape(row.cells) for row in below}
    names_audio = any(map(SUFFIX.search, first.cells))
    if not is_alone or not is_unlike or names_audio:
        raise BagvoxError(
            f"{path}:{first.line}: {_shown(first)} looks like a trial, but line {header.line} below it looks like the "
            "header; put the header first, or start a title with '# '"
        )
    remark(f"{path}:{first.line}: {_shown(first)} is taken for a title.")


def _is_marked(row: Row) -> bool:
    return row.cells[0].startswith("#")


def _shown(row: Row) -> str:
    return repr(" ".join(row.cells)[:80])


def _name_patterns(cells: list[str], layout: Layout) -> set[str]:
    return {_without_numbers(cells[layout.model]), _without_numbers(cells[layout.test])}


def _without_numbers(name: str) -> str:
    """Write any number as "0", or as "00" if it is padded with zeros, which makes it of another kind."""
    return re.sub(r"\d+", lambda number: "00" if re.match(r"0\d", number[0]) else "0", name)


def _shape(cells: list[str]) -> tuple[str, ...]:
    """Write each cell with any number as "0", and any word as "A" or "a", by its first letter."""

    def case_of(word: re.Match[str]) -> str:
        return "A" if word[0][0].isupper() else "a"

    return tuple(re.sub(r"[^\W\d]+", case_of, _without_numbers(cell)) for cell in cells)
