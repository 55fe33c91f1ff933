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

# Files that often lie beside audio, and are passed over without a note.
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
    """Yield all files below a folder in a fixed order, but not hidden ones, nor those in the folder `skip`.

    A folder that links also lead to is entered once: in its own place, if that is below the root. The links that
    are passed over are counted in `notes`.
    """

    def fail(error: OSError) -> None:
        raise error

    real_root = root.resolve()
    entered = set()
    links_passed_over = []
    for folder, subfolders, names in os.walk(root, followlinks=True, onerror=fail):
        real = Path(folder).resolve()
        relative = Path(folder).relative_to(root)
        is_linked = real != real_root / relative
        if real == skip:
            subfolders.clear()
        elif real in entered or (is_linked and _is_visible_below(real, real_root)):
            links_passed_over.append(relative)
            subfolders.clear()
        else:
            entered.add(real)
            subfolders[:] = sorted(name for name in subfolders if not _is_hidden(name))
            yield from (Path(folder, name) for name in sorted(names) if not _is_hidden(name))
    if notes is not None:
        notes += counted(f"Links to a folder that '{root.name}' has under another name, passed over", links_passed_over)


def audio_below(root: Path, notes: list[str] | None = None) -> list[Path]:
    """List the files that `walk` finds and that are audio by their suffixes."""
    return [path for path in walk(root, notes=notes) if path.suffix.lower() in SUFFIXES]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _is_visible_below(folder: Path, root: Path) -> bool:
    return folder.is_relative_to(root) and not any(map(_is_hidden, folder.relative_to(root).parts))


def folder_recordings(root: Path, notes: list[str], skip: Path | None = None) -> list[Recording]:
    """List the recordings below a folder, and add to `notes` what was passed over.

    Each folder in `root` is a speaker, and each of its subfolders a session. A file in `root` is its own speaker.
    """
    speaker_ids = Ids()
    utterance_ids = Ids()
    recordings = []
    for path in _audio_files(root, notes, skip):
        speaker_name, *below = path.relative_to(root).with_suffix("").parts
        speaker = speaker_ids.of(speaker_name)
        utterance = utterance_ids.of("/".join(below) or speaker_name, scope=speaker)
        session = below[0] if len(below) > 1 else ""
        recordings.append(Recording(f"{speaker}-{utterance}", speaker, path, channel=MIX, session=session))
    return recordings


def _audio_files(root: Path, notes: list[str], skip: Path | None) -> list[Path]:
    """List the distinct audio files below a folder, and add to `notes` what was passed over."""

    def note(reason: str, paths: set[Path]) -> None:
        names = [path.relative_to(root) for path in sorted(paths)]
        notes.extend(counted(f"Files in '{root.name}' that {reason}", names))

    files = list(walk(root, skip, notes))
    audio = [path for path in files if path.suffix.lower() in SUFFIXES]
    distinct = _without_copies(audio, root)
    unknown = {path for path in files if path.suffix.lower() not in HARMLESS} - set(audio)
    note("are not audio by their names, passed over", unknown)
    note("repeat another of their speaker's, counted once", set(audio) - set(distinct))
    return distinct


def _without_copies(paths: list[Path], root: Path) -> list[Path]:
    """Drop a speaker's files that differ only in their suffix, or that have the same bytes."""
    best_format: dict[Path, Path] = {}
    for path in sorted(paths, key=lambda path: SUFFIXES.index(path.suffix.lower())):
        best_format.setdefault(path.with_suffix(""), path)

    # Only files of the same size need to be read and compared. A broken link has no size, and stands alone.
    by_speaker_and_size = defaultdict(list)
    for path in sorted(best_format.values()):
        speaker = path.relative_to(root).parts[0]
        size = path.stat().st_size if path.exists() else path
        by_speaker_and_size[speaker, size].append(path)

    distinct: list[Path] = []
    for group in by_speaker_and_size.values():
        if len(group) == 1:
            distinct += group
        else:
            first_by_contents = {digest(path): path for path in reversed(group)}
            distinct += first_by_contents.values()
    return sorted(distinct)


class Ids:
    """Makes Kaldi ids for names in any script: one word, without the punctuation that sorts before a dash.

    Ids are unique within a scope, such as one speaker's utterances.
    """

    def __init__(self) -> None:
        self._ids: dict[tuple[str, str], str] = {}  # by scope and name
        self._taken: set[tuple[str, str]] = set()  # scopes and ids

    def of(self, name: str, scope: str = "") -> str:
        """Return a name's id, which is the same each time that it is asked for."""
        if (scope, name) not in self._ids:
            self._ids[scope, name] = self.new(name, scope)
        return self._ids[scope, name]

    def new(self, name: str, scope: str = "") -> str:
        """Make an id that has not been given out, by adding a number if need be."""
        composed = unicodedata.normalize("NFC", name)
        printable = "".join(character if character.isprintable() else " " for character in composed)
        stem = re.sub(r"[\s!-\-/:-@\[-^`{-~]+", "_", printable)
        candidate = stem
        number = 1
        while (scope, candidate) in self._taken:
            number += 1
            candidate = f"{stem}_{number}"
        self._taken.add((scope, candidate))
        return candidate
