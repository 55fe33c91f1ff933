"""How speech was recorded, as far as its sound tells: statistics that say much of the room and little of the voice."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.arrays import Bools, Floats, Ints, batches
from bagvox.audio.bandwidth import power_spectra
from bagvox.features.mfcc import MfccOptions
from bagvox.features.sound import Sound

STEP = 0.02  # seconds from one frame to the next
BAND, TOP = 250, 7500  # Hz
BINS_PER_BAND = 8
RUMBLE_BINS = 3  # the lowest, which are left out
PITCH_BINS = 20  # in the lowest, a voice's own harmonics would pass for steady tones
SMOOTHING_BINS = 15
FRAMES_PER_BLOCK = 2048


@dataclass(frozen=True)
class Spectrogram:
    """The frames of some audio, one every `STEP` seconds."""

    levels: Floats  # [frames, bands]: log energies
    detail: Floats  # [frames, bins]: the same for single bins
    peaks: Floats  # [frames, 2]: the largest sample and the mean square
    speech: Bools

    @classmethod
    def of(cls, sound: Sound, voiced: Bools, options: MfccOptions) -> "Spectrogram":
        """As a front end with these options hears it, which took the `voiced` frames for speech."""
        rate, frames_per_step = options.rate, STEP * options.rate / options.shift
        samples, size, hop = sound.at(rate), round(rate * BINS_PER_BAND / BAND), rate * STEP
        count, bins = int(len(voiced) / frames_per_step), min(TOP, rate // 2 - BAND) // BAND * BINS_PER_BAND
        padded = np.pad(samples.astype(np.float32, copy=False), (round(size - hop) // 2, 2 * size))
        detail, peaks = np.empty((count, bins), np.float32), np.empty((count, 2), np.float32)
        starts, window = (np.arange(count) * hop).astype(int), np.hanning(size).astype(np.float32)
        for block in batches(count, FRAMES_PER_BLOCK):
            frames = sliding_window_view(padded, size)[starts[block]]
            frames -= frames.mean(axis=1, keepdims=True)
            peaks[block] = np.column_stack([np.abs(frames).max(axis=1), np.einsum("ij,ij->i", frames, frames) / size])
            detail[block] = power_spectra(frames * window, slice(1, bins + 1)) + 1
        detail[:, :RUMBLE_BINS] = 1
        levels = detail @ np.eye(bins // BINS_PER_BAND, dtype=np.float32).repeat(BINS_PER_BAND, axis=0)
        return cls(np.log(levels), np.log(detail), peaks, voiced[(np.arange(count) * frames_per_step).astype(int)])

    def profile(self, start: float = 0, end: float = np.inf) -> "Profile":
        """Of the speech between two times, in seconds."""
        rows = np.flatnonzero(self.speech)
        rows = rows[(rows >= start / STEP) & (rows < end / STEP)]
        if len(rows) < 2:
            return Profile.empty(self.levels.shape[1])
        levels = self.levels[rows] - self.levels[rows].mean(axis=0)
        changes = self.levels[rows] - self.levels[np.maximum(rows - 1, 0)]
        spectrum = self.detail[rows].mean(axis=0)
        around = sliding_window_view(np.pad(spectrum, SMOOTHING_BINS // 2, mode="edge"), SMOOTHING_BINS)
        tone = (spectrum - np.sort(around)[:, SMOOTHING_BINS // 2])[PITCH_BINS:].max()
        crest = np.sort(self.peaks[rows, 0])[-1 - len(rows) // 50] / np.sqrt(self.peaks[rows, 1].mean() + 1e-9)
        single = len(rows) * np.array([1, np.log(tone + 0.01), np.log(crest + 0.01)])
        return Profile(np.concatenate([single, (levels.T @ levels).ravel(), (changes.T @ changes).ravel()]))


@dataclass(frozen=True)
class Profile:
    """Sums over speech frames, so the profiles of several recordings add up. There may be a row for each of many."""

    sums: Floats

    @classmethod
    def empty(cls, bands: int) -> "Profile":
        return cls(np.zeros(3 + 2 * bands**2))

    def __add__(self, other: "Profile") -> "Profile":
        return Profile(self.sums + other.sums)

    def packed(self) -> Floats:
        """A quarter of the size, for storing: the matrices are symmetric."""
        bands = self.levels.shape[0]
        halves = self.sums[3:].reshape(2, bands, bands)[:, np.tri(bands, dtype=bool)]
        return np.concatenate([self.sums[:3], *halves], dtype=np.float32)

    @classmethod
    def unpacked(cls, packed: Floats) -> "Profile":
        return cls(packed.astype(np.float64)[_unpacking(len(packed))])

    @property
    def seconds(self) -> Floats:
        return np.asarray(self.sums[..., 0] * STEP)

    @property
    def tone(self) -> Floats:
        """How far the sharpest peak of the mean spectrum stands out, on a logarithmic scale."""
        return self._means[..., 1]

    @property
    def crest(self) -> Floats:
        """The logarithm of the highest samples over their root mean square."""
        return self._means[..., 2]

    @property
    def levels(self) -> Floats:
        """The covariance [bands, bands] of the bands' levels."""
        return self._matrix(0)

    @property
    def changes(self) -> Floats:
        """The same for their changes from one frame to the next."""
        return self._matrix(1)

    def _matrix(self, index: int) -> Floats:
        bands = math.isqrt((self.sums.shape[-1] - 3) // 2)
        both = self._means[..., 3:].reshape(*self.sums.shape[:-1], 2, bands, bands)
        return both[..., index, :, :] + 1e-4 * np.eye(bands)

    @property
    def _means(self) -> Floats:
        return np.asarray(self.sums / np.maximum(self.sums[..., :1], 1))


@cache
def _unpacking(size: int) -> Ints:
    """Where each of a profile's sums is, in its packed form."""
    bands = math.isqrt(size - 3)
    lower, places = np.tri(bands, dtype=bool), np.zeros((2, bands, bands), int)
    places[:, lower] = places.swapaxes(1, 2)[:, lower] = np.arange(3, size).reshape(2, -1)
    return np.concatenate([np.arange(3), places.ravel()])
