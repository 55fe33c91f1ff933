"""Which speech of some recordings is added to a person's voiceprint."""

from collections.abc import Sequence

from bagvox.errors import AudioError, BagvoxError
from bagvox.recogniser.choosing import find_person, is_usable
from bagvox.recogniser.conversation import Conversation, Talker
from bagvox.recogniser.model import Model
from bagvox.recogniser.voiceprint import MIN_SPEECH_SECONDS, TooLittleSpeechError, Voiceprint, too_little

# Log-likelihood ratios, for new speech and the person's earlier speech.
DOUBTED = -1.0
REFUSED = -2.5


class Enrolment:
    """New recordings of a named person. What is doubtful about them, or is passed over, ends up in `notes`."""

    def __init__(self, model: Model, name: str, heard: Sequence[Conversation | AudioError], force: bool) -> None:
        """`heard` has each recording, or why it was refused. With `force`, no voice is refused for being unlike."""
        self._model = model
        self._name = name
        self._force = force
        self._faults: list[str] = []  # of the recordings that are passed over
        self._conversations = self._without_scraps(self._usable(heard))
        self.notes = [f"Passed over: {fault}." for fault in self._faults]
        if not self._conversations:
            raise AudioError(self._refusal(self._faults))

    def additions(self, known: Voiceprint | None) -> list[Voiceprint]:
        """Return the person's speech in each recording that is new, given what the store has of them."""
        total = known
        added = []
        for conversation, talker in zip(self._conversations, self._talkers(known), strict=True):
            voiceprint = talker.voiceprint
            if not total:
                total = voiceprint
            elif voiceprint.recordings <= total.recordings:
                continue
            else:
                self._check_voice(conversation.name, voiceprint, known or total)
                total += voiceprint
            added.append(voiceprint)
        assert total
        if total.seconds < MIN_SPEECH_SECONDS:
            faults = [_too_little(conversation) for conversation in self._conversations]
            raise TooLittleSpeechError(self._refusal([*self._faults, *faults]))
        return added

    def _usable(self, heard: Sequence[Conversation | AudioError]) -> list[Conversation]:
        """Pass over the recordings that have no speech that the model can use."""
        usable = []
        for conversation in heard:
            fault = str(conversation) if isinstance(conversation, AudioError) else _fault_of(conversation)
            if fault:
                self._faults.append(fault)
            elif isinstance(conversation, Conversation):
                usable.append(conversation)
        return usable

    def _without_scraps(self, conversations: list[Conversation]) -> list[Conversation]:
        """Pass over recordings that are too short to be checked, unless they are all there is, or together enough.

        So single words can still be enrolled, a file for each.
        """
        short = [conversation for conversation in conversations if _is_short(conversation)]
        seconds = sum(conversation.whole.voiceprint.seconds for conversation in short)
        if len(short) == len(conversations) or seconds >= MIN_SPEECH_SECONDS:
            return conversations
        self._faults += map(_too_little, short)
        return [conversation for conversation in conversations if not _is_short(conversation)]

    def _refusal(self, faults: list[str]) -> str:
        if len(faults) == 1:
            return faults[0]
        return "\n  ".join([f"nothing is enrolled, since {self._name} has too little usable speech:", *faults])

    def _talkers(self, known: Voiceprint | None) -> list[Talker]:
        talkers = []
        found = find_person(self._conversations, known, self._model.likeness)
        for conversation, talker in zip(self._conversations, found, strict=True):
            if not talker:
                raise BagvoxError(
                    f"{conversation.describe()}. Nothing is enrolled, since it is unclear who {self._name} is. "
                    "Choose with --talker N, first enrol a recording of them alone, "
                    "or give --talker all if it is one person"
                )
            if not conversation.is_certain:
                remedy = f"All of it is enrolled. If that is wrong, remove {self._name}, and enrol with --talker N."
                self.notes.append(f"{conversation.describe()}. {remedy}")
            elif conversation.has_several:
                self.notes.append(f"{conversation.name} has {len(conversation.talkers)} talkers; {talker} is enrolled.")
            talkers.append(talker)
        return talkers

    def _check_voice(self, recording: str, voiceprint: Voiceprint, earlier: Voiceprint) -> None:
        if min(voiceprint.seconds, earlier.seconds) < MIN_SPEECH_SECONDS:
            return
        ratio = self._model.likeness(earlier, voiceprint)
        if ratio is None or ratio > DOUBTED:
            return
        unlike = f"{recording} does not sound like the other speech of {self._name} (llr {ratio:+.1f})"
        if ratio <= REFUSED and not self._force:
            raise BagvoxError(f"{unlike}, so nothing is enrolled. If it is the same person, add --force")
        self.notes.append(f"{unlike}. If it is someone else, remove {self._name} and enrol them again without it.")


def _fault_of(conversation: Conversation) -> str:
    """Say why nothing of a recording can be enrolled, or return an empty string."""
    if conversation.is_shared:
        is_any_usable = any(map(is_usable, conversation.talkers))
        return "" if is_any_usable else f"{conversation.describe()}. None has enough usable speech"
    try:
        return "" if conversation.whole.voiceprint.seconds else f"{conversation.name} holds no speech"
    except AudioError as error:  # it has too little bandwidth
        return str(error)


def _is_short(conversation: Conversation) -> bool:
    return not conversation.is_shared and not is_usable(conversation.whole)


def _too_little(conversation: Conversation) -> str:
    return too_little(conversation.whole.voiceprint, conversation.name)
