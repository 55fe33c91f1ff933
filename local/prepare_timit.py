"""TIMIT (LDC93S1), under our own protocol: see conf/corpora.conf and docs/corpora.md."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from bagvox.audio.folders import walk
from bagvox.audio.suffixes import SUFFIXES
from bagvox.corpus import Corpus, Recording, Request, all_pairs, data_dir
from bagvox.errors import BagvoxError, counted, require
from bagvox.seeds import stream

# The groups are the part, the dialect region, the speaker and the sentence.
FILE = re.compile(
    r".*/(train|test)/(dr\d)/([mf]\w+)/(s[aix]\d+)\.(?:wav|sph|flac)(?:\.wav)?", re.IGNORECASE | re.DOTALL
)
TRAIN_SPEAKERS = 462
TEST_SPEAKERS = 168
SENTENCE_KINDS = ("sa", "si", "sx")
HEADER_BYTES = 1024  # of a SPHERE file


@dataclass(frozen=True)
class TimitOptions:
    """The section `timit` of the settings."""

    speakers: int
    enroll: tuple[str, ...]
    test: tuple[str, ...]

    def __post_init__(self) -> None:
        kinds = [kind.lower() for kind in (*self.enroll, *self.test)]
        require(self.speakers >= 2, "speakers must be at least 2")
        are_distinct = len(set(kinds)) == len(kinds)
        require(
            bool(self.enroll and self.test) and are_distinct and set(kinds) <= set(SENTENCE_KINDS),
            "enroll and test must each take different kinds of sentence, from sa, si and sx",
        )


@dataclass(frozen=True, order=True)
class Speaker:
    """A speaker, as the path of their folder describes them."""

    part: str  # "train" or "test"
    sex: str
    region: str  # of their dialect
    name: str


type Sentences = dict[Speaker, dict[str, Path]]  # each speaker's files, by the sentence's id, such as "sa1"


def prepare(request: Request) -> Corpus:
    options = request.options(TimitOptions)
    sentences = _find_sentences(request.directory, request.notes)
    train_speakers = sorted(speaker for speaker in sentences if speaker.part == "train")
    test_speakers = sorted(speaker for speaker in sentences if speaker.part == "test")
    if not train_speakers or not test_speakers:
        raise BagvoxError(
            f"{request.directory} does not hold both parts of TIMIT: files such as TRAIN/DR1/FCJF0/SA1.WAV and TEST/..."
        )
    chosen = stratified_sample(test_speakers, options.speakers, request.seed)

    background = request.background()
    background_name = "--background-dir"
    if not background:
        background = data_dir(_recordings(sentences, train_speakers, SENTENCE_KINDS))
        background_name = "the train part"
    enroll = data_dir(_recordings(sentences, chosen, options.enroll))
    test = data_dir(_recordings(sentences, chosen, options.test), anonymous=True)

    enrolled_kinds = " and ".join(kind.upper() for kind in options.enroll)
    tested_kinds = " and ".join(kind.upper() for kind in options.test)
    note = (
        f"TIMIT defines no speaker recognition protocol, so this one is bagvox's own: {len(chosen)} speakers of the "
        f"test part; {enrolled_kinds} sentences enrol and {tested_kinds} are tested; every pair is a trial; "
        f"{background_name} is the background. Each speaker has one session, so the figures are optimistic."
    )
    description = _description(len(train_speakers), len(test_speakers))
    return Corpus(description, background, enroll, test, all_pairs(enroll, test), [note])


def stratified_sample(speakers: list[Speaker], count: int, seed: int) -> list[Speaker]:
    """Pick evenly spaced speakers, in order of sex, then region, then chance.

    Each sex, and each region within it, gets its share to within one speaker.
    """
    if len(speakers) <= count:
        return speakers

    def rank(speaker: Speaker) -> tuple[str, str, float]:
        return speaker.sex, speaker.region, stream(seed, "timit", speaker.name).random()

    ranked = sorted(speakers, key=rank)
    offset = stream(seed, "timit").random()
    return [ranked[int((pick + offset) * len(ranked) / count)] for pick in range(count)]


def _find_sentences(root: Path, notes: list[str]) -> Sentences:
    """Find one file for each speaker and sentence, in either letter case and at any depth.

    Of twins such as SA1.WAV and SA1.WAV.wav, the first that holds more than a header is taken.
    """
    sentences: Sentences = defaultdict(dict)
    twins = []
    misnamed = []
    for path in sorted(walk(root, notes=notes), key=lambda path: (not _has_audio(path), path)):
        match = FILE.fullmatch(str(path))
        if match:
            part, region, name, sentence = map(str.lower, match.groups())
            speaker = Speaker(part, sex=name[0], region=region, name=name)
            if sentences[speaker].setdefault(sentence, path) != path:
                twins.append(path.relative_to(root))
        elif path.suffix.lower() in SUFFIXES:
            misnamed.append(path.relative_to(root))
    notes += counted("Twins of another file with the same speaker and sentence, counted once", twins)
    notes += counted("Audio files that are not named as TIMIT's are, passed over", misnamed)
    return sentences


def _has_audio(path: Path) -> bool:
    return path.exists() and path.stat().st_size > HEADER_BYTES


def _recordings(sentences: Sentences, speakers: list[Speaker], kinds: tuple[str, ...]) -> list[Recording]:
    """List these speakers' sentences of these kinds."""
    prefixes = tuple(kind.lower() for kind in kinds)
    recordings = []
    for speaker in speakers:
        for sentence, path in sentences[speaker].items():
            if sentence.startswith(prefixes):
                recordings.append(Recording(f"{speaker.name}-{sentence}", speaker.name, path, speaker.sex))
    return recordings


def _description(train_speakers: int, test_speakers: int) -> str:
    """Call the corpus TIMIT only if it has all of TIMIT's speakers."""
    if train_speakers == TRAIN_SPEAKERS and test_speakers == TEST_SPEAKERS:
        return "TIMIT"
    return (
        f"A tree in TIMIT's layout, not the full TIMIT: {train_speakers} train and {test_speakers} test speakers, "
        f"where TIMIT has {TRAIN_SPEAKERS} and {TEST_SPEAKERS}"
    )
