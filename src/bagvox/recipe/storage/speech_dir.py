"""A data directory as the training and scoring steps read it, whether it holds frames or embeddings."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from bagvox.arrays import Bools, Lazy
from bagvox.errors import BagvoxError
from bagvox.features.frames import Piece, Speech
from bagvox.features.frontend import FrontEnd
from bagvox.features.processing import Processing
from bagvox.kaldi.archive import read_vector
from bagvox.kaldi.datadir import MFCC_CONF, DataDir
from bagvox.program import shown
from bagvox.settings.options import build, read_options


@dataclass(frozen=True)
class StoredUtterance(ABC):
    """Where one utterance lies in the archives. This is what jobs are given."""

    name: str
    vad: str  # the entry of its voice activity

    def voiced(self) -> Bools:
        """Which of its frames are speech."""
        return read_vector(self.vad) > 0.5

    @abstractmethod
    def piece(self, frontend: FrontEnd) -> Piece:
        """The whole utterance, as a system takes it."""


class SpeechDir(ABC):
    def __init__(self, path: Path, data: DataDir) -> None:
        self.path = path
        self.data = data

    @cached_property
    def utterances(self) -> Mapping[str, StoredUtterance]:
        """In the order of their names. Supplied vectors have none, since they have no frames."""
        return {}

    @abstractmethod
    def frontend(self, processing: Processing) -> FrontEnd:
        """The front end of a model that is trained on this directory. Frames get the `processing`."""

    @cached_property
    @abstractmethod
    def state(self) -> str:
        """A digest that changes when the directory's contents do."""

    @cached_property
    def speakers(self) -> dict[str, list[str]]:
        """Each speaker's utterances."""
        return self.data.spk2utt()

    def speech(self, groups: Iterable[Sequence[str]], frontend: FrontEnd) -> Sequence[Speech]:
        """The speech of each group of utterances. It can be handed to a job, and is read when it is used."""
        stored = [[self.utterances[name] for name in names] for names in groups]
        return Lazy(partial(_read_speech, frontend), stored)

    @cached_property
    def frames(self) -> dict[str, int]:
        """How many frames of speech each utterance has."""
        return {name: int(np.count_nonzero(utterance.voiced())) for name, utterance in self.utterances.items()}

    def frames_of(self, groups: Iterable[Sequence[str]]) -> list[int]:
        """How many frames of speech each group of utterances has."""
        count = self.frames.__getitem__
        return [sum(map(count, names)) for names in groups]

    @property
    def has_settings(self) -> bool:
        """Whether it says how it was made. Kaldi's subset_data_dir.sh and combine_data.sh leave that behind."""
        return (self.path / MFCC_CONF).exists()

    def require(self, frontend: FrontEnd, owner: Path) -> None:
        """Refuse features unlike those of the front end that `owner` was made with."""
        used_here = self.frontend(Processing(keep_c0=True))
        differences = frontend.differences(used_here)
        if frontend.mfcc and self.has_settings and not used_here.mfcc:
            differences.append(f"their {MFCC_CONF} has options that the other's lacks")
        if differences:
            raise BagvoxError(
                f"the features in {shown(self.path)} do not match {shown(owner)}: {'; '.join(differences)}"
            )

    def _options[Options](self, cls: type[Options], name: str) -> Options | None:
        """Read a file in conf/. None means that it is absent, or uses options of Kaldi's that we do not have."""
        try:
            return build(cls, read_options(self.path / name), name)
        except BagvoxError, FileNotFoundError:
            return None


def require_lists(path: Path, names: Iterable[str]) -> None:
    for name in names:
        if not (path / name).exists():
            raise BagvoxError(f"{shown(path)} has no {name}; make it with steps/make_mfcc.sh")


def _read_speech(frontend: FrontEnd, utterances: Sequence[StoredUtterance]) -> Speech:
    return Lazy(lambda utterance: utterance.piece(frontend), utterances)
