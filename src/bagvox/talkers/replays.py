"""Telling that two recordings hold the very same words in the very same voice, as with a recorded prompt."""

from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.features.sound import Sound
from bagvox.talkers.channels import Channel

CEPSTRA = 12  # the first so many say what sounds follow each other
PASSAGE_STEPS = 75  # 1.5 s
PASSAGES = 3  # of the shorter recording, which are sought in the longer
# A copy keeps this much through a codec. Someone who says the same words again seldom keeps to the same timing.
LEAST_CORRELATION = 0.8


class Outline(NamedTuple):
    """What sounds follow each other in a recording."""

    cepstra: Floats  # [steps, CEPSTRA], in half precision, since a voiceprint keeps them
    speech_steps: Ints

    @classmethod
    def of(cls, sound: Sound) -> Outline:
        channel = Channel(sound)
        if not len(channel.speech_steps):
            return cls(np.empty((0, CEPSTRA), np.float16), channel.speech_steps)
        return cls(channel.cepstra[:, :CEPSTRA].astype(np.float16), channel.speech_steps.astype(np.int32))


def share_a_passage(first: Outline, second: Outline) -> bool:
    shorter, longer = sorted((first, second), key=lambda outline: len(outline.speech_steps))
    sought = shorter.cepstra.astype(np.float32)
    searched = longer.cepstra
    starts = shorter.speech_steps[shorter.speech_steps <= len(sought) - PASSAGE_STEPS]
    if not len(starts) or len(searched) < PASSAGE_STEPS:
        return False
    for start in starts[np.linspace(0, len(starts), PASSAGES, endpoint=False).astype(int)]:
        if _best_correlation(sought[start : start + PASSAGE_STEPS], searched) >= LEAST_CORRELATION:
            return True
    return False


def _best_correlation(passage: Floats, cepstra: Floats) -> float:
    """Slide a passage along some cepstra. The mean over the passage's length is taken from both sides."""
    passage = passage - passage.mean(axis=0)
    ones = np.ones(len(passage))
    products = np.zeros(len(cepstra) - len(passage) + 1)
    squares = np.zeros_like(products)
    for sought, searched in zip(passage.T, cepstra.T.astype(float), strict=True):
        products += np.correlate(searched, sought)
        squares += np.correlate(searched**2, ones) - np.correlate(searched, ones) ** 2 / len(passage)
    return float(np.max(products / np.sqrt(np.maximum(squares * np.square(passage).sum(), 1e-9))))
