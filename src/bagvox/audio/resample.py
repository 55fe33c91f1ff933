"""Sample rate conversion, with the filter that Kaldi's feature programs use."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.arrays import Floats, batches

CUTOFF = 0.99  # of the lower Nyquist frequency
ZERO_CROSSINGS = 6  # of the sinc, on each side
OUTPUTS_PER_PRODUCT = 64
ROWS_PER_PRODUCT = 1024


class _Filter(NamedTuple):
    """Gives some consecutive outputs of every period, by one matrix product."""

    outputs: slice
    first_input: int
    weights: Floats  # [inputs, outputs]


class _FilterBank(NamedTuple):
    """The filters for one period, after which the outputs fall between the inputs in the same way again."""

    inputs_per_period: int
    outputs_per_period: int
    margin: int  # the zeros that the input needs at either end
    filters: list[_Filter]


def resample(samples: Floats, rate: int, new_rate: int) -> Floats:
    """Interpolate with a Hann-windowed sinc, taking the signal as zero outside its ends."""
    if rate == new_rate or not len(samples):
        return samples
    bank = _filter_bank(rate, new_rate)
    periods = math.ceil(len(samples) / bank.inputs_per_period)
    padded = np.zeros(periods * bank.inputs_per_period + 2 * bank.margin, np.float32)
    padded[bank.margin : bank.margin + len(samples)] = samples
    output = np.empty((periods, bank.outputs_per_period), np.float32)
    for columns, first_input, weights in bank.filters:
        inputs = sliding_window_view(padded, len(weights))[first_input :: bank.inputs_per_period][:periods]
        for rows in batches(periods, ROWS_PER_PRODUCT):
            output[rows, columns] = np.ascontiguousarray(inputs[rows]) @ weights
    output_count = (len(samples) * new_rate + rate - 1) // rate  # rounded up
    return output.ravel()[:output_count]


@lru_cache(16)
def _filter_bank(rate: int, new_rate: int) -> _FilterBank:
    common = math.gcd(rate, new_rate)
    repeats = math.ceil(OUTPUTS_PER_PRODUCT / (new_rate // common))  # of the shortest period, to fill a product
    inputs_per_period = repeats * rate // common
    outputs_per_period = repeats * new_rate // common
    cutoff = CUTOFF * min(rate, new_rate) / 2 / rate  # in cycles per input sample
    half_width = ZERO_CROSSINGS / (2 * cutoff)
    margin = math.ceil(half_width) + 1
    filters = []
    for outputs in batches(outputs_per_period, OUTPUTS_PER_PRODUCT):
        times = np.arange(outputs_per_period)[outputs] * inputs_per_period / outputs_per_period + margin
        taps = np.arange(math.ceil(times[0] - half_width), math.floor(times[-1] + half_width) + 1)
        offsets = taps[:, None] - times
        window = np.where(np.abs(offsets) < half_width, 0.5 + 0.5 * np.cos(np.pi * offsets / half_width), 0)
        weights = 2 * cutoff * np.sinc(2 * cutoff * offsets) * window
        filters.append(_Filter(outputs, int(taps[0]), weights.astype(np.float32)))
    return _FilterBank(inputs_per_period, outputs_per_period, margin, filters)
