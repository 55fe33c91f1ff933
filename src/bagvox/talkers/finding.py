"""Who talks when: windows of speech are embedded and grouped by voice, and then the changes of talker are found.

Every moment of a channel goes to one talker, even where two talk at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.extractors.network import NetworkExtractor
from bagvox.features.speech import STEP
from bagvox.talkers.changes import voice_of_each_step
from bagvox.talkers.channels import Channel
from bagvox.talkers.clustering import Separation, centres_of, group_by_voice, group_into, without_blends
from bagvox.talkers.windows import Windows, embed_windows

BY_NETWORK = Separation(usual_cosine=0.55, least_cosine=0.5, contrast=0.28, lone_contrast=0.4, blend=0.6)
# Light embeddings are rough, so this errs towards too many talkers. The model then has a second look at them.
LIGHT = Separation(usual_cosine=0.6, least_cosine=0.55, contrast=0.23, lone_contrast=0.45, blend=0.75)

# A group with less than this share of the speech is a laugh, a cough or the like, unless it lasts so many seconds.
LEAST_SHARE = 0.03
ENOUGH_SECONDS = 5
# The speech that a talker must have in the end. Among three or more, a brief one is mostly a blend of the others.
LEAST_SECONDS = 0.5
LEAST_SECONDS_AMONG_MANY = 1.5
SHORTEST_TURN = 0.15  # seconds
LONGEST_PAUSE = 1.2  # seconds, within a turn


class Turn(NamedTuple):
    """A time in which one person talks, in seconds."""

    start: float
    end: float


class Passage(NamedTuple):
    """A turn on one channel."""

    start: float
    end: float
    channel: int  # from 1, or 0 where the channels are mixed


class Voice(NamedTuple):
    """All that one person says in a recording."""

    passages: list[Passage]  # in the order of time
    seconds: float  # of speech


def diarise(channels: Sequence[Channel], extractor: NetworkExtractor | None, count: int | None = None) -> list[Voice]:
    """Find the talkers, or `count` of them if that is known, in the order in which they first talk.

    Without a network, light embeddings serve.
    """
    windows = embed_windows(channels, extractor)
    if not windows:
        return []
    seconds = sum(len(channel.speech_steps) for channel in channels) * STEP
    least_windows = max(round(len(windows.spans) * min(LEAST_SHARE, ENOUGH_SECONDS / seconds)), 1)
    if count:
        labels = group_into(windows.vectors, windows.overlaps_next, count, max(least_windows, 2))
        kept = np.argsort(-np.bincount(labels), kind="stable")[:count]
        centres = centres_of(windows.vectors, labels)[kept]
    else:
        centres = _centres(windows, BY_NETWORK if extractor else LIGHT, least_windows)

    voices = _voices(channels, windows, centres)
    while not count and _has_a_scrap(voices):
        centres = np.delete(centres, np.argmin([voice.seconds for voice in voices]), axis=0)
        voices = _voices(channels, windows, centres)
    return sorted(voice for voice in voices if voice.passages)


def joined_turns(passages: Sequence[Passage]) -> list[Turn]:
    """Return the times of one person's passages, which must be in order. Those that overlap become one."""
    turns: list[Turn] = []
    for start, end, _ in passages:
        if turns and start <= turns[-1].end:
            turns[-1] = Turn(turns[-1].start, max(end, turns[-1].end))
        else:
            turns.append(Turn(start, end))
    return turns


def _has_a_scrap(voices: Sequence[Voice]) -> bool:
    """Tell whether one of several voices has too little speech to count as a talker."""
    least = LEAST_SECONDS if len(voices) == 2 else LEAST_SECONDS_AMONG_MANY
    return len(voices) > 1 and min(voice.seconds for voice in voices) < least


def _centres(windows: Windows, separation: Separation, least_windows: int) -> Floats:
    """Return the centre [voices, size] of each group that is large enough to be a voice."""
    labels = group_by_voice(windows.vectors, windows.overlaps_next, separation)
    sizes = np.bincount(labels)
    is_large = sizes >= min(least_windows, int(sizes.max()))
    return without_blends(centres_of(windows.vectors, labels)[is_large], sizes[is_large], separation)


def _voices(channels: Sequence[Channel], windows: Windows, centres: Floats) -> list[Voice]:
    """Share all the speech out among the centres. The result is in their order."""
    passages: list[list[Passage]] = [[] for _ in centres]
    step_counts = np.zeros(len(centres), int)
    for channel, voices in zip(channels, voice_of_each_step(channels, windows, centres), strict=True):
        step_counts += np.bincount(voices, minlength=len(centres))
        for first, last in _runs(channel.speech_steps, voices):
            start = round(int(channel.speech_steps[first]) * STEP, 2)
            end = round(int(channel.speech_steps[last] + 1) * STEP, 2)
            if end - start >= SHORTEST_TURN:
                passages[voices[first]].append(Passage(start, end, channel.number))
    seconds = (step_counts * STEP).round(2).tolist()
    return [Voice(sorted(passages[voice]), seconds[voice]) for voice in range(len(centres))]


def _runs(steps: Ints, voices: Ints) -> list[tuple[int, int]]:
    """Return the first and the last place of each run of steps with one voice and no long pause."""
    if not len(steps):
        return []
    lasts = np.flatnonzero((np.diff(voices) != 0) | (np.diff(steps) * STEP > LONGEST_PAUSE))
    return list(zip([0, *(lasts + 1).tolist()], [*lasts.tolist(), len(steps) - 1], strict=True))
