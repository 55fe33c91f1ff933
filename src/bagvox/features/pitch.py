"""The typical pitch of some speech, from the spacing of its harmonics."""

from functools import cache

import numpy as np

from bagvox.arrays import Floats

CANDIDATES = np.geomspace(90, 720, 73)  # Hz, a quarter-tone apart. The frames are too short for a lower voice
HIGHEST_HARMONIC = 2500  # Hz
LEAST_SALIENCE = 0.55  # of a frame that has a pitch: the correlation of its spectrum with a comb
LEAST_VOICED = 0.1  # the share of the frames that must have one


def typical_pitch(log_spectra: Floats, bin_hertz: float) -> float | None:
    """Return the median pitch in Hz of frames [frames, bins], or None if few have one, as in a whisper or a low voice.

    The first bin is at `bin_hertz`, the second at twice that, and so on.
    """
    flattening, combs = _filters(bin_hertz)
    bins = len(combs)
    if log_spectra.shape[1] < bins:
        return None
    ripples = log_spectra[:, :bins] @ flattening
    saliences = ripples @ combs / (np.linalg.norm(ripples, axis=1, keepdims=True) + 1e-6)
    is_voiced = saliences.max(axis=1) >= LEAST_SALIENCE
    if is_voiced.mean() < LEAST_VOICED:
        return None
    return float(np.median(CANDIDATES[saliences[is_voiced].argmax(axis=1)]))


@cache
def _filters(bin_hertz: float) -> tuple[Floats, Floats]:
    """Return a matrix [bins, bins] that takes the formants out of a spectrum, and combs [bins, candidates]."""
    hertz = bin_hertz * np.arange(1, int(HIGHEST_HARMONIC / bin_hertz) + 1)
    smoothing = np.exp(-0.5 * ((hertz[:, None] - hertz) / 200) ** 2)
    flattening = np.eye(len(hertz)) - smoothing / smoothing.sum(axis=0)
    flattening *= (hertz > 200) * np.sqrt(200 / hertz)  # low harmonics are the clearest, but for the rumble
    combs = np.cos(2 * np.pi * hertz[:, None] / CANDIDATES) * (hertz > 200)[:, None] / np.sqrt(hertz)[:, None]
    combs /= np.linalg.norm(combs, axis=0)
    return flattening.astype(np.float32), combs.astype(np.float32)
