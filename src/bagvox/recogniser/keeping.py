"""Keeping a conversation in a voiceprint, without its samples, and taking it out again."""

from dataclasses import replace
from typing import NoReturn

from bagvox.audio.sources import MIX
from bagvox.errors import AudioError, BagvoxError
from bagvox.recogniser.conversation import ALL, Choice, Conversation, Talker
from bagvox.recogniser.voiceprint import HeardTalker, Talkers, Voiceprint
from bagvox.talkers.replays import Outline


def keep_talkers(conversation: Conversation) -> Talkers:
    """Make every voiceprint that a decision on this conversation may need."""
    whole = _heard(conversation.whole, with_outline=not conversation.is_shared)
    if len(conversation.talkers) == 1:
        return Talkers([whole], whole, conversation.is_certain)
    apart = [_heard(talker, with_outline=conversation.is_shared) for talker in conversation.talkers]
    return Talkers(apart, whole, conversation.is_certain)


def _heard(talker: Talker, with_outline: bool) -> HeardTalker:
    outline = talker.outline if with_outline else None
    try:
        return HeardTalker(talker.origin, talker.voiceprint, outline)
    except AudioError as error:
        return HeardTalker(talker.origin, None, outline, str(error))


def kept_conversation(voiceprint: Voiceprint, channel: int, talker: Choice, count: int | None) -> Conversation:
    """Return the conversation that the voiceprint's audio gave. One `talker` by number is left to the caller."""
    origin = voiceprint.origin
    if not origin:
        raise BagvoxError("only a voiceprint from Model.voiceprint, or that of a Talker, can stand in for audio")
    if channel not in (MIX, origin.channel):
        raise BagvoxError(
            f"the voiceprint of {origin.title} is not of channel {channel}; give that to Model.voiceprint"
        )
    found = voiceprint.found
    if talker == ALL or not found:
        alone = _KeptTalker(HeardTalker(origin, replace(voiceprint, found=None)))
        conversation = Conversation(origin.title, [alone], alone)
    else:
        whole = _KeptTalker(found.whole)
        talkers: list[Talker] = [whole] if len(found.apart) == 1 else list(map(_KeptTalker, found.apart))
        conversation = Conversation(origin.title, talkers, whole, found.is_certain)
    if count not in (None, len(conversation.talkers)):
        raise BagvoxError(f"the talkers in a voiceprint are settled, so give the audio: {conversation.describe()}")
    return conversation


class _KeptTalker(Talker):
    """A talker whose sound is gone."""

    def __init__(self, heard: HeardTalker) -> None:
        super().__init__(heard.origin, _no_sound, lambda _: self.voiceprint)
        self._heard = heard

    @property
    def voiceprint(self) -> Voiceprint:
        if not self._heard.voiceprint:
            raise AudioError(self._heard.fault)
        return self._heard.voiceprint

    @property
    def outline(self) -> Outline | None:
        return self._heard.outline


def _no_sound() -> NoReturn:
    raise BagvoxError("a voiceprint holds no audio")
