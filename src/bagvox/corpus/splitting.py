"""Making a protocol for speakers' recordings that come without one."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from bagvox.corpus.protocol import Corpus, all_pairs, as_id, as_models, as_tests
from bagvox.corpus.request import Request
from bagvox.errors import BagvoxError, counted, require
from bagvox.kaldi.datadir import DataDir
from bagvox.seeds import spread, stream

LEAST = "at least two speakers with two recordings each, and a third speaker or --background-dir for the background"


@dataclass(frozen=True)
class SplitOptions:
    background_share: float
    max_tests: int

    def __post_init__(self) -> None:
        require(0 < self.background_share < 1, "background-share must be between 0 and 1")
        require(self.max_tests >= 1, "max-tests must be at least 1")


def split_corpus(
    request: Request, description: str, data: DataDir, sessions: Mapping[str, str] | None = None
) -> Corpus:
    """Enrol each person on half of their sessions and test the rest, or else on half of their recordings.

    `sessions` names each utterance's session. A person who is several speakers has a session for each. The
    background is `--background-dir`, or else whole people held out. No recording is on both sides of a trial.
    """
    options = request.options(SplitOptions, "split")
    sessions = {as_id(name): session for name, session in (sessions or {}).items()}
    halves = {person: _halve(data, names, sessions) for person, names in _people(data).items()}
    testable = sorted((p for p in halves if halves[p][1]), key=lambda p: stream(request.seed, "split", p).random())
    others = [person for person in halves if not halves[person][1]]
    notes, background = [], request.background(features=not data.wav and bool(data.feats))
    if background:
        notes += counted("Speakers with one recording, who are enrolled and have no target trial", others)
    else:
        wanted = max(round(options.background_share * len(halves)), 1)
        while len(others) < wanted and len(testable) > 2:
            others.append(testable.pop())
        background = data.subset(name for person in others for name in (*halves[person][0], *halves[person][1]))
        notes += counted("Speakers held out whole as the background", sorted(others))
        others = []
    if len(testable) < 2 or not (background.utt2spk or request.problems):
        request.problems.raise_if_any()
        raise BagvoxError(
            f"{request.paths['corpus-dir']} has {len(halves)} speakers, {len(testable)} of them with several "
            f"recordings; it needs {LEAST}"
        )

    enrolled = {name: person for person in (*testable, *others) for name in halves[person][0]}
    enroll = as_models(data, enrolled)
    test = as_tests(data, [name for person in testable for name in spread(halves[person][1], options.max_tests)])
    notes.insert(
        0,
        f"The recipe made this split: each of {len(testable)} speakers is enrolled on the first half of their "
        f"sessions, or else recordings, and tested on up to {options.max_tests} of the rest. Every pair is a trial.",
    )
    if unknown := sum(not halves[person][2] for person in testable):
        notes.append(
            f"The figures are optimistic: for {unknown} of the {len(testable)} speakers no two sessions are known, "
            "so enrolment and test may share a day, a room and a microphone."
        )
    return Corpus(description, background, enroll, test, all_pairs(enroll, test), notes, own_voices=True)


def _people(data: DataDir) -> dict[str, list[str]]:
    people = defaultdict(list)
    for name in sorted(data.utt2spk):
        people[data.person(name)].append(name)
    return people


def _halve(data: DataDir, names: list[str], sessions: Mapping[str, str]) -> tuple[list[str], list[str], bool]:
    """The utterances to enrol, those to test, and whether they are from different sessions."""
    units = {name: sessions.get(name) or data.utt2spk[name] for name in names}
    by_session = len(set(units.values())) > 1
    if not by_session:
        units = {name: data.segment(name).recording for name in names}
    ordered = sorted(set(units.values()))
    first = set(ordered[: max(len(ordered) // 2, 1)])
    enrolled = [name for name in names if units[name] in first]
    used = set(map(data.source, enrolled))
    known = len({data.utt2spk[name] for name in names}) > 1 or all(map(sessions.get, names))
    return enrolled, [name for name in names if data.source(name) not in used], by_session and known
