"""Making a protocol for speakers' recordings that come without one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bagvox.corpus.protocol import Corpus, all_pairs, as_id, as_models, as_tests
from bagvox.corpus.request import Request
from bagvox.errors import BagvoxError, counted, require
from bagvox.kaldi.datadir import DataDir
from bagvox.seeds import spread, stream

SMALLEST_CORPUS = (
    "at least two speakers with two recordings each, and a third speaker or --background-dir for the background"
)


@dataclass(frozen=True)
class SplitOptions:
    """The section `split` of the settings."""

    background_share: float
    max_tests: int

    def __post_init__(self) -> None:
        require(0 < self.background_share < 1, "background-share must be between 0 and 1")
        require(self.max_tests >= 1, "max-tests must be at least 1")


@dataclass(frozen=True)
class _Person:
    """One person's utterances, divided into those to enrol on and those that may be tested."""

    name: str
    enrolment: list[str]
    tests: list[str]
    sessions_differ: bool  # whether the two are known to be from different sessions


def split_corpus(
    request: Request, description: str, data: DataDir, sessions: Mapping[str, str] | None = None
) -> Corpus:
    """Enrol each person on half of their sessions and test the rest, or else on half of their recordings.

    `sessions` names each utterance's session. A person who is several speakers has a session for each. The
    background is `--background-dir`, or else whole people held out. No recording is on both sides of a trial.
    """
    options = request.options(SplitOptions, "split")
    people = _divide_people(data, sessions or {})
    tested = [person for person in people if person.tests]
    tested.sort(key=lambda person: stream(request.seed, "split", person.name).random())
    untested = [person for person in people if not person.tests]

    background = request.background(features=not data.wav and bool(data.feats))
    if background:
        enrolled = tested + untested
        names = [person.name for person in untested]
        background_notes = counted("Speakers with one recording, who are enrolled and have no target trial", names)
    else:
        held_out = list(untested)
        wanted = max(round(options.background_share * len(people)), 1)
        while len(held_out) < wanted and len(tested) > 2:
            held_out.append(tested.pop())
        enrolled = tested
        background = _background_set(data, held_out)
        names = sorted(person.name for person in held_out)
        background_notes = counted("Speakers held out whole as the background", names)
    if len(tested) < 2 or not (background.utt2spk or request.problems):
        request.problems.raise_if_any()
        raise BagvoxError(
            f"{request.paths['corpus-dir']} has {len(people)} speakers, {len(tested)} of them with several "
            f"recordings; it needs {SMALLEST_CORPUS}"
        )

    enroll = _enrolment_set(data, enrolled)
    test = _test_set(data, tested, options.max_tests)
    protocol_note = (
        f"The recipe made this split: each of {len(tested)} speakers is enrolled on the first half of their "
        f"sessions, or else recordings, and tested on up to {options.max_tests} of the rest. Every pair is a trial."
    )
    notes = [protocol_note, *background_notes, *_session_notes(tested)]
    return Corpus(description, background, enroll, test, all_pairs(enroll, test), notes, own_voices=True)


def _divide_people(data: DataDir, sessions: Mapping[str, str]) -> list[_Person]:
    session_of = {as_id(utterance): session for utterance, session in sessions.items()}
    utterances_of = defaultdict(list)
    for utterance in sorted(data.utt2spk):
        utterances_of[data.person(utterance)].append(utterance)
    return [_divide(data, name, utterances, session_of) for name, utterances in utterances_of.items()]


def _divide(data: DataDir, name: str, utterances: list[str], session_of: Mapping[str, str]) -> _Person:
    """Divide one person's utterances by session, or by recording if they have only one session."""
    group_of = {utterance: session_of.get(utterance) or data.utt2spk[utterance] for utterance in utterances}
    by_session = len(set(group_of.values())) > 1
    if not by_session:
        group_of = {utterance: data.segment(utterance).recording for utterance in utterances}
    groups = sorted(set(group_of.values()))
    first_half = set(groups[: max(len(groups) // 2, 1)])
    enrolment = [utterance for utterance in utterances if group_of[utterance] in first_half]
    enrolled_sources = set(map(data.source, enrolment))
    tests = [utterance for utterance in utterances if data.source(utterance) not in enrolled_sources]

    is_several_speakers = len({data.utt2spk[utterance] for utterance in utterances}) > 1
    sessions_are_known = is_several_speakers or all(map(session_of.get, utterances))
    return _Person(name, enrolment, tests, sessions_differ=by_session and sessions_are_known)


def _background_set(data: DataDir, people: Sequence[_Person]) -> DataDir:
    utterances = []
    for person in people:
        utterances += person.enrolment + person.tests
    return data.subset(utterances)


def _enrolment_set(data: DataDir, people: Sequence[_Person]) -> DataDir:
    model_of: dict[str, str] = {}
    for person in people:
        model_of |= dict.fromkeys(person.enrolment, person.name)
    return as_models(data, model_of)


def _test_set(data: DataDir, people: Sequence[_Person], max_tests: int) -> DataDir:
    utterances = []
    for person in people:
        utterances += spread(person.tests, max_tests)
    return as_tests(data, utterances)


def _session_notes(tested: Sequence[_Person]) -> list[str]:
    """Warn of the people whose enrolment and tests may be from one session."""
    doubtful = sum(not person.sessions_differ for person in tested)
    if not doubtful:
        return []
    note = (
        f"The figures are optimistic: for {doubtful} of the {len(tested)} speakers no two sessions are known, "
        "so enrolment and test may share a day, a room and a microphone."
    )
    return [note]
