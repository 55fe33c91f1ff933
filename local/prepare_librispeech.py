"""LibriSpeech, with trials across chapters: a model is one reader in one chapter, tested on other chapters."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import soundfile

from bagvox.audio.folders import walk
from bagvox.audio.suffixes import SUFFIXES
from bagvox.corpus import Corpus, Recording, Request, data_dir
from bagvox.errors import BagvoxError, counted, require
from bagvox.files import read_lines
from bagvox.trials.trial_list import make_trials

FILE = re.compile(r"(?P<reader>\d+)-(?P<chapter>\d+)-\d+\.(?:flac|wav|opus|ogg)")
SPEAKER_LINE = re.compile(r"(?P<reader>\d+)\s*\|\s*(?P<sex>[mf])\s*\|")  # of SPEAKERS.TXT, in lower case


@dataclass(frozen=True)
class LibrispeechOptions:
    """The section `librispeech` of the settings."""

    evaluate: str
    enroll_seconds: float
    test_seconds: float
    tests_per_chapter: int
    background_utterances: int

    def __post_init__(self) -> None:
        require(min(self.enroll_seconds, self.test_seconds) > 0, "enroll-seconds and test-seconds must be positive")
        require(self.tests_per_chapter >= 1, "tests-per-chapter must be at least 1")
        require(self.background_utterances >= 1, "background-utterances must be at least 1")


class Chapter(NamedTuple):
    """One chapter of a book as one reader read it. It stands for a session."""

    reader: str
    number: str

    @property
    def speaker(self) -> str:
        """The id of the reader in this chapter."""
        return f"{self.reader}-{self.number}"


type Chapters = dict[Chapter, dict[str, Path]]  # each chapter's files, by utterance


def prepare(request: Request) -> Corpus:
    options = request.options(LibrispeechOptions)
    root = request.directory
    parts, sexes = find_parts(root, request.notes)
    part = options.evaluate or _default_part(parts)
    if part not in parts:
        raise BagvoxError(f"{root} has no files such as {part}/84/121123/84-121123-0000.flac")
    chapters = parts.pop(part)

    enrolled = []
    tested = []
    too_short = []
    for chapter, files in chapters.items():
        paths = list(files.values())
        sex = sexes.get(chapter.reader)
        enrolment = _enrolment_files(paths, options.enroll_seconds)
        if not enrolment:
            too_short.append(chapter.speaker)
        for path in enrolment:
            enrolled.append(Recording(path.stem, chapter.speaker, path, sex, chapter.reader))
        long_enough = [path for path in paths if duration(path) >= options.test_seconds]
        for path in long_enough[-options.tests_per_chapter :]:
            tested.append(
                Recording(path.stem, chapter.speaker, path, sex, chapter.reader, seconds=options.test_seconds)
            )
    request.notes += counted("Chapters that are too short to be enrolled", too_short)
    trials = make_trials(_trials_across_chapters(enrolled, tested))

    background = request.background()
    background_name = "--background-dir"
    if not background:
        background = data_dir(_other_readers(parts, chapters, sexes, options.background_utterances))
        background_name = ", ".join(parts)
        if not background.utt2spk:
            raise BagvoxError(f"{root} has no readers but those of {part}; add another part, or give --background-dir")
    note = (
        f"This protocol is bagvox's own. A model is one reader in one chapter, enrolled on about "
        f"{options.enroll_seconds:g} s. It meets {options.test_seconds:g} s tests from all other chapters"
        f"{' by readers of its sex' if sexes else ''}. The background is {background_name}."
    )
    description = f"LibriSpeech {part}, across chapters (Panayotov, Chen, Povey and Khudanpur, 2015)"
    return Corpus(description, background, data_dir(enrolled), data_dir(tested, anonymous=True), trials, [note])


def find_parts(root: Path, notes: list[str]) -> tuple[dict[str, Chapters], dict[str, str]]:
    """Return the chapters of each part, such as dev-clean, and the readers' sexes if there is a SPEAKERS.TXT."""
    parts: dict[str, Chapters] = defaultdict(lambda: defaultdict(dict))
    sexes: dict[str, str] = {}
    twins = []
    misnamed = []
    for path in [*root.parent.glob("SPEAKERS.TXT"), *walk(root, notes=notes)]:
        match = FILE.fullmatch(path.name)
        if match:
            part = path.parent.parent.parent.name
            files = parts[part][Chapter(match["reader"], match["chapter"])]
            if files.setdefault(path.stem, path) != path:
                twins.append(path.name)
        elif path.suffix.lower() in SUFFIXES:
            misnamed.append(path.name)
        elif path.name == "SPEAKERS.TXT":
            sexes |= _read_sexes(path)
    notes += counted("Twins of another file in another format, counted once", twins)
    notes += counted("Audio files that are not named as LibriSpeech's are, passed over", misnamed)
    return dict(parts), sexes


@cache
def duration(path: Path) -> float:
    """The length of an audio file in seconds, from its header."""
    try:
        return float(soundfile.info(path).duration)
    except soundfile.LibsndfileError as error:
        raise BagvoxError(
            f"{path}: not readable as audio ({error.error_string}); unpack it again, or remove it"
        ) from None


def _read_sexes(path: Path) -> dict[str, str]:
    sexes = {}
    for _, line in read_lines(path):
        match = SPEAKER_LINE.match(line.lower())
        if match:
            sexes[match["reader"]] = match["sex"]
    return sexes


def _default_part(parts: Collection[str]) -> str:
    """Prefer dev-clean, then another part for development or tests, then any."""
    if "dev-clean" in parts or not parts:
        return "dev-clean"
    held_out = [part for part in parts if part.startswith(("dev", "test"))]
    return min(held_out or parts)


def _enrolment_files(paths: list[Path], wanted_seconds: float) -> list[Path]:
    """Take a chapter's first files until they last long enough. A chapter of less than half that time gives none."""
    chosen = []
    elapsed = 0.0
    for path in paths:
        if elapsed < wanted_seconds:
            chosen.append(path)
        elapsed += duration(path)
    return chosen if elapsed >= wanted_seconds / 2 else []


def _trials_across_chapters(enrolled: list[Recording], tested: list[Recording]) -> Iterator[tuple[str, str, bool]]:
    """Pair each model with the tests of its sex from all other chapters."""
    models = {recording.speaker: recording for recording in enrolled}
    for name, model in sorted(models.items()):
        for test in tested:
            if test.speaker != name and test.sex == model.sex:
                yield name, test.name, model.person == test.person


def _other_readers(
    parts: dict[str, Chapters], evaluated: Chapters, sexes: dict[str, str], limit: int
) -> list[Recording]:
    """Take up to `limit` utterances of the readers who are not evaluated, one from each reader in turn."""
    evaluated_readers = {chapter.reader for chapter in evaluated}
    files_by_reader: dict[str, dict[str, Path]] = defaultdict(dict)
    for chapters in parts.values():
        for chapter, files in chapters.items():
            if chapter.reader not in evaluated_readers:
                files_by_reader[chapter.reader] |= files
    queues = []
    for reader, files in files_by_reader.items():
        queues.append([Recording(name, reader, path, sexes.get(reader)) for name, path in files.items()])
    recordings = []
    for turn in itertools.zip_longest(*queues):
        recordings += [recording for recording in turn if recording]
    return recordings[:limit]
