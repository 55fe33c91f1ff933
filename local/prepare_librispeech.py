"""LibriSpeech, with trials across chapters: a model is one reader in one chapter, tested on other chapters."""

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import soundfile

from bagvox.audio.folders import walk
from bagvox.audio.suffixes import SUFFIXES
from bagvox.corpus import Corpus, Recording, Request, data_dir
from bagvox.errors import BagvoxError, counted, require
from bagvox.files import read_lines
from bagvox.trials.trial_list import make_trials

FILE = re.compile(r"(\d+)-(\d+)-\d+\.(?:flac|wav|opus|ogg)")
Chapters = dict[tuple[str, str], dict[str, Path]]  # by (reader, chapter), then by utterance


@dataclass(frozen=True)
class LibrispeechOptions:
    evaluate: str
    enroll_seconds: float
    test_seconds: float
    tests_per_chapter: int
    background_utterances: int

    def __post_init__(self) -> None:
        require(min(self.enroll_seconds, self.test_seconds) > 0, "enroll-seconds and test-seconds must be positive")
        require(self.tests_per_chapter >= 1, "tests-per-chapter must be at least 1")
        require(self.background_utterances >= 1, "background-utterances must be at least 1")


def prepare(request: Request) -> Corpus:
    options, root = request.options(LibrispeechOptions), request.directory
    parts, sexes = find_parts(root, request.notes)
    preferred = sorted(parts, key=lambda part: (part != "dev-clean", not part.startswith(("dev", "test")), part))
    if not parts or (part := options.evaluate or preferred[0]) not in parts:
        raise BagvoxError(
            f"{root} has no files such as {options.evaluate or 'dev-clean'}/84/121123/84-121123-0000.flac"
        )
    chapters = parts.pop(part)

    enrolled, tested = [], []
    for (reader, chapter), files in chapters.items():
        paths, sex = list(files.values()), sexes.get(reader)
        starts = list(itertools.accumulate(map(seconds, paths), initial=0.0))
        if starts[-1] >= options.enroll_seconds / 2:
            chosen = [path for path, start in zip(paths, starts, strict=False) if start < options.enroll_seconds]
            enrolled += [Recording(path.stem, f"{reader}-{chapter}", path, sex, reader) for path in chosen]
        lasts = [path for path in paths if seconds(path) >= options.test_seconds][-options.tests_per_chapter :]
        tested += [
            Recording(p.stem, f"{reader}-{chapter}", p, sex, reader, seconds=options.test_seconds) for p in lasts
        ]
    models = {each.speaker: each for each in enrolled}
    brief = [name for name in map("-".join, chapters) if name not in models]
    request.notes += counted("Chapters that are too short to be enrolled", brief)
    trials = make_trials(
        (name, test.name, model.person == test.person)
        for name, model in sorted(models.items())
        for test in tested
        if test.speaker != name and test.sex == model.sex
    )

    outside = request.background()
    background = outside or data_dir(other_readers(parts, chapters, sexes, options.background_utterances))
    if not outside and not background.utt2spk:
        raise BagvoxError(f"{root} has no readers but those of {part}; add another part, or give --background-dir")
    note = (
        f"This protocol is bagvox's own. A model is one reader in one chapter, enrolled on about "
        f"{options.enroll_seconds:g} s. It meets {options.test_seconds:g} s tests from all other chapters"
        f"{' by readers of its sex' if sexes else ''}. The background is "
        f"{'--background-dir' if outside else ', '.join(parts)}."
    )
    description = f"LibriSpeech {part}, across chapters (Panayotov, Chen, Povey and Khudanpur, 2015)"
    return Corpus(description, background, data_dir(enrolled), data_dir(tested, anonymous=True), trials, [note])


def find_parts(root: Path, notes: list[str]) -> tuple[dict[str, Chapters], dict[str, str]]:
    """The chapters of each part, and the readers' sexes if there is a SPEAKERS.TXT."""
    parts: dict[str, Chapters] = defaultdict(lambda: defaultdict(dict))
    sexes: dict[str, str] = {}
    twins, others = [], []
    for path in [*root.parent.glob("SPEAKERS.TXT"), *walk(root, notes=notes)]:
        if match := FILE.fullmatch(path.name):
            if parts[path.parent.parent.parent.name][match[1], match[2]].setdefault(path.stem, path) != path:
                twins.append(path.name)
        elif path.suffix.lower() in SUFFIXES:
            others.append(path.name)
        elif path.name == "SPEAKERS.TXT":
            rows = (re.match(r"(\d+)\s*\|\s*([mf])\s*\|", line.lower()) for _, line in read_lines(path))
            sexes |= {row[1]: row[2] for row in rows if row}
    notes += counted("Twins of another file in another format, counted once", twins)
    notes += counted("Audio files that are not named as LibriSpeech's are, passed over", others)
    return dict(parts), sexes


def other_readers(
    parts: dict[str, Chapters], evaluated: Chapters, sexes: dict[str, str], limit: int
) -> list[Recording]:
    """Up to `limit` utterances, taken from each reader in turn."""
    taken = {reader for reader, _ in evaluated}
    readers: dict[str, dict[str, Recording]] = defaultdict(dict)
    for (reader, _), files in (item for chapters in parts.values() for item in chapters.items()):
        if reader not in taken:
            readers[reader] |= {name: Recording(name, reader, path, sexes.get(reader)) for name, path in files.items()}
    turns = itertools.zip_longest(*(recordings.values() for recordings in readers.values()))
    return [each for turn in turns for each in turn if each][:limit]


@cache
def seconds(path: Path) -> float:
    try:
        return float(soundfile.info(path).duration)
    except soundfile.LibsndfileError as error:
        raise BagvoxError(
            f"{path}: not readable as audio ({error.error_string}); unpack it again, or remove it"
        ) from None
