"""Filterbank energies of frames. Each vector holds 16 frames, so one plain FFT transforms them all."""

from functools import cache

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.kernels.lanes import LANES, aligned, fma, kernel, load, splat, store


class Analyser:
    """Removes the mean, pre-emphasises, windows, and sums the power spectrum through a filterbank."""

    def __init__(self, window: Floats, filters: Floats, fft_size: int, remove_mean: bool, emphasis: float) -> None:
        """`filters` is [FFT bins, filters]."""
        self._window, self._remove_mean, self._emphasis = window, remove_mean, float(emphasis)
        self._filters = np.ascontiguousarray(filters.T, np.float32)
        self._reach = np.array([np.flatnonzero(row)[[0, -1]] for row in self._filters])
        self._turns, self._places = _tables(fft_size)

    def __call__(self, samples: Floats, shift: int, count: int) -> Floats:
        """For frames that start every `shift` samples: the filters' energies, then the frame's before and after."""
        bins, size = self._filters.shape[1], len(self._places)
        out = np.empty((-(-count // LANES), len(self._filters) + 2, LANES), np.float32)
        work = aligned((len(self._window), LANES)), aligned((size, LANES)), aligned((bins, LANES))
        shaping = self._window, self._remove_mean, self._emphasis
        _analyse(samples, shift, count, shaping, (self._turns, self._places), (self._filters, self._reach), work, out)
        return out.transpose(0, 2, 1).reshape(-1, out.shape[1])[:count]


@cache
def _tables(size: int) -> tuple[Floats, Ints]:
    """The roots of unity [size, 2], and where each sample goes.

    For a power of two, samples pair up as complex numbers, which are put in bit-reversed order.
    """
    angles, places = -2 * np.pi * np.arange(size) / size, np.arange(size)
    if size & (size - 1) == 0:
        reversed_pairs = np.zeros(1, int)
        while 2 * len(reversed_pairs) < size:
            reversed_pairs = np.r_[2 * reversed_pairs, 2 * reversed_pairs + 1]
        places = 2 * reversed_pairs[places // 2] + places % 2
    return np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32), places


@kernel
def _analyse(
    samples: Floats,
    shift: int,
    count: int,
    shaping: tuple[Floats, bool, float],
    tables: tuple[Floats, Ints],
    bank: tuple[Floats, Ints],
    work: tuple[Floats, Floats, Floats],
    out: Floats,
) -> None:
    (window, remove_mean, emphasis), (turns, places), (filters, reach), (raw, data, power) = shaping, tables, bank, work
    length, size = len(window), len(places)
    for block in range(len(out)):
        for lane in range(LANES):
            frame = samples[min(block * LANES + lane, count - 1) * shift :]
            for n in range(length):
                raw[n, lane] = frame[n]
        mean = splat(0.0)
        for n in range(length if remove_mean else 0):
            mean = mean + load(raw, n * LANES)
        mean = mean * splat(1 / length)
        before, after, last = splat(0.0), splat(0.0), load(raw, 0) - mean
        for n in range(length):
            x = load(raw, n * LANES) - mean
            shaped = fma(last, splat(-emphasis), x) * splat(window[n])
            before, after, last = fma(x, x, before), fma(shaped, shaped, after), x
            store(data, places[n] * LANES, shaped)
        for n in range(length, size):
            store(data, places[n] * LANES, splat(0.0))

        if size & (size - 1):
            _direct_power(data, turns, power)
        else:
            _fft_power(data, turns, power)
        for index in range(len(filters)):
            total = splat(0.0)
            for k in range(reach[index, 0], reach[index, 1] + 1):
                total = fma(load(power, k * LANES), splat(filters[index, k]), total)
            store(out[block], index * LANES, total)
        store(out[block], len(filters) * LANES, before)
        store(out[block], (len(filters) + 1) * LANES, after)


@kernel
def _fft_power(data: Floats, turns: Floats, power: Floats) -> None:
    """A radix-2 FFT of the complex pairs in place, unpacked into the real signal's power spectrum."""
    half, span = len(data) // 2, 1
    while span < half:
        for k in range(span):
            cos, sin = splat(turns[k * (half // span), 0]), splat(turns[k * (half // span), 1])
            for first in range(2 * k * LANES, 2 * half * LANES, 4 * span * LANES):
                second = first + 2 * span * LANES
                ar, ai, br, bi = (
                    load(data, first),
                    load(data, first + LANES),
                    load(data, second),
                    load(data, second + LANES),
                )
                tr, ti = br * cos - bi * sin, fma(br, sin, bi * cos)
                store(data, first, ar + tr)
                store(data, first + LANES, ai + ti)
                store(data, second, ar - tr)
                store(data, second + LANES, ai - ti)
        span *= 2
    for k in range(half + 1):
        ahead, behind = 2 * (k & (half - 1)) * LANES, 2 * (-k & (half - 1)) * LANES
        ar, ai, br, bi = load(data, ahead), load(data, ahead + LANES), load(data, behind), load(data, behind + LANES)
        cos, sin, odd_r, odd_i = splat(turns[k, 0]), splat(turns[k, 1]), ai + bi, br - ar
        real, imaginary = ar + br + odd_r * cos - odd_i * sin, ai - bi + odd_r * sin + odd_i * cos
        store(power, k * LANES, fma(real, real, imaginary * imaginary) * splat(0.25))


@kernel
def _direct_power(data: Floats, turns: Floats, power: Floats) -> None:
    """For a size that is not a power of two."""
    for k in range(len(power)):
        real, imaginary = splat(0.0), splat(0.0)
        for n in range(len(data)):
            x, turn = load(data, n * LANES), n * k % len(data)
            real, imaginary = fma(x, splat(turns[turn, 0]), real), fma(x, splat(turns[turn, 1]), imaginary)
        store(power, k * LANES, fma(real, real, imaginary * imaginary))
