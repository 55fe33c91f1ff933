"""A manifest in CSV or TSV: a row for each recording or segment, with its file and its speaker."""

import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from bagvox.audio.folders import Ids
from bagvox.audio.sources import MIX
from bagvox.corpus import Corpus, Recording, Request
from bagvox.corpus.own import own_corpus
from bagvox.errors import counted, require
from bagvox.kaldi.datadir import SEXES
from bagvox.seeds import stream
from bagvox.trials.manifest import Entry, find_manifest, read_manifest

FORMS: Final = ("NFC", "NFD")  # macOS writes the accents of a file's name in the second


@dataclass(frozen=True)
class CsvOptions:
    max_speakers: int

    def __post_init__(self) -> None:
        require(self.max_speakers >= 2, "max-speakers must be at least 2")


def prepare(request: Request) -> Corpus:
    options, manifest = request.options(CsvOptions), request.corpus_file or find_manifest(request.directory)
    entries = read_manifest(manifest, request.problems, request.notes)
    request.problems.raise_if_any()

    people = sorted({each.speaker for each in entries})
    if not request.paths["trials"] and len(people) > options.max_speakers:
        drawn = sorted(people, key=lambda name: stream(request.seed, "csv", name).random())
        kept, what = set(drawn[: options.max_speakers]), f"Speakers beyond --csv.max-speakers={options.max_speakers}"
        request.notes += counted(f"{what}, passed over at random", sorted(set(people) - kept))
        entries = [each for each in entries if each.speaker in kept]
    request.notes += counted("Speakers whose names are nearly the same, taken for different people", _alike(people))

    speakers, utterances, sexes = Ids(), Ids(), _sexes(entries, request.notes)
    recordings, ids = [], dict[str, str]()
    # In order, so that ids do not depend on the order of the rows.
    for entry, path in sorted(_located(entries, manifest, request).items()):
        speaker, span = speakers.of(entry.speaker), f"/{round(1000 * entry.start):08}" if entry.is_segment else ""
        stem = os.path.splitext(os.path.relpath(path, manifest.parent))[0]  # noqa: PTH122 - it keeps the folders
        name = f"{speaker}-{utterances.new(stem + span, speaker)}"
        extent = {"seconds": entry.end - entry.start, "start": entry.start}
        recordings.append(Recording(name, speaker, path, sexes.get(entry.speaker), None, MIX, entry.session, **extent))
        ids |= {entry.speaker: speaker} | ({} if entry.is_segment else {entry.file: name})
    request.problems.raise_if_any()
    return own_corpus(request, f"The recordings in '{manifest.name}'", recordings, ids)


def _located(entries: list[Entry], manifest: Path, request: Request) -> dict[Entry, Path]:
    """Each entry's file, without the rows that repeat another. Common Voice keeps its files in `clips`."""
    firsts: dict[tuple[Path, float, float], Entry] = {}
    missing, repeats = [], []
    for entry in entries:
        spellings = (entry.file, entry.file.replace("\\", "/"), *(unicodedata.normalize(f, entry.file) for f in FORMS))
        places = (folder / name for name in spellings for folder in (manifest.parent, manifest.parent / "clips"))
        if not (path := next(filter(os.path.isfile, places), None)):
            missing.append(entry)
        elif (first := firsts.setdefault((Path(os.path.normpath(path)), entry.start, entry.end), entry)) is entry:
            continue
        elif first.speaker == entry.speaker:
            repeats.append(entry.line)
        else:
            fault = f"{entry.file} is given to {first.speaker} on line {first.line}, and to {entry.speaker} here"
            request.problems.add(manifest, entry.line, f"{fault}; keep one, or give each a start and an end")
    for entry in missing if firsts else missing[:1]:
        fault = f"there is no file {entry.file}" + ("" if firsts else ", nor any other of this list")
        request.problems.add(manifest, entry.line, f"{fault}; a relative path starts at {manifest.parent}")
    request.notes += counted("Lines of the manifest that repeat another, counted once", repeats)
    return {entry: path for (path, _, _), entry in firsts.items()}


def _sexes(entries: list[Entry], notes: list[str]) -> dict[str, str]:
    said = defaultdict(set)
    for entry in (each for each in entries if each.sex):
        said[entry.speaker].add(SEXES.get(entry.sex.lower(), entry.sex))
    known = {speaker: min(words) for speaker, words in said.items() if words in ({"m"}, {"f"})}
    unclear = [f"{speaker} ({' and '.join(sorted(said[speaker]))})" for speaker in sorted(said.keys() - known.keys())]
    notes += counted("Speakers whose sex is not given as just male or just female, taken as unknown", unclear)
    return known


def _alike(names: list[str]) -> list[str]:
    """Those that differ only in case, punctuation or leading zeros, as a slip or a spreadsheet makes them."""
    groups = defaultdict(list)
    for name in names:
        groups[re.sub(r"[\s._-]|^0+", "", name.casefold())].append(name)
    return [" and ".join(group) for group in groups.values() if group[1:]]
