"""What the readers of all SRE years share: the settings, and finding files wherever a site has put them."""

import fnmatch
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bagvox.audio.folders import walk
from bagvox.corpus import Recording
from bagvox.errors import Problems, counted, require
from bagvox.files import digest

AUDIO = re.compile(r"\.(sph|wav|flac)$", re.IGNORECASE)
# The discs of 2000 for other tasks: two-speaker tests, segmentation, and Spanish.
OTHER_TASKS = re.compile(r"sid00(e2|sg|ah)", re.IGNORECASE)


@dataclass(frozen=True)
class SreOptions:
    """The section `sre` of the settings."""

    index: str
    train: str
    segment_column: int
    first_model_column: int
    key_segment_column: int
    key_speaker_column: int
    condition: int

    def __post_init__(self) -> None:
        require(
            1 <= self.segment_column < self.first_model_column, "segment-column must come before first-model-column"
        )
        require(
            min(self.key_segment_column, self.key_speaker_column) >= 1,
            "key-segment-column and key-speaker-column start at 1",
        )
        require(self.condition >= 0, "condition must not be negative")


@dataclass
class Lists:
    """What the lists of one evaluation say."""

    years: str  # whose layout they have
    enroll: list[Recording] = field(default_factory=list)
    test: list[Recording] = field(default_factory=list)
    trials: dict[tuple[str, str], bool | None] = field(default_factory=dict)  # each model and test, with its label
    notes: list[str] = field(default_factory=list)


class Place(NamedTuple):
    """The line of a list that names a recording, for messages."""

    file: Path
    line: int


def base_name(name: str) -> str:
    """A segment's name without its folder and suffix, in lower case."""
    return AUDIO.sub("", name.rpartition("/")[2]).lower()


class Discs:
    """The files of an evaluation's discs, found by name at any depth below one folder."""

    def __init__(self, root: Path, problems: Problems, notes: list[str], skip: Path | None) -> None:
        self.root = root
        self.problems = problems
        self._lists: list[Path] = []
        self._audio: dict[str, list[Path]] = defaultdict(list)  # by base name
        of_other_tasks = []
        for path in walk(root, skip, notes):
            relative_path = path.relative_to(root)
            if OTHER_TASKS.search(str(relative_path)):
                of_other_tasks.append(relative_path)
            elif AUDIO.search(path.name):
                self._audio[base_name(path.name)].append(path)
            else:
                self._lists.append(path)
        repeated = [name for name, paths in self._audio.items() if len(paths) > 1]
        notes += counted("Files of other tasks, passed over", of_other_tasks)
        notes += counted("Recordings that are there more than once, counted once", repeated)

    def files_named(self, patterns: str) -> list[Path]:
        """Return the files that match the first of these space-separated patterns to match any, in either case."""
        for pattern in patterns.lower().split():
            paths = [path for path in self._lists if fnmatch.fnmatchcase(path.name.lower(), pattern)]
            if paths:
                return paths
        return []

    def has_audio(self, name: str) -> bool:
        return name in self._audio

    def audio(self, name: str, place: Place) -> Path | None:
        """Find the audio file with this base name, or report a fault at `place`.

        Of a SPHERE file and its conversions, the SPHERE is taken.
        """
        paths = self._audio.get(name, [])
        paths = [path for path in paths if path.suffix.lower() == ".sph"] or paths
        if not paths:
            fault = f"there is no {name}.sph under {self.root}; copy or link its disc there"
        elif len(paths) > 1 and len(set(map(digest, paths))) > 1:
            fault = f"{paths[0]} and {paths[1]} differ; keep just this evaluation's discs there"
        else:
            return paths[0]
        self.problems.add(place.file, place.line, fault)
        return None

    def sex(self, path: Path) -> str | None:
        """Return "f" or "m" if the file is in a folder such as `female` or `males`."""
        for folder in path.relative_to(self.root).parts:
            match = re.fullmatch("(f|m)(?:em)?ales?", folder.lower())
            if match:
                return match[1]
        return None
