"""A data directory with frames of features, in Kaldi's feats.scp and vad.scp."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError
from bagvox.features.custom import features_from_dict
from bagvox.features.frames import Frames
from bagvox.features.frontend import FrameFrontEnd, FrontEnd
from bagvox.features.mfcc import MfccOptions
from bagvox.features.processing import Processing
from bagvox.features.vad import VadOptions
from bagvox.files import read_json
from bagvox.fingerprints import fingerprint
from bagvox.kaldi.archive import entries_state, read_matrix
from bagvox.kaldi.datadir import MFCC_CONF, VAD_CONF, read_data_dir
from bagvox.program import shown
from bagvox.recipe.storage.speech_dir import SpeechDir, StoredUtterance, require_lists

FEATS = "feats.scp"
VAD = "vad.scp"
FEATURES_CONF = "conf/features.json"  # the kind and the options of a user's own features


@dataclass(frozen=True)
class Utterance(StoredUtterance):
    feats: str

    def read(self, columns: int) -> Frames:
        """Its static features, which must have so many columns."""
        values = read_matrix(self.feats)
        voiced = self.voiced()
        if len(values) != len(voiced):
            raise BagvoxError(f"{self.name} has {len(values)} frames in {FEATS} and {len(voiced)} in {VAD}")
        if len(values) and values.shape[1] != columns:
            raise BagvoxError(f"{self.name} has {values.shape[1]} columns in {self.feats}, not {columns}")
        return Frames(values.reshape(-1, columns), voiced)

    def piece(self, frontend: FrontEnd) -> Frames:
        return self.read(frontend.columns)

    def frames(self, frontend: FrameFrontEnd) -> Floats:
        """Its frames of speech, as a model sees them."""
        return frontend.processing(*self.read(frontend.columns))


class FeatureDir(SpeechDir):
    def __init__(self, path: Path) -> None:
        require_lists(path, [FEATS, VAD])
        super().__init__(path, read_data_dir(path, features=True))

    @cached_property
    def utterances(self) -> dict[str, Utterance]:
        data = self.data
        return {name: Utterance(name, data.vad[name], data.feats[name]) for name in sorted(data.utt2spk)}

    def frontend(self, processing: Processing) -> FrameFrontEnd:
        mfcc = self._options(MfccOptions, MFCC_CONF)
        vad = self._options(VadOptions, VAD_CONF)
        custom = None
        if (self.path / FEATURES_CONF).exists():
            custom = features_from_dict(read_json(self.path / FEATURES_CONF))
        columns = self._columns() or (mfcc.num_ceps if mfcc else 0)
        if processing.dimension(columns) < 1:
            raise BagvoxError(f"{shown(self.path)} holds no usable features")
        return FrameFrontEnd(mfcc, vad, columns, processing, custom)

    @cached_property
    def state(self) -> str:
        entries = [*self.data.feats.values(), *self.data.vad.values()]
        return fingerprint(self.data.utt2spk, entries, entries_state(entries))

    def _columns(self) -> int:
        """The width of the first matrix that has any frames, or else 0."""
        for utterance in self.utterances.values():
            matrix = read_matrix(utterance.feats)
            if len(matrix):
                return int(matrix.shape[1])
        return 0
