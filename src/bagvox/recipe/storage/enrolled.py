"""A folder of enrolled speakers: each part's state, and each speaker's model. The kind names the files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.array_files import check_arrays, map_arrays, read_arrays, write_arrays
from bagvox.arrays import Arrays, Lazy, unstacked
from bagvox.descriptions import read_description
from bagvox.errors import BagvoxError
from bagvox.features.frontend import FrontEnd
from bagvox.files import stamp
from bagvox.program import shown
from bagvox.settings.conf import LINKS
from bagvox.systems import System
from bagvox.systems.stored import StoredScorer


def state_file(directory: Path, system: System, part: int) -> Path:
    return directory / system.files[0].format(part + 1)


def has_a_file_each(system: System) -> bool:
    return "/" in system.files[1]


def models_file(directory: Path, system: System, number: int) -> Path:
    """Of a part, or of a speaker. Speakers are numbered, since a name may hold any character."""
    return directory / system.files[1].format(number + 1)


def write_stacked(path: Path, shares: Iterable[tuple[list[int], Arrays]], frames: Sequence[int]) -> list[str]:
    """Add the models of these speakers to the file, with zeros for any others. Return the names of their arrays."""
    models: dict[str, Any] = {}
    for numbers, arrays in shares:
        for name, array in arrays.items():
            if name not in models:
                models[name] = np.zeros((len(frames), *array.shape[1:]), array.dtype)
            models[name][numbers] = array
    write_arrays(path, (read_arrays(path) if path.exists() else {}) | models | {"frames": frames})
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
        if has_a_file_each(self.system):
            return Lazy(lambda number: _OnDisk(models_file(self.directory, self.system, number)), range(self.count))
        path = models_file(self.directory, self.system, self.part)
        return _kept_models(path, self.arrays, *stamp(path))


@lru_cache(1)
def _kept_models(path: Path, names: tuple[str, ...], *_stamp: int) -> Sequence[Arrays]:
    return unstacked(map_arrays(path, *names))


@dataclass(frozen=True)
class Enrolled:
    directory: Path
    system: System
    description: dict[str, Any]

    @classmethod
    def read(cls, directory: Path, system: System) -> "Enrolled":
        """A folder whose models are not those of the system is refused."""
        found = read_description(directory, system.kind, oldest=2)
        wanted = {name: value for name, value in system.trained_with().items() if name not in LINKS}
        if any(str(found["settings"].get(name, value)) != str(value) for name, value in wanted.items()):
            raise BagvoxError(f"{shown(directory)} was trained with other settings than {system.name} has now")
        if any(found["replicates"].get(sort, 0) < count for sort, count in system.counts().items()):
            raise BagvoxError(f"{shown(directory)} lacks the replicates of {system.name}; enrol for that system first")
        return cls(directory, system, found)

    def check(self) -> None:
        """Refuse damaged files. That reads them whole, so a step does it only when it has work to do."""
        for path in self.directory.glob("*.npz"):
            _check_once(path, *stamp(path))

    def scorers(self) -> list[StoredScorer]:
        frontends, seed = map(FrontEnd.from_dict, self.description["frontends"]), self.description["seed"]
        return [
            StoredScorer(self.system, frontend, state_file(self.directory, self.system, part), seed)
            for part, frontend in enumerate(frontends)
        ]

    def models(self, part: int) -> StoredModels:
        count, arrays = len(self.description["speakers"]), tuple(self.description["arrays"])
        return StoredModels(self.directory, self.system, part, count, arrays)


@lru_cache
def _check_once(path: Path, *_stamp: int) -> None:
    check_arrays(path)


class _OnDisk(Mapping[str, Any]):
    """Reads only the arrays that are asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __getitem__(self, name: str) -> Any:
        return read_arrays(self._path, name)[name]

    def __contains__(self, name: object) -> bool:
        return name in list(iter(self))

    def __iter__(self) -> Iterator[str]:
        with np.load(self._path) as arrays:
            return iter(list[str](arrays.files))

    def __len__(self) -> int:
        return len(list(iter(self)))
