"""The tasks of scoring: each test is represented once, and then each batch of models meets the tests that it needs."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bagvox.array_files import write_array
from bagvox.arrays import Arrays, Ints, batches, group_rows, picked
from bagvox.errors import BagvoxError
from bagvox.features.frames import Speech
from bagvox.fingerprints import fingerprint
from bagvox.recipe.jobs.tasks import Task, in_turn, split, task
from bagvox.recipe.sharing import representation_settings, scoring_settings
from bagvox.recipe.storage.shards import read_shards, write_shard
from bagvox.recipe.storage.speech_dir import SpeechDir
from bagvox.systems import Cohort
from bagvox.systems.normalisation import statistics_of_models, statistics_of_tests
from bagvox.systems.stored import StoredScorer

FRAMES_PER_SHARD = 40_000
TESTS_PER_NORM_TASK = 512  # each such task goes through all the cohort's models


@dataclass(frozen=True)
class Supply:
    """Models or tests, as a job gets them."""

    name: str  # the same for the same contents
    count: int
    read: Callable[[], Sequence[Arrays]]


class CohortSupply(NamedTuple):
    """A cohort, as a job gets it."""

    name: str
    read: Callable[[], Cohort]


class ScoreFile(NamedTuple):
    rows: Ints  # which of the pairs it has
    path: Path  # of their scores [pairs, members]


class ScoringPlan:
    """Two rounds of tasks. Each is named after what it depends on, so one that several systems need is run once."""

    def __init__(self, scratch: Path) -> None:
        self.representing: list[Task] = []
        self._scratch = scratch
        self._tests: dict[str, Supply] = {}
        self._scoring: dict[str, dict[Path, Task]] = defaultdict(dict)  # grouped by the models that they share

    @property
    def scoring(self) -> list[Task]:
        """The second round, the longest tasks first, as far as that can be told."""
        groups = sorted(self._scoring.values(), key=len, reverse=True)
        return [in_turn(group.values()) for group in groups]

    def tests(self, scorer: StoredScorer, models: Supply, features: SpeechDir, names: Sequence[str]) -> Supply:
        """Plan to represent these utterances as tests for those models."""
        name = fingerprint(models.name, representation_settings(scorer.system), features.state, names)[:16]
        if name not in self._tests:
            shares = split(names, FRAMES_PER_SHARD, [features.frames[utterance] for utterance in names])
            paths = [self._scratch / f"{name}.{number}.npz" for number in range(len(shares))]
            for path, share in zip(paths, shares, strict=True):
                speech = features.speech(zip(share), scorer.frontend)  # each utterance is a group of its own
                self.representing.append(task(path, _represent, scorer, speech))
            sizes = [len(share) for share in shares]
            self._tests[name] = Supply(name, len(names), partial(read_shards, paths, sizes))
        return self._tests[name]

    def pairs(self, scorer: StoredScorer, models: Supply, tests: Supply, pairs: Ints) -> list[ScoreFile]:
        """Plan to score the pairs [2, count] of a model's number and a test's."""
        batch_size = scorer.system.traits.batch
        order = _models_by_likeness_of_tests(pairs, models.count, tests.count)
        model_batches = [order[places] for places in batches(len(order), batch_size)]
        batch_of_model = np.empty(models.count, int)
        batch_of_model[order] = np.arange(len(order)) // batch_size
        files = []
        for batch, rows in group_rows(batch_of_model[pairs[0]]).items():
            group = fingerprint(models.name, scorer.system.sampling, model_batches[batch])
            path = self._path(scorer, group, tests.name, pairs[:, rows])
            self._scoring[group][path] = task(path, _score, scorer, models, tests, pairs[:, rows])
            files.append(ScoreFile(rows, path))
        return files

    def model_statistics(self, scorer: StoredScorer, cohort: CohortSupply, models: Supply, numbers: Ints) -> list[Path]:
        """Plan files of the statistics on the cohort of the models with these numbers, in their order."""
        paths = []
        for places in batches(len(numbers), scorer.system.traits.batch):
            group = fingerprint(models.name, scorer.system.sampling, numbers[places])
            path = self._path(scorer, group, cohort.name, _cohort_top(scorer))
            self._scoring[group][path] = task(path, _model_statistics, scorer, cohort, models, numbers[places])
            paths.append(path)
        return paths

    def test_statistics(self, scorer: StoredScorer, cohort: CohortSupply, tests: Supply) -> list[Path]:
        """Plan files of the statistics on the cohort of all the tests, in their order."""
        task_count = 2 * math.ceil(tests.count / TESTS_PER_NORM_TASK / 2)  # even, so that two jobs end together
        paths = []
        for numbers in np.array_split(np.arange(tests.count), min(task_count, tests.count)):
            group = fingerprint(cohort.name, tests.name, numbers)
            path = self._path(scorer, group, _cohort_top(scorer))
            self._scoring[group][path] = task(path, _test_statistics, scorer, cohort, tests, numbers)
            paths.append(path)
        return paths

    def _path(self, scorer: StoredScorer, *inputs: object) -> Path:
        name = fingerprint(scoring_settings(scorer.system), scorer.system.members, *inputs)
        return self._scratch / f"{name[:16]}.npy"


def _cohort_top(scorer: StoredScorer) -> int | None:
    """How many cohort scores the statistics keep. Norms that keep all have the same statistics."""
    return scorer.system.norm_top if scorer.system.norm == "as" else None


def _models_by_likeness_of_tests(pairs: Ints, model_count: int, test_count: int) -> Ints:
    """The models that have trials, ordered so that those with much the same tests come to share a batch.

    Each test gets a random number, and each model the least of its tests' (MinHash).
    """
    least = np.full(model_count, np.inf)  # which it stays for a model without trials
    np.minimum.at(least, pairs[0], np.random.default_rng(0).random(test_count)[pairs[1]])
    return np.argsort(least, kind="stable")[: np.count_nonzero(np.isfinite(least))]


def _represent(output: Path, stored: StoredScorer, speech: Sequence[Speech]) -> None:
    scorer = stored.open()
    write_shard(output, [scorer.represent(speech[rows]) for rows in batches(len(speech), stored.system.traits.batch)])


def _score(output: Path, stored: StoredScorer, models: Supply, tests: Supply, pairs: Ints) -> None:
    model_numbers, rows = np.unique(pairs[0], return_inverse=True)
    test_numbers, columns = np.unique(pairs[1], return_inverse=True)
    wanted = np.zeros((len(model_numbers), len(test_numbers)), bool)
    wanted[rows, columns] = True
    scores = stored.open().score(picked(models.read(), model_numbers), picked(tests.read(), test_numbers), wanted)
    if scores.shape != (*wanted.shape, stored.system.members):
        raise BagvoxError(
            f"the scores of {stored.system.name} have the shape {scores.shape}, and must be [models, tests, members]: "
            f"{(*wanted.shape, stored.system.members)}. Does its kind use the setting replicates?"
        )
    write_array(output, scores[rows, columns])


def _model_statistics(output: Path, stored: StoredScorer, cohort: CohortSupply, models: Supply, numbers: Ints) -> None:
    write_array(output, statistics_of_models(stored.open(), cohort.read(), picked(models.read(), numbers)))


def _test_statistics(output: Path, stored: StoredScorer, cohort: CohortSupply, tests: Supply, numbers: Ints) -> None:
    write_array(output, statistics_of_tests(stored.open(), cohort.read(), picked(tests.read(), numbers)))
