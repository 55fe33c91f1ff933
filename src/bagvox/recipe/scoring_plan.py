"""The tasks of scoring: each test is represented once, and then each batch of models meets the tests that it needs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bagvox.array_files import write_array
from bagvox.arrays import Arrays, Ints, batches, group_rows, picked
from bagvox.fingerprints import fingerprint
from bagvox.recipe.jobs.tasks import Task, in_turn, split, task
from bagvox.recipe.storage.featuredir import FeatureDir
from bagvox.recipe.storage.shards import read_shards, write_shard
from bagvox.systems import Speech
from bagvox.systems.comparison import score_all
from bagvox.systems.stored import StoredScorer

FRAMES_PER_SHARD = 40_000


@dataclass(frozen=True)
class Supply:
    """Models or tests, as a job gets them."""

    name: str  # the same for the same contents
    count: int
    read: Callable[[], Sequence[Arrays]]


class ScoringPlan:
    """Two rounds of tasks. Each is named after what it depends on, so one that several systems need is run once."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._tests: dict[str, Supply] = {}
        self._scoring: dict[str, dict[Path, Task]] = defaultdict(dict)  # by the models that they share
        self.representing: list[Task] = []

    @property
    def scoring(self) -> list[Task]:
        """The longest first, as far as that can be told."""
        return [in_turn(own.values()) for own in sorted(self._scoring.values(), key=len, reverse=True)]

    def tests(self, scorer: StoredScorer, models: str, features: FeatureDir, names: Sequence[str]) -> Supply:
        if (name := fingerprint(models, scorer.system.tested_with(), features.state, names)[:16]) not in self._tests:
            shares = split(names, FRAMES_PER_SHARD, [*map(features.frames.__getitem__, names)])
            paths = [self._scratch / f"{name}.{number}.npz" for number in range(len(shares))]
            for path, share in zip(paths, shares, strict=True):
                self.representing.append(task(path, _represent, scorer, features.speech(zip(share), scorer.frontend)))
            self._tests[name] = Supply(name, len(names), partial(read_shards, paths, [*map(len, shares)]))
        return self._tests[name]

    def all_pairs(self, scorer: StoredScorer, models: Supply, tests: Supply, numbers: Ints) -> list[Path]:
        """Files of scores [models, tests, members], for the models with these numbers."""
        groups = (numbers[rows] for rows in batches(len(numbers), scorer.system.batch))
        return [self._add(_score_all, scorer, models, tests, group, group) for group in groups]

    def pairs(self, scorer: StoredScorer, models: Supply, tests: Supply, pairs: Ints) -> list[tuple[Ints, Path]]:
        """Files of scores [pairs, members], each with its places among the pairs [2, count]."""
        # Models with much the same tests have the same least hash, and so come to share a batch.
        least = np.ones(models.count)
        np.minimum.at(least, pairs[0], np.random.default_rng(0).random(tests.count)[pairs[1]])
        order = np.argsort(least, kind="stable")[: np.count_nonzero(least < 1)]
        batch_of = np.empty(models.count, int)
        batch_of[order] = np.arange(len(order)) // scorer.system.batch
        groups = zip(batches(len(order), scorer.system.batch), group_rows(batch_of[pairs[0]]).values(), strict=True)
        return [(rows, self._add(_score, scorer, models, tests, order[own], pairs[:, rows])) for own, rows in groups]

    def _add(
        self,
        function: Callable[..., None],
        scorer: StoredScorer,
        models: Supply,
        tests: Supply,
        batch: Ints,
        which: Ints,
    ) -> Path:
        system = scorer.system
        shared = fingerprint(models.name, list(system.counts()), batch)
        path = (
            self._scratch / f"{fingerprint(shared, system.scored_with(), system.members, tests.name, which)[:16]}.npy"
        )
        self._scoring[shared][path] = task(path, function, scorer, models, tests, which)
        return path


def _represent(output: Path, stored: StoredScorer, speech: Sequence[Speech]) -> None:
    write_shard(output, [stored.open().represent(speech[rows]) for rows in batches(len(speech), stored.system.batch)])


def _score(output: Path, stored: StoredScorer, models: Supply, tests: Supply, pairs: Ints) -> None:
    (numbers, rows), (needed, columns) = (np.unique(side, return_inverse=True) for side in pairs)
    wanted = np.zeros((len(numbers), len(needed)), bool)
    wanted[rows, columns] = True
    scores = stored.open().score(picked(models.read(), numbers), picked(tests.read(), needed), wanted)
    write_array(output, scores[rows, columns])


def _score_all(output: Path, stored: StoredScorer, models: Supply, tests: Supply, numbers: Ints) -> None:
    write_array(output, score_all(stored.open(), picked(models.read(), numbers), tests.read()))
