"""Answers on recordings that may have several talkers.

A model with a network decides on each talker, and shares the risk out among them. One without tells talkers apart too
roughly for that, so it gives no decision.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from bagvox.errors import AudioError
from bagvox.recogniser.conversation import Conversation, Talker
from bagvox.recogniser.deciding import Decision, TalkerAnswer
from bagvox.recogniser.voiceprint import (
    LEAST_SPEECH_SECONDS,
    MIN_SPEECH_SECONDS,
    TooLittleSpeechError,
    Voiceprint,
    enough,
)
from bagvox.talkers.finding import Turn

CHOOSE = "Choose a talker with --talker N, or take a whole recording for one person with --talker all."
NO_NETWORK = "This model has no network, so it decides only on recordings of one talker."

type Ranking = dict[str, Decision]  # the best match first
type DecidePair = Callable[[Voiceprint, Voiceprint], Decision]
type DecideTalker = Callable[[Voiceprint, int], Ranking]  # on one of so many talkers


@dataclass(frozen=True)
class Identification:
    """The answer to the question of which enrolled speaker a recording is of.

    With several talkers, each has an answer of this kind in `talkers`, and the other fields are those of the best.
    """

    name: str | None  # None for "unknown", and where there is no decision
    accept: bool | None  # None where there is no decision
    ranking: Ranking  # every enrolled speaker
    talkers: dict[int, Identification] = field(default_factory=dict)  # by their numbers

    def __bool__(self) -> bool:
        """An identification is true only if somebody is named."""
        return self.name is not None

    @property
    def best_match(self) -> str:
        """The likeliest of those enrolled. It is unconfirmed, unless it is also the `name`."""
        return next(iter(self.ranking))

    @property
    def best(self) -> Decision:
        """The decision on the `best_match`."""
        return self.ranking[self.best_match]

    @property
    def names(self) -> list[str]:
        """Everyone who is named, in the order in which they first talk."""
        answers = self.talkers.values() or [self]
        return list(dict.fromkeys(answer.name for answer in answers if answer.name))


def compare_conversations(first: Conversation, second: Conversation, decide: DecidePair, has_network: bool) -> Decision:
    """Accept only if each recording has one talker. With more, say which match, and reject if none does."""
    if not first.has_several and not second.has_several:
        voiceprints = [_voiceprint(conversation, has_network) for conversation in (first, second)]
        longer = first if voiceprints[0].seconds >= voiceprints[1].seconds else second
        enough(longer.whole.voiceprint, longer.name)
        return _with_turns(decide(*voiceprints), second.whole.turns)
    notes = [f"{conversation.describe()}." for conversation in (first, second) if conversation.has_several]
    if not has_network:
        decision = _undecided(decide(_voiceprint(first), _voiceprint(second)))
        talkers = [_unjudged(talker, file) for file, side in enumerate((first, second), 1) for talker in side.talkers]
        return replace(decision, talkers=talkers, notes=[*decision.notes, *notes, NO_NETWORK, CHOOSE])

    pairs: dict[tuple[int, int], Decision] = {}
    first_prints = _voiceprints(first, notes)
    second_prints = _voiceprints(second, notes)
    for first_number, first_print in first_prints.items():
        for second_number, second_print in second_prints.items():
            pairs[first_number, second_number] = decide(first_print, second_print)
    for (first_number, second_number), decision in pairs.items():
        if decision.accept:
            notes.append(f"Talker {first_number} of {first.name} matches talker {second_number} of {second.name}.")
    talkers = [_compared(talker, 1, pairs) for talker in first.talkers]
    talkers += [_compared(talker, 2, pairs) for talker in second.talkers]

    best = max(pairs.values(), key=_merit)
    if best.accept is False and len(pairs) == len(first.talkers) * len(second.talkers):
        return replace(best, talkers=talkers, notes=[*best.notes, *notes, "None of them match."])
    return replace(_undecided(best), talkers=talkers, notes=[*best.notes, *notes, CHOOSE])


def identify_talkers(
    conversation: Conversation, decide: DecideTalker, has_network: bool, closed_set: bool = False
) -> Identification:
    """Try each talker against those who are enrolled. The best match's decision says what became of every talker.

    In a `closed_set`, a talker's best match is named whatever the decision on it.
    """
    if not conversation.has_several:
        return _identification(decide(_voiceprint(conversation, has_network), 1), conversation.whole.turns, closed_set)
    if not has_network:
        return _no_identification(conversation, decide(_voiceprint(conversation), 1))

    notes: list[str] = []
    voiceprints = _voiceprints(conversation, notes)
    answers = {}
    summaries = []
    for talker in conversation.talkers:
        summary = _unjudged(talker, file=1)
        if talker.number in voiceprints:
            answer = _identification(decide(voiceprints[talker.number], len(voiceprints)), talker.turns, closed_set)
            answers[talker.number] = answer
            summary = replace(summary, score=answer.best.score, accept=answer.accept, name=answer.name)
        summaries.append(summary)

    best = max(answers.values(), key=lambda answer: _merit(answer.best))
    # One person may have been taken for two talkers.
    turns = sorted(turn for summary in summaries if best.name and summary.name == best.name for turn in summary.turns)
    decision = replace(best.best, turns=turns, talkers=summaries, notes=[*best.best.notes, *notes])
    return replace(best, ranking=best.ranking | {best.best_match: decision}, talkers=answers)


def _identification(ranking: Ranking, turns: list[Turn], closed_set: bool) -> Identification:
    name, best = next(iter(ranking.items()))
    if best.accept or closed_set:
        return Identification(name, True, ranking | {name: replace(best, turns=turns)})
    return Identification(None, best.accept, ranking)


def _no_identification(conversation: Conversation, ranking: Ranking) -> Identification:
    talkers = [_unjudged(talker, file=1) for talker in conversation.talkers]
    notes = [f"{conversation.describe()}.", NO_NETWORK, CHOOSE]
    undecided = {}
    for name, decision in ranking.items():
        undecided[name] = replace(_undecided(decision), talkers=talkers, notes=[*decision.notes, *notes])
    return Identification(None, None, undecided)


def _voiceprint(conversation: Conversation, may_be_brief: bool = False) -> Voiceprint:
    least = LEAST_SPEECH_SECONDS if may_be_brief else MIN_SPEECH_SECONDS
    return enough(conversation.whole.voiceprint, conversation.name, least)


def _voiceprints(conversation: Conversation, notes: list[str]) -> dict[int, Voiceprint]:
    """Return those of the talkers who can be judged, by their numbers. Why the others cannot is added to `notes`."""
    if not conversation.has_several:
        return {conversation.whole.number: _voiceprint(conversation)}
    voiceprints = {}
    faults = []
    for talker in conversation.talkers:
        try:
            voiceprints[talker.number] = enough(talker.voiceprint, f"talker {talker.number} of {conversation.name}")
        except AudioError as error:
            faults.append(str(error))
    if not voiceprints:
        raise TooLittleSpeechError("; ".join(faults))
    notes += [f"Not judged: {fault}." for fault in faults]
    return voiceprints


def _merit(decision: Decision) -> tuple[int, float]:
    """An accept comes before no decision, and that before a reject. Then the margin over the threshold counts."""
    return {True: 2, None: 1, False: 0}[decision.accept], decision.score - (decision.threshold or 0)


def _with_turns(decision: Decision, turns: list[Turn]) -> Decision:
    return replace(decision, turns=turns) if decision.accept else decision


def _undecided(decision: Decision) -> Decision:
    return replace(decision, accept=None, llr=None, llr_range=None, threshold=None, false_accept=None)


def _unjudged(talker: Talker, file: int) -> TalkerAnswer:
    return TalkerAnswer(file, talker.number, talker.seconds, talker.turns)


def _compared(talker: Talker, file: int, pairs: dict[tuple[int, int], Decision]) -> TalkerAnswer:
    """Sum up one talker's comparisons. The pairs are of a talker in the first file and one in the second."""
    others = {pair[2 - file]: decision for pair, decision in pairs.items() if pair[file - 1] == talker.number}
    if not others:
        return _unjudged(talker, file)
    best = max(others.values(), key=_merit)
    matches = [number for number, decision in others.items() if decision.accept]
    return replace(_unjudged(talker, file), score=best.score, accept=best.accept, matches=matches)
