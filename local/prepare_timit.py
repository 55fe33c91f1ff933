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

FILE = re.compile(
    r"(.*)/(train|test)/(dr\d)/([mf]\w+)/(s[aix]\d+)\.(?:wav|sph|flac)(?:\.wav)?", re.IGNORECASE | re.DOTALL
)
FULL_SIZE = {"train": 462, "test": 168}


@dataclass(frozen=True)
class TimitOptions:
    speakers: int
    enroll: tuple[str, ...]
    test: tuple[str, ...]

    def __post_init__(self) -> None:
        kinds = [kind.lower() for kind in (*self.enroll, *self.test)]
        require(self.speakers >= 2, "speakers must be at least 2")
        require(
            bool(self.enroll and self.test) and len(set(kinds)) == len(kinds) and set(kinds) <= {"sa", "si", "sx"},
            "enroll and test must each take different kinds of sentence, from sa, si and sx",
        )


@dataclass(frozen=True, order=True)
class Speaker:
    part: str
    sex: str
    region: str
    name: str


def prepare(request: Request) -> Corpus:
    options, sentences = request.options(TimitOptions), find_sentences(request.directory, request.notes)
    parts = {part: sorted(speaker for speaker in sentences if speaker.part == part) for part in FULL_SIZE}
    if not all(parts.values()):
        raise BagvoxError(
            f"{request.directory} does not hold both parts of TIMIT: files such as TRAIN/DR1/FCJF0/SA1.WAV and TEST/..."
        )
    chosen = stratified_sample(parts["test"], options.speakers, request.seed)

    def recordings(speakers: list[Speaker], kinds: tuple[str, ...]) -> list[Recording]:
        return [
            Recording(f"{speaker.name}-{sentence}", speaker.name, path, speaker.sex)
            for speaker in speakers
            for sentence, path in sentences[speaker].items()
            if sentence[:2] in map(str.lower, kinds)
        ]

    outside = request.background()
    background = outside or data_dir(recordings(parts["train"], ("sa", "si", "sx")))
    enroll, test = (
        data_dir(recordings(chosen, options.enroll)),
        data_dir(recordings(chosen, options.test), anonymous=True),
    )
    sizes = {part: len(speakers) for part, speakers in parts.items()}
    description = "TIMIT"
    if sizes != FULL_SIZE:
        description = "A tree in TIMIT's layout, not the full TIMIT: {train} train and {test} test speakers".format(
            **sizes
        )
        description += ", where TIMIT has {train} and {test}".format(**FULL_SIZE)
    enrolled, tested = (" and ".join(map(str.upper, kinds)) for kinds in (options.enroll, options.test))
    protocol = (
        f"TIMIT defines no speaker recognition protocol, so this one is bagvox's own: {len(chosen)} speakers of the "
        f"test part; {enrolled} sentences enrol and {tested} are tested; every pair is a trial; "
        f"{'--background-dir' if outside else 'the train part'} is the background. Each speaker has one session, "
        "so the figures are optimistic."
    )
    return Corpus(description, background, enroll, test, all_pairs(enroll, test), [protocol])


def find_sentences(root: Path, notes: list[str]) -> dict[Speaker, dict[str, Path]]:
    """One file for each speaker and sentence, in either letter case and at any depth.

    Of twins such as SA1.WAV and SA1.WAV.wav, the first that holds more than a header is taken.
    """
    found: dict[Speaker, dict[str, Path]] = defaultdict(dict)
    twins, others = [], []
    for path in sorted(walk(root, notes=notes), key=lambda path: (not _has_audio(path), path)):
        if match := FILE.fullmatch(str(path)):
            part, region, name, sentence = (text.lower() for text in match.groups()[1:])
            if found[Speaker(part, name[0], region, name)].setdefault(sentence, path) != path:
                twins.append(path.relative_to(root))
        elif path.suffix.lower() in SUFFIXES:
            others.append(path.relative_to(root))
    notes += counted("Twins of another file with the same speaker and sentence, counted once", twins)
    notes += counted("Audio files that are not named as TIMIT's are, passed over", others)
    return found


def _has_audio(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 1024


def stratified_sample(speakers: list[Speaker], count: int, seed: int) -> list[Speaker]:
    """Evenly spaced picks from the speakers in order of sex, then region, then chance.

    Each sex, and each region within it, gets its share to within one speaker.
    """
    if len(speakers) <= count:
        return speakers
    order = sorted(speakers, key=lambda each: (each.sex, each.region, stream(seed, "timit", each.name).random()))
    offset = stream(seed, "timit").random()
    return [order[int((pick + offset) * len(order) / count)] for pick in range(count)]
