"""The first thing that a model does with audio: finding its frames, its speech and how it was recorded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bagvox.audio.bandwidth import bandwidth
from bagvox.errors import AudioError
from bagvox.features.frames import Frames
from bagvox.features.frontend import FrontEnd
from bagvox.features.profile import Spectrogram
from bagvox.features.sound import Sound
from bagvox.features.speech import LATEST, STEP
from bagvox.recogniser.voiceprint import MIN_SPEECH_SECONDS
from bagvox.systems import Sensitivity


@dataclass(frozen=True)
class Analysis:
    """Some audio as a model's front ends hear it."""

    frames: list[Frames]  # for each part of the system. The first one's say what counts as speech
    spectrogram: Spectrogram  # for the guard
    seconds: float  # of speech
    bandwidth: int  # in Hz
    is_revised: bool = False  # whether other frames count as speech than the front ends alone would say


def analyse(sound: Sound, frontends: Sequence[FrontEnd], sensitivity: Sensitivity, name: object) -> Analysis:
    """Pass audio through each front end. Speech with too little bandwidth is refused, under this name."""
    version = frontends[0].vad.vad_detector_version if frontends[0].vad else LATEST
    # An earlier detector can miss a raised or distant voice altogether. Audio that it leaves unusable gets another try.
    is_revised = _seconds_heard(sound, version) < MIN_SPEECH_SECONDS <= _seconds_heard(sound, LATEST)
    if is_revised:
        version = LATEST
        frontends = [_with_latest_detector(frontend) for frontend in frontends]
    frames = [frontend.analyse(sound) for frontend in frontends]
    if _seconds_heard(sound, version) < MIN_SPEECH_SECONDS / 4:  # then a front end that goes by energy is wrong
        frames = [Frames(values, np.zeros_like(voiced)) for values, voiced in frames]
        is_revised = True
    voiced = frames[0].voiced

    hertz = bandwidth(sound.at(sound.rate), sound.rate)
    least_hertz = round(sensitivity.least_bandwidth * max(frontend.framing.rate for frontend in frontends) / 2)
    if voiced.any() and hertz < least_hertz:
        raise AudioError(
            f"{name} has speech up to {hertz} Hz, and this model needs at least {least_hertz} Hz; "
            "use a model that was trained on audio like it"
        )
    spectrogram = Spectrogram.of(sound, voiced, frontends[0].framing)
    seconds = int(voiced.sum()) * frontends[0].frame_seconds
    return Analysis(frames, spectrogram, seconds, hertz, is_revised)


def _seconds_heard(sound: Sound, detector_version: int) -> float:
    return int(sound.speech(detector_version).sum()) * STEP


def _with_latest_detector(frontend: FrontEnd) -> FrontEnd:
    assert frontend.vad
    return replace(frontend, vad=replace(frontend.vad, vad_detector_version=LATEST))
