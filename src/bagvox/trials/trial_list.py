"""A list of trials in memory, and the files that we write of it."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagvox.arrays import Bools, Floats, Ints, batches, order_of
from bagvox.errors import SHOWN_PER_FILE, Problems
from bagvox.files import replacing

UNLABELLED = -1  # as a label, beside 1 for a target and 0 for a nontarget
ROWS_AT_ONCE = 4096
NO_SPEECH_SCORE = -1e6  # in files, for a trial without speech. In memory its score is minus infinity


@dataclass(frozen=True, eq=False)
class Trials:
    """Trial i pairs `models[model_index[i]]` with `tests[test_index[i]]`. Both lists of names are sorted."""

    models: list[str]
    tests: list[str]
    model_index: Ints  # [trials]
    test_index: Ints  # [trials]
    targets: Bools | None  # [trials], or None for a list without a key
    lines: Ints  # [trials], the line of each in `origin`, for messages
    origin: Path | str = "trials"

    def __len__(self) -> int:
        return len(self.model_index)

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Yield each trial's model and test, by name."""
        for rows in batches(len(self), 2**16):
            models = self.model_index[rows].tolist()
            tests = self.test_index[rows].tolist()
            for model, test in zip(models, tests, strict=True):
                yield self.models[model], self.tests[test]

    def keys(self) -> Ints:
        """Return one number for each trial, which is the same only for the same pair."""
        return self.model_index.astype(np.int64) * len(self.tests) + self.test_index

    def digest(self) -> str:
        """Return a hash of the pairs and their order, but not of their labels, which scoring never sees."""
        return self._digest

    @cached_property
    def _digest(self) -> str:
        names = repr((self.models, self.tests)).encode()
        return hashlib.sha256(names + self.keys().tobytes()).hexdigest()

    def subset(self, kept: Bools) -> Trials:
        """Select trials by a mask. Models and tests that are left without a trial are dropped."""
        kept_models, model_index = np.unique(self.model_index[kept], return_inverse=True)
        kept_tests, test_index = np.unique(self.test_index[kept], return_inverse=True)
        models = [self.models[model] for model in kept_models]
        tests = [self.tests[test] for test in kept_tests]
        targets = None if self.targets is None else self.targets[kept]
        return Trials(models, tests, model_index, test_index, targets, self.lines[kept], self.origin)

    def complain(self, problems: Problems, trials: Ints, message: str) -> None:
        """Add a problem at each of these trials; the message may use {model} and {test}."""
        for trial in trials[:SHOWN_PER_FILE]:
            model = self.models[self.model_index[trial]]
            test = self.tests[self.test_index[trial]]
            problems.add(self.origin, int(self.lines[trial]), message.format(model=model, test=test))
        problems.add_unshown(self.origin, len(trials[SHOWN_PER_FILE:]))

    def require_known(
        self, problems: Problems, side: Literal["model", "test"], known: Container[str], fault: str
    ) -> None:
        """Add a problem for each model or test that is not known, or just one if none is. `fault` follows the name."""
        names = self.models if side == "model" else self.tests
        index = self.model_index if side == "model" else self.test_index
        is_unknown = [name not in known for name in names]
        if not any(is_unknown):
            return
        _, first_trials = np.unique(index, return_index=True)
        faulty_trials = np.sort(first_trials[is_unknown])
        if len(faulty_trials) == len(names) > 1:
            faulty_trials = faulty_trials[:1]
            fault = f"{fault}. The same goes for all {len(names)} {side}s of this list"
        self.complain(problems, faulty_trials, f"{{{side}}} {literal(fault)}")

    def renamed(self, models: Mapping[str, str], tests: Mapping[str, str]) -> Trials:
        """Return the same trials under new names. A name that the mappings lack stays as it is."""
        if list(models) == list(models.values()) and list(tests) == list(tests.values()):
            return self
        new_models, model_ranks = _rank_names([models.get(name, name) for name in self.models])
        new_tests, test_ranks = _rank_names([tests.get(name, name) for name in self.tests])
        return replace(
            self,
            models=new_models,
            tests=new_tests,
            model_index=model_ranks[self.model_index],
            test_index=test_ranks[self.test_index],
        )

    def write(self, path: Path) -> None:
        """Write the list in Kaldi's form."""
        if self.targets is None:
            _write_rows(path, self, "%s %s\n")
        else:
            labels = np.array(["nontarget", "target"], object)[self.targets.astype(int)]
            _write_rows(path, self, "%s %s %s\n", labels)


class TrialBlock(NamedTuple):
    """Some rows of a list, column by column."""

    lines: Sequence[int]
    models: Sequence[str]
    tests: Sequence[str]
    labels: Sequence[int] | Ints  # 1, 0 or UNLABELLED


