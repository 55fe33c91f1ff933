"""Cutting an utterance from its recording."""

import math

from bagvox.arrays import Floats
from bagvox.audio.reading import Audio
from bagvox.errors import AudioError
from bagvox.kaldi.datadir import Segment

MAX_OVERSHOOT = 0.5  # seconds past the end of the recording


def cut(audio: Audio, utterance: str, segment: Segment) -> Floats:
    """Return the samples of a segment, rounding its times as Kaldi's `extract-segments` does."""
    seconds = len(audio.samples) / audio.rate
    if segment.start >= seconds or seconds + MAX_OVERSHOOT < segment.end < math.inf:
        raise AudioError(
            f"{utterance} runs from {segment.start:g} to {segment.end:g} s, "
            f"but its recording {segment.recording} ends at {seconds:.2f} s"
        )
    start = math.floor(segment.start * audio.rate + 0.5)
    end = math.floor(min(segment.end, seconds) * audio.rate + 0.5)
    return audio.samples[start:end]
