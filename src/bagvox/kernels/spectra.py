"""Filterbank energies of frames. Each vector holds 16 frames, so one plain FFT transforms them all."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.kernels.calling import kernel
from bagvox.kernels.helpers import helper, inline
from bagvox.kernels.lanes import LANES, Lanes, aligned, fma, load, splat, store, transpose

Complex = tuple[Lanes, Lanes]  # the real and the imaginary parts


class _Shaping(NamedTuple):
    """What is done to a frame before its FFT."""

    window: Floats
    remove_mean: bool
    emphasis: float


class _FftTables(NamedTuple):
    roots: Floats  # [FFT size, 2]: the roots of unity, or twiddle factors
    places: Ints  # [FFT size]: where each sample goes in the FFT's input


class _Filterbank(NamedTuple):
    weights: Floats  # [filters, bins]
    bounds: Ints  # [filters, 2]: the first and the last bin that each filter weighs


class _Block(NamedTuple):
    """Room to work on 16 frames, one in each lane."""

    signal: Floats  # [FFT size, LANES]: the FFT's input, which it overwrites
    frames: Floats  # [frame length, LANES]
    power: Floats  # [bins, LANES]


class Analyser:
    """Removes each frame's mean, pre-emphasises, windows, and sums the power spectrum through a filterbank."""

    def __init__(self, window: Floats, filters: Floats, fft_size: int, remove_mean: bool, emphasis: float) -> None:
        """`filters` is [FFT bins, filters]."""
        weights = np.ascontiguousarray(filters.T, np.float32)
        bounds = np.array([np.flatnonzero(row)[[0, -1]] for row in weights])
        self._filterbank = _Filterbank(weights, bounds)
        self._shaping = _Shaping(window, remove_mean, float(emphasis))
        self._tables = _fft_tables(fft_size)

    def __call__(self, samples: Floats, shift: int, count: int) -> Floats:
        """Analyse `count` frames that start every `shift` samples.

        The result [count, filters + 2] has the filters' energies, and then the frame's energy before and after
        pre-emphasis and windowing.
        """
        filter_count, bins = self._filterbank.weights.shape
        fft_size = len(self._tables.places)
        rows = aligned(fft_size + len(self._shaping.window) + bins, LANES)
        block = _Block(signal=rows[:fft_size], frames=rows[fft_size:-bins], power=rows[-bins:])
        out = np.empty((math.ceil(count / LANES), filter_count + 2, LANES), np.float32)
        _analyse(samples, shift, count, self._shaping, self._tables, self._filterbank, block, out)
        return out.transpose(0, 2, 1).reshape(-1, filter_count + 2)[:count]


