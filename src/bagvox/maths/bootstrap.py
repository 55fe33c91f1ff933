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
    """Number each frame's segment, when T seconds are cut into max(12, round(T / 10)) equal contiguous ones."""
    segments = max(MIN_SEGMENTS, round(frames * frame_seconds / SEGMENT_SECONDS))
    return np.arange(frames) * segments // max(frames, 1)


def unit_numbers(unit: Unit, voiced: Sequence[Bools], frame_seconds: float) -> Ints:
    """Number each voiced frame's unit, given the voice activity of an enrolment's utterances.

    Cuts are made in time, silence included. A unit without speech gets no number and is never drawn.
    """
    is_voiced = np.concatenate(voiced)
    if unit == "frame":
        numbers: Ints = np.arange(len(is_voiced))
    elif unit == "segment":
        numbers = segment_numbers(len(is_voiced), frame_seconds)
    elif unit == "utterance":
        numbers = np.repeat(np.arange(len(voiced)), [len(utterance) for utterance in voiced])
    else:
        numbers = np.zeros(len(is_voiced), int)
    _, without_gaps = np.unique(numbers[is_voiced], return_inverse=True)
    return without_gaps


def draw_counts(units: int, replicates: int, seed: int, speaker: str) -> Ints:
    """Draw `units` units with replacement for each replicate, and return how often each occurs: [replicates, units].

    Each replicate has its own random stream, so asking for more replicates leaves the first ones as they were.
    """
    counts = []
    for replicate in range(replicates):
        draw = stream(seed, "draw", speaker, replicate).integers(units, size=units)
        counts.append(np.bincount(draw, minlength=units))
    return np.stack(counts)
