"""Cutting an enrolment into units, and drawing them with replacement."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from bagvox.arrays import Bools, Ints
from bagvox.seeds import stream

Unit = Literal["none", "frame", "segment", "utterance"]

# The GMM paper (section 4.1) cuts two minutes into 12 segments of 10 seconds.
SEGMENT_SECONDS = 10
MIN_SEGMENTS = 12


def segment_numbers(frames: int, frame_seconds: float) -> Ints:
    """Each frame's segment, when T seconds are cut into max(12, round(T / 10)) equal contiguous ones."""
    segments = max(MIN_SEGMENTS, round(frames * frame_seconds / SEGMENT_SECONDS))
    return np.arange(frames) * segments // max(frames, 1)


def unit_numbers(unit: Unit, voiced: Sequence[Bools], frame_seconds: float) -> Ints:
    """Each voiced frame's unit, given the voice activity of an enrolment's utterances.

    Cuts are made in time, silence included. A unit without speech gets no number and is never drawn.
    """
    mask = np.concatenate(voiced)
    if unit == "frame":
        numbers: Ints = np.arange(len(mask))
    elif unit == "segment":
        numbers = segment_numbers(len(mask), frame_seconds)
    elif unit == "utterance":
        numbers = np.repeat(np.arange(len(voiced)), [len(utterance) for utterance in voiced])
    else:
        numbers = np.zeros(len(mask), int)
    return np.unique(numbers[mask], return_inverse=True)[1]


def draw_counts(units: int, replicates: int, seed: int, speaker: str) -> Ints:
    """How often each unit occurs [replicates, units] in draws of `units` with replacement.

    Each replicate has its own stream, so the first 10 of 21 replicates are the 10.
    """
    draws = (stream(seed, "draw", speaker, index).integers(units, size=units) for index in range(replicates))
    return np.stack([np.bincount(draw, minlength=units) for draw in draws])
