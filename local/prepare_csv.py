"""A manifest in CSV or TSV: a row for each recording or segment, with its file and its speaker."""

import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from bagvox.audio.folders import Ids
from bagvox.audio.sources import MIX
from bagvox.corpus import Corpus, Recording, Request
from bagvox.corpus.user_corpus import user_corpus
from bagvox.errors import counted, require
from bagvox.kaldi.datadir import SEXES
from bagvox.seeds import stream
from bagvox.trials.manifest import Entry, find_manifest, read_manifest


@dataclass(frozen=True)
class CsvOptions:
    """The section `csv` of the settings."""

    max_speakers: int

    def __post_init__(self) -> None:
        require(self.max_speakers >= 2, "max-speakers must be at least 2")


def prepare(request: Request) -> Corpus:
    options = request.options(CsvOptions)
    manifest = request.corpus_file or find_manifest(request.directory)
    entries = read_manifest(manifest, request.problems, request.notes)
    request.problems.raise_if_any()

    names = sorted({entry.speaker for entry in entries})
    if not request.paths["trials"] and len(names) > options.max_speakers:
        kept = _draw_speakers(names, options.max_speakers, request)
        entries = [entry for entry in entries if entry.speaker in kept]
    request.notes += counted("Speakers whose names are nearly the same, taken for different people", _alike(names))
    sexes = _sexes(entries, request.notes)
    paths = _locate_files(entries, manifest, request)

    speaker_ids = Ids()
    utterance_ids = Ids()
    recordings = []
    ids = {}
    for entry, path in sorted(paths.items()):  # sorted, so that ids do not depend on the order of the rows
        speaker = speaker_ids.of(entry.speaker)
        utterance = f"{speaker}-{utterance_ids.new(_utterance_name(entry, path, manifest), speaker)}"
        recording = Recording(
            utterance,
            speaker,
            path,
            sex=sexes.get(entry.speaker),
            channel=MIX,
            session=entry.session,
            seconds=entry.end - entry.start,
            start=entry.start,
        )
        recordings.append(recording)
        ids[entry.speaker] = speaker
        if not entry.is_segment:
            ids[entry.file] = utterance
    request.problems.raise_if_any()
    return user_corpus(request, f"The recordings in '{manifest.name}'", recordings, ids)


def _draw_speakers(names: list[str], count: int, request: Request) -> set[str]:
    """Choose this many of the speakers at random, and note who is passed over."""
    shuffled = sorted(names, key=lambda name: stream(request.seed, "csv", name).random())
    passed_over = sorted(shuffled[count:])
    request.notes += counted(f"Speakers beyond --csv.max-speakers={count}, passed over at random", passed_over)
    return set(shuffled[:count])


def _utterance_name(entry: Entry, path: Path, manifest: Path) -> str:
    """Name an utterance after its file's path from the manifest, and a segment also after its start in ms."""
    stem, _ = os.path.splitext(os.path.relpath(path, manifest.parent))  # noqa: PTH122 - it keeps the folders
    if entry.is_segment:
        return f"{stem}/{round(1000 * entry.start):08}"
    return stem


def _locate_files(entries: list[Entry], manifest: Path, request: Request) -> dict[Entry, Path]:
    """Find each entry's file. Rows that repeat another are left out, and missing files are reported."""
    first_entries: dict[tuple[Path, float, float], Entry] = {}  # by file, start and end
    missing = []
    repeated_lines = []
    for entry in entries:
        path = _find_file(entry.file, manifest.parent)
        if not path:
            missing.append(entry)
            continue
        first = first_entries.setdefault((path, entry.start, entry.end), entry)
        if first is entry:
            continue
        if first.speaker == entry.speaker:
            repeated_lines.append(entry.line)
        else:
            fault = f"{entry.file} is given to {first.speaker} on line {first.line}, and to {entry.speaker} here"
            request.problems.add(manifest, entry.line, f"{fault}; keep one, or give each a start and an end")

    hint = f"a relative path starts at {manifest.parent}"
    for entry in missing:
        if not first_entries:
            message = f"there is no file {entry.file}, nor any other of this list; {hint}"
            request.problems.add(manifest, entry.line, message)
            break
        request.problems.add(manifest, entry.line, f"there is no file {entry.file}; {hint}")
    request.notes += counted("Lines of the manifest that repeat another, counted once", repeated_lines)
    return {entry: path for (path, _, _), entry in first_entries.items()}


def _find_file(name: str, folder: Path) -> Path | None:
    """Look for a file under the spellings of Windows and macOS too, and in `clips`, where Common Voice keeps it."""
    spellings = (
        name,
        name.replace("\\", "/"),
        unicodedata.normalize("NFC", name),
        unicodedata.normalize("NFD", name),  # as macOS writes the accents of a file's name
    )
    for spelling in spellings:
        for place in (folder, folder / "clips"):
            path = place / spelling
            if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for a name that is too long
                return Path(os.path.normpath(path))
    return None


def _sexes(entries: list[Entry], notes: list[str]) -> dict[str, str]:
    """Return "m" or "f" for each speaker whose rows agree on one of those."""
    stated = defaultdict(set)
    for entry in entries:
        if entry.sex:
            stated[entry.speaker].add(SEXES.get(entry.sex.lower(), entry.sex))
    sexes = {}
    unclear = []
    for speaker in sorted(stated):
        words = sorted(stated[speaker])
        if words in (["m"], ["f"]):
            sexes[speaker] = words[0]
        else:
            unclear.append(f"{speaker} ({' and '.join(words)})")
    notes += counted("Speakers whose sex is not given as just male or just female, taken as unknown", unclear)
    return sexes


def _alike(names: list[str]) -> list[str]:
    """List the names that differ only in case, punctuation or leading zeros, as a slip or a spreadsheet makes them."""
    groups = defaultdict(list)
    for name in names:
        simplified = re.sub(r"[\s._-]|^0+", "", name.casefold())
        groups[simplified].append(name)
    return [" and ".join(group) for group in groups.values() if len(group) > 1]
