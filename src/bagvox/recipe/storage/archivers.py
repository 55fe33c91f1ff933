"""What a front end stores of each utterance: frames of features, or embeddings."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO, ClassVar

import numpy as np

from bagvox.arrays import Floats
from bagvox.extractors.network import NetworkExtractor
from bagvox.features.frames import Frames
from bagvox.features.frontend import Extraction
from bagvox.features.mfcc import MfccOptions
from bagvox.features.sound import Sound
from bagvox.features.vad import VadOptions
from bagvox.files import write_json
from bagvox.kaldi import archive
from bagvox.kaldi.datadir import NETWORK_CONF
from bagvox.recipe.storage.embedding_dir import FRAME_VAD, SEGMENT_SECONDS, SEGMENT_XVECTOR, XVECTOR
from bagvox.recipe.storage.feature_dir import FEATS, FEATURES_CONF, VAD


class Archiver(ABC):
    stems: ClassVar[dict[str, str]]  # each of its lists, and how the names of that one's archives begin

    @property
    @abstractmethod
    def framing(self) -> MfccOptions: ...

    @property
    @abstractmethod
    def vad(self) -> VadOptions: ...

    @abstractmethod
    def analyse(self, sound: Sound) -> Frames: ...

    @abstractmethod
    def arrays(self, frames: Frames) -> dict[str, Floats]:
        """What each list is to hold of an utterance. A list that is left out gets no line for it."""

    @abstractmethod
    def write_settings(self, directory: Path) -> None:
        """Write what a reader must know beyond mfcc.conf and vad.conf."""

    def append(self, file: BinaryIO, key: str, array: Floats) -> int:
        """Add an array to an archive, and return its offset."""
        return archive.append(file, key, array)

    def archive_path(self, directory: Path, list_name: str, number: int) -> Path:
        return directory / f"data/{self.stems[list_name]}.{number}.ark"


@dataclass(frozen=True)
class FrameArchiver(Archiver):
    stems: ClassVar[dict[str, str]] = {FEATS: "raw_mfcc", VAD: "vad"}

    extraction: Extraction
    compressed: bool
    code: str  # a digest of the code of a user's own features

    @property
    def framing(self) -> MfccOptions:
        return self.extraction.mfcc

    @property
    def vad(self) -> VadOptions:
        return self.extraction.vad

    def analyse(self, sound: Sound) -> Frames:
        return self.extraction(sound)

    def arrays(self, frames: Frames) -> dict[str, Floats]:
        return {FEATS: frames.values, VAD: frames.voiced.astype(np.float32)}

    def write_settings(self, directory: Path) -> None:
        if self.extraction.custom:
            write_json(directory / FEATURES_CONF, asdict(self.extraction.custom))

    def append(self, file: BinaryIO, key: str, array: Floats) -> int:
        if self.compressed and array.ndim == 2:
            return archive.append_compressed(file, key, array)
        return archive.append(file, key, array)


@dataclass(frozen=True)
class EmbeddingArchiver(Archiver):
    stems: ClassVar[dict[str, str]] = {
        XVECTOR: "xvector",
        SEGMENT_XVECTOR: "segment_xvector",
        SEGMENT_SECONDS: "segment_seconds",
        FRAME_VAD: "frame_vad",
    }

    extractor: NetworkExtractor

    @property
    def framing(self) -> MfccOptions:
        return self.extractor.framing

    @property
    def vad(self) -> VadOptions:
        assert self.extractor.vad
        return self.extractor.vad

    def analyse(self, sound: Sound) -> Frames:
        return self.extractor.analyse(sound)

    def arrays(self, frames: Frames) -> dict[str, Floats]:
        arrays: dict[str, Floats] = {FRAME_VAD: frames.voiced.astype(np.float32)}
        segments = self.extractor.embed(frames)
        if len(segments.vectors):
            arrays[XVECTOR] = segments.mean().vectors[0]
            arrays[SEGMENT_XVECTOR] = segments.vectors
            arrays[SEGMENT_SECONDS] = segments.seconds
        return arrays

    def write_settings(self, directory: Path) -> None:
        write_json(directory / NETWORK_CONF, asdict(self.extractor.network))
