"""Scorers and speech as they are stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from bagvox.array_files import map_arrays, write_arrays
from bagvox.arrays import Arrays
from bagvox.extractors.embeddings import Embeddings
from bagvox.features.frames import Speech
from bagvox.features.frontend import FrontEnd
from bagvox.files import stamp
from bagvox.kaldi.dubm import read_dubm, write_dubm
from bagvox.maths.mixture import Gmm
from bagvox.systems.interface import Scorer, System

SPEECH_PREFIX = "speech."


@dataclass(frozen=True)
class StoredScorer:
    """A scorer whose state lies in a file. It is small enough to hand to a job."""

    system: System
    frontend: FrontEnd
    state: Path | None
    seed: int
    shared_replicates: tuple[tuple[str, int], ...] = ()  # as in `Scorer`

    def load(self) -> Scorer[Any]:
        state = read_state(self.state) if self.state else {}
        return self.system.scorer(self.system, self.frontend, state, self.seed, dict(self.shared_replicates))

    def open(self) -> Scorer[Any]:
        """Load it, and keep it for this job's next tasks."""
        return _load_once(self, *stamp(self.state or ""))


@lru_cache(4)
def _load_once(stored: StoredScorer, *_stamp: int) -> Scorer[Any]:
    return stored.load()


def read_state(path: Path) -> dict[str, Any]:
    """A state that is just a UBM lies in Kaldi's form, and any other in an .npz file."""
    if path.suffix == ".dubm":
        return dict(vars(read_dubm(path)))
    return map_arrays(path)


def write_state(path: Path, state: Arrays) -> None:
    if path.suffix == ".dubm":
        write_dubm(path, Gmm(**state))
    else:
        write_arrays(path, state)


def speech_to_arrays(lists: Sequence[Speech]) -> dict[str, Any]:
    """Several lists of speech as arrays named `speech.<list>.<piece>.<array>`."""
    arrays = {}
    for list_number, speech in enumerate(lists):
        for piece_number, piece in enumerate(speech):
            stored = (piece.as_table(),) if isinstance(piece, Embeddings) else piece
            for array_number, array in enumerate(stored):
                arrays[f"{SPEECH_PREFIX}{list_number}.{piece_number}.{array_number}"] = array
    return arrays


def speech_from_arrays(arrays: Arrays, frontends: Sequence[FrontEnd]) -> list[Speech]:
    """The inverse, given the front end of each list. Arrays with other names are passed over."""
    lists: list[dict[str, list[Any]]] = [{} for _ in frontends]
    for name in arrays:
        if name.startswith(SPEECH_PREFIX):
            _, list_number, piece_number, _ = name.split(".")
            lists[int(list_number)].setdefault(piece_number, []).append(arrays[name])
    return [
        [frontend.stored_piece(tuple(piece)) for piece in pieces.values()]
        for frontend, pieces in zip(frontends, lists, strict=True)
    ]
