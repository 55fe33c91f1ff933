"""Trial lists and score files."""

import hashlib
import math
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bagvox.arrays import Bools, Floats, Ints
from bagvox.errors import Problems
from bagvox.files import read_lines, write_lines

LABELS = {"target": 1, "nontarget": 0, "non-target": 0}
UNLABELLED = -1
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
        for trial in trials:
            model, test = self.models[self.model_index[trial]], self.tests[self.test_index[trial]]
            problems.add(self.origin, int(self.lines[trial]), message.format(model=model, test=test))

    def write(self, path: Path) -> None:
        if self.targets is None:
            write_lines(path, (f"{model} {test}" for model, test in self.pairs()))
        else:
            rows = zip(self.pairs(), self.targets, strict=True)
            write_lines(path, (f"{m} {t} {'target' if target else 'nontarget'}" for (m, t), target in rows))


def make_trials(rows: Iterable[tuple[str, str, bool | None]]) -> Trials:
    """Trials from (model, test, is a target) rows; None for an unknown label."""
    problems = Problems()
    numbered = ((n, m, t, UNLABELLED if label is None else int(label)) for n, (m, t, label) in enumerate(rows, 1))
    trials = _collect(numbered, "trials", problems)
    if len(trials):  # else stage 0 will say what is lacking
        problems.raise_if_any()
    return trials


def read_trials(path: Path, problems: Problems | None = None) -> Trials:
    """Read `model test [target|nontarget]`; further columns are ignored. Faults go to `problems`, or are raised."""
    found = Problems() if problems is None else problems

    def rows() -> Iterator[tuple[int, str, str, int]]:
        for number, line in read_lines(path):
            fields = line.split()
            if len(fields) < 2:
                found.add(path, number, f"expected 'model test label', separated by spaces; found {line[:80]!r}")
            elif len(fields) == 2:
                yield number, fields[0], fields[1], UNLABELLED
            elif (label := LABELS.get(fields[2].lower())) is None:
                found.add(path, number, f"the label {fields[2][:80]!r} must be 'target' or 'nontarget'")
            else:
                yield number, fields[0], fields[1], label

    trials = _collect(rows(), path, found)
    if problems is None:
        found.raise_if_any()
    return trials


def _collect(rows: Iterable[tuple[int, str, str, int]], origin: Path | str, problems: Problems) -> Trials:
    models: dict[str, int] = {}
    tests: dict[str, int] = {}
    columns = array("i")
    for number, model, test, label in rows:
        columns.extend((number, models.setdefault(model, len(models)), tests.setdefault(test, len(tests)), label))
    lines, model_numbers, test_numbers, labels = np.asarray(columns).reshape(-1, 4).T
    labelled = labels != UNLABELLED
    trials = Trials(
        sorted(models),
        sorted(tests),
        _ranks(models)[model_numbers],
        _ranks(tests)[test_numbers],
        labels == 1 if labelled.any() else None,
        lines.copy(),
        origin,
    )
    if not len(trials):
        problems.add(origin, None, "holds no trials; it needs lines 'model test target|nontarget'")
    if labelled.any():
        trials.complain(problems, np.flatnonzero(~labelled), "{model} {test} has no label; label all or none")
    trials.complain(problems, _repeats(trials.keys()), "{model} {test} is listed twice; keep one")
    return trials


def _ranks(numbers: dict[str, int]) -> Ints:
    """From the order of first appearance to the sorted order."""
    return np.argsort([numbers[name] for name in sorted(numbers)]).astype(np.int32)


def _repeats(keys: Ints) -> Ints:
    order = np.argsort(keys, kind="stable")
    return np.sort(order[1:][np.diff(keys[order]) == 0])


def as_stored(scores: Floats) -> Floats:
    return np.where(np.isneginf(scores), NO_SPEECH_SCORE, scores)


def as_loaded(scores: Floats) -> Floats:
    return np.where(scores == NO_SPEECH_SCORE, -np.inf, scores)


def write_scores(path: Path, trials: Trials, scores: Floats) -> None:
    rows = zip(trials.pairs(), map(float, as_stored(scores)), strict=True)
    write_lines(path, (f"{model} {test} {score:.6f}" for (model, test), score in rows))


def read_scored_pairs(path: Path) -> Trials:
    """The trials that a score file holds, without labels."""
    problems = Problems()
    rows = ((number, *line.split(), "") for number, line in read_lines(path))
    trials = _collect(((row[0], row[1], row[2], UNLABELLED) for row in rows), path, problems)  # type: ignore[misc]
    problems.raise_if_any()
    return trials


def read_scores(path: Path, trials: Trials) -> Floats:
    """The score of each trial, from `model test score` lines in any order. Other pairs are ignored."""
    problems = Problems()
    models = {name: index * len(trials.tests) for index, name in enumerate(trials.models)}
    tests = {name: index for index, name in enumerate(trials.tests)}
    keys, values = array("q"), array("d")
    for number, line in read_lines(path):
        try:
            model, test, text = line.split()
            score = float(text.replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            score = math.nan
        if not math.isfinite(score):
            problems.add(path, number, f"expected 'model test score' with a number like -1.25; found {line[:80]!r}")
        elif model in models and test in tests:
            keys.append(models[model] + tests[test])
            values.append(score)
    problems.raise_if_any()
    found, scores, wanted = np.asarray(keys), np.asarray(values), trials.keys()
    if np.array_equal(found, wanted):
        return as_loaded(scores)

    order = np.argsort(found)
    found, scores = np.r_[found[order], np.iinfo(np.int64).max], np.r_[scores[order], np.nan]
    places = np.searchsorted(found, wanted)
    clashing = found[1:][(np.diff(found) == 0) & (np.diff(scores) != 0)]
    name = str(path).replace("{", "{{").replace("}", "}}")
    trials.complain(problems, np.flatnonzero(found[places] != wanted), f"{{model}} {{test}} has no score in {name}")
    trials.complain(problems, np.flatnonzero(np.isin(wanted, clashing)), f"{{model}} {{test}} has two scores in {name}")
    problems.raise_if_any()
    return as_loaded(scores[places])
