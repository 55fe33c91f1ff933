"""The scores of an ensemble's members, from which each system's scores and votes are taken."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.errors import BagvoxError, Problems
from bagvox.features.frontend import NO_SPEECH_SCORE
from bagvox.io.stored import read_arrays, read_description, write_array, write_description
from bagvox.io.trials import Trials
from bagvox.program import shown
from bagvox.settings.systems import AnySystem, SupervectorSystem

MEMBERS = "members.npy"


def members_dir(scoring: Path, system: AnySystem, ensemble: str) -> Path:
    """Where a system's members are: with its ensemble, or apart if they are normalised after scoring."""
    return scoring / (
        ensemble if system.norm == "none" or isinstance(system, SupervectorSystem) else f"{system.name}.norm"
    )


def locate(trials: Trials, models: Sequence[str], tests: Sequence[str]) -> tuple[Ints, Ints]:
    """Each trial's place among the models and among the tests at hand. An unknown name is an error."""
    problems, places = Problems(), []
    for known, names, index, fault in (
        (models, trials.models, trials.model_index, "the model {model} is not enrolled"),
        (tests, trials.tests, trials.test_index, "the test {test} has no features"),
    ):
        numbers = {name: number for number, name in enumerate(known)}
        places.append(np.array([numbers.get(name, -1) for name in names], np.int32)[index])
        trials.complain(problems, np.flatnonzero(places[-1] < 0), fault)
    problems.raise_if_any()
    return places[0], places[1]


def write_members(directory: Path, trials: Trials, members: int, parts: Iterable[Path], **fields: object) -> None:
    """Join the `rows` and `scores` of jobs. Trials that none scored lack speech on one side."""
    scores = np.full((len(trials), members), NO_SPEECH_SCORE, np.float32)
    for path in parts:
        part = read_arrays(path)
        scores[part["rows"]] = part["scores"]
    if not np.isfinite(scores).all():
        raise BagvoxError("some scores are not finite numbers; are the features within a sensible range?")
    write_array(directory / MEMBERS, scores)
    write_description(directory, "scoring", trials=trials.digest(), **fields)


def read_members(directory: Path, trials: Trials, count: int) -> tuple[Floats, dict[str, Any]]:
    """The scores [trials, count] of the first members, and the directory's description."""
    description = read_description(directory, "scoring")
    scores = np.load(directory / MEMBERS, mmap_mode="r")
    if description["trials"] != trials.digest() or scores.shape[1] < count:
        raise BagvoxError(f"{shown(directory)} was scored for other trials, or fewer replicates; score it again")
    return scores[:, :count], description
