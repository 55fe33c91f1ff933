"""Telling telephone-band audio that was saved at a higher sample rate."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.arrays import Floats

TELEPHONE_RATE = 8000
INSIDE, OUTSIDE = (2000, 3400), (4800, 7000)  # Hz
# In wideband speech the second band is seldom 30 dB below the first. After upsampling it is 40 or more below,
# unless the audio is so quiet that the noise of rounding to 16 bits, with or without dither, fills the gap.
CLIFF_DB, QUIET_CLIFF_DB, ROUNDING_POWER = 38, 20, 0.35
MAX_FRAMES = 200


def real_rate(samples: Floats, rate: int) -> int:
    """8000 if the audio holds nothing above the telephone band, and otherwise its own sample rate."""
    size = rate // 32
    if rate < 2.1 * OUTSIDE[0] or len(samples) < 4 * size:
        return rate
    frames = sliding_window_view(samples, size)[:: max(2 * size, len(samples) // MAX_FRAMES)]
    window, hertz = np.hanning(size), np.fft.rfftfreq(size, 1 / rate)
    power = (np.abs(np.fft.rfft(frames * window)) ** 2).mean(axis=0) / (window @ window) + 1e-9
    inside, outside = (np.median(power[(low < hertz) & (hertz < high)]) for low, high in (INSIDE, OUTSIDE))
    cliff = QUIET_CLIFF_DB if outside < ROUNDING_POWER else CLIFF_DB
    return TELEPHONE_RATE if 10 * np.log10(inside / outside) > cliff else rate
