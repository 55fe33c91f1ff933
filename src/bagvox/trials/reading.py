"""Reading trial lists and score files, in any of the forms that `layouts` knows."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bagvox.arrays import Bools, Floats, Ints, order_of
from bagvox.errors import BagvoxError, Problems
from bagvox.trials.layouts import LABEL_FORMS, LABELS, SCORES, SPEECHBRAIN, WORDS, Layout, PairSheet, open_pairs, remark
from bagvox.trials.names import could_be_another_file, match_names, spelling_notes
from bagvox.trials.sheets import ERROR_VALUE, Columns, number_reader
from bagvox.trials.trial_list import UNLABELLED, Rows, Trials, as_loaded, collect, literal, refuse_repeats

SPELT = {spelling: value for word, value in LABELS.items() for spelling in (word, word.upper(), word.title())}


@dataclass(frozen=True)
class Comment:
    """A row that starts with "#" and cannot be read as a trial."""

    line: int
    cells: Sequence[str]
    fault: str


@dataclass(frozen=True)
class Scored:
    """The pairs of a score file, with any labels that it carries."""

    pairs: Trials
    scores: Floats

    def of(self, trials: Trials, notes: list[str]) -> Floats:
        """The score of each trial. The file may have any order and other pairs too.

        It may also spell the names in another way, which is then said in `notes`.
        """
        problems, pairs, name = Problems(), self.pairs, literal(self.pairs.origin)
        respelt: dict[str, str] = {}
        places, clashing = self._places(trials, respelt)
        for ours, theirs in respelt.items():
            if could_be_another_file(ours, theirs):
                raise BagvoxError(
                    f"{pairs.origin} has {theirs} where {trials.origin} has {ours}, which may be another recording; "
                    "if they are the same, give them the same names"
                )
        notes += spelling_notes(respelt, f"the trials that '{Path(pairs.origin).name}' spells differently")
        if (places < 0).all():
            raise BagvoxError(self._mismatch(trials))
        trials.complain(problems, np.flatnonzero(places < 0), f"{{model}} {{test}} has no score in {name}")
        trials.complain(problems, np.flatnonzero(clashing), f"{{model}} {{test}} has two scores in {name}")
        if pairs.targets is not None and trials.targets is not None:
            wrong = np.flatnonzero((pairs.targets[places] != trials.targets) & (places >= 0))
            if len(wrong) == len(trials):
                raise BagvoxError(f"every label in {pairs.origin} is the opposite of that in {trials.origin}")
            trials.complain(problems, wrong, f"{{model}} {{test}} has the other label in {name}")
        problems.raise_if_any()
        return self.scores[places]

    def _places(self, trials: Trials, respelt: dict[str, str]) -> tuple[Ints, Bools]:
        """Each trial's row, or -1, and whether it has another with another score. It fills `respelt`."""
        pairs = self.pairs
        models = _numbers(trials.models, pairs.models, respelt)[trials.model_index]
        tests = _numbers(trials.tests, pairs.tests, respelt)[trials.test_index]
        wanted, keys = np.where((models < 0) | (tests < 0), -1, models * len(pairs.tests) + tests), pairs.keys()
        if np.array_equal(wanted, keys):
            return np.arange(len(keys)), np.zeros(len(keys), bool)
        order, asked, rows = order_of(keys), order_of(wanted), np.empty(len(wanted), int)
        keys, sought = keys[order], wanted[asked]  # a search is far quicker for values in order
        places = np.minimum(np.searchsorted(keys, sought), len(keys) - 1)
        rows[asked], twice = np.where(keys[places] == sought, order[places], -1), np.flatnonzero(keys[1:] == keys[:-1])
        return rows, np.isin(wanted, keys[twice[self.scores[order[twice]] != self.scores[order[twice + 1]]]])

    def _mismatch(self, trials: Trials) -> str:
        pairs = self.pairs
        swapped = Trials(pairs.tests, pairs.models, pairs.test_index, pairs.model_index, None, pairs.lines)
        if (replace(self, pairs=swapped)._places(trials, {})[0] >= 0).all():
            return f"{pairs.origin} has the test before the model, and {trials.origin} the other way; swap its columns"
        theirs, ours = (" ".join(next(each.pairs())) for each in (pairs, trials))
        return (
            f"{pairs.origin} has no score for any trial of {trials.origin}. It has pairs such as {theirs!r}, and the "
            f"trials are such as {ours!r}; do they belong together?"
        )


def _numbers(names: list[str], known: list[str], respelt: dict[str, str]) -> Ints:
    if names == known:
        return np.arange(len(names))
    places = {name: place for place, name in enumerate(known)}
    found = match_names(names, places)
    respelt.update((name, match) for name, match in found.items() if name != match)
    return np.array([places[found[name]] if name in found else -1 for name in names], np.int64)


def read_trials(path: Path, problems: Problems | None = None) -> Trials:
    """Read a trial list, with or without labels. Faults in single lines go to `problems`, or are raised."""
    return read_list(Path(path), problems)[0]


def read_list(path: Path, problems: Problems | None = None) -> tuple[Trials, Scored | None, bool]:
    """The trials; their scores, if the list has those too; and whether those could be just a further column of it."""
    found, sheet = Problems() if problems is None else problems, open_pairs(path, scored=False)
    if sheet.layout.label is None and sheet.layout.score is not None:
        raise BagvoxError(f"{path} has scores and no labels, so it cannot serve as the trial list; give that first")
    trials, scores = _read(path, sheet, found)
    refuse_repeats(trials, found)
    if not len(trials):
        found.add(path, None, "holds no trials; it needs lines 'model test target|nontarget'")
    if problems is None:
        found.raise_if_any()
    incidental = sheet.layout == SPEECHBRAIN and any(cell.lower() in WORDS for cell in sheet.sample[0][2:3])
    return trials, None if sheet.layout.score is None else Scored(trials, scores), incidental


