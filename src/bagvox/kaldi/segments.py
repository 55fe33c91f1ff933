"""Cutting an utterance from its recording."""

import math

from bagvox.arrays import Floats
from bagvox.audio.reading import Audio
from bagvox.errors import BagvoxError
from bagvox.kaldi.datadir import Segment

MAX_OVERSHOOT = 0.5  # seconds past the end of the recording


def cut(audio: Audio, utterance: str, segment: Segment) -> Floats:
    """As Kaldi's `extract-segments` does."""
    seconds = len(audio.samples) / audio.rate
    if segment.start >= seconds or seconds + MAX_OVERSHOOT < segment.end < math.inf:
        raise BagvoxError(
            f"{utterance} runs from {segment.start:g} to {segment.end:g} s, "
            f"but its recording {segment.recording} ends at {seconds:.2f} s"
        )
    start, end = (math.floor(min(time, seconds) * audio.rate + 0.5) for time in (segment.start, segment.end))
    return audio.samples[start:end]
