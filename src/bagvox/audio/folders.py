"""Finding audio in folders that people have laid out themselves."""

import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bagvox.audio.sources import MIX
from bagvox.audio.suffixes import SUFFIXES
from bagvox.errors import counted
from bagvox.files import digest

HARMLESS = {".txt", ".md", ".json", ".csv", ".tsv", ".phn", ".wrd", ".textgrid", ".lab", ".ini", ".db", ".pdf"}


@dataclass(frozen=True)
class Recording:
    """An audio file that holds one utterance, or a part of one that does."""

    name: str  # unique; Kaldi's scripts want it to start with the speaker and a dash
    speaker: str
    path: Path
    sex: str | None = None  # "m" or "f", or spelt out
    person: str | None = None  # if one person can be several speakers
    channel: int | None = None  # from 1; 0 mixes them all
    session: str = ""
    seconds: float = math.inf  # use only this much, from `start`
    start: float = 0


def walk(root: Path, skip: Path | None = None, notes: list[str] | None = None) -> Iterator[Path]:
    """All files below a folder in a fixed order, but not hidden ones.

    A folder that links also lead to is entered once: in its own place, if that is below the root.
    """

    def fail(error: OSError) -> None:
        raise error

    seen, again, top = set(), [], root.resolve()
    for folder, subfolders, names in os.walk(root, followlinks=True, onerror=fail):
        real, below = Path(folder).resolve(), Path(folder).relative_to(root)
        elsewhere = real != top / below and real.is_relative_to(top) and not _hidden(*real.relative_to(top).parts)
        if real == skip or real in seen or elsewhere:
            if real != skip:
                again.append(below)
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not _hidden(name))
        yield from (Path(folder, name) for name in sorted(names) if not _hidden(name))
    if notes is not None:
        notes += counted(f"Links to a folder that '{root.name}' has under another name, passed over", again)


def _hidden(*names: str) -> bool:
    return any(name.startswith(".") or name == "__MACOSX" for name in names)


def folder_recordings(root: Path, notes: list[str], skip: Path | None = None) -> list[Recording]:
    """Each folder in `root` is a speaker, and each of its subfolders a session. A file in `root` is its own speaker."""
    files = list(walk(root, skip, notes))
    audio = [path for path in files if path.suffix.lower() in SUFFIXES]
    distinct = _without_copies(audio, root)
    strange = {path for path in files if path.suffix.lower() not in HARMLESS} - set(audio)
    for kind, paths in (
        ("are not audio by their names, passed over", strange),
        ("repeat another of their speaker's, counted once", set(audio) - set(distinct)),
    ):
        notes += counted(f"Files in '{root.name}' that {kind}", [path.relative_to(root) for path in sorted(paths)])

    speakers, utterances, recordings = Ids(), Ids(), []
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
    distinct: list[Path] = []
    for group in by_size.values():
        distinct += {digest(path): path for path in reversed(group)}.values() if len(group) > 1 else group
    return sorted(distinct)


class Ids:
    """Kaldi ids for names in any script: one word, without the punctuation that sorts before a dash."""

    def __init__(self) -> None:
        self._ids: dict[tuple[str, str], str] = {}
        self._taken: set[tuple[str, str]] = set()

    def of(self, name: str, scope: str = "") -> str:
        """The same for the same name."""
        if (scope, name) not in self._ids:
            self._ids[scope, name] = self.new(name, scope)
        return self._ids[scope, name]

    def new(self, name: str, scope: str = "") -> str:
        printable = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", name))
        plain = candidate = re.sub(r"[\s!-\-/:-@\[-^`{-~]+", "_", printable)
        number = 1
        while (scope, candidate) in self._taken:
            candidate = f"{plain}_{(number := number + 1)}"
        self._taken.add((scope, candidate))
        return candidate
