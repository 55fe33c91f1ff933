"""What a model keeps of some speech."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from bagvox.arrays import Arrays, Floats
from bagvox.audio.sources import MIX
from bagvox.errors import AudioError, BagvoxError
from bagvox.features.frontend import FrontEnd
from bagvox.features.profile import Profile
from bagvox.recogniser.voiceprint_files import File, write_voiceprint_file
from bagvox.systems import Speech
from bagvox.systems.stored import speech_from_arrays, speech_to_arrays
from bagvox.talkers.finding import Passage, Turn, Voice, joined_turns
from bagvox.talkers.replays import Outline

MIN_SPEECH_SECONDS = 1.0
LEAST_SPEECH_SECONDS = 0.5  # of a test for a network, against an enrolment or a file that has the usual minimum


class TooLittleSpeechError(AudioError):
    """There is not enough speech to judge."""


@dataclass(frozen=True)
class Origin:
    """Where in a recording some speech is."""

    file: str  # the recording's name, as it was given
    voice: Voice
    number: int = 1  # of the talker
    has_company: bool = False  # whether others talk there too
    channel: int = MIX  # that was asked for

    @property
    def title(self) -> str:
        """What messages call this speech."""
        return f"talker {self.number} of {self.file}" if self.has_company else self.file


@dataclass(frozen=True)
class HeardTalker:
    """What a recording's voiceprint keeps of one talker."""

    origin: Origin
    voiceprint: Voiceprint | None  # None if the model refused their speech
    outline: Outline | None = field(default=None, repr=False)
    fault: str = ""  # why it was refused

    @property
    def number(self) -> int:
        return self.origin.number

    @property
    def turns(self) -> list[Turn]:
        return joined_turns(self.origin.voice.passages)

    @property
    def seconds(self) -> float:
        """Of speech."""
        return self.origin.voice.seconds


@dataclass(frozen=True)
class Talkers:
    """All who were found in a recording. The fields are those of a `Conversation`."""

    apart: list[HeardTalker]
    whole: HeardTalker
    is_certain: bool


@dataclass(frozen=True)
class Voiceprint:
    """All that is needed of some speech to score and to decide. Voiceprints of one speaker add up.

    That of a recording can stand in for its audio. Its own fields then take all the speech for one person's.
    """

    speech: Sequence[Speech] = field(repr=False)  # for each part of the system
    seconds: float  # of speech
    recordings: frozenset[str]  # digests of the samples
    profile: Profile | None = field(default=None, repr=False)  # how it was recorded; None if any of that is unknown
    bandwidth: int = 0  # in Hz, of the widest recording

    # A sum has none of these, and neither has a voiceprint from a store.
    model_id: str = ""  # of the model that made it
    vector: Floats | None = field(default=None, repr=False)  # for `Model.embed`, where `speech` does not give it
    origin: Origin | None = field(default=None, repr=False)
    found: Talkers | None = field(default=None, repr=False)  # None if a talker was chosen

    @property
    def talkers(self) -> list[HeardTalker]:
        """Who talks in its recording. If a talker was chosen, that is the only one."""
        if self.found:
            return self.found.apart
        return [HeardTalker(self.origin, self)] if self.origin else []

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

    def save(self, file: File) -> None:
        """Write it as data, to a path or to a binary file. `Model.load_voiceprint` reads it."""
        if not self.origin:
            raise BagvoxError("only a voiceprint from Model.voiceprint, or that of a Talker, can be saved")
        arrays: dict[str, Any] = {}
        write_voiceprint_file(file, _describe(self, arrays), arrays)


@dataclass(frozen=True)
class Template:
    """An enrolled voiceprint, with everything worked out that does not depend on the test."""

    voiceprint: Voiceprint  # without its speech
    distance: float  # from the system's background speakers
    models: Sequence[Arrays]  # for each part
    norms: Sequence[Floats]  # for each part, the model's statistics on the cohort; empty if the system needs none


type Gallery = Mapping[str, Voiceprint | Template]  # those who are enrolled, by name


