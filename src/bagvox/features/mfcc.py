"""Mel banks and mel-frequency cepstra, with the options and the values of Kaldi's `compute-mfcc-feats`."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.arrays import Floats
from bagvox.errors import require

FRAMES_PER_BLOCK = 4096
EPSILON = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class MfccOptions:
    """The names and defaults are Kaldi's, so that one conf file means the same to both."""

    sample_frequency: float = 16000
    allow_downsample: bool = False
    allow_upsample: bool = False
    frame_length: float = 25  # ms
    frame_shift: float = 10  # ms
    snip_edges: bool = True
    dither: float = 1
    remove_dc_offset: bool = True
    preemphasis_coefficient: float = 0.97
    window_type: Literal["hamming", "hanning", "povey", "rectangular", "sine", "blackman"] = "povey"
    blackman_coeff: float = 0.42
    round_to_power_of_two: bool = True
    num_mel_bins: int = 23
    low_freq: float = 20
    high_freq: float = 0  # zero or less is an offset from the Nyquist frequency
    num_ceps: int = 13
    cepstral_lifter: float = 22
    use_energy: bool = True
    raw_energy: bool = True
    energy_floor: float = 0
    frequency_scale: Literal["mel", "linear"] = field(default="mel", metadata={"kaldi": False})

    def __post_init__(self) -> None:
        require(self.sample_frequency == self.rate > 0, "sample-frequency must be a positive whole number")
        require(self.window_size >= 2 and self.shift >= 1, "frame-length or frame-shift is too short")
        require(self.frame_length <= 1000, "frame-length must be at most 1000 ms")
        require(
            0 <= self.low_freq < self.top_freq <= self.rate / 2,
            f"low-freq and high-freq must be in order, between 0 and {self.rate / 2:g} Hz",
        )
        require(3 <= self.num_mel_bins <= self.fft_size, "num-mel-bins is too small, or too large")
        require(2 <= self.num_ceps <= self.num_mel_bins, "num-ceps must be between 2 and num-mel-bins")
        require(0 <= self.preemphasis_coefficient <= 1, "preemphasis-coefficient must be between 0 and 1")
        require(bool(filterbank(self).any(axis=0).all()), "num-mel-bins is too large for this frame-length")

    @property
    def rate(self) -> int:
        return int(self.sample_frequency)

    @property
    def window_size(self) -> int:
        return int(self.rate * 0.001 * self.frame_length)

    @property
    def shift(self) -> int:
        return int(self.rate * 0.001 * self.frame_shift)

    @property
    def fft_size(self) -> int:
        return 1 << (self.window_size - 1).bit_length() if self.round_to_power_of_two else self.window_size

    @property
    def top_freq(self) -> float:
        return self.high_freq if self.high_freq > 0 else self.rate / 2 + self.high_freq

    def frame_count(self, samples: int) -> int:
        """How many frames so many samples give."""
        if self.snip_edges:
            return max(1 + (samples - self.window_size) // self.shift, 0)
        return (samples + self.shift // 2) // self.shift

    def frame_centres(self, count: int) -> Floats:
        """The middle of each of the first frames, in seconds."""
        first_centre = (self.window_size if self.snip_edges else self.shift) / 2
        return (np.arange(count) * self.shift + first_centre) / self.rate

    def limited_to(self, rate: int) -> MfccOptions:
        """These options for audio that has only the bandwidth of a sample rate of `rate`."""
        if rate >= self.rate:
            return self
        return replace(self, sample_frequency=rate, high_freq=min(self.high_freq, rate / 2))


def mfcc(samples: Floats, options: MfccOptions) -> Floats:
    """Cepstra [frames, num_ceps] of samples at the options' rate, on the 16-bit scale."""
    cepstra = np.empty((options.frame_count(len(samples)), options.num_ceps), np.float32)
    start = 0
    for spectra in _spectra([samples], options):
        block = cepstra[start : start + len(spectra.log_bands)]
        np.matmul(spectra.log_bands, cosines(options), out=block)
        if options.use_energy:
            block[:, 0] = np.log(np.maximum(spectra.energy, max(options.energy_floor, EPSILON)))
        start += len(block)
    return cepstra


def log_mel_bank(blocks: Iterable[Floats], options: MfccOptions) -> Floats:
    """The log energies [frames, num_mel_bins] of a recording that comes in blocks of samples, of any sizes."""
    bands = [spectra.log_bands for spectra in _spectra(blocks, options)]
    return np.concatenate(bands) if bands else np.empty((0, options.num_mel_bins), np.float32)


def windowed_frames(samples: Floats, options: MfccOptions) -> Floats:
    """The frames [frames, window_size] that cepstra are made from: without DC offset, pre-emphasised and windowed."""
    count = options.frame_count(len(samples))
    if not count:
        return np.empty((0, options.window_size))
    if not options.snip_edges:
        samples = _with_mirrored_edges(samples, options)
    frames = sliding_window_view(samples, options.window_size)[:: options.shift][:count].astype(float)
    if options.remove_dc_offset:
        frames -= frames.mean(axis=1, keepdims=True)
    previous = np.column_stack([frames[:, :1], frames[:, :-1]])
    return np.asarray((frames - options.preemphasis_coefficient * previous) * window(options))


class _Spectra(NamedTuple):
    """Some frames that follow each other."""

    log_bands: Floats  # [frames, num_mel_bins]
    energy: Floats  # [frames]


def _spectra(blocks: Iterable[Floats], options: MfccOptions) -> Iterator[_Spectra]:
    """Analyse up to FRAMES_PER_BLOCK frames at a time.

    Dither is seeded by the first samples that come, so the same audio always gives the same features.
    """
    noise = None
    for samples, count in _whole_frames(blocks, options):
        if options.dither and not noise:
            noise = np.random.default_rng(zlib.crc32(samples.data))
        if not options.snip_edges:
            samples = _with_mirrored_edges(samples, options)
        for start in range(0, count, FRAMES_PER_BLOCK):
            size = min(FRAMES_PER_BLOCK, count - start)
            yield _analyse(samples[start * options.shift :], size, options, noise)


def _whole_frames(blocks: Iterable[Floats], options: MfccOptions) -> Iterator[tuple[Floats, int]]:
    """Give samples that start with a frame, and how many frames they hold. What a block leaves over joins the next."""
    if not options.snip_edges:  # the last frames mirror the end of the recording, so all of it is needed
        blocks = [np.concatenate(list(blocks))]
    left_over: Floats = np.empty(0, np.float32)
    to_skip = 0  # if frames are shorter than their shift, the next may start beyond a block's end
    for block in blocks:
        samples = np.concatenate([left_over, block]) if len(left_over) else block[to_skip:]
        to_skip = max(to_skip - len(block), 0)
        count = options.frame_count(len(samples))
        if count:
            yield np.require(samples, np.float32, "C"), count
            to_skip = max(count * options.shift - len(samples), 0)
        left_over = samples[count * options.shift :]


def _with_mirrored_edges(samples: Floats, options: MfccOptions) -> Floats:
    """Pad the samples so that they start with the first frame, as Kaldi does without `snip_edges`."""
    size = options.window_size
    return np.pad(samples, size, mode="symmetric")[size + options.shift // 2 - size // 2 :]


def _analyse(samples: Floats, count: int, options: MfccOptions, noise: np.random.Generator | None) -> _Spectra:
    """The first `count` frames of the samples."""
    step = options.shift
    if noise:  # each frame gets its own, so they no longer overlap
        frames = sliding_window_view(samples, options.window_size)[:: options.shift][:count]
        samples = (frames + options.dither * noise.standard_normal(frames.shape, np.float32)).ravel()
        step = options.window_size
    energies = analyser(options)(samples, step, count)
    bands = energies[:, : options.num_mel_bins]
    raw_energy, windowed_energy = energies[:, options.num_mel_bins :].T
    return _Spectra(np.log(np.maximum(bands, EPSILON)), raw_energy if options.raw_energy else windowed_energy)


@cache
def analyser(options: MfccOptions) -> Callable[[Floats, int, int], Floats]:
    from bagvox.kernels.spectra import Analyser  # it loads LLVM, which reading the options need not

    emphasis = options.preemphasis_coefficient
    return Analyser(window(options), filterbank(options), options.fft_size, options.remove_dc_offset, emphasis)


@cache
def window(options: MfccOptions) -> Floats:
    angle = np.linspace(0, 2 * np.pi, options.window_size)
    hann = 0.5 - 0.5 * np.cos(angle)
    shapes = {
        "hamming": 0.08 + 0.92 * hann,
        "hanning": hann,
        "povey": hann**0.85,
        "rectangular": np.ones_like(angle),
        "sine": np.sin(angle / 2),
        "blackman": hann + (0.5 - options.blackman_coeff) * (np.cos(2 * angle) - 1),
    }
    return np.asarray(shapes[options.window_type], np.float32)


@cache
def filterbank(options: MfccOptions) -> Floats:
    """Triangles [FFT bins, filters], evenly spaced on the frequency scale."""
    hertz = np.r_[options.low_freq, options.top_freq, np.fft.rfftfreq(options.fft_size, 1 / options.rate)]
    scale = np.log1p(hertz / 700) if options.frequency_scale == "mel" else hertz
    centres, spacing = np.linspace(scale[0], scale[1], options.num_mel_bins + 2, retstep=True)
    return np.asarray(np.maximum(1 - np.abs(scale[2:, None] - centres[1:-1]) / spacing, 0), np.float32)


@cache
def cosines(options: MfccOptions) -> Floats:
    """The orthonormal DCT-II [filters, cepstra], times the lifter."""
    bins = options.num_mel_bins
    orders = np.arange(options.num_ceps)
    basis = np.sqrt(np.where(orders, 2, 1) / bins) * np.cos(np.outer(np.arange(bins) + 0.5, orders) * np.pi / bins)
    if lifter := options.cepstral_lifter:
        basis *= 1 + lifter / 2 * np.sin(np.pi * orders / lifter)
    return np.asarray(basis, np.float32)