def make_trials(rows: Iterable[tuple[str, str, bool | None]]) -> Trials:
    """Make trials from (model, test, is a target) rows, with None for an unknown label."""
    problems = Problems()
    trials = collect(_in_blocks(iter(rows)), "trials", problems)
    refuse_repeats(trials, problems)
    problems.raise_if_any()
    return trials


def _in_blocks(rows: Iterator[tuple[str, str, bool | None]]) -> Iterator[TrialBlock]:
    first_line = 1
    while block := list(itertools.islice(rows, ROWS_AT_ONCE)):
        models, tests, targets = zip(*block, strict=True)
        labels = [UNLABELLED if is_target is None else int(is_target) for is_target in targets]
        yield TrialBlock(range(first_line, first_line + len(block)), models, tests, labels)
        first_line += len(block)


def collect(blocks: Iterable[TrialBlock], origin: Path | str, problems: Problems) -> Trials:
    """Join blocks of rows into one list. It is a problem if only some of them have labels."""
    # Looking a name up gives it the next number, if it has none yet.
    model_numbers = defaultdict[str, int](itertools.count().__next__)
    test_numbers = defaultdict[str, int](itertools.count().__next__)
    numbered_blocks = [np.empty((4, 0), np.int32)]
    for block in blocks:
        count = len(block.lines)
        numbered = np.empty((4, count), np.int32)
        if isinstance(block.lines, range):  # NumPy would convert it number by number
            numbered[0] = np.arange(block.lines.start, block.lines.stop)
        else:
            numbered[0] = block.lines
        numbered[1] = np.fromiter(map(model_numbers.__getitem__, block.models), np.int32, count)
        numbered[2] = np.fromiter(map(test_numbers.__getitem__, block.tests), np.int32, count)
        numbered[3] = block.labels
        numbered_blocks.append(numbered)
    lines, model_column, test_column, labels = np.concatenate(numbered_blocks, axis=1)

    models, model_ranks = _rank_names(model_numbers)
    tests, test_ranks = _rank_names(test_numbers)
    is_labelled = labels != UNLABELLED
    targets = labels == 1 if is_labelled.any() else None
    trials = Trials(models, tests, model_ranks[model_column], test_ranks[test_column], targets, lines.copy(), origin)
    if targets is not None:
        trials.complain(problems, np.flatnonzero(~is_labelled), "{model} {test} has no label; label all or none")
    return trials


def refuse_repeats(trials: Trials, problems: Problems) -> None:
    """Add a problem at each trial whose pair was listed before."""
    keys = trials.keys()
    order = order_of(keys)
    repeats = np.sort(order[1:][np.diff(keys[order]) == 0])
    trials.complain(problems, repeats, "{model} {test} is listed twice; keep one")


def literal(text: object) -> str:
    """Escape the braces in some text, so that it can stand in a message for `Trials.complain`."""
    return str(text).replace("{", "{{").replace("}", "}}")


def _rank_names(names: Iterable[str]) -> tuple[list[str], Ints]:
    """Return the distinct names in order, and the index among them of each name that was given."""
    given = list(names)
    order = np.array(sorted(range(len(given)), key=given.__getitem__), int)
    in_order = np.array(given, object)[order]
    is_new = np.ones(len(given), bool)
    is_new[1:] = in_order[1:] != in_order[:-1]
    ranks = np.empty(len(given), np.int32)
    ranks[order] = np.cumsum(is_new) - 1
    return in_order[is_new].tolist(), ranks


def as_stored(scores: Floats) -> Floats:
    """Give trials without speech the finite score that they have in files."""
    return np.where(np.isneginf(scores), NO_SPEECH_SCORE, scores)


def as_loaded(scores: Floats) -> Floats:
    """Give trials without speech the score that they have in memory, which is minus infinity."""
    return np.where(scores == NO_SPEECH_SCORE, -np.inf, scores)


def write_scores(path: Path, trials: Trials, scores: Floats) -> None:
    """Write a line 'model test score' for each trial."""
    _write_rows(path, trials, "%s %s %.6f\n", as_stored(scores))


def _write_rows(path: Path, trials: Trials, line_format: str, *columns: NDArray[Any]) -> None:
    """Write each trial's model, its test and its entries in the columns. One call formats thousands of lines."""
    assert all(len(column) == len(trials) for column in columns)
    models = np.array(trials.models, object)
    tests = np.array(trials.tests, object)
    with replacing(path) as file:
        for rows in batches(len(trials), ROWS_AT_ONCE):
            values = [column[rows] for column in columns]
            cells = np.column_stack([models[trials.model_index[rows]], tests[trials.test_index[rows]], *values])
            text = (line_format * len(cells)) % tuple(cells.ravel().tolist())
            file.write(text.encode())
