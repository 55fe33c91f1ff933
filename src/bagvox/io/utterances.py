"""Cutting a recording into its utterances, as Kaldi's `extract-segments` does."""

import math

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError
from bagvox.io.audio import Audio
from bagvox.io.datadir import Segment

MAX_OVERSHOOT = 0.5  # seconds past the end of the recording


def cut(audio: Audio, utterance: str, segment: Segment) -> Floats:
    seconds = len(audio.samples) / audio.rate
    if segment.start >= seconds or seconds + MAX_OVERSHOOT < segment.end < math.inf:
        raise BagvoxError(
            f"{utterance} runs from {segment.start:g} to {segment.end:g} s, "
            f"but its recording {segment.recording} ends at {seconds:.2f} s"
        )
    start, end = (math.floor(min(time, seconds) * audio.rate + 0.5) for time in (segment.start, segment.end))
    return audio.samples[start:end]
