"""Reading trial lists and score files, in any of the forms that `detection` can tell."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError, Problems
from bagvox.trials.detection import PairSheet, open_pairs
from bagvox.trials.headers import remark
from bagvox.trials.layouts import LABEL_FORMS, LABEL_WORDS, LABELS, SCORES, SPEECHBRAIN
from bagvox.trials.scored import Scored
from bagvox.trials.sheets import ERROR_VALUE, Columns, number_reader
from bagvox.trials.trial_list import UNLABELLED, TrialBlock, Trials, as_loaded, collect, refuse_repeats

# The labels in their usual cases, so that a whole column can be looked up as it stands.
USUAL_LABELS = {
    **LABELS,
    **{word.upper(): label for word, label in LABELS.items()},
    **{word.title(): label for word, label in LABELS.items()},
}


class ListContents(NamedTuple):
    """What a trial list holds."""

    trials: Trials
    scored: Scored | None  # its scores, if it has those too
    scores_are_incidental: bool  # whether those could be just a further column of a list in Kaldi's form


def read_trials(path: Path, problems: Problems | None = None) -> Trials:
    """Read a trial list, with or without labels. Faults in single lines go to `problems`, or are raised."""
    return read_list(Path(path), problems).trials


def read_list(path: Path, problems: Problems | None = None) -> ListContents:
    """Read a trial list as `read_trials` does, together with any scores that it has."""
    faults = Problems() if problems is None else problems
    sheet = open_pairs(path, scored=False)
    layout = sheet.layout
    if layout.label is None and layout.score is not None:
        raise BagvoxError(f"{path} has scores and no labels, so it cannot serve as the trial list; give that first")
    contents = _SheetReader(path, sheet, faults).read()
    trials = contents.pairs
    refuse_repeats(trials, faults)
    if not len(trials):
        faults.add(path, None, "holds no trials; it needs lines 'model test target|nontarget'")
    if problems is None:
        faults.raise_if_any()
    if layout.score is None:
        return ListContents(trials, None, False)
    is_incidental = layout == SPEECHBRAIN and any(label.lower() in LABEL_WORDS for label in sheet.sample[0][2:3])
    return ListContents(trials, contents, is_incidental)


def read_scored(path: Path) -> Scored:
    """Read a score file as it stands, without a trial list."""
    problems = Problems()
    scored = _SheetReader(path, open_pairs(path, scored=True), problems).read()
    if not len(scored.pairs):
        problems.add(path, None, f"holds no scores; it needs lines '{SCORES}'")
    problems.raise_if_any()
    return scored


def read_scores(path: Path, trials: Trials, notes: list[str] | None = None) -> Floats:
    """Read the score of each of these trials from a score file."""
    return read_scored(path).of(trials, [] if notes is None else notes)


class _Comment(NamedTuple):
    """A row that starts with "#" and cannot be read as a trial."""

    line: int
    cells: Sequence[str]
    fault: str  # what is wrong with it, if it is meant as a trial


class _SheetReader:
    """Reads the rows of an open list, once. A block is read column by column, or row by row if it has a fault."""

    def __init__(self, path: Path, sheet: PairSheet, problems: Problems) -> None:
        self.path = path
        self.sheet = sheet
        self.layout = sheet.layout
        self.problems = problems
        self.comments: list[_Comment] = []

        sample_scores = []
        if self.layout.score is not None:
            sample_scores = [cells[self.layout.score] for cells in sheet.sample if self.layout.fits(cells)]
        self.parse_number = number_reader(path, sample_scores, sheet.separator)
        has_decimal_commas = any("," in score for score in sample_scores)
        self.parse_number_quickly = self.parse_number if has_decimal_commas else float

    def read(self) -> Scored:
        """Read all rows. In a list without scores, each score is 0."""
        score_blocks: list[Floats] = [np.empty(0)]

        def trial_blocks() -> Iterator[TrialBlock]:
            for block in self.sheet.blocks:
                try:
                    trial_block, scores = self._read_by_column(block)
                except LookupError, ValueError:
                    trial_block, scores = self._read_by_row(block)
                score_blocks.append(scores)
                yield trial_block

        trials = collect(trial_blocks(), self.path, self.problems)
        self._check_marked_names(trials)
        return Scored(trials, as_loaded(np.concatenate(score_blocks)))

    def _read_by_column(self, block: Columns) -> tuple[TrialBlock, Floats]:
        """Read a block quickly. Anything unusual in it raises LookupError or ValueError."""
        layout = self.layout
        lines, columns = block
        models = columns[layout.model]
        tests = columns[layout.test]
        labels = np.full(len(lines), UNLABELLED)
        if layout.label is not None:
            labels[:] = np.frombuffer(bytes(map(USUAL_LABELS.__getitem__, columns[layout.label])), np.uint8)
        if layout.score is None:
            scores = np.zeros(len(lines))
        else:
            scores = np.fromiter(map(self.parse_number_quickly, columns[layout.score]), float)
        is_too_wide = layout.width is not None and len(columns) > layout.width
        if is_too_wide or not (all(models) and all(tests) and np.isfinite(scores).all()):
            raise ValueError
        return TrialBlock(lines, models, tests, labels), scores

    def _read_by_row(self, block: Columns) -> tuple[TrialBlock, Floats]:
        """Read the rows that can be read. Another is a problem, unless it is a comment or a joined file's header."""
        lines = []
        models = []
        tests = []
        labels = []
        scores = []
        for line, *cells in zip(block.lines, *block.columns, strict=True):
            try:
                label, score = self._parse_row(cells)
            except ValueError as error:
                if cells[0].startswith("#") and not ERROR_VALUE.fullmatch(cells[0]):
                    self.comments.append(_Comment(line, cells, str(error)))
                elif cells != self.sheet.header:
                    self.problems.add(self.path, line, str(error))
                continue
            lines.append(line)
            models.append(cells[self.layout.model])
            tests.append(cells[self.layout.test])
            labels.append(label)
            scores.append(score)
        return TrialBlock(lines, models, tests, labels), np.array(scores, float)

    def _parse_row(self, cells: list[str]) -> tuple[int, float]:
        """Return a row's label and score. If it is not a trial, raise a ValueError that says why."""
        layout = self.layout
        word = ""
        if layout.label is not None and layout.label < len(cells):
            word = cells[layout.label]
        if word and word.lower() not in LABELS:
            raise ValueError(f"the label {word[:80]!r} must be {LABEL_FORMS}")
        with suppress(IndexError, ValueError):
            has_names = cells[layout.model] and cells[layout.test]
            score = 0 if layout.score is None else self.parse_number(cells[layout.score])
            is_comment = cells[0].startswith("#") and not word and layout.label is not None
            if has_names and math.isfinite(score) and not layout.too_wide(cells) and not is_comment:
                return LABELS.get(word.lower(), UNLABELLED), score
        expected = f"'{layout}'" if layout.score is None else f"'{layout}' with a number like -1.25"
        raise ValueError(f"expected {expected}; found {' '.join(cells)[:120]!r}")

    def _check_marked_names(self, trials: Trials) -> None:
        """Only "# " always starts a comment. A row such as "#ada x target" is a trial, and is refused if in doubt."""
        layout = self.layout
        marked = {name for name in (*trials.models, *trials.tests) if name[0] == "#"}
        for name in sorted(filter(ERROR_VALUE.fullmatch, marked)):
            self.problems.add(self.path, None, f"{name} stands where a name should; mend the spreadsheet's formula")
        for comment in self.comments:
            names_a_test = len(comment.cells) > layout.test and comment.cells[layout.test] in trials.tests
            if comment.cells[0] in marked or names_a_test:  # then it is a faulty trial
                self.problems.add(self.path, comment.line, comment.fault)

        is_bare_scores = layout.label is None and layout.score is not None  # a score that no trial asks for is harmless
        if not marked or layout.model != 0 or is_bare_scores:
            return
        names = {*trials.models, *trials.tests}
        is_doubtful = np.array([name in marked and name[1:] in names for name in trials.models])
        message = "{model} could be a name, or a line that is commented out; remove the line, or start it with '# '"
        trials.complain(self.problems, np.flatnonzero(is_doubtful[trials.model_index]), message)
        if len(marked) == 1 and not is_doubtful.any():
            remark(f"{self.path}: {min(marked)} is read as a name. A comment starts with '# '.")
