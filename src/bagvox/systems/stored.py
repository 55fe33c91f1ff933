"""A scorer whose state lies in a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from bagvox.array_files import map_arrays, write_arrays
from bagvox.arrays import Arrays
from bagvox.features.frontend import FrontEnd
from bagvox.files import stamp
from bagvox.kaldi.dubm import read_dubm, write_dubm
from bagvox.systems.interface import Scorer, Speech, System
from bagvox.systems.maths.mixture import Gmm


@dataclass(frozen=True)
class StoredScorer:
    """What a job needs to make a scorer."""

    system: System
    frontend: FrontEnd
    state: Path | None
    seed: int

    def load(self) -> Scorer[Any]:
        return self.system.scorer(self.system, self.frontend, read_state(self.state) if self.state else {}, self.seed)

    def open(self) -> Scorer[Any]:
        """The same, kept for the job's next tasks."""
        return _kept(self, *stamp(self.state or ""))


@lru_cache(4)
def _kept(stored: StoredScorer, *_stamp: int) -> Scorer[Any]:
    return stored.load()


def read_state(path: Path) -> dict[str, Any]:
    return dict(vars(read_dubm(path))) if path.suffix == ".dubm" else map_arrays(path)


def write_state(path: Path, state: Arrays) -> None:
    if path.suffix == ".dubm":
        write_dubm(path, Gmm(**state))
    else:
        write_arrays(path, state)


def flatten(speech: Sequence[Speech]) -> dict[str, Any]:
    """Several lists of speech as named arrays, for one .npz file."""
    pieces = ((f"{n}.{m}", piece) for n, own in enumerate(speech) for m, piece in enumerate(own))
    return {f"speech.{place}.{k}": array for place, piece in pieces for k, array in enumerate(piece)}


def unflatten(arrays: Arrays) -> list[Speech]:
    """The inverse. Other arrays are passed over."""
    found: dict[str, dict[str, list[Any]]] = {}
    for name in (name for name in arrays if name.startswith("speech.")):
        _, owner, piece, _ = name.split(".")
        found.setdefault(owner, {}).setdefault(piece, []).append(arrays[name])
    return [list(map(tuple, pieces.values())) for pieces in found.values()]
