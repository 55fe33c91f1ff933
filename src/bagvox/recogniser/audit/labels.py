"""Which labels the scores between some files contradict.

It needs no calibration, since the files set their own scale. A score's *closeness* is 0 at the level of the likest
strangers, and 1 at the level of two files of one folder. So children on one telephone are judged among themselves.
"""

from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats, Ints

LIKEST_STRANGERS = 5  # folders, and at most a quarter of all, so that they are of the same sex
SAME_PERSON = 0.36  # the closeness from which two folders are of one person
DEVIATIONS = 2.0  # of the levels between folders. Two of one person also stand so far above the likest strangers
AS_ONE_FOLDER = 0.8  # from this closeness, half of that will do
BELONGS = 0.2  # the closeness from which a file may belong to a folder
AT_HOME = 0.4  # from which it is taken to be rightly in its own
BETTER_ELSEWHERE = 0.35  # by so much, a misfiled file is closer to the other folder than to its own
UNLIKE = 0.0  # below this closeness to its own folder, a file is of someone else


class Contradictions(NamedTuple):
    """Folders and files are given by their numbers."""

    same_person: list[tuple[int, int]]
    misfiled: dict[int, int]  # the folder that each such file belongs to
    unlike: list[int]  # files that match neither their own folder nor another


def find_contradictions(scores: Floats, folders: Ints) -> Contradictions:
    """Take the symmetric scores [files, files], with NaN for a pair that says nothing, and each file's folder."""
    levels = _Levels(scores, folders, suspects=[])
    # A misfiled file makes its folder seem like another, and the files beside it seem out of place.
    for _ in range(2):
        if levels.has_scale:
            levels = _Levels(scores, folders, suspects=levels.worst_of_each_folder())
    if not levels.has_scale:
        return Contradictions([], {}, [])
    same_person = levels.same_person()
    elsewhere = levels.misfiled()
    unlike = [file for file in levels.unlike() if file not in elsewhere]
    misfiled = {}
    for file, other in elsewhere.items():
        if tuple(sorted((folders[file], other))) not in same_person:
            misfiled[file] = other
    return Contradictions(same_person, misfiled, unlike)


class _Levels:
    """The mean scores between files and folders. Where there is no pair to take the mean of, it is NaN."""

    def __init__(self, scores: Floats, folders: Ints, suspects: list[int]) -> None:
        """The `suspects` are tried like all files, but do not count as part of their folders."""
        self._folders = folders
        self._suspects = suspects
        members = (folders[:, None] == np.arange(folders.max() + 1)).astype(np.float32)  # [files, folders]
        members[suspects] = 0
        sums = np.nan_to_num(scores) @ members
        counts = np.isfinite(scores) @ members
        with np.errstate(invalid="ignore"):
            self._of_files = sums / counts  # [files, folders]
            self._of_folders = (members.T @ sums) / (members.T @ counts)  # [folders, folders]
        self._at_home = self._of_files[np.arange(len(folders)), folders]  # [files]: against their own folders

        within = self._of_folders.diagonal().copy()
        np.fill_diagonal(self._of_folders, np.nan)
        self.has_scale = bool(np.isfinite(within).any() and np.isfinite(self._of_folders).any())
        if self.has_scale:
            # A folder that holds two people, or has a single file, takes the usual level.
            self._within = np.fmax(within, np.nanmedian(within))
            self._least_stranger = float(np.nanmin(self._of_folders))

    def same_person(self) -> list[tuple[int, int]]:
        strangers = self._likest_strangers(self._of_folders)
        strangers = (strangers + strangers[:, None]) / 2
        within = (self._within + self._within[:, None]) / 2
        closeness = _closeness(self._of_folders, strangers, within)
        least_gaps = np.where(closeness >= AS_ONE_FOLDER, DEVIATIONS / 2, DEVIATIONS) * self._deviation()
        is_one = (closeness >= SAME_PERSON) & (self._of_folders - strangers >= least_gaps)
        return [(first, second) for first, second in np.argwhere(np.triu(is_one)).tolist()]

    def misfiled(self) -> dict[int, int]:
        elsewhere = self._elsewhere()
        best = np.nan_to_num(elsewhere, nan=-np.inf).argmax(axis=1)
        strangers = self._likest_strangers(elsewhere)
        there = _closeness(elsewhere[np.arange(len(best)), best], strangers, self._within[best])
        here = _closeness(self._at_home, strangers, self._within[best])
        is_misfiled = (there >= BELONGS) & (there - here >= BETTER_ELSEWHERE) & (here < AT_HOME)
        return {int(file): int(best[file]) for file in np.flatnonzero(is_misfiled)}

    def unlike(self) -> list[int]:
        here = _closeness(self._at_home, self._likest_strangers(self._elsewhere()), self._within[self._folders])
        return [int(file) for file in np.flatnonzero(here < UNLIKE)]

    def worst_of_each_folder(self) -> list[int]:
        """Return the suspects that are still out of place, and the next such file of each folder."""
        misfiled = self.misfiled()
        out_of_place = {*misfiled, *self.unlike()}
        worst: dict[int, int] = {}
        for file in sorted(out_of_place, key=lambda file: (file not in misfiled, self._at_home[file], file)):
            if file not in self._suspects:
                worst.setdefault(self._folders[file], file)
        return [file for file in self._suspects if file in out_of_place] + list(worst.values())

    def _elsewhere(self) -> Floats:
        """Return each file's level against each folder but its own."""
        elsewhere = self._of_files.copy()
        elsewhere[np.arange(len(elsewhere)), self._folders] = np.nan
        return np.asarray(elsewhere)

    def _deviation(self) -> float:
        """Estimate the standard deviation of the levels between folders.

        It goes by two high percentiles, since the lower half is of men against women.
        """
        lower, upper = np.nanpercentile(self._of_folders, [60, 88])
        return float(upper - lower) / 0.92

    def _likest_strangers(self, levels: Floats) -> Floats:
        """Return the median of the highest few in each row [rows, folders], after the very highest."""
        falling = -np.sort(-np.nan_to_num(levels, nan=self._least_stranger), axis=1)
        count = np.clip(levels.shape[1] // 4, 1, LIKEST_STRANGERS)
        return np.asarray(np.median(falling[:, 1 : 1 + count], axis=1))


def _closeness(levels: Floats, strangers: Floats, within: Floats) -> Floats:
    """It is NaN where the strangers are as alike as the files of one folder."""
    return np.asarray((levels - strangers) / np.where(within > strangers, within - strangers, np.nan))
