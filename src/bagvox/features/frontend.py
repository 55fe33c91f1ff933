"""A front end: the static features that archives hold, and what is done to them on reading."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.errors import BagvoxError, require
from bagvox.extractors.network import Network
from bagvox.features import speech
from bagvox.features.mfcc import MfccOptions, mfcc
from bagvox.features.sound import Sound
from bagvox.features.transforms import add_deltas, rasta, sliding_mean
from bagvox.features.vad import VadOptions, detect_voice

MIN_SPEECH_FRAMES = 10  # a test or an enrolment with fewer voiced frames has no speech, and is not scored


@dataclass(frozen=True)
class Extraction:
    """How an archive's cepstra and voice activity are made from audio."""

    mfcc: MfccOptions
    vad: VadOptions
    network: Network | None = None

    def __call__(self, sound: Sound) -> tuple[Floats, Bools]:
        cepstra = mfcc(sound.at(self.mfcc.rate), self.mfcc)
        voiced = detect_voice(cepstra[:, 0], self.vad)
        if self.vad.vad_detector and (sound.speech.any() or not self.vad.vad_fallback):
            steps = (self.mfcc.frame_centres(len(cepstra)) / speech.STEP).astype(int)
            voiced &= np.append(sound.speech, False).take(steps, mode="clip")
        return cepstra, voiced

    def archived(self, sound: Sound) -> tuple[Floats, Bools]:
        """The same, but with a network's embeddings in place of the cepstra."""
        cepstra, voiced = self(sound)
        return self.network.segments(cepstra, voiced, self.mfcc) if self.network else cepstra, voiced

    def limited_to(self, rate: int, name: str, upsample: bool = False) -> "Extraction":
        """For audio with the bandwidth of this rate. With `upsample`, it takes audio that is at a lower one still."""
        if self.network:  # it hears as it was trained to
            return self
        try:
            options = self.mfcc.limited_to(rate)
        except ValueError as error:
            raise BagvoxError(f"{name} does not suit audio at {rate} Hz: {error}") from None
        return replace(self, mfcc=replace(options, allow_upsample=options.allow_upsample or upsample))


@dataclass(frozen=True)
class Processing:
    """What turns static cepstra into a model's input, in the order of the fields."""

    keep_c0: bool = False
    rasta: bool = False
    delta_order: int = 0
    delta_window: int = 2
    mean_norm: Literal["none", "utterance", "sliding"] = "none"
    cmn_window: int = 300
    variance_norm: bool = False

    def __post_init__(self) -> None:
        require(0 <= self.delta_order <= 3, "delta-order must be between 0 and 3")
        require(1 <= self.delta_window <= 100, "delta-window must be between 1 and 100")
        require(self.cmn_window >= 1, "cmn-window must be at least 1")

    def dimension(self, columns: int) -> int:
        return (columns - (not self.keep_c0)) * (self.delta_order + 1)

    def __call__(self, cepstra: Floats, voiced: Bools) -> Floats:
        """The voiced frames of one utterance, processed: float32 [voiced frames, dimension]."""
        if not voiced.any():
            return np.zeros((0, self.dimension(cepstra.shape[1])), np.float32)
        frames = cepstra if self.keep_c0 else cepstra[:, 1:]
        if self.rasta:
            frames = rasta(frames - frames[voiced].mean(axis=0))
        frames = add_deltas(frames, self.delta_order, self.delta_window)
        if self.mean_norm == "utterance":
            frames = frames - frames[voiced].mean(axis=0)
        elif self.mean_norm == "sliding":
            frames = frames - sliding_mean(frames, self.cmn_window)
        frames = np.ascontiguousarray(frames[voiced], np.float32)
        return frames / np.maximum(frames.std(axis=0), 1e-3) if self.variance_norm else frames


@dataclass(frozen=True)
class FrontEnd:
    """Stored with every model, so that it cannot meet the wrong features."""

    mfcc: MfccOptions | None  # None where features came without their settings
    vad: VadOptions | None
    columns: int  # of the static features, or of a vector
    processing: Processing
    network: Network | None = None

    @property
    def extraction(self) -> Extraction:
        """For a front end that takes audio."""
        assert self.mfcc and self.vad
        return Extraction(self.mfcc, self.vad, self.network)

    @property
    def dimension(self) -> int:
        return self.processing.dimension(self.columns)

    @property
    def frame_seconds(self) -> float:
        return self.mfcc.frame_shift / 1000 if self.mfcc else 0.01

    def differences(self, other: "FrontEnd") -> list[str]:
        """How the other's features are unlike these, such as "num-ceps 13, not 20". What is unknown may agree."""
        if self.network and not other.mfcc and other.columns == self.columns + 2:  # a network's rows, with no conf/
            return []
        if (self.network and replace(self.network, file="")) != (other.network and replace(other.network, file="")):
            return ["they are not from one network with the same settings"]
        sides = asdict(self), asdict(other)
        ours, theirs = ({"columns": side["columns"], **(side["mfcc"] or {}), **(side["vad"] or {})} for side in sides)
        return [
            f"{name.replace('_', '-')} {theirs[name]}, not {value}"
            for name, value in ours.items()
            if theirs.get(name, value) != value and not name.startswith("allow_")
        ]

    @classmethod
    def as_given(cls, columns: int) -> "FrontEnd":
        """For frames that are ready for a model."""
        return cls(None, None, columns, Processing(keep_c0=True))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "FrontEnd":
        """The inverse of `dataclasses.asdict`."""
        mfcc_options = stored["mfcc"] and MfccOptions(**stored["mfcc"])
        vad_options = stored["vad"] and VadOptions(**stored["vad"])
        network = Network(**stored["network"]) if stored.get("network") else None
        return cls(mfcc_options, vad_options, stored["columns"], Processing(**stored["processing"]), network)
