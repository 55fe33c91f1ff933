"""A recording as the people who talk in it. Each one's speech can be taken as a recording of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Literal

import numpy as np

from bagvox.audio.channels import Channels
from bagvox.errors import AudioError, BagvoxError
from bagvox.extractors.network import NetworkExtractor
from bagvox.features.sound import Sound
from bagvox.recogniser.voiceprint import Origin, Voiceprint
from bagvox.talkers.channels import Channel, channels_apart
from bagvox.talkers.finding import Passage, Turn, Voice, diarise, joined_turns
from bagvox.talkers.replays import Outline

ALL: Literal["all"] = "all"  # in place of a talker's number: take the whole recording for one person
TURNS_SHOWN = 4  # in a message

type Choice = int | Literal["all"] | None  # of a talker. With None, the model looks for them
type MakeVoiceprint = Callable[[Sound], Voiceprint]
# The log-likelihood ratio for one voice, or None from a model that has no calibration.
type Likeness = Callable[[Voiceprint, Voiceprint], float | None]


@dataclass(frozen=True)
class SecondLook:
    """Which talkers the model compares with each other, once windows have told them apart."""

    one_voice: float  # the log-likelihood ratio from which two are joined
    longest_talker: float  # seconds of speech; one who has more is not joined to another
    longest_recording: float  # seconds of speech
    trusts_windows: bool  # if not, several talkers are certain only if the model finds two of them unlike


# A network errs only on two or three windows, as in a room with much echo. Light embeddings often split one person.
AFTER_NETWORK = SecondLook(one_voice=0.8, longest_talker=3, longest_recording=30, trusts_windows=True)
AFTER_LIGHT = SecondLook(one_voice=4, longest_talker=np.inf, longest_recording=np.inf, trusts_windows=False)


class Talker:
    """One person in a recording."""

    def __init__(self, origin: Origin, sound: Callable[[], Sound], make_voiceprint: MakeVoiceprint) -> None:
        self.origin = origin
        self.number = origin.number  # from 1, in the order in which they first talk
        self.passages = origin.voice.passages  # their turns, each with its channel
        self.turns = joined_turns(origin.voice.passages)
        self.seconds = origin.voice.seconds  # of speech
        self._sound = sound
        self._make_voiceprint = make_voiceprint

    @cached_property
    def sound(self) -> Sound:
        """Their turns end to end, or the whole recording if nobody else talks in it."""
        return self._sound()

    @cached_property
    def voiceprint(self) -> Voiceprint:
        """It can stand in for audio in which only they talk."""
        return replace(self._make_voiceprint(self.sound), origin=self.origin)

    @cached_property
    def outline(self) -> Outline | None:
        """What tells a recorded prompt. The voiceprint of a chosen talker has none."""
        return Outline.of(self.sound)

    def __repr__(self) -> str:
        return f"talker {self.number} ({self.seconds:.1f} s of speech, at {describe_turns(self.turns)})"


@dataclass(frozen=True)
class Conversation:
    name: str  # of the recording, in messages
    talkers: list[Talker]  # there are none without speech
    whole: Talker  # all the speech, as if one person said it
    is_certain: bool = True  # false if a model without a network cannot rule out that its talkers are one person

    @property
    def has_several(self) -> bool:
        return len(self.talkers) > 1

    @property
    def is_shared(self) -> bool:
        """Whether it certainly has several talkers."""
        return self.has_several and self.is_certain

    def only(self, number: int) -> Conversation:
        """Return the recording with just this talker in it."""
        talkers = self.talkers or [self.whole]
        if not 1 <= number <= len(talkers):
            raise AudioError(f"there is no talker {number}: {self.describe()}")
        talker = talkers[number - 1]
        return Conversation(talker.origin.title, [talker], talker)

    def describe(self) -> str:
        """Say how many talk, and when."""
        if not self.has_several:
            return f"{self.name} has one talker"
        verb = "has" if self.is_certain else "may have"
        return f"{self.name} {verb} {len(self.talkers)} talkers: {'; '.join(map(repr, self.talkers))}"


class Listener:
    """Finds the talkers in the channels of one recording."""

    def __init__(self, name: str, audio: Channels, make_voiceprint: MakeVoiceprint) -> None:
        self._name = name
        self._make_voiceprint = make_voiceprint
        sounds = [Sound(channel.samples, channel.rate) for channel in audio.apart]
        mix = Channel(Sound(audio.mix.samples, audio.mix.rate), audio.number)
        self._channels = (channels_apart(sounds) if sounds else []) or [mix]

    def hear(self, extractor: NetworkExtractor | None, count: int | None) -> Conversation:
        """Find the talkers, or `count` of them if that is known."""
        return self._conversation(diarise(self._channels, extractor, count))

    def checked(self, conversation: Conversation, likeness: Likeness, look: SecondLook) -> Conversation:
        """Join the talkers whom the model takes for one person, now that it can hear each one's speech whole."""
        if conversation.whole.seconds > look.longest_recording:
            return conversation
        groups: list[list[Talker]] = []
        any_unlike = False
        for talker in sorted(conversation.talkers, key=lambda talker: -talker.seconds):
            ratios = []
            if talker.seconds <= look.longest_talker:
                ratios = [_talker_likeness(group[0], talker, likeness) for group in groups]
            if ratios and max(ratios) >= look.one_voice:
                groups[int(np.argmax(ratios))].append(talker)
            else:
                groups.append([talker])
                any_unlike |= min(ratios, default=0) < 0
        if len(groups) < len(conversation.talkers):
            conversation = self._conversation(sorted(map(_joined_voice, groups)))
        return replace(conversation, is_certain=look.trusts_windows or any_unlike or len(groups) == 1)

    def _conversation(self, voices: Sequence[Voice]) -> Conversation:
        everyone = Origin(self._name, _joined_voice(voices))
        if len(self._channels) == 1 or not voices:
            whole = Talker(everyone, lambda: self._channels[0].sound, self._make_voiceprint)
        else:
            whole = self._talker(everyone)
        if len(voices) == 1:
            return Conversation(self._name, [whole], whole)
        origins = [Origin(self._name, voice, number, has_company=True) for number, voice in enumerate(voices, 1)]
        return Conversation(self._name, list(map(self._talker, origins)), whole)

    def _talker(self, origin: Origin) -> Talker:
        return Talker(origin, partial(_cut_out, self._channels, origin.voice.passages), self._make_voiceprint)


