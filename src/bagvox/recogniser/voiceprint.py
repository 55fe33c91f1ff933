"""What a model keeps of some speech."""

from collections.abc import Sequence
from dataclasses import dataclass

from bagvox.arrays import Arrays, Floats
from bagvox.errors import BagvoxError
from bagvox.features.profile import Profile
from bagvox.systems import Speech

MIN_SPEECH_SECONDS = 1.0


@dataclass(frozen=True)
class Voiceprint:
    """Voiceprints of one speaker add up."""

    speech: Sequence[Speech]  # for each part of the system
    seconds: float  # of speech
    recordings: frozenset[str]  # digests of the samples
    profile: Profile | None = None  # how it was recorded; None if that is unknown for any of the speech
    bandwidth: int = 0  # in Hz, of the widest recording

    def __add__(self, other: "Voiceprint") -> "Voiceprint":
        return Voiceprint(
            [[*ours, *theirs] for ours, theirs in zip(self.speech, other.speech, strict=True)],
            self.seconds + other.seconds,
            self.recordings | other.recordings,
            self.profile + other.profile if self.profile and other.profile else None,
            max(self.bandwidth, other.bandwidth),
        )


@dataclass(frozen=True)
class Template:
    """An enrolled voiceprint with all worked out that does not depend on the test."""

    voiceprint: Voiceprint  # without its speech
    distance: float
    models: Sequence[Arrays]  # for each part
    norms: Sequence[Floats]  # for each part, the model's statistics on the cohort; none if the system needs none


def enough(voiceprint: Voiceprint, name: object) -> Voiceprint:
    """Refuse too little speech."""
    if voiceprint.seconds < MIN_SPEECH_SECONDS:
        raise BagvoxError(
            f"{name} has {voiceprint.seconds:.2f} s of speech; at least {MIN_SPEECH_SECONDS:g} s is needed"
            + (", and silence, noise, tones and music do not count" if not voiceprint.seconds else "")
        )
    return voiceprint
