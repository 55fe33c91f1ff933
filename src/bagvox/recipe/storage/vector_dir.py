"""A data directory whose utterances come as supplied vectors, in xvector.scp or ivector.scp."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from bagvox.arrays import Arrays, Lazy
from bagvox.extractors.supplied import SuppliedVectors, VectorEntry
from bagvox.features.frames import MIN_SPEECH_FRAMES, Speech
from bagvox.features.frontend import FrontEnd
from bagvox.features.processing import Processing
from bagvox.files import digest
from bagvox.fingerprints import fingerprint
from bagvox.kaldi.archive import entries_state, read_vector
from bagvox.kaldi.datadir import DataDir, read_data_dir
from bagvox.kaldi.vector_lists import vector_list
from bagvox.recipe.storage.speech_dir import SpeechDir


class VectorDir(SpeechDir):
    def __init__(self, path: Path, data: DataDir | None = None) -> None:
        """Give its `data` if that is at hand."""
        super().__init__(path, data or read_data_dir(path, vectors=True))

    def speech(self, groups: Iterable[Sequence[str]], frontend: FrontEnd) -> Sequence[Speech]:
        assert isinstance(frontend, SuppliedVectors)
        entries = [[self._entries[name] for name in names] for names in groups]
        return Lazy(partial(_read_group, frontend), entries, bulk=partial(_read_groups, frontend))

    @cached_property
    def frames(self) -> dict[str, int]:
        """Every vector counts as speech."""
        return dict.fromkeys(self.data.utt2spk, MIN_SPEECH_FRAMES)

    def frontend(self, processing: Processing) -> SuppliedVectors:
        first_entry = next(iter(self.data.vectors.values()))
        return SuppliedVectors.of_size(len(read_vector(first_entry)))

    @cached_property
    def state(self) -> str:
        digests = [digest(self.path / "utt2spk"), digest(vector_list(self.path) or self.path)]
        return fingerprint(digests, self.data.num_utts, entries_state(self.data.vectors.values()))

    @cached_property
    def _entries(self) -> dict[str, VectorEntry]:
        counts = self.data.num_utts
        return {name: (place, int(counts.get(name, 1))) for name, place in self.data.vectors.items()}


def _read_group(extractor: SuppliedVectors, entries: Sequence[VectorEntry]) -> Speech:
    return [extractor.read(entries)]


def _read_groups(extractor: SuppliedVectors, groups: Sequence[Sequence[VectorEntry]]) -> Arrays:
    """Many groups in one reading, in the form that `gather_embeddings` takes."""
    embeddings = extractor.read([entry for entries in groups for entry in entries])
    return embeddings._asdict() | {"sizes": np.array([len(entries) for entries in groups])}
