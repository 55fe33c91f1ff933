"""What is wrong with the labels of some recordings that have been heard."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats
from bagvox.recogniser.audit.labels import find_contradictions
from bagvox.recogniser.model import Model
from bagvox.recogniser.voiceprint import Voiceprint
from bagvox.talkers.replays import Outline, share_a_passage

NEIGHBOURS = 2  # of each file, the likest so many are searched for a copy of it
LENIENT_RATE = 5  # percent of false accepts


class LabelledFile(NamedTuple):
    file: str
    folder: str
    voiceprint: Voiceprint
    outline: Outline | None


class Misfiled(NamedTuple):
    file: str
    belongs_to: str  # a folder


class Crowded(NamedTuple):
    file: str
    talkers: int


class Unusable(NamedTuple):
    file: str
    error: str


@dataclass(frozen=True)
class Audit:
    """What `audit` found. Folders go by their names, and files by their paths."""

    files: int  # that were looked at
    folders: int
    same_person: list[tuple[str, str]]  # pairs of folders
    misfiled: list[Misfiled]
    unlike_their_folder: list[str]  # files that match no other folder either
    same_recording: list[tuple[str, str]]  # pairs of files
    several_talkers: list[Crowded] = field(default_factory=list)
    unusable: list[Unusable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_clean(self) -> bool:
        """Whether nothing was found."""
        of_labels = [self.same_person, self.misfiled, self.unlike_their_folder]
        return not any([*of_labels, self.same_recording, self.several_talkers, self.unusable])


def examine(model: Model, files: Sequence[LabelledFile]) -> Audit:
    """Compare every file with every other. Each has one talker."""
    folders = sorted({file.folder for file in files})
    if len(files) < 2:
        return Audit(len(files), len(folders), [], [], [], [])
    scores = model.scores_among([file.voiceprint for file in files])
    np.fill_diagonal(scores, np.nan)
    copies = _copies(files, scores)
    for first, second in copies:  # a copy is no evidence of who talks in it
        scores[first, second] = scores[second, first] = np.nan

    numbers = {folder: number for number, folder in enumerate(folders)}
    found = find_contradictions(scores, np.array([numbers[file.folder] for file in files]))
    alike = [(folders[first], folders[second]) for first, second in found.same_person]
    return Audit(
        files=len(files),
        folders=len(folders),
        same_person=[pair for pair in alike if not _are_plainly_two(model, files, pair)],
        misfiled=[Misfiled(files[file].file, folders[folder]) for file, folder in found.misfiled.items()],
        unlike_their_folder=[files[file].file for file in found.unlike],
        same_recording=[(files[first].file, files[second].file) for first, second in copies],
    )


def _are_plainly_two(model: Model, files: Sequence[LabelledFile], pair: tuple[str, str]) -> bool:
    """Among few folders, two strangers may stand out. A model with a calibration can rule them out."""
    first, second = (reduce(add, [file.voiceprint for file in files if file.folder == folder]) for folder in pair)
    return model.decide({pair[0]: first}, second, LENIENT_RATE)[pair[0]].accept is False


def _copies(files: Sequence[LabelledFile], scores: Floats) -> list[tuple[int, int]]:
    """Find the pairs that have the same samples, or the same passage after cutting or another coding."""
    copies = set()
    first_with: dict[frozenset[str], int] = {}
    for number, file in enumerate(files):
        first = first_with.setdefault(file.voiceprint.recordings, number)
        if first != number:
            copies.add((first, number))

    candidates = set()
    for number, row in enumerate(scores):
        for other in np.argsort(-row)[:NEIGHBOURS].tolist():  # NaN comes last
            if files[number].voiceprint.recordings != files[other].voiceprint.recordings:
                candidates.add((min(number, other), max(number, other)))
    for first, second in candidates:
        ours = files[first].outline
        theirs = files[second].outline
        if ours and theirs and share_a_passage(ours, theirs):
            copies.add((first, second))
    return sorted(copies)
