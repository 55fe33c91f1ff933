"""A data directory whose utterances come as vectors, read as the steps read one with features."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from bagvox.arrays import Arrays, Lazy
from bagvox.features.frontend import MIN_SPEECH_FRAMES, FrontEnd, Processing
from bagvox.files import digest
from bagvox.fingerprints import fingerprint
from bagvox.kaldi.archive import entries_state, read_vector
from bagvox.kaldi.datadir import DataDir, read_data_dir
from bagvox.kaldi.vector_lists import read_vectors, vector_list
from bagvox.recipe.storage.featuredir import FeatureDir
from bagvox.systems import Speech

Entry = tuple[str, int]  # where a vector is, and how many utterances it is the mean of


class VectorDir(FeatureDir):
    def __init__(self, path: Path, data: DataDir | None = None) -> None:
        """Give its `data` if that is at hand."""
        self.path, self.data = path, data or read_data_dir(path, vectors=True)

    def speech(self, groups: Iterable[Sequence[str]], frontend: FrontEnd) -> Sequence[Speech]:
        entries = [[self._entries[name] for name in names] for names in groups]
        return Lazy(partial(_read_one, frontend.columns), entries, partial(_read_many, frontend.columns))

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        return {name: (entry, int(self.data.num_utts.get(name, 1))) for name, entry in self.data.vectors.items()}

    @cached_property
    def frames(self) -> dict[str, int]:
        """Every vector counts as speech."""
        return dict.fromkeys(self.data.utt2spk, MIN_SPEECH_FRAMES)

    def frontend(self, processing: Processing) -> FrontEnd:
        return FrontEnd.as_given(len(read_vector(next(iter(self.data.vectors.values())))))

    @cached_property
    def state(self) -> str:
        lists = self.path / "utt2spk", vector_list(self.path) or self.path
        return fingerprint(list(map(digest, lists)), self.data.num_utts, entries_state(self.data.vectors.values()))


def _read_many(size: int, groups: Sequence[Sequence[Entry]]) -> Arrays:
    """All utterances weigh the same, as in Kaldi's `ivector-mean`."""
    vectors = read_vectors([place for entries in groups for place, _ in entries], size)
    counts = np.array([count for entries in groups for _, count in entries], np.float32)
    return {"rows": np.column_stack([vectors, counts, counts]), "sizes": np.array([*map(len, groups)])}


def _read_one(size: int, entries: Sequence[Entry]) -> Speech:
    return [(_read_many(size, [entries])["rows"],)]
