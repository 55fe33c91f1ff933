"""Grouping a recording's windows by voice.

Groups are merged, the most alike first, for as long as they could be one voice. That is judged by their contrast: the
mean cosine within the groups, less that between them, as a share of what the latter leaves up to 1. A room or a noise
that all the talkers share raises both cosines, and changes the contrast far less than either.
"""

from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Bools, Floats, Ints, unit_rows

MOST_GROUPS = 200  # to start from. With more windows than this, k-means makes the first groups
K_MEANS_PASSES = 3
BLEND_SHARE = 0.4  # a blend of two groups has at most this share of the windows of either
PRIOR_PAIRS = 8  # the usual cosine within a voice counts as so many pairs of windows


@dataclass(frozen=True)
class Separation:
    """How some kind of embedding tells voices apart, on windows of 1.5 s."""

    usual_cosine: float  # of two windows of one voice in one recording
    least_cosine: float  # and the least that is assumed of that
    contrast: float  # two groups with more than this are two voices
    lone_contrast: float  # the same, where one of them is a single window
    blend: float  # a group whose centre has this cosine with the plane of two larger ones is a blend of those
    stranger: float  # one whose centre has less than this with every large one's is a voice, however small


class _Groups:
    """Groups of windows, with sums from which the mean cosine within or between any of them follows."""

    def __init__(self, vectors: Floats, overlaps_next: Bools, labels: Ints) -> None:
        self.labels = labels
        self.sizes = np.bincount(labels)
        sums = np.zeros((len(self.sizes), vectors.shape[1]))
        np.add.at(sums, labels, vectors)
        self._all_cosines = sums @ sums.T
        # These two leave out pairs of windows that share audio, which are alike whoever talks.
        self._cosines = self._all_cosines - np.diag(self.sizes)
        self._pairs = np.outer(self.sizes, self.sizes) - np.diag(self.sizes)
        first = np.flatnonzero(overlaps_next)
        cosines = np.vecdot(vectors[first], vectors[first + 1])
        for places in ((labels[first], labels[first + 1]), (labels[first + 1], labels[first])):
            np.subtract.at(self._cosines, places, cosines)
            np.subtract.at(self._pairs, places, 1)

    def likeness(self) -> Floats:
        """Return the mean cosine [groups, groups] between the windows of two groups, and -inf on the diagonal."""
        likeness = self._all_cosines / np.outer(self.sizes, self.sizes)
        np.fill_diagonal(likeness, -np.inf)
        return np.asarray(likeness)

    def are_two_voices(self, separation: Separation) -> Bools:
        """Say for each pair of groups whether their contrast is too high for one voice."""
        cosines = self._cosines.diagonal() / 2
        pairs = self._pairs.diagonal() / 2
        prior = PRIOR_PAIRS * separation.usual_cosine
        within = (cosines[:, None] + cosines + prior) / (pairs[:, None] + pairs + PRIOR_PAIRS)
        # A group that has taken in a second voice is less alike within. That must not open it to more.
        within = np.maximum(within, separation.least_cosine)
        between = np.where(self._pairs > 0, self._cosines / np.maximum(self._pairs, 1), within)
        is_lone = np.minimum.outer(self.sizes, self.sizes) == 1
        limits = np.where(is_lone, separation.lone_contrast, separation.contrast)
        return np.asarray(within - between > limits * (1 - between))

    def merge(self, kept: int, gone: int) -> None:
        """Put a group into one with a lower number. The numbers after it move down."""
        for matrix in (self._all_cosines, self._cosines, self._pairs):
            matrix[kept] += matrix[gone]
            matrix[:, kept] += matrix[:, gone]
        self.sizes[kept] += self.sizes[gone]
        left = np.arange(len(self.sizes)) != gone
        self._all_cosines = self._all_cosines[left][:, left]
        self._cosines = self._cosines[left][:, left]
        self._pairs = self._pairs[left][:, left]
        self.sizes = self.sizes[left]
        self.labels = np.where(self.labels == gone, kept, self.labels - (self.labels > gone))


def group_by_voice(vectors: Floats, overlaps_next: Bools, separation: Separation) -> Ints:
    """Return the number of each window's voice, from the windows' embeddings at unit length.

    `overlaps_next` says which windows share audio with the one after them.
    """
    groups = _Groups(vectors, overlaps_next, _first_labels(vectors))
    while len(groups.sizes) > 1:
        likeness = np.where(groups.are_two_voices(separation), -np.inf, groups.likeness())
        if np.isneginf(likeness).all():
            break
        groups.merge(*sorted(divmod(int(likeness.argmax()), len(likeness))))
    return groups.labels


def group_into(vectors: Floats, overlaps_next: Bools, count: int, least_windows: int) -> Ints:
    """Merge groups until the next merge would leave fewer than `count` that have at least `least_windows` each.

    If there are never so many of that size, smaller ones count.
    """
    groups = _Groups(vectors, overlaps_next, _first_labels(vectors))
    best_labels = groups.labels
    best_size = 0
    while len(groups.sizes) >= count:
        size = min(np.sort(groups.sizes)[-count], least_windows)
        if size >= best_size:
            best_labels = groups.labels
            best_size = size
        if len(groups.sizes) == 1:
            break
        likeness = groups.likeness()
        groups.merge(*sorted(divmod(int(likeness.argmax()), len(likeness))))
    return best_labels


def without_blends(centres: Floats, sizes: Ints, separation: Separation) -> Floats:
    """Drop the centres of groups whose windows straddle a change between two other voices, or hold both at once."""
    kept: list[int] = []
    for group in np.argsort(-sizes, kind="stable"):
        larger = centres[[other for other in kept if sizes[group] <= BLEND_SHARE * sizes[other]]]
        if len(larger) >= 2:
            plane = np.linalg.qr(larger[np.argsort(larger @ centres[group])[-2:]].T)[0]
            if np.linalg.norm(centres[group] @ plane) > separation.blend:
                continue
        kept.append(group)
    return centres[kept]


def _first_labels(vectors: Floats) -> Ints:
    """Give each window a group of its own, unless they are too many."""
    if len(vectors) <= MOST_GROUPS:
        return np.arange(len(vectors))
    # Each new centre is the window least like all those before, so that a rare voice gets one too.
    picks = [0]
    nearest = vectors @ vectors[0]
    while len(picks) < MOST_GROUPS:
        picks.append(int(nearest.argmin()))
        nearest = np.maximum(nearest, vectors @ vectors[picks[-1]])
    centres = vectors[picks]
    for _ in range(K_MEANS_PASSES):
        labels = np.unique((vectors @ centres.T).argmax(axis=1), return_inverse=True)[1]
        centres = centres_of(vectors, labels)
    return labels


def centres_of(vectors: Floats, labels: Ints) -> Floats:
    """Return the mean direction [groups, size] of each group's vectors."""
    sums = np.zeros((labels.max() + 1, vectors.shape[1]))
    np.add.at(sums, labels, vectors)
    return unit_rows(sums)
