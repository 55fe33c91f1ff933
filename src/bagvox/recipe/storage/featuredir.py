"""A data directory with features, as the training and scoring steps read it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagvox.arrays import Bools, Floats, Lazy
from bagvox.errors import BagvoxError
from bagvox.extractors.network import Network
from bagvox.features.frontend import FrontEnd, Processing
from bagvox.features.mfcc import MfccOptions
from bagvox.features.vad import VadOptions
from bagvox.files import read_json
from bagvox.fingerprints import fingerprint
from bagvox.kaldi.archive import entries_state, read_matrix, read_vector
from bagvox.kaldi.datadir import MFCC_CONF, NETWORK_CONF, VAD_CONF, read_data_dir
from bagvox.program import shown
from bagvox.settings.options import Options, build, read_options
from bagvox.systems import Speech


@dataclass(frozen=True)
class Utterance:
    """Where one utterance's features are. This is what jobs are given."""

    name: str
    feats: str
    vad: str

    def voiced(self) -> Bools:
        return read_vector(self.vad) > 0.5

    def read(self, columns: int) -> tuple[Floats, Bools]:
        """The static features, and which of them are speech."""
        cepstra, voiced = read_matrix(self.feats), self.voiced()
        if len(cepstra) != len(voiced):
            raise BagvoxError(f"{self.name} has {len(cepstra)} frames in feats.scp and {len(voiced)} in vad.scp")
        if len(cepstra) and cepstra.shape[1] != columns:
            raise BagvoxError(f"{self.name} has {cepstra.shape[1]} columns in {self.feats}, not {columns}")
        return cepstra.reshape(-1, columns), voiced

    def piece(self, frontend: FrontEnd) -> tuple[NDArray[Any], ...]:
        """As a scorer takes it. A network's archive has a row for each segment, not for each frame."""
        if frontend.network:
            return (read_matrix(self.feats).reshape(-1, frontend.columns + 2),)
        return self.read(frontend.columns)

    def frames(self, frontend: FrontEnd) -> Floats:
        """The speech frames, as a model sees them."""
        return frontend.processing(*self.read(frontend.columns))


def _read_speech(frontend: FrontEnd, utterances: Sequence[Utterance]) -> Speech:
    return Lazy(lambda utterance: utterance.piece(frontend), utterances)


class FeatureDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        for name in ("feats.scp", "vad.scp"):
            if not (path / name).exists():
                raise BagvoxError(f"{shown(path)} has no {name}; make it with steps/make_mfcc.sh")
        self.data = read_data_dir(path, features=True)

    @cached_property
    def utterances(self) -> dict[str, Utterance]:
        return {name: Utterance(name, self.data.feats[name], self.data.vad[name]) for name in sorted(self.data.utt2spk)}

    @cached_property
    def speakers(self) -> dict[str, list[str]]:
        return self.data.spk2utt()

    def speech(self, groups: Iterable[Sequence[str]], frontend: FrontEnd) -> Sequence[Speech]:
        """Of each group of utterances. It can be handed to a job, and is read when it is used."""
        return Lazy(partial(_read_speech, frontend), [[self.utterances[name] for name in names] for names in groups])

    @cached_property
    def frames(self) -> dict[str, int]:
        """How many frames of speech each utterance has."""
        return {name: int(np.count_nonzero(utterance.voiced())) for name, utterance in self.utterances.items()}

    def frames_of(self, groups: Iterable[Sequence[str]]) -> list[int]:
        """The same for groups of utterances."""
        count = self.frames.__getitem__
        return [sum(map(count, names)) for names in groups]

    @property
    def has_settings(self) -> bool:
        """Kaldi's subset_data_dir.sh and combine_data.sh leave them behind."""
        return (self.path / MFCC_CONF).exists()

    def frontend(self, processing: Processing) -> FrontEnd:
        """The front end of a model that is trained on these features."""
        mfcc, vad = self._options(MfccOptions, MFCC_CONF), self._options(VadOptions, VAD_CONF)
        if (self.path / NETWORK_CONF).exists():
            network = Network(**read_json(self.path / NETWORK_CONF))
            return FrontEnd(mfcc, vad, network.size, Processing(keep_c0=True), network)
        matrices = (read_matrix(utterance.feats) for utterance in self.utterances.values())
        columns = next((matrix.shape[1] for matrix in matrices if len(matrix)), mfcc.num_ceps if mfcc else 0)
        if processing.dimension(columns) < 1:
            raise BagvoxError(f"{shown(self.path)} holds no usable features")
        return FrontEnd(mfcc, vad, columns, processing)

    def require(self, frontend: FrontEnd, owner: Path) -> None:
        """Refuse features unlike those that `owner` was made from."""
        differences = frontend.differences(own := self.frontend(frontend.processing))
        if frontend.mfcc and self.has_settings and not own.mfcc:
            differences.append(f"their {MFCC_CONF} has options that the other's lacks")
        if differences:
            raise BagvoxError(
                f"the features in {shown(self.path)} do not match {shown(owner)}: {'; '.join(differences)}"
            )

    @cached_property
    def state(self) -> str:
        """What changes when the features do."""
        entries = [*self.data.feats.values(), *self.data.vad.values()]
        return fingerprint(self.data.utt2spk, entries, entries_state(entries))

    def _options(self, cls: type[Options], name: str) -> Options | None:
        """None if the file is absent, or uses options of Kaldi's that we do not have."""
        try:
            return build(cls, read_options(self.path / name), name)
        except (BagvoxError, FileNotFoundError):
            return None
