"""A list of trials in memory, and the files that we write of it."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bagvox.arrays import Bools, Floats, Ints, batches, order_of
from bagvox.errors import SHOWN_PER_FILE, Problems
from bagvox.files import replacing

UNLABELLED = -1
Rows = tuple[Sequence[int], Sequence[str], Sequence[str], Sequence[int] | Ints]  # their lines, models, tests and labels
NO_SPEECH_SCORE = -1e6  # in files, for a trial without speech. In memory its score is minus infinity


@dataclass(frozen=True, eq=False)
class Trials:
    """Trial i pairs `models[model_index[i]]` with `tests[test_index[i]]`. Both lists of names are sorted."""

    models: list[str]
    tests: list[str]
    model_index: Ints
    test_index: Ints
    targets: Bools | None  # None for a list without a key
    lines: Ints
    origin: Path | str = "trials"

    def __len__(self) -> int:
        return len(self.model_index)

    def pairs(self) -> Iterator[tuple[str, str]]:
        for start in range(0, len(self), 1 << 16):
            models, tests = (index[start : start + (1 << 16)].tolist() for index in (self.model_index, self.test_index))
            yield from ((self.models[model], self.tests[test]) for model, test in zip(models, tests, strict=True))

    def keys(self) -> Ints:
        """One number for each pair."""
        return self.model_index.astype(np.int64) * len(self.tests) + self.test_index

    def digest(self) -> str:
        """Identifies the pairs and their order, but not their labels, which scoring never sees."""
        return self._digest

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(repr((self.models, self.tests)).encode() + self.keys().tobytes()).hexdigest()

    def subset(self, kept: Bools) -> "Trials":
        (models, model_index), (tests, test_index) = (
            np.unique(index[kept], return_inverse=True) for index in (self.model_index, self.test_index)
        )
        targets = None if self.targets is None else self.targets[kept]
        names = [self.models[n] for n in models], [self.tests[n] for n in tests]
        return Trials(*names, model_index, test_index, targets, self.lines[kept], self.origin)

    def complain(self, problems: Problems, trials: Ints, message: str) -> None:
        """Add a problem at each of these trials; the message may use {model} and {test}."""
        for trial in trials[:SHOWN_PER_FILE]:
            model, test = self.models[self.model_index[trial]], self.tests[self.test_index[trial]]
            problems.add(self.origin, int(self.lines[trial]), message.format(model=model, test=test))
        problems.add_unshown(self.origin, len(trials[SHOWN_PER_FILE:]))

    def require_known(
        self, problems: Problems, side: Literal["model", "test"], known: Container[str], fault: str
    ) -> None:
        """Add a problem for each model or test that is not known, or just one if none is. `fault` follows the name."""
        names, index = (self.models, self.model_index) if side == "model" else (self.tests, self.test_index)
        if not any(lacking := [name not in known for name in names]):
            return
        unknown = np.sort(np.unique(index, return_index=True)[1][lacking])
        if len(unknown) == len(names) > 1:
            unknown, fault = unknown[:1], f"{fault}. The same goes for all {len(names)} {side}s of this list"
        self.complain(problems, unknown, f"{{{side}}} {literal(fault)}")

    def renamed(self, models: Mapping[str, str], tests: Mapping[str, str]) -> "Trials":
        """Names that are not in these stay as they are."""
        if all(list(each) == list(each.values()) for each in (models, tests)):
            return self
        left, right = _sorted([models.get(n, n) for n in self.models]), _sorted([tests.get(n, n) for n in self.tests])
        indexes = left[1][self.model_index], right[1][self.test_index]
        return replace(self, models=left[0], tests=right[0], model_index=indexes[0], test_index=indexes[1])

    def write(self, path: Path) -> None:
        if self.targets is None:
            _write_rows(path, self, "%s %s\n")
        else:
            _write_rows(path, self, "%s %s %s\n", np.array(["nontarget", "target"], object)[self.targets.astype(int)])


def make_trials(rows: Iterable[tuple[str, str, bool | None]]) -> Trials:
    """Trials from (model, test, is a target) rows; None for an unknown label."""
    problems = Problems()
    numbered = ((n, m, t, UNLABELLED if label is None else int(label)) for n, (m, t, label) in enumerate(rows, 1))
    blocks: Any = (zip(*block, strict=True) for block in iter(lambda: list(itertools.islice(numbered, 4096)), []))
    refuse_repeats(trials := collect(blocks, "trials", problems), problems)
    problems.raise_if_any()
    return trials


def collect(blocks: Iterable[Rows], origin: Path | str, problems: Problems) -> Trials:
    models, tests = (defaultdict[str, int](itertools.count().__next__) for _ in range(2))  # in order of appearance
    numbered = [np.empty((4, 0), np.int32)]
    for at, left_names, right_names, kinds in blocks:
        numbered.append(block := np.empty((4, len(at)), np.int32))
        block[0], block[3] = np.arange(at.start, at.stop) if isinstance(at, range) else at, kinds
        for row, (known, names) in enumerate(((models, left_names), (tests, right_names)), 1):
            block[row] = np.fromiter(map(known.__getitem__, names), np.int32, len(at))
    lines, model_numbers, test_numbers, labels = np.concatenate(numbered, axis=1)
    (model_names, left), (test_names, right), labelled = _sorted(models), _sorted(tests), labels != UNLABELLED
    targets = labels == 1 if labelled.any() else None
    trials = Trials(model_names, test_names, left[model_numbers], right[test_numbers], targets, lines.copy(), origin)
    if labelled.any():
        trials.complain(problems, np.flatnonzero(~labelled), "{model} {test} has no label; label all or none")
    return trials


def refuse_repeats(trials: Trials, problems: Problems) -> None:
    order = order_of(keys := trials.keys())
    repeats = np.sort(order[1:][np.diff(keys[order]) == 0])
    trials.complain(problems, repeats, "{model} {test} is listed twice; keep one")


def literal(text: object) -> str:
    """For the message of `Trials.complain`."""
    return str(text).replace("{", "{{").replace("}", "}}")


def _sorted(names: Iterable[str]) -> tuple[list[str], Ints]:
    """The distinct names in order, and where each of those given is among them."""
    given = np.array(list(names), object)
    order = np.array(sorted(range(len(given)), key=given.tolist().__getitem__), int)
    ranked, places = given[order], np.empty(len(given), np.int32)
    is_new = np.r_[True, ranked[1:] != ranked[:-1]][: len(given)]
    places[order] = np.cumsum(is_new) - 1
    return ranked[is_new].tolist(), places


def as_stored(scores: Floats) -> Floats:
    return np.where(np.isneginf(scores), NO_SPEECH_SCORE, scores)


def as_loaded(scores: Floats) -> Floats:
    return np.where(scores == NO_SPEECH_SCORE, -np.inf, scores)


def write_scores(path: Path, trials: Trials, scores: Floats) -> None:
    _write_rows(path, trials, "%s %s %.6f\n", as_stored(scores))


def _write_rows(path: Path, trials: Trials, line: str, *columns: NDArray[Any]) -> None:
    """Each trial's model, its test and its entries in the columns. Thousands of lines are formatted in one call."""
    assert all(len(column) == len(trials) for column in columns)
    models, tests = np.array(trials.models, object), np.array(trials.tests, object)
    with replacing(path) as file:
        for rows in batches(len(trials), 4096):
            names = models[trials.model_index[rows]], tests[trials.test_index[rows]]
            cells = np.column_stack([*names, *(column[rows] for column in columns)])
            file.write((line * len(cells) % tuple(cells.ravel().tolist())).encode())
