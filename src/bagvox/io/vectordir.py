"""A data directory whose utterances come as vectors, read as the steps read one with features."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagvox.features.frontend import MIN_SPEECH_FRAMES, FrontEnd, Processing
from bagvox.fingerprints import fingerprint
from bagvox.io.datadir import read_data_dir
from bagvox.io.featuredir import FeatureDir, Utterance
from bagvox.kaldi.archive import entries_state, read_vector
from bagvox.kaldi.vector_lists import read_sized

WEIGHT_AND_COUNT = np.ones(2, np.float32)


@dataclass(frozen=True)
class Vector(Utterance):
    def piece(self, frontend: FrontEnd) -> tuple[NDArray[Any], ...]:
        """One row. All weigh the same, as in Kaldi's `ivector-mean`."""
        return (np.concatenate([read_sized(self.feats, frontend.columns), WEIGHT_AND_COUNT])[None],)


class VectorDir(FeatureDir):
    def __init__(self, path: Path) -> None:
        self.path, self.data = path, read_data_dir(path, vectors=True)
        self.utterances = {name: Vector(name, self.data.vectors[name], "") for name in sorted(self.data.utt2spk)}

    @cached_property
    def frames(self) -> dict[str, int]:
        """Every vector counts as speech."""
        return dict.fromkeys(self.utterances, MIN_SPEECH_FRAMES)

    def frontend(self, processing: Processing) -> FrontEnd:
        return FrontEnd.as_given(len(read_vector(next(iter(self.utterances.values())).feats)))

    @cached_property
    def state(self) -> str:
        return fingerprint(self.data.utt2spk, self.data.vectors, entries_state(self.data.vectors.values()))
