"""Filterbank energies of frames. Each vector holds 16 frames, so one plain FFT transforms them all."""

from functools import cache

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.kernels.calling import helper, inline, kernel
from bagvox.kernels.lanes import LANES, Lanes, aligned, fma, load, splat, store, transpose

Complex = tuple[Lanes, Lanes]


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
        rows = aligned(len(self._window) + size + bins, LANES)
        work = rows[:size], rows[size:-bins], rows[-bins:]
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
    (window, remove_mean, emphasis), (turns, places), (filters, reach), (data, raw, power) = shaping, tables, bank, work
    length, size = len(window), len(places)
    for block in range(len(out)):
        whole = length - length % LANES if (block + 1) * LANES <= count else 0
        for n in range(0, whole, LANES):
            transpose(samples[block * LANES * shift + n :], shift, raw[n:])
        for lane in range(LANES):
            frame = samples[min(block * LANES + lane, count - 1) * shift :]
            for n in range(whole, length):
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


@inline
def _turn(turns: Floats, index: int) -> Complex:
    return splat(turns[index, 0]), splat(turns[index, 1])


@inline
def _pair(data: Floats, at: int) -> Complex:
    return load(data, at), load(data, at + LANES)


@inline
def _butterfly(a: Complex, b: Complex, turn: Complex) -> tuple[Complex, Complex]:
    real, imaginary = b[0] * turn[0] - b[1] * turn[1], fma(b[0], turn[1], b[1] * turn[0])
    return (a[0] + real, a[1] + imaginary), (a[0] - real, a[1] - imaginary)


@inline
def _put(data: Floats, at: int, step: int, values: tuple[Complex, Complex]) -> None:
    store(data, at, values[0][0])
    store(data, at + LANES, values[0][1])
    store(data, at + step, values[1][0])
    store(data, at + step + LANES, values[1][1])


@helper
def _fft_power(data: Floats, turns: Floats, power: Floats) -> None:
    """A radix-2 FFT of the complex pairs in place, two stages a pass, unpacked into the signal's power spectrum."""
    half, span = len(data) // 2, 1
    while 2 * span < half:
        step, turn = 2 * span * LANES, half // span // 2
        for k in range(span):
            inner, early, late = _turn(turns, 2 * k * turn), _turn(turns, k * turn), _turn(turns, (k + span) * turn)
            for at in range(2 * k * LANES, 2 * half * LANES, 4 * step):
                a, b = _butterfly(_pair(data, at), _pair(data, at + step), inner)
                c, d = _butterfly(_pair(data, at + 2 * step), _pair(data, at + 3 * step), inner)
                _put(data, at, 2 * step, _butterfly(a, c, early))
                _put(data, at + step, 2 * step, _butterfly(b, d, late))
        span *= 4
    for k in range(span if span < half else 0):
        at, step = 2 * k * LANES, 2 * span * LANES
        _put(data, at, step, _butterfly(_pair(data, at), _pair(data, at + step), _turn(turns, 2 * k)))
    for k in range(half + 1):
        ahead, behind = 2 * (k & (half - 1)) * LANES, 2 * (-k & (half - 1)) * LANES
        (ar, ai), (br, bi), (cos, sin) = _pair(data, ahead), _pair(data, behind), _turn(turns, k)
        odd_r, odd_i = ai + bi, br - ar
        real, imaginary = ar + br + odd_r * cos - odd_i * sin, ai - bi + odd_r * sin + odd_i * cos
        store(power, k * LANES, fma(real, real, imaginary * imaginary) * splat(0.25))


@helper
def _direct_power(data: Floats, turns: Floats, power: Floats) -> None:
    """For a size that is not a power of two."""
    for k in range(len(power)):
        real, imaginary = splat(0.0), splat(0.0)
        for n in range(len(data)):
            x, turn = load(data, n * LANES), n * k % len(data)
            real, imaginary = fma(x, splat(turns[turn, 0]), real), fma(x, splat(turns[turn, 1]), imaginary)
        store(power, k * LANES, fma(real, real, imaginary * imaginary))