@cache
def _fft_tables(size: int) -> _FftTables:
    """Make the tables. For a power of two, samples pair up as complex numbers, which are put in bit-reversed order."""
    angles = -2 * np.pi * np.arange(size) / size
    roots = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    places = np.arange(size)
    if _is_power_of_two(size):
        reversed_pairs = np.zeros(1, int)
        while 2 * len(reversed_pairs) < size:
            reversed_pairs = np.r_[2 * reversed_pairs, 2 * reversed_pairs + 1]
        places = 2 * reversed_pairs[places // 2] + places % 2
    return _FftTables(roots, places)


@inline
def _is_power_of_two(size: int) -> bool:
    return size & (size - 1) == 0


@kernel
def _analyse(
    samples: Floats,
    shift: int,
    count: int,
    shaping: _Shaping,
    tables: _FftTables,
    filterbank: _Filterbank,
    block: _Block,
    out: Floats,
) -> None:
    """Fill `out` [blocks, filters + 2, LANES]."""
    filter_count = len(filterbank.weights)
    for number in range(len(out)):
        _gather_frames(samples, shift, number * LANES, count, block.frames)
        raw_energy, shaped_energy = _shape(block.frames, shaping, tables.places, block.signal)
        if _is_power_of_two(len(block.signal)):
            _fft_power(block.signal, tables.roots, block.power)
        else:
            _direct_power(block.signal, tables.roots, block.power)
        _apply_filters(block.power, filterbank, out[number])
        store(out[number], filter_count * LANES, raw_energy)
        store(out[number], (filter_count + 1) * LANES, shaped_energy)


@inline
def _gather_frames(samples: Floats, shift: int, first_frame: int, count: int, frames: Floats) -> None:
    """Copy 16 of the `count` frames into the lanes of `frames`. Lanes beyond the last frame repeat it."""
    length = len(frames)
    is_full = first_frame + LANES <= count
    in_bulk = length - length % LANES if is_full else 0
    for time in range(0, in_bulk, LANES):
        transpose(samples[first_frame * shift + time :], shift, frames[time:])
    for lane in range(LANES):
        frame = samples[min(first_frame + lane, count - 1) * shift :]
        for time in range(in_bulk, length):
            frames[time, lane] = frame[time]


@inline
def _shape(frames: Floats, shaping: _Shaping, places: Ints, signal: Floats) -> tuple[Lanes, Lanes]:
    """Make the FFT's input, and return the frames' energies before and after pre-emphasis and windowing."""
    length = len(frames)
    total = splat(0.0)
    if shaping.remove_mean:
        for time in range(length):
            total = total + load(frames, time * LANES)
    mean = total * splat(1 / length)

    raw_energy = splat(0.0)
    shaped_energy = splat(0.0)
    previous = load(frames, 0) - mean
    for time in range(length):
        sample = load(frames, time * LANES) - mean
        shaped = fma(previous, splat(-shaping.emphasis), sample) * splat(shaping.window[time])
        store(signal, places[time] * LANES, shaped)
        raw_energy = fma(sample, sample, raw_energy)
        shaped_energy = fma(shaped, shaped, shaped_energy)
        previous = sample
    for time in range(length, len(places)):
        store(signal, places[time] * LANES, splat(0.0))
    return raw_energy, shaped_energy


@inline
def _apply_filters(power: Floats, filterbank: _Filterbank, energies: Floats) -> None:
    weights, bounds = filterbank
    for band in range(len(weights)):
        energy = splat(0.0)
        for k in range(bounds[band, 0], bounds[band, 1] + 1):
            energy = fma(load(power, k * LANES), splat(weights[band, k]), energy)
        store(energies, band * LANES, energy)


@helper
def _fft_power(signal: Floats, roots: Floats, power: Floats) -> None:
    """Find the power spectrum of a real signal, by a complex FFT of half its size."""
    _complex_fft(signal, roots)
    half = len(signal) // 2
    for k in range(half + 1):
        # Bins k and -k together give the spectra of the even and of the odd samples, each doubled.
        ahead_real, ahead_imaginary = _load_complex(signal, 2 * (k & (half - 1)) * LANES)
        behind_real, behind_imaginary = _load_complex(signal, 2 * (-k & (half - 1)) * LANES)
        even_real = ahead_real + behind_real
        even_imaginary = ahead_imaginary - behind_imaginary
        odd_real = ahead_imaginary + behind_imaginary
        odd_imaginary = behind_real - ahead_real
        cos, sin = _twiddle(roots, k)
        real = even_real + odd_real * cos - odd_imaginary * sin
        imaginary = even_imaginary + odd_real * sin + odd_imaginary * cos
        store(power, k * LANES, fma(real, real, imaginary * imaginary) * splat(0.25))


@inline
def _complex_fft(signal: Floats, roots: Floats) -> None:
    """Transform the pairs of samples in place by a radix-2 FFT, two stages a pass."""
    size = len(signal) // 2
    span = 1  # the size of the transforms that are done
    while 2 * span < size:
        step = 2 * span * LANES
        root_step = size // span // 2
        for k in range(span):
            inner_twiddle = _twiddle(roots, 2 * k * root_step)
            early_twiddle = _twiddle(roots, k * root_step)
            late_twiddle = _twiddle(roots, (k + span) * root_step)
            for offset in range(2 * k * LANES, 2 * size * LANES, 4 * step):
                a, b = _load_two(signal, offset, step)
                c, d = _load_two(signal, offset + 2 * step, step)
                a, b = _butterfly(a, b, inner_twiddle)
                c, d = _butterfly(c, d, inner_twiddle)
                _store_two(signal, offset, 2 * step, _butterfly(a, c, early_twiddle))
                _store_two(signal, offset + step, 2 * step, _butterfly(b, d, late_twiddle))
        span *= 4
    if span < size:  # an odd number of stages leaves one
        step = 2 * span * LANES
        for k in range(span):
            offset = 2 * k * LANES
            a, b = _load_two(signal, offset, step)
            _store_two(signal, offset, step, _butterfly(a, b, _twiddle(roots, 2 * k)))


@inline
def _twiddle(roots: Floats, index: int) -> Complex:
    return splat(roots[index, 0]), splat(roots[index, 1])


@inline
def _butterfly(a: Complex, b: Complex, twiddle: Complex) -> tuple[Complex, Complex]:
    """Return a + b * twiddle and a - b * twiddle."""
    a_real, a_imaginary = a
    b_real, b_imaginary = b
    cos, sin = twiddle
    real = b_real * cos - b_imaginary * sin
    imaginary = fma(b_real, sin, b_imaginary * cos)
    return (a_real + real, a_imaginary + imaginary), (a_real - real, a_imaginary - imaginary)


@inline
def _load_complex(signal: Floats, offset: int) -> Complex:
    return load(signal, offset), load(signal, offset + LANES)


@inline
def _store_complex(signal: Floats, offset: int, value: Complex) -> None:
    real, imaginary = value
    store(signal, offset, real)
    store(signal, offset + LANES, imaginary)


@inline
def _load_two(signal: Floats, offset: int, step: int) -> tuple[Complex, Complex]:
    return _load_complex(signal, offset), _load_complex(signal, offset + step)


@inline
def _store_two(signal: Floats, offset: int, step: int, values: tuple[Complex, Complex]) -> None:
    first, second = values
    _store_complex(signal, offset, first)
    _store_complex(signal, offset + step, second)


@helper
def _direct_power(signal: Floats, roots: Floats, power: Floats) -> None:
    """Find the power spectrum by the definition of the DFT, for a size that is not a power of two."""
    for k in range(len(power)):
        real = splat(0.0)
        imaginary = splat(0.0)
        for time in range(len(signal)):
            sample = load(signal, time * LANES)
            cos, sin = _twiddle(roots, time * k % len(signal))
            real = fma(sample, cos, real)
            imaginary = fma(sample, sin, imaginary)
        store(power, k * LANES, fma(real, real, imaginary * imaginary))
