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
from bagvox.talkers.windows import Windows, embed_spans, embed_windows

BY_NETWORK = Separation(usual_cosine=0.55, least_cosine=0.5, contrast=0.28, lone_contrast=0.4, blend=0.6, stranger=0.25)
# Light embeddings are rough, so this errs towards too many talkers. The model then has a second look at them.
LIGHT = Separation(usual_cosine=0.6, least_cosine=0.55, contrast=0.23, lone_contrast=0.45, blend=0.75, stranger=0.25)

LONGEST_QUICK_CHECK = 30  # seconds of speech
QUICK_CHECK_COSINE = 0.4

# A group with less than this share of the speech is a laugh, a cough or the like, unless it lasts so many seconds
# or is plainly another voice.
LEAST_SHARE = 0.03
ENOUGH_SECONDS = 10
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
    seconds = sum(len(channel.speech_steps) for channel in channels) * STEP
    is_short = len(channels) == 1 and seconds <= LONGEST_QUICK_CHECK
    if count == 1 or (extractor and is_short and not count and _is_plainly_one_voice(channels[0], extractor)):
        everyone = _voices(channels, [np.zeros(len(channel.speech_steps), int) for channel in channels], 1)
        return [voice for voice in everyone if voice.passages]
    windows = embed_windows(channels, extractor)
    if not windows:
        return []
    least_windows = max(round(len(windows.spans) * min(LEAST_SHARE, ENOUGH_SECONDS / seconds)), 1)
    if count:
        labels = group_into(windows.vectors, windows.overlaps_next, count, max(least_windows, 2))
        kept = np.argsort(-np.bincount(labels), kind="stable")[:count]
        centres = centres_of(windows.vectors, labels)[kept]
    else:
        centres = _centres(windows, BY_NETWORK if extractor else LIGHT, least_windows)

    voices = _voices(channels, voice_of_each_step(channels, windows, centres), len(centres))
    while not count and _has_a_scrap(voices):
        centres = np.delete(centres, np.argmin([voice.seconds for voice in voices]), axis=0)
        voices = _voices(channels, voice_of_each_step(channels, windows, centres), len(centres))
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


def _is_plainly_one_voice(channel: Channel, extractor: NetworkExtractor) -> bool:
    """Settle most short recordings at the cost of two windows: those that differ most by light embeddings."""
    windows = embed_windows([channel], None)
    if not windows:
        return False
    extremes = divmod(int((windows.vectors @ windows.vectors.T).argmin()), len(windows.spans))
    first, second = embed_spans(channel, [windows.spans[number] for number in extremes], extractor)
    return bool(first @ second >= QUICK_CHECK_COSINE)


def _has_a_scrap(voices: Sequence[Voice]) -> bool:
    """Tell whether one of several voices has too little speech to count as a talker."""
    least = LEAST_SECONDS if len(voices) == 2 else LEAST_SECONDS_AMONG_MANY
    return len(voices) > 1 and min(voice.seconds for voice in voices) < least


def _centres(windows: Windows, separation: Separation, least_windows: int) -> Floats:
    """Return the centre [voices, size] of each group that is large enough, or distinct enough, to be a voice."""
    labels = group_by_voice(windows.vectors, windows.overlaps_next, separation)
    sizes = np.bincount(labels)
    centres = centres_of(windows.vectors, labels)
    is_large = sizes >= min(least_windows, int(sizes.max()))
    is_voice = is_large | ((centres @ centres[is_large].T).max(axis=1) < separation.stranger)
    return without_blends(centres[is_voice], sizes[is_voice], separation)


def _voices(channels: Sequence[Channel], voices_by_channel: Sequence[Ints], count: int) -> list[Voice]:
    """Gather the speech of each of so many voices, given the voice of each of every channel's `speech_steps`."""
    passages: list[list[Passage]] = [[] for _ in range(count)]
    step_counts = np.zeros(count, int)
    for channel, voices in zip(channels, voices_by_channel, strict=True):
        step_counts += np.bincount(voices, minlength=count)
        for first, last in _runs(channel.speech_steps, voices):
            start = round(int(channel.speech_steps[first]) * STEP, 2)
            end = round(int(channel.speech_steps[last] + 1) * STEP, 2)
            if end - start >= SHORTEST_TURN:
                passages[voices[first]].append(Passage(start, end, channel.number))
    seconds = (step_counts * STEP).round(2).tolist()
    return [Voice(sorted(passages[voice]), seconds[voice]) for voice in range(count)]


def _runs(steps: Ints, voices: Ints) -> list[tuple[int, int]]:
    """Return the first and the last place of each run of steps with one voice and no long pause."""
    if not len(steps):
        return []
    lasts = np.flatnonzero((np.diff(voices) != 0) | (np.diff(steps) * STEP > LONGEST_PAUSE))
    return list(zip([0, *(lasts + 1).tolist()], [*lasts.tolist(), len(steps) - 1], strict=True))
