"""The contents of a score file, and finding in them the score of each trial of a list."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bagvox.arrays import Bools, Floats, Ints, order_of
from bagvox.errors import BagvoxError, Problems
from bagvox.trials.names import could_be_another_file, match_names, spelling_notes
from bagvox.trials.trial_list import Trials, literal

ABSENT = -1  # in place of an index


class _Lookup(NamedTuple):
    """Where some trials are in a score file."""

    rows: Ints  # [trials], or ABSENT
    has_two_scores: Bools  # [trials]
    respelt: dict[str, str]  # the file's spelling of each name of the trials that it spells differently


@dataclass(frozen=True)
class Scored:
    """The pairs of a score file, with any labels that it carries."""

    pairs: Trials
    scores: Floats  # [pairs]

    def of(self, trials: Trials, notes: list[str]) -> Floats:
        """Return the score of each trial. The file may have any order and other pairs too.

        It may also spell the names in another way, which is then said in `notes`.
        """
        origin = self.pairs.origin
        lookup = self._look_up(trials)
        for name, spelling in lookup.respelt.items():
            if could_be_another_file(name, spelling):
                raise BagvoxError(
                    f"{origin} has {spelling} where {trials.origin} has {name}, which may be another recording; "
                    "if they are the same, give them the same names"
                )
        notes += spelling_notes(lookup.respelt, f"the trials that '{Path(origin).name}' spells differently")
        is_absent = lookup.rows == ABSENT
        if is_absent.all():
            raise BagvoxError(self._describe_mismatch(trials))

        problems = Problems()
        file = literal(origin)
        trials.complain(problems, np.flatnonzero(is_absent), f"{{model}} {{test}} has no score in {file}")
        trials.complain(problems, np.flatnonzero(lookup.has_two_scores), f"{{model}} {{test}} has two scores in {file}")
        if self.pairs.targets is not None and trials.targets is not None:
            mislabelled = np.flatnonzero((self.pairs.targets[lookup.rows] != trials.targets) & ~is_absent)
            if len(mislabelled) == len(trials):
                raise BagvoxError(f"every label in {origin} is the opposite of that in {trials.origin}")
            trials.complain(problems, mislabelled, f"{{model}} {{test}} has the other label in {file}")
        problems.raise_if_any()
        return self.scores[lookup.rows]

    def _look_up(self, trials: Trials) -> _Lookup:
        model_numbers, respelt_models = _number_names(trials.models, self.pairs.models)
        test_numbers, respelt_tests = _number_names(trials.tests, self.pairs.tests)
        respelt = respelt_models | respelt_tests
        models = model_numbers[trials.model_index]
        tests = test_numbers[trials.test_index]
        wanted = np.where((models == ABSENT) | (tests == ABSENT), ABSENT, models * len(self.pairs.tests) + tests)
        keys = self.pairs.keys()
        if np.array_equal(wanted, keys):  # the usual case: the same pairs in the same order
            return _Lookup(np.arange(len(keys)), np.zeros(len(keys), bool), respelt)

        order = order_of(keys)
        keys = keys[order]
        rows = _search(keys, order, wanted)
        repeats = np.flatnonzero(keys[1:] == keys[:-1])
        differs = self.scores[order[repeats]] != self.scores[order[repeats + 1]]
        return _Lookup(rows, np.isin(wanted, keys[repeats[differs]]), respelt)

    def _describe_mismatch(self, trials: Trials) -> str:
        """Say why none of the trials has a score."""
        pairs = self.pairs
        swapped = Trials(pairs.tests, pairs.models, pairs.test_index, pairs.model_index, None, pairs.lines)
        if (Scored(swapped, self.scores)._look_up(trials).rows != ABSENT).all():
            return f"{pairs.origin} has the test before the model, and {trials.origin} the other way; swap its columns"
        scored_pair = " ".join(next(pairs.pairs()))
        trial_pair = " ".join(next(trials.pairs()))
        return (
            f"{pairs.origin} has no score for any trial of {trials.origin}. It has pairs such as {scored_pair!r}, and "
            f"the trials are such as {trial_pair!r}; do they belong together?"
        )


def _number_names(names: list[str], known: list[str]) -> tuple[Ints, dict[str, str]]:
    """Return each name's index in `known`, or ABSENT, and the names that are spelt differently there."""
    if names == known:
        return np.arange(len(names)), {}
    index_of = {name: index for index, name in enumerate(known)}
    matches = match_names(names, index_of)
    numbers = np.array([index_of[matches[name]] if name in matches else ABSENT for name in names], np.int64)
    return numbers, {name: match for name, match in matches.items() if name != match}


def _search(sorted_keys: Ints, rows_of_keys: Ints, wanted: Ints) -> Ints:
    """Return the row of each wanted key, or ABSENT."""
    order = order_of(wanted)  # a search is far quicker for values in order
    sorted_wanted = wanted[order]
    nearest = np.minimum(np.searchsorted(sorted_keys, sorted_wanted), len(sorted_keys) - 1)
    rows = np.empty(len(wanted), int)
    rows[order] = np.where(sorted_keys[nearest] == sorted_wanted, rows_of_keys[nearest], ABSENT)
    return rows
