"""Telling speech from silence, noise, tones and music, with a small network that comes with the package.

It hears the telephone band only, and levels relative to the loudest sound nearby, so neither the sample rate nor
the gain matters. local/train_speech_detector.py makes its weights.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.arrays import Bools, Floats
from bagvox.features.mfcc import MfccOptions, cosines, mfcc

WEIGHTS = Path(__file__).with_name("speech_detector.npz")
RATE, STEP = 8000, 0.02  # Hz, and seconds from one frame to the next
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
DILATIONS = (1, 2, 4, 8, 16, 32, 1)  # each layer also looks this many frames back and ahead
FRAMES_PER_BLOCK = 3000
LONGEST_PAUSE = 40  # frames, within one stretch
SURE_FRAMES, SURE_ODDS = 5, 4
RUN_FRAMES, RUN_ODDS = 15, 1.2


def find_speech(samples: Floats) -> Bools:
    """Which steps of `STEP` seconds hold speech, for samples at `RATE`.

    A stretch counts only if some of it is beyond doubt, or likely for longer than a bark or a knock lasts.
    """
    odds = speech_odds(samples)
    likely, speech = np.flatnonzero(odds > 0), np.zeros(len(odds), bool)
    ends_run = sliding_window_view(np.pad(odds > RUN_ODDS, (RUN_FRAMES, 0)), RUN_FRAMES)[1:].sum(axis=1) == RUN_FRAMES
    for stretch in np.split(likely, np.flatnonzero(np.diff(likely) > LONGEST_PAUSE) + 1):
        speech[stretch] = (odds[stretch] > SURE_ODDS).sum() >= SURE_FRAMES or ends_run[stretch].any()
    return speech


def speech_odds(samples: Floats) -> Floats:
    """The log odds of speech every `STEP` seconds, for samples at `RATE`."""
    bands, reach, odds = band_levels(samples), 1 + sum(DILATIONS), [np.zeros(0, np.float32)]
    for start in range(0, len(bands), FRAMES_PER_BLOCK):
        first = max(start - reach, 0)
        block = layers(bands[None, first : start + FRAMES_PER_BLOCK + reach], _weights())[-1]
        odds.append(block[0, start - first :, 0][:FRAMES_PER_BLOCK])
    return np.concatenate(odds)


def band_levels(samples: Floats) -> Floats:
    """The network's input [frames, BANDS]: log mel energies, from -1 at the floor to 1 at the loudest nearby."""
    levels = mfcc(samples, ANALYSIS) @ cosines(ANALYSIS).T  # all the cepstra are kept, so this undoes the DCT
    if not len(levels):
        return np.asarray(levels)
    loudest = sliding_window_view(np.pad(levels.max(axis=1), NEARBY, mode="edge"), 2 * NEARBY + 1).max(axis=1)
    return np.asarray(1 - 2 * np.maximum(levels - np.maximum(loudest, 0)[:, None], FLOOR) / FLOOR)


def layers(bands: Floats, weights: Mapping[str, Floats]) -> list[Floats]:
    """Each layer's output [clips, frames, units]. The hidden ones add to their input, and the last is the log odds."""
    outputs = [np.maximum(with_neighbours(bands, 1) @ weights["first"] + weights["first_bias"], 0)]
    for dilation, matrix, bias in zip(DILATIONS, weights["hidden"], weights["hidden_bias"], strict=True):
        outputs.append(outputs[-1] + np.maximum(with_neighbours(outputs[-1], dilation) @ matrix + bias, 0))
    return [*outputs, outputs[-1] @ weights["last"] + weights["last_bias"]]


def with_neighbours(frames: Floats, distance: int) -> Floats:
    """Each frame between an earlier and a later one. Beyond the ends are zeros."""
    units = frames.shape[2]
    joined = np.zeros((*frames.shape[:2], 3 * units), np.float32)
    joined[:, distance:, :units] = frames[:, :-distance]
    joined[:, :, units:-units] = frames
    joined[:, :-distance, -units:] = frames[:, distance:]
    return joined


@cache
def _weights() -> dict[str, Floats]:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored.files}
