"""Finding audio in folders that people have laid out themselves."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from bagvox.corpus.protocol import Recording
from bagvox.files import digest
from bagvox.io.sources import MIX

# In order of preference, where one recording is there in several formats.
READABLE = ".wav .flac .sph .nist .wave .w64 .rf64 .aiff .aif .aifc .au .snd .caf .voc .ogg .oga .opus .mp3"
SUFFIXES = READABLE.split()
HARMLESS = {".txt", ".md", ".json", ".csv", ".tsv", ".phn", ".wrd", ".textgrid", ".lab", ".ini", ".db", ".pdf", ""}


def walk(root: Path, skip: Path | None = None) -> Iterator[Path]:
    """All files below a folder in a fixed order, but not hidden ones. Linked folders are entered once."""

    def fail(error: OSError) -> None:
        raise error

    seen = {skip}
    for folder, subfolders, names in os.walk(root, followlinks=True, onerror=fail):
        if (real := Path(folder).resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name != "__MACOSX")
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def folder_recordings(root: Path, notes: list[str], skip: Path | None = None) -> list[Recording]:
    """Each folder in `root` is a speaker, and each of its subfolders a session. A file in `root` is its own speaker."""
    files = list(walk(root, skip))
    others = Counter(path.suffix.lower() for path in files if path.suffix.lower() not in {*SUFFIXES, *HARMLESS})
    if others:
        kinds = ", ".join(f"{count} {suffix}" for suffix, count in others.most_common(8))
        notes.append(f"Files in '{root.name}' that are not readable audio by their names were passed over: {kinds}.")
    audio = [path for path in files if path.suffix.lower() in SUFFIXES]
    distinct = _without_copies(audio, root)
    if copies := len(audio) - len(distinct):
        notes.append(f"Files in '{root.name}' that repeat another of their speaker's, and are counted once: {copies}.")

    speakers, utterances, recordings = _Ids(), _Ids(), []
    for path in distinct:
        top, *below = path.relative_to(root).with_suffix("").parts
        speaker = speakers.of(top)
        name = f"{speaker}-{utterances.of('/'.join(below) or top, speaker)}"
        recordings.append(Recording(name, speaker, path, channel=MIX, session=below[0] if len(below) > 1 else ""))
    return recordings


def _without_copies(paths: list[Path], root: Path) -> list[Path]:
    """Drop a speaker's files that differ only in their suffix, or that have the same bytes."""
    by_stem: dict[Path, Path] = {}
    for path in sorted(paths, key=lambda path: SUFFIXES.index(path.suffix.lower())):
        by_stem.setdefault(path.with_suffix(""), path)
    by_size = defaultdict(list)
    for path in sorted(by_stem.values()):
        by_size[path.relative_to(root).parts[0], path.stat().st_size if path.exists() else path].append(path)
    groups = ({digest(p): p for p in reversed(group)}.values() if group[1:] else group for group in by_size.values())
    return sorted(path for group in groups for path in group)


class _Ids:
    """Kaldi ids for names in any script: one word, without the punctuation that sorts before a dash."""

    def __init__(self) -> None:
        self._ids: dict[tuple[str, str], str] = {}
        self._taken: set[tuple[str, str]] = set()

    def of(self, name: str, scope: str = "") -> str:
        if (scope, name) not in self._ids:
            printable = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", name))
            plain = candidate = re.sub(r"[\s!-\-/:-@\[-^`{-~]+", "_", printable)
            number = 1
            while (scope, candidate) in self._taken:
                candidate = f"{plain}_{(number := number + 1)}"
            self._taken.add((scope, candidate))
            self._ids[scope, name] = candidate
        return self._ids[scope, name]
