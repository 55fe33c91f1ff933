"""A front end turns audio into what a system takes: frames of features, or embeddings."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.errors import BagvoxError
from bagvox.features import speech
from bagvox.features.custom import FeatureKind, features_from_dict, with_energy
from bagvox.features.frames import Frames, Piece, Summary
from bagvox.features.mfcc import MfccOptions, mfcc
from bagvox.features.processing import Processing
from bagvox.features.sound import Sound
from bagvox.features.vad import VadOptions, detect_voice

USUAL_FRAME_SECONDS = 0.01  # of features that came without their settings


@dataclass(frozen=True)
class FrontEnd(ABC):
    """It is stored with every model, so that the model cannot meet the wrong features."""

    mfcc: MfccOptions | None  # None for features or vectors that came without their settings
    vad: VadOptions | None
    columns: int  # of a static frame, or of an embedding

    @property
    def takes_audio(self) -> bool:
        return self.mfcc is not None and self.vad is not None

    @property
    def framing(self) -> MfccOptions:
        """The sample rate and the frames of a front end that takes audio."""
        assert self.mfcc
        return self.mfcc

    @property
    def frame_seconds(self) -> float:
        return self.mfcc.frame_shift / 1000 if self.mfcc else USUAL_FRAME_SECONDS

    @abstractmethod
    def analyse(self, sound: Sound) -> Frames:
        """The static features of some audio, and which of its frames are speech."""

    @abstractmethod
    def piece(self, frames: Frames) -> Piece:
        """What a system takes of those frames, or of any stretch of them."""

    @abstractmethod
    def stored_piece(self, arrays: Piece) -> Piece:
        """A piece with its type, from the bare arrays that a store or a model holds of it."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """For model.json. A model's id is a digest of this, so its keys and their order must stay."""

    def _fields(self) -> dict[str, Any]:
        """The fields as plain data. Models with the first detector have always been stored without its version."""
        fields = asdict(self)
        if self.vad and self.vad.vad_detector_version == 1:
            del fields["vad"]["vad_detector_version"]
        return fields

    def differences(self, other: FrontEnd) -> list[str]:
        """How the other's features are unlike these, such as "num-ceps 13, not 20". What is unknown may agree."""
        theirs = other._options()
        return [
            f"{name.replace('_', '-')} {theirs[name]}, not {value}"
            for name, value in self._options().items()
            if theirs.get(name, value) != value and not name.startswith("allow_")
        ]

    def _options(self) -> dict[str, Any]:
        options = {"columns": self.columns}
        for group in (self.mfcc, self.vad):
            if group:
                options |= asdict(group)
        return options


def find_voiced(sound: Sound, log_energy: Floats, framing: MfccOptions, options: VadOptions) -> Bools:
    """Which frames are speech: by their energy and, if the options ask for it, by the speech detector."""
    voiced = detect_voice(log_energy, options)
    if not options.vad_detector:
        return voiced
    heard = sound.speech(options.vad_detector_version)
    if heard.any() or not options.vad_fallback:
        steps = (framing.frame_centres(len(voiced)) / speech.STEP).astype(int)
        voiced &= np.append(heard, False).take(steps, mode="clip")
    return voiced


@dataclass(frozen=True)
class Extraction:
    """How the static features in an archive are made from audio."""

    mfcc: MfccOptions
    vad: VadOptions
    custom: FeatureKind | None = None  # in place of the cepstra

    def __call__(self, sound: Sound) -> Frames:
        samples = sound.at(self.mfcc.rate)
        values = mfcc(samples, self.mfcc)
        log_energy = values[:, 0]
        if self.custom:
            values = with_energy(self.custom, samples, self.mfcc, log_energy)
        return Frames(values, find_voiced(sound, log_energy, self.mfcc, self.vad))

    def limited_to(self, rate: int, name: str, upsample: bool = False) -> Extraction:
        """For audio with the bandwidth of this rate. With `upsample`, it takes audio that is at a lower one still."""
        try:
            options = self.mfcc.limited_to(rate)
        except ValueError as error:
            raise BagvoxError(f"{name} does not suit audio at {rate} Hz: {error}") from None
        return replace(self, mfcc=replace(options, allow_upsample=options.allow_upsample or upsample))


@dataclass(frozen=True)
class FrameFrontEnd(FrontEnd):
    """A front end of cepstra, or of a user's own features."""

    processing: Processing
    custom: FeatureKind | None = None

    @classmethod
    def as_given(cls, columns: int) -> FrameFrontEnd:
        """For frames that are ready for a model."""
        return cls(None, None, columns, Processing(keep_c0=True))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> FrameFrontEnd:
        mfcc_options = MfccOptions(**stored["mfcc"]) if stored["mfcc"] else None
        vad_options = VadOptions(**stored["vad"]) if stored["vad"] else None
        custom = features_from_dict(stored["features"]) if "features" in stored else None
        return cls(mfcc_options, vad_options, stored["columns"], Processing(**stored["processing"]), custom)

    def to_dict(self) -> dict[str, Any]:
        stored = self._fields() | {"network": None}
        custom = stored.pop("custom")
        return stored | {"features": custom} if custom else stored

    @property
    def dimension(self) -> int:
        """The size of a frame as a model sees it."""
        return self.processing.dimension(self.columns)

    def analyse(self, sound: Sound) -> Frames:
        assert self.vad
        return Extraction(self.framing, self.vad, self.custom)(sound)

    def piece(self, frames: Frames) -> Frames:
        return frames

    def stored_piece(self, arrays: Piece) -> Piece:
        if len(arrays) == 1:
            return Summary(*arrays)
        if len(arrays) == 2 and arrays[1].dtype == bool:
            return Frames(*arrays)
        return arrays  # a user's kind of system has condensed it in its own way

    def differences(self, other: FrontEnd) -> list[str]:
        if not isinstance(other, FrameFrontEnd):
            return ["they are embeddings, not frames"]
        if self.mfcc and other.mfcc and self.custom != other.custom:
            return [f"they are {other.custom or 'cepstra'}, not {self.custom or 'cepstra'}"]
        return super().differences(other)
