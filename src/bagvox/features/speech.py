"""Telling speech from silence, noise, tones and music, with a small network that comes with the package.

It hears the telephone band only, and levels relative to the loudest sound nearby, so neither the sample rate nor
the gain matters. local/train_speech_detector.py makes its weights.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.array_files import read_arrays
from bagvox.arrays import Bools, Floats
from bagvox.features.mfcc import MfccOptions, cosines, mfcc

RATE = 8000  # Hz
STEP = 0.02  # seconds from one frame to the next
BANDS = 40
ANALYSIS = MfccOptions(
    sample_frequency=RATE,
    frame_length=32,
    frame_shift=1000 * STEP,
    snip_edges=False,
    dither=0,
    window_type="hanning",
    num_mel_bins=BANDS,
    low_freq=100,
    high_freq=3700,
    num_ceps=BANDS,
    cepstral_lifter=0,
    use_energy=False,
)
NEARBY = 75  # frames to each side, among which the loudest is sought
FLOOR = -14  # nats below that, or 60 dB
DILATIONS = (1, 2, 4, 8, 16, 32, 1)  # each hidden layer also looks this many frames back and ahead
CONTEXT = 1 + sum(DILATIONS)  # frames to each side that the network's output depends on
FRAMES_PER_BLOCK = 3000
LONGEST_PAUSE = 40  # frames, within one stretch

SURE_FRAMES = 5
RUN_FRAMES = 15


class Detector(NamedTuple):
    """One version. Stored models go on using theirs, so neither its file nor its thresholds may ever change."""

    weights: Path
    sure_odds: float  # a stretch is speech if it has SURE_FRAMES above these log odds, anywhere in it,
    run_odds: float  # or RUN_FRAMES in a row above these


DETECTORS = {
    1: Detector(Path(__file__).with_name("speech_detector.npz"), sure_odds=4, run_odds=1.2),
    2: Detector(Path(__file__).with_name("speech_detector_2.npz"), sure_odds=5, run_odds=2),
}
LATEST = 2


def find_speech(samples: Floats, version: int) -> Bools:
    """Say which steps of `STEP` seconds hold speech, for samples at `RATE`.

    A stretch counts only if some of it is beyond doubt, or likely for longer than a bark or a knock lasts.
    """
    detector = DETECTORS[version]
    odds = speech_odds(samples, version)
    recent_frames = sliding_window_view(np.pad(odds > detector.run_odds, (RUN_FRAMES, 0)), RUN_FRAMES)[1:]
    ends_run = recent_frames.sum(axis=1) == RUN_FRAMES

    likely_frames = np.flatnonzero(odds > 0)
    after_pauses = np.flatnonzero(np.diff(likely_frames) > LONGEST_PAUSE) + 1
    is_speech = np.zeros(len(odds), bool)
    for stretch in np.split(likely_frames, after_pauses):
        is_sure = (odds[stretch] > detector.sure_odds).sum() >= SURE_FRAMES
        is_speech[stretch] = is_sure or ends_run[stretch].any()
    return is_speech


def speech_odds(samples: Floats, version: int) -> Floats:
    """Return the log odds of speech every `STEP` seconds, for samples at `RATE`."""
    bands = band_levels(samples)
    odds: list[Floats] = [np.zeros(0, np.float32)]
    for start in range(0, len(bands), FRAMES_PER_BLOCK):
        context_start = max(start - CONTEXT, 0)
        block = bands[None, context_start : start + FRAMES_PER_BLOCK + CONTEXT]
        block_odds = layers(block, _weights(version))[-1][0, :, 0]
        odds.append(block_odds[start - context_start :][:FRAMES_PER_BLOCK])
    return np.concatenate(odds)


def band_levels(samples: Floats) -> Floats:
    """Return the network's input [frames, BANDS]: log mel energies, from -1 at the floor to 1 at the loudest nearby."""
    levels = mfcc(samples, ANALYSIS) @ cosines(ANALYSIS).T  # all the cepstra are kept, so this undoes the DCT
    if not len(levels):
        return np.asarray(levels)
    frame_peaks = np.pad(levels.max(axis=1), NEARBY, mode="edge")
    loudest = sliding_window_view(frame_peaks, 2 * NEARBY + 1).max(axis=1)
    relative = np.maximum(levels - np.maximum(loudest, 0)[:, None], FLOOR)
    return np.asarray(1 - 2 * relative / FLOOR)


def layers(bands: Floats, weights: Mapping[str, Floats]) -> list[Floats]:
    """Run the network on [clips, frames, BANDS], and return each layer's output [clips, frames, units].

    The hidden layers add to their input, and the last layer gives the log odds.
    """
    hidden = np.maximum(with_neighbours(bands, 1) @ weights["first"] + weights["first_bias"], 0)
    outputs = [hidden]
    for dilation, matrix, bias in zip(DILATIONS, weights["hidden"], weights["hidden_bias"], strict=True):
        hidden = hidden + np.maximum(with_neighbours(hidden, dilation) @ matrix + bias, 0)
        outputs.append(hidden)
    outputs.append(hidden @ weights["last"] + weights["last_bias"])
    return outputs


def with_neighbours(frames: Floats, distance: int) -> Floats:
    """Put each frame between an earlier and a later one: [clips, frames, 3 * units]. Beyond the ends are zeros."""
    clips, length, units = frames.shape
    joined = np.zeros((clips, length, 3 * units), np.float32)
    joined[:, distance:, :units] = frames[:, :-distance]
    joined[:, :, units:-units] = frames
    joined[:, :-distance, -units:] = frames[:, distance:]
    return joined


@cache
def _weights(version: int) -> dict[str, Floats]:
    return {name: array.astype(np.float32) for name, array in read_arrays(DETECTORS[version].weights).items()}
