"""Finding the person that some recordings are of, among all who talk in them."""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations, islice
from operator import add

from bagvox.errors import BagvoxError
from bagvox.recogniser.conversation import Conversation, Likeness, Talker
from bagvox.recogniser.voiceprint import MIN_SPEECH_SECONDS, Voiceprint
from bagvox.talkers.replays import share_a_passage

# Log-likelihood ratios from which a talker may be the person, and is taken for them.
POSSIBLY = 0.0
SURELY = 1.5
MOST_PAIRS = 60  # of files, in which a prompt is sought


def find_person(
    conversations: Sequence[Conversation], known: Voiceprint | None, likeness: Likeness
) -> list[Talker | None]:
    """Return the person's talker in each recording, or None where that cannot be told.

    They are the one who sounds like the `known` voice, or else like the recordings with a single talker. Failing those,
    they are the only talker whom all the recordings have in common. A recorded prompt is nobody.
    """
    several = [conversation for conversation in conversations if conversation.is_shared]
    alone = [conversation.whole for conversation in conversations if not conversation.is_shared]
    person = None
    if several:
        voiceprints = [known] if known else [talker.voiceprint for talker in alone if is_usable(talker)]
        person = reduce(add, voiceprints) if voiceprints else _common_voice(several, likeness)

    talkers: list[Talker | None] = []
    for conversation in conversations:
        if not conversation.is_shared:
            talkers.append(conversation.whole)
        else:
            talkers.append(_likest(conversation, person, likeness, SURELY) if person else None)
    if several and not known and _is_a_recording([talker for talker in talkers if talker], alone):
        return [talker if talker in alone else None for talker in talkers]
    return talkers


def _is_a_recording(talkers: Sequence[Talker], alone: Sequence[Talker]) -> bool:
    """Tell whether the voice that was picked out says the very same in two files, as a prompt does."""
    pairs = (pair for pair in combinations(talkers, 2) if not all(talker in alone for talker in pair))
    outlines = ((first.outline, second.outline) for first, second in islice(pairs, MOST_PAIRS))
    return any(first and second and share_a_passage(first, second) for first, second in outlines)


def _common_voice(conversations: Sequence[Conversation], likeness: Likeness) -> Voiceprint | None:
    first, *others = conversations
    if not others:
        return None
    common = []
    for talker in filter(is_usable, first.talkers):
        if all(_likest(other, talker.voiceprint, likeness, POSSIBLY) for other in others):
            common.append(talker.voiceprint)
    return common[0] if len(common) == 1 else None


def _likest(conversation: Conversation, person: Voiceprint, likeness: Likeness, least: float) -> Talker | None:
    """Return the talker who is most like the person, if their log-likelihood ratio is above the `least`."""
    best = None
    best_ratio = least
    for talker in filter(is_usable, conversation.talkers):
        ratio = likeness(person, talker.voiceprint)
        if ratio is not None and ratio > best_ratio:
            best = talker
            best_ratio = ratio
    return best


def is_usable(talker: Talker) -> bool:
    """Tell whether a talker can be compared with anyone. This makes their voiceprint."""
    try:
        return talker.voiceprint.seconds >= MIN_SPEECH_SECONDS
    except BagvoxError:  # it has too little bandwidth
        return False
