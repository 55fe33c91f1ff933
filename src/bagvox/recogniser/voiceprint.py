"""What a model keeps of some speech."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bagvox.arrays import Arrays, Floats
from bagvox.errors import BagvoxError
from bagvox.features.profile import Profile
from bagvox.systems import Speech

MIN_SPEECH_SECONDS = 1.0


class TooLittleSpeechError(BagvoxError):
    """There is not enough speech to judge."""


@dataclass(frozen=True)
class Voiceprint:
    """All that is needed of a speaker's recordings to score and to decide. Voiceprints of one speaker add up."""

    speech: Sequence[Speech]  # for each part of the system
    seconds: float  # of speech
    recordings: frozenset[str]  # digests of the samples
    profile: Profile | None = None  # how it was recorded; None if that is unknown for any of the speech
    bandwidth: int = 0  # in Hz, of the widest recording

    @property
    def recordings_text(self) -> str:
        """The digests as a store holds them."""
        return " ".join(sorted(self.recordings))

    def __add__(self, other: Voiceprint) -> Voiceprint:
        return Voiceprint(
            speech=[[*ours, *theirs] for ours, theirs in zip(self.speech, other.speech, strict=True)],
            seconds=self.seconds + other.seconds,
            recordings=self.recordings | other.recordings,
            profile=self.profile + other.profile if self.profile and other.profile else None,
            bandwidth=max(self.bandwidth, other.bandwidth),
        )


@dataclass(frozen=True)
class Template:
    """An enrolled voiceprint, with everything worked out that does not depend on the test."""

    voiceprint: Voiceprint  # without its speech
    distance: float  # from the system's background speakers
    models: Sequence[Arrays]  # for each part
    norms: Sequence[Floats]  # for each part, the model's statistics on the cohort; empty if the system needs none


type Gallery = Mapping[str, Voiceprint | Template]  # those who are enrolled, by name


def enough(voiceprint: Voiceprint, name: object) -> Voiceprint:
    """Return the voiceprint, or refuse it if it has too little speech. `name` says in the message whose it is."""
    if voiceprint.seconds >= MIN_SPEECH_SECONDS:
        return voiceprint
    message = f"{name} has {voiceprint.seconds:.2f} s of speech; at least {MIN_SPEECH_SECONDS:g} s is needed"
    if not voiceprint.seconds:
        message += ", and silence, noise, tones and music do not count"
    raise TooLittleSpeechError(message)
