"""The first thing that a model does with audio: finding its frames, its speech and how it was recorded."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bagvox.audio.bandwidth import bandwidth
from bagvox.errors import BagvoxError
from bagvox.features.frames import Frames
from bagvox.features.frontend import FrontEnd
from bagvox.features.profile import Spectrogram
from bagvox.features.sound import Sound
from bagvox.features.speech import STEP
from bagvox.recogniser.voiceprint import MIN_SPEECH_SECONDS
from bagvox.systems import Sensitivity


@dataclass(frozen=True)
class Analysis:
    """Some audio as a model's front ends hear it."""

    frames: list[Frames]  # for each part of the system. The first one's say what counts as speech
    spectrogram: Spectrogram  # for the guard
    seconds: float  # of speech
    bandwidth: int  # in Hz


def analyse(sound: Sound, frontends: Sequence[FrontEnd], sensitivity: Sensitivity, name: object) -> Analysis:
    """Pass audio through each front end. Speech with too little bandwidth is refused, under this name."""
    frames = [frontend.analyse(sound) for frontend in frontends]
    if sound.speech.sum() * STEP < MIN_SPEECH_SECONDS / 4:  # then a front end that goes by energy is wrong
        frames = [Frames(values, np.zeros_like(voiced)) for values, voiced in frames]
    voiced = frames[0].voiced

    hertz = bandwidth(sound.at(sound.rate), sound.rate)
    needed_hertz = max(frontend.framing.rate for frontend in frontends) // 2
    if voiced.any() and hertz < sensitivity.least_bandwidth * needed_hertz:
        raise BagvoxError(
            f"{name} has speech up to {hertz} Hz, and this model needs {needed_hertz} Hz; "
            "use a model that was trained on audio like it"
        )
    spectrogram = Spectrogram.of(sound, voiced, frontends[0].framing)
    seconds = int(voiced.sum()) * frontends[0].frame_seconds
    return Analysis(frames, spectrogram, seconds, hertz)
