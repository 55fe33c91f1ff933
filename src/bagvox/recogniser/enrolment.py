"""Which speech of some recordings is added to a person's voiceprint."""

from collections.abc import Sequence

from bagvox.errors import BagvoxError
from bagvox.recogniser.choosing import find_person, is_usable
from bagvox.recogniser.conversation import Conversation, Talker
from bagvox.recogniser.model import Model
from bagvox.recogniser.voiceprint import MIN_SPEECH_SECONDS, Voiceprint, enough

# Log-likelihood ratios, for new speech and the person's earlier speech.
DOUBTED = -1.0
REFUSED = -2.5


class Enrolment:
    """New recordings of a named person. What is doubtful about them ends up in `notes`."""

    def __init__(self, model: Model, name: str, conversations: Sequence[Conversation], force: bool) -> None:
        """With `force`, no voice is refused for being unlike the person's."""
        self.notes: list[str] = []
        self._model = model
        self._name = name
        self._conversations = conversations
        self._force = force
        # The slow work is done now, before the store is locked.
        for conversation in conversations:
            if conversation.has_several and conversation.is_certain:
                usable = [talker for talker in conversation.talkers if is_usable(talker)]
                if not usable:
                    raise BagvoxError(f"{conversation.describe()}. None has enough usable speech; leave it out")
            elif not conversation.whole.voiceprint.seconds:
                raise BagvoxError(f"{conversation.name} holds no speech; leave it out")

    def added_to(self, known: Voiceprint | None) -> Voiceprint:
        """Return all of the person's speech, given what the store has of it."""
        total = known
        for conversation, talker in zip(self._conversations, self._talkers(known), strict=True):
            voiceprint = talker.voiceprint
            if not total:
                total = voiceprint
            elif not voiceprint.recordings <= total.recordings:
                self._check_voice(conversation.name, voiceprint, known or total)
                total += voiceprint
        assert total
        return enough(total, f"the enrolment of {self._name}")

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
