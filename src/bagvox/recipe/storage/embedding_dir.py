"""A data directory with a network's embeddings. docs/files.md describes its lists."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bagvox.errors import BagvoxError, Problems
from bagvox.extractors.embeddings import Embeddings
from bagvox.extractors.network import Network, NetworkExtractor
from bagvox.features.frontend import FrontEnd
from bagvox.features.mfcc import MfccOptions
from bagvox.features.processing import Processing
from bagvox.features.vad import VadOptions
from bagvox.files import read_json
from bagvox.fingerprints import fingerprint
from bagvox.kaldi.archive import entries_state, make_absolute, read_matrix, read_vector
from bagvox.kaldi.datadir import MFCC_CONF, NETWORK_CONF, VAD_CONF, read_data_dir
from bagvox.kaldi.tables import Table, read_table
from bagvox.recipe.storage.feature_dir import FEATS, VAD
from bagvox.recipe.storage.speech_dir import SpeechDir, StoredUtterance, require_lists

# An utterance without speech is in the last of these only.
XVECTOR = "xvector.scp"  # a vector for each utterance, as Kaldi has it
SEGMENT_XVECTOR = "segment_xvector.scp"  # a matrix with the vector of each of its segments
SEGMENT_SECONDS = "segment_seconds.scp"
FRAME_VAD = "frame_vad.scp"


@dataclass(frozen=True)
class EmbeddedUtterance(StoredUtterance):
    vectors: str | None
    seconds: str | None

    def piece(self, frontend: FrontEnd) -> Embeddings:
        if not self.vectors or not self.seconds:
            return Embeddings.of_segments(np.zeros((0, frontend.columns), np.float32), np.zeros(0, np.float32))
        return Embeddings.of_segments(read_matrix(self.vectors), read_vector(self.seconds)).at_unit_length()


@dataclass(frozen=True)
class TabledUtterance(StoredUtterance):
    """As version 0.2 stored it: a table of `Embeddings` in feats.scp."""

    table: str

    def piece(self, frontend: FrontEnd) -> Embeddings:
        return Embeddings.from_table(read_matrix(self.table).reshape(-1, frontend.columns + 2))


class EmbeddingDir(SpeechDir):
    def __init__(self, path: Path) -> None:
        self._is_tabled = (path / FEATS).exists()
        names = [VAD, FEATS] if self._is_tabled else [FRAME_VAD, SEGMENT_XVECTOR, SEGMENT_SECONDS]
        require_lists(path, names)
        super().__init__(path, read_data_dir(path, features=self._is_tabled))
        self._lists = {name: _read_list(path / name) for name in names}

    @cached_property
    def utterances(self) -> dict[str, StoredUtterance]:
        return {name: self._utterance(name) for name in sorted(self.data.utt2spk)}

    def frontend(self, processing: Processing) -> NetworkExtractor:
        network = Network(**read_json(self.path / NETWORK_CONF))
        bank = self._options(MfccOptions, MFCC_CONF)
        return NetworkExtractor(bank, self._options(VadOptions, VAD_CONF), network.size, network)

    @cached_property
    def state(self) -> str:
        entries = [entry for table in self._lists.values() for entry in table.values()]
        return fingerprint(self.data.utt2spk, entries, entries_state(entries))

    def _utterance(self, name: str) -> StoredUtterance:
        lists = self._lists
        if self._is_tabled:
            return TabledUtterance(name, lists[VAD][name], lists[FEATS][name])
        if name not in lists[FRAME_VAD]:
            raise BagvoxError(f"{self.path / FRAME_VAD} has no line for {name}, which is in utt2spk")
        vectors = lists[SEGMENT_XVECTOR].get(name)
        seconds = lists[SEGMENT_SECONDS].get(name)
        return EmbeddedUtterance(name, lists[FRAME_VAD][name], vectors, seconds)


def _read_list(path: Path) -> Table:
    problems = Problems()
    table = read_table(path, problems, "utterance vector...")
    problems.raise_if_any()
    make_absolute(table, path.parent)
    return table