def read_scored(path: Path) -> Scored:
    scored = Scored(*_read(path, open_pairs(path, scored=True), problems := Problems()))
    if not len(scored.pairs):
        problems.add(path, None, f"holds no scores; it needs lines '{SCORES}'")
    problems.raise_if_any()
    return scored


def read_scores(path: Path, trials: Trials, notes: list[str] | None = None) -> Floats:
    return read_scored(path).of(trials, [] if notes is None else notes)


def _read(path: Path, sheet: PairSheet, problems: Problems) -> tuple[Trials, Floats]:
    layout, scores = sheet.layout, list[Floats]([np.empty(0)])
    samples = [cells[layout.score] for cells in sheet.sample if layout.score is not None and layout.fits(cells)]
    number = number_reader(path, samples, sheet.separator)
    quick = number if any("," in cell for cell in samples) else float

    comments: list[Comment] = []

    def blocks() -> Iterator[Rows]:
        for lines, columns in sheet.blocks:
            try:
                rows, values = _usual(layout, lines, columns, quick)
            except (LookupError, ValueError):
                rows, values = _one_by_one(path, sheet, (lines, columns), number, problems, comments)
            scores.append(values)
            yield rows

    trials = collect(blocks(), path, problems)
    _check_marked_names(trials, layout, comments, problems)
    return trials, as_loaded(np.concatenate(scores))


def _check_marked_names(trials: Trials, layout: Layout, comments: list[Comment], problems: Problems) -> None:
    """Only "# " always starts a comment. A row such as "#ada x target" is a trial, and is refused if in doubt."""
    marked = {name for name in (*trials.models, *trials.tests) if name[0] == "#"}
    for name in sorted(filter(ERROR_VALUE.fullmatch, marked)):
        problems.add(trials.origin, None, f"{name} stands where a name should; mend the spreadsheet's formula")
    for comment in comments:
        names_a_test = len(comment.cells) > layout.test and comment.cells[layout.test] in trials.tests
        if comment.cells[0] in marked or names_a_test:  # then it is a faulty trial
            problems.add(trials.origin, comment.line, comment.fault)
    is_bare_scores = layout.label is None and layout.score is not None  # a score that no trial asks for is harmless
    if marked and layout.model == 0 and not is_bare_scores:
        names = {*trials.models, *trials.tests}
        doubtful = np.array([name in marked and name[1:] in names for name in trials.models])
        message = "{model} could be a name, or a line that is commented out; remove the line, or start it with '# '"
        trials.complain(problems, np.flatnonzero(doubtful[trials.model_index]), message)
        if len(marked) == 1 and not doubtful.any():
            remark(f"{trials.origin}: {min(marked)} is read as a name. A comment starts with '# '.")


def _usual(
    layout: Layout, lines: Sequence[int], columns: Sequence[Sequence[str]], number: Callable[[str], float]
) -> tuple[Rows, Floats]:
    """A block of rows without any fault, column by column."""
    models, tests = columns[layout.model], columns[layout.test]
    labels = np.full(len(lines), UNLABELLED)
    if layout.label is not None:
        labels[:] = np.frombuffer(bytes(map(SPELT.__getitem__, columns[layout.label])), np.uint8)
    values = np.zeros(len(lines)) if layout.score is None else np.fromiter(map(number, columns[layout.score]), float)
    if len(columns) > (layout.width or len(columns)) or not (all(models) and all(tests) and np.isfinite(values).all()):
        raise ValueError
    return (lines, models, tests, labels), values


def _one_by_one(
    path: Path,
    sheet: PairSheet,
    block: Columns,
    number: Callable[[str], float],
    problems: Problems,
    comments: list[Comment],
) -> tuple[Rows, Floats]:
    """The rows that can be read. Another is a problem, unless it is a comment, or the header of a joined file."""
    found = []
    for line, *cells in zip(block[0], *block[1], strict=True):
        try:
            found.append((line, *_row(sheet.layout, cells, number)))
        except ValueError as error:
            if cells[0].startswith("#") and not ERROR_VALUE.fullmatch(cells[0]):
                comments.append(Comment(line, cells, str(error)))
            elif cells != sheet.header:
                problems.add(path, line, str(error))
    lines, models, tests, labels, values = zip(*found, strict=True) if found else [()] * 5
    return (lines, models, tests, labels), np.array(values, float)


def _row(layout: Layout, cells: list[str], number: Callable[[str], float]) -> tuple[str, str, int, float]:
    word = cells[layout.label] if layout.label is not None and layout.label < len(cells) else ""
    if word and word.lower() not in LABELS:
        raise ValueError(f"the label {word[:80]!r} must be {LABEL_FORMS}")
    with suppress(IndexError, ValueError):
        model, test = cells[layout.model], cells[layout.test]
        score = 0 if layout.score is None else number(cells[layout.score])
        is_comment = cells[0].startswith("#") and not word and layout.label is not None
        if model and test and math.isfinite(score) and not layout.too_wide(cells) and not is_comment:
            return model, test, LABELS.get(word.lower(), UNLABELLED), score
    expected = f"'{layout}'" if layout.score is None else f"'{layout}' with a number like -1.25"
    raise ValueError(f"expected {expected}; found {' '.join(cells)[:120]!r}")
