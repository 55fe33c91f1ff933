"""Sample rate conversion, with the filter that Kaldi's feature programs use."""

import math
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.arrays import Floats, batches

CUTOFF = 0.99  # of the lower Nyquist frequency
ZERO_CROSSINGS = 6  # of the sinc, on each side
OUTPUTS_PER_PRODUCT = 64
ROWS_PER_PRODUCT = 1024


def resample(samples: Floats, rate: int, new_rate: int) -> Floats:
    """Interpolate with a Hann-windowed sinc, taking the signal as zero outside its ends."""
    if rate == new_rate or not len(samples):
        return samples
    up, down, margin, filters = _filters(rate, new_rate)
    periods = math.ceil(len(samples) / down)
    padded, output = np.zeros(periods * down + 2 * margin, np.float32), np.empty((periods, up), np.float32)
    padded[margin : margin + len(samples)] = samples
    for columns, start, weights in filters:
        inputs = sliding_window_view(padded, len(weights))[start::down][:periods]
        for rows in batches(periods, ROWS_PER_PRODUCT):
            output[rows, columns] = np.ascontiguousarray(inputs[rows]) @ weights
    return output.ravel()[: -(-len(samples) * new_rate // rate)]


@lru_cache(16)
def _filters(rate: int, new_rate: int) -> tuple[int, int, int, list[tuple[slice, int, Floats]]]:
    """The phases repeat: `up` outputs come from every `down` inputs, which need a `margin` of zeros at the ends.

    Each filter has the outputs that it gives, its first input, and its weights.
    """
    common = math.gcd(rate, new_rate)
    repeats = math.ceil(OUTPUTS_PER_PRODUCT / (new_rate // common))
    up, down = repeats * new_rate // common, repeats * rate // common
    cutoff = CUTOFF * min(rate, new_rate) / 2 / rate  # in cycles per input sample
    half_width = ZERO_CROSSINGS / (2 * cutoff)
    margin, filters = math.ceil(half_width) + 1, []
    for columns in batches(up, OUTPUTS_PER_PRODUCT):
        times = np.arange(up)[columns] * down / up + margin
        taps = np.arange(math.ceil(times[0] - half_width), math.floor(times[-1] + half_width) + 1)
        offsets = taps[:, None] - times
        window = np.where(np.abs(offsets) < half_width, 0.5 + 0.5 * np.cos(np.pi * offsets / half_width), 0)
        filters.append((columns, int(taps[0]), (2 * cutoff * np.sinc(2 * cutoff * offsets) * window).astype("f")))
    return up, down, margin, filters
