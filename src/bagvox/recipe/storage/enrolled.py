"""A folder of enrolled speakers: each part's state, and each speaker's model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.array_files import array_names, check_arrays, map_arrays, read_arrays, write_arrays
from bagvox.arrays import Arrays, Lazy, unstacked
from bagvox.descriptions import read_description
from bagvox.errors import BagvoxError
from bagvox.extractors.stored import frontend_from_dict
from bagvox.files import stamp
from bagvox.program import shown
from bagvox.recipe.kinds import files_of
from bagvox.recipe.sharing import enrolment_settings
from bagvox.settings.sections import LINKS
from bagvox.systems import System
from bagvox.systems.stored import StoredScorer


@dataclass(frozen=True)
class EnrolledDescription:
    """The folder's model.json."""

    id: str  # a digest of all that it was made from
    frontends: list[dict[str, Any]]  # of each part
    settings: dict[str, str]  # those that decide the models
    replicates: dict[str, int]  # how many the models hold, for each way of sampling
    seed: int
    arrays: list[str]  # the names of a model's arrays, if all models lie in one file
    speakers: list[str]
    frames: list[int]  # of speech, for each speaker
    silent_utterances: list[str]  # of speakers who have speech in others
    notes: list[str]


def state_file(directory: Path, system: System, part: int) -> Path:
    return directory / files_of(system).state.format(part + 1)


def models_file(directory: Path, system: System, number: int) -> Path:
    """The file of a part, or of a speaker. Speakers are numbered, since a name may hold any character."""
    return directory / files_of(system).models.format(number + 1)


def write_stacked(path: Path, shares: Iterable[tuple[list[int], Arrays]], frames: Sequence[int]) -> list[str]:
    """Add models to the file, and return the names of their arrays.

    Each share has some speakers' numbers and their stacked models. Speakers who are in no share get zeros.
    """
    models: dict[str, Any] = {}
    for numbers, arrays in shares:
        for name, array in arrays.items():
            if name not in models:
                models[name] = np.zeros((len(frames), *array.shape[1:]), array.dtype)
            models[name][numbers] = array
    state = read_arrays(path) if path.exists() else {}
    write_arrays(path, state | models | {"frames": frames})
    return list(models)


@dataclass(frozen=True)
class StoredModels:
    """What a job needs to read one part's models."""

    directory: Path
    system: System
    part: int
    count: int
    arrays: tuple[str, ...]

    def read(self) -> Sequence[Arrays]:
        """In the order of the description's speakers. Only those that are used are read."""
        if files_of(self.system).one_for_each_speaker:
            return Lazy(self._speakers_file, range(self.count))
        path = models_file(self.directory, self.system, self.part)
        return _map_models_once(path, self.arrays, *stamp(path))

    def _speakers_file(self, number: int) -> Arrays:
        return _ArraysOnDisk(models_file(self.directory, self.system, number))


@dataclass(frozen=True)
class Enrolled:
    directory: Path
    system: System
    description: EnrolledDescription

    @classmethod
    def read(cls, directory: Path, system: System) -> Enrolled:
        """A folder whose models are not those of the system is refused."""
        stored = read_description(directory, system.kind, oldest=2)
        description = EnrolledDescription(**{field.name: stored[field.name] for field in fields(EnrolledDescription)})
        for name, value in enrolment_settings(system).items():
            if name not in LINKS and description.settings.get(name, str(value)) != str(value):
                raise BagvoxError(f"{shown(directory)} was trained with other settings than {system.name} has now")
        if description.replicates.get(system.sampling, 0) < system.replicates:
            raise BagvoxError(f"{shown(directory)} lacks the replicates of {system.name}; enrol for that system first")
        return cls(directory, system, description)

    def check(self) -> None:
        """Refuse damaged files. That reads them whole, so a step does it only when it has work to do."""
        for path in self.directory.glob("*.npz"):
            _check_once(path, *stamp(path))

    def scorers(self) -> list[StoredScorer]:
        """One for each part."""
        scorers = []
        for part, stored in enumerate(self.description.frontends):
            frontend = frontend_from_dict(stored, self.system.traits.takes_embeddings)
            state = state_file(self.directory, self.system, part)
            scorers.append(StoredScorer(self.system, frontend, state, self.description.seed))
        return scorers

    def models(self, part: int) -> StoredModels:
        count = len(self.description.speakers)
        return StoredModels(self.directory, self.system, part, count, tuple(self.description.arrays))


@lru_cache(1)
def _map_models_once(path: Path, names: tuple[str, ...], *_stamp: int) -> Sequence[Arrays]:
    return unstacked(map_arrays(path, *names))


@lru_cache
def _check_once(path: Path, *_stamp: int) -> None:
    check_arrays(path)


class _ArraysOnDisk(Mapping[str, Any]):
    """The arrays in a file, of which only those that are asked for are read."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __getitem__(self, name: str) -> Any:
        return read_arrays(self._path, name)[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names()

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def _names(self) -> list[str]:
        return array_names(self._path)
