"""What the readers of all SRE years share: the settings, and finding files wherever a site has put them."""

import fnmatch
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from bagvox.audio.folders import walk
from bagvox.corpus import Recording
from bagvox.errors import Problems, counted, require
from bagvox.files import digest

AUDIO = re.compile(r"\.(sph|wav|flac)$", re.IGNORECASE)
# The discs of 2000 for other tasks: two-speaker tests, segmentation, and Spanish.
OTHER_TASKS = re.compile(r"sid00(e2|sg|ah)", re.IGNORECASE)


@dataclass(frozen=True)
class SreOptions:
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
    years: str
    enroll: list[Recording] = field(default_factory=list)
    test: list[Recording] = field(default_factory=list)
    trials: dict[tuple[str, str], bool | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def base_name(name: str) -> str:
    """A segment's name without its folder and suffix, in lower case."""
    return AUDIO.sub("", name.rpartition("/")[2]).lower()


class Discs:
    def __init__(self, root: Path, problems: Problems, notes: list[str], skip: Path | None) -> None:
        self.root, self.problems = root, problems
        self._lists, self._audio = [], defaultdict(list)
        others = []
        for path in walk(root, skip, notes):
            if OTHER_TASKS.search(str(path.relative_to(root))):
                others.append(path.relative_to(root))
            elif AUDIO.search(path.name):
                self._audio[base_name(path.name)].append(path)
            else:
                self._lists.append(path)
        notes += counted("Files of other tasks, passed over", others)
        notes += counted(
            "Recordings that are there more than once, counted once", [n for n, own in self._audio.items() if own[1:]]
        )

    def named(self, patterns: str) -> list[Path]:
        """The files that match the first of these space-separated patterns to match any, in either letter case."""
        found = (
            [p for p in self._lists if fnmatch.fnmatchcase(p.name.lower(), each)] for each in patterns.lower().split()
        )
        return next(filter(None, found), [])

    def has(self, name: str) -> bool:
        return name in self._audio

    def audio(self, name: str, listed_in: Path, line: int) -> Path | None:
        """The audio file with this base name. Of a SPHERE file and its conversions, the SPHERE is taken."""
        paths = self._audio.get(name, [])
        paths = [path for path in paths if path.suffix.lower() == ".sph"] or paths
        if not paths:
            self.problems.add(listed_in, line, f"there is no {name}.sph under {self.root}; copy or link its disc there")
        elif len(paths) > 1 and len(set(map(digest, paths))) > 1:
            self.problems.add(
                listed_in, line, f"{paths[0]} and {paths[1]} differ; keep just this evaluation's discs there"
            )
        else:
            return paths[0]
        return None

    def sex(self, path: Path) -> str | None:
        """From a folder such as `female` or `males`."""
        folders = (re.fullmatch("(f|m)(?:em)?ales?", part.lower()) for part in path.relative_to(self.root).parts)
        return next((match[1] for match in folders if match), None)