def _talker_likeness(first: Talker, second: Talker, likeness: Likeness) -> float:
    """Return the log-likelihood ratio for one voice. It is 0 where the two cannot be compared."""
    try:
        return likeness(first.voiceprint, second.voiceprint) or 0
    except BagvoxError:  # one has too little speech or bandwidth
        return 0


def _joined_voice(parts: Sequence[Voice | Talker]) -> Voice:
    passages = sorted(passage for part in parts for passage in part.passages)
    return Voice(passages, round(sum(part.seconds for part in parts), 2))


def as_one_talker(name: str, audio: Channels, make_voiceprint: MakeVoiceprint) -> Conversation:
    """Take the mix of the channels for one person who talks throughout, without looking."""
    sound = Sound(audio.mix.samples, audio.mix.rate)
    everything = Passage(0.0, round(audio.seconds, 2), audio.number)
    whole = Talker(Origin(name, Voice([everything], audio.seconds)), lambda: sound, make_voiceprint)
    return Conversation(name, [whole], whole)


def with_talker(conversations: list[Conversation], choice: Choice) -> list[Conversation]:
    """Choose a talker by number in each recording that has several. If none has, the number is for all of them."""
    if choice in (None, ALL):
        return conversations
    if not isinstance(choice, Integral):
        raise BagvoxError(f"a talker is chosen by a whole number or by '{ALL}', not by {choice!r}")
    number = int(choice)
    if not any(conversation.has_several for conversation in conversations):
        return [conversation.only(number) for conversation in conversations]
    return [conversation.only(number) if conversation.has_several else conversation for conversation in conversations]


def describe_turns(turns: Sequence[Turn]) -> str:
    """Write the first few turns, as in "0:00.4-0:05.0, 1:12.3-1:20.0 and 3 more times"."""
    text = ", ".join(f"{_clock(start)}-{_clock(end)}" for start, end in turns[:TURNS_SHOWN])
    return f"{text} and {len(turns) - TURNS_SHOWN} more times" if len(turns) > TURNS_SHOWN else text


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def _cut_out(channels: Sequence[Channel], passages: Sequence[Passage]) -> Sound:
    sounds = {channel.number: channel.sound for channel in channels}
    rate = max(sounds[passage.channel].rate for passage in passages)
    pieces = []
    reached = 0.0  # speech that two channels both hold must count once
    for start, end, channel in passages:
        pieces.append(sounds[channel].at(rate)[round(max(start, reached) * rate) : round(end * rate)])
        reached = max(reached, end)
    return Sound(np.concatenate(pieces), rate)