def enough(voiceprint: Voiceprint, name: object, least: float = MIN_SPEECH_SECONDS) -> Voiceprint:
    """Return the voiceprint, or refuse it if it has too little speech. `name` says in the message whose it is."""
    if voiceprint.seconds >= least:
        return voiceprint
    raise TooLittleSpeechError(too_little(voiceprint, name, least))


def too_little(voiceprint: Voiceprint, name: object, least: float = MIN_SPEECH_SECONDS) -> str:
    """Say that a voiceprint has too little speech."""
    message = f"{name} has {voiceprint.seconds:.2f} s of speech; at least {least:g} s is needed"
    if not voiceprint.seconds:
        message += ", and silence, noise, tones and music do not count"
    return message


# A saved voiceprint is a description, and arrays whose names start with the digest of the samples that they are from.
# So a recording and its only talker share their arrays.


def _describe(voiceprint: Voiceprint, arrays: dict[str, Any]) -> dict[str, Any]:
    """Return a voiceprint's description, and add its arrays to `arrays`."""
    assert voiceprint.origin and voiceprint.profile
    named = speech_to_arrays(voiceprint.speech) | {"profile": voiceprint.profile.sums}
    if voiceprint.vector is not None:
        named["vector"] = voiceprint.vector
    for name, array in named.items():
        arrays.setdefault(f"{voiceprint.recordings_text}/{name}", array)
    description = {
        "model": voiceprint.model_id,
        "digest": voiceprint.recordings_text,
        "seconds": voiceprint.seconds,
        "bandwidth": voiceprint.bandwidth,
        "origin": asdict(voiceprint.origin),
    }
    found = voiceprint.found
    if found:
        description["talkers"] = [_describe_talker(talker, arrays) for talker in (found.whole, *found.apart)]
        description["is_certain"] = found.is_certain
    return description


def _describe_talker(talker: HeardTalker, arrays: dict[str, Any]) -> dict[str, Any]:
    description: dict[str, Any] = {"origin": asdict(talker.origin), "fault": talker.fault}
    if talker.voiceprint:
        description["voiceprint"] = _describe(talker.voiceprint, arrays)
    if talker.outline:
        description["outline"] = f"outline.{talker.number}"
        arrays |= {f"{description['outline']}/{name}": array for name, array in talker.outline._asdict().items()}
    return description


def restore_voiceprint(description: dict[str, Any], arrays: Arrays, frontends: Sequence[FrontEnd]) -> Voiceprint:
    """Rebuild a saved voiceprint, given the front ends of its model."""
    found = None
    if "talkers" in description:
        whole, *apart = [_restore_talker(talker, arrays, frontends) for talker in description["talkers"]]
        found = Talkers(apart, whole, description["is_certain"])
    named = _arrays_under(description["digest"], arrays)
    return Voiceprint(
        speech=speech_from_arrays(named, frontends),
        seconds=description["seconds"],
        recordings=frozenset([description["digest"]]),
        profile=Profile(named["profile"]),
        bandwidth=description["bandwidth"],
        model_id=description["model"],
        vector=named.get("vector"),
        origin=_restore_origin(description["origin"]),
        found=found,
    )


def _restore_talker(description: dict[str, Any], arrays: Arrays, frontends: Sequence[FrontEnd]) -> HeardTalker:
    voiceprint = None
    if "voiceprint" in description:
        voiceprint = restore_voiceprint(description["voiceprint"], arrays, frontends)
    outline = Outline(**_arrays_under(description["outline"], arrays)) if "outline" in description else None
    return HeardTalker(_restore_origin(description["origin"]), voiceprint, outline, description["fault"])


def _restore_origin(description: dict[str, Any]) -> Origin:
    passages, seconds = description["voice"]
    voice = Voice([Passage(*passage) for passage in passages], seconds)
    return replace(Origin(**description), voice=voice)


def _arrays_under(prefix: str, arrays: Arrays) -> dict[str, Any]:
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
