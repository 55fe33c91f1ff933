"""How speech was recorded, as far as its sound tells: statistics that say much of the room and little of the voice."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.arrays import Bools, Floats, Ints, batches
from bagvox.audio.bandwidth import power_spectra
from bagvox.features.mfcc import MfccOptions
from bagvox.features.pitch import typical_pitch
from bagvox.features.sound import Sound

STEP = 0.02  # seconds from one frame to the next
BAND = 250  # Hz: the width of each band
TOP = 7500  # Hz: where the highest band ends, if the sample rate allows
BINS_PER_BAND = 8
RUMBLE_BINS = 3  # the lowest, which are left out
PITCH_BINS = 20  # in the lowest, a voice's own harmonics would pass for steady tones
SMOOTHING_BINS = 15
FRAMES_PER_BLOCK = 2048

ORDINARY_PITCH = 225  # Hz: few adults talk higher unless they raise their voices
ORDINARY_PROMINENCE = 2.8  # of one bin, in speech without a beep
ORDINARY_STEADINESS = 0.5  # percent of its frames
STEADY = 0.04  # a beep's level changes by less than this from frame to frame
PURE = 5  # it stands so far above the bins beside it
ALONE = 2.0  # and so far above all but its own few bins
TONE_BINS = 3
BEEP_FRAMES = 12  # a beep is sought that fills one frame in so many

# A profile's sums start with these numbers. Two matrices follow, for the bands' levels and for their changes.
FRAMES, TONE, CREST, PITCH, BEEP = range(5)
SCALARS = 5
SCALARS_IN_VERSION_2 = 3  # of stores, which have no pitch and no beep


@dataclass(frozen=True)
class Spectrogram:
    """The frames of some audio, one every `STEP` seconds."""

    levels: Floats  # [frames, bands]: log energies
    detail: Floats  # [frames, bins]: the log energies of single bins
    peaks: Floats  # [frames]: the largest sample
    powers: Floats  # [frames]: the mean square
    speech: Bools  # [frames]

    @classmethod
    def of(cls, sound: Sound, voiced: Bools, options: MfccOptions) -> Spectrogram:
        """Analyse a sound as a front end with these options hears it, which took the `voiced` frames for speech."""
        rate = options.rate
        frames_per_step = STEP * rate / options.shift  # of the front end's frames
        count = int(len(voiced) / frames_per_step)
        speech = voiced[(np.arange(count) * frames_per_step).astype(int)]

        frame_size = round(rate * BINS_PER_BAND / BAND)
        hop = rate * STEP
        samples = sound.at(rate).astype(np.float32, copy=False)
        padded = np.pad(samples, (round(frame_size - hop) // 2, 2 * frame_size))
        starts = (np.arange(count) * hop).astype(int)
        window = np.hanning(frame_size).astype(np.float32)

        bands = min(TOP, rate // 2 - BAND) // BAND
        bins = bands * BINS_PER_BAND
        energies = np.empty((count, bins), np.float32)
        peaks = np.empty(count, np.float32)
        powers = np.empty(count, np.float32)
        for block in batches(count, FRAMES_PER_BLOCK):
            frames = sliding_window_view(padded, frame_size)[starts[block]]
            frames -= frames.mean(axis=1, keepdims=True)
            peaks[block] = np.abs(frames).max(axis=1)
            powers[block] = np.einsum("ij,ij->i", frames, frames) / frame_size
            energies[block] = power_spectra(frames * window, slice(1, bins + 1)) + 1
        energies[:, :RUMBLE_BINS] = 1
        band_energies = energies @ np.eye(bands, dtype=np.float32).repeat(BINS_PER_BAND, axis=0)
        return cls(np.log(band_energies), np.log(energies), peaks, powers, speech)

    def profile(self, start: float = 0, end: float = np.inf) -> Profile:
        """Return the profile of the speech between two times, in seconds."""
        rows = np.flatnonzero(self.speech)
        rows = rows[(rows >= start / STEP) & (rows < end / STEP)]
        if len(rows) < 2:
            return Profile.empty(self.levels.shape[1])
        levels = self.levels[rows]
        deviations = levels - levels.mean(axis=0)
        changes = levels - self.levels[np.maximum(rows - 1, 0)]
        scalars = len(rows) * np.array([1, self._tone(rows), self._crest(rows), self._pitch(rows), self._beep(rows)])
        return Profile(np.concatenate([scalars, (deviations.T @ deviations).ravel(), (changes.T @ changes).ravel()]))

    def _tone(self, rows: Ints) -> Floats:
        """Measure how far the mean spectrum of these frames rises above its running median, at most."""
        return np.asarray(np.log(_sharpest_peak(self.detail[rows].mean(axis=0)) + 0.01))

    def _pitch(self, rows: Ints) -> float:
        """Measure by how many octaves the voice is higher than an ordinary one."""
        hertz = typical_pitch(self.detail[rows], BAND / BINS_PER_BAND)
        return max(math.log2(hertz / ORDINARY_PITCH), 0) if hertz else 0

    def _beep(self, rows: Ints) -> float:
        """Measure a tone that comes and goes, beyond what speech has of that.

        A high one stands far above the bins beside it. So do a voice's low harmonics, but they are never as steady.
        """
        detail = self.detail[rows]
        levels = detail[:, 3:-3]
        rises = levels - np.maximum(detail[:, :-6], detail[:, 6:])
        count = math.ceil(len(rows) / BEEP_FRAMES)
        highest = np.partition(rises, -count, axis=0)[-count:].mean(axis=0)
        prominence = _sharpest_peak(np.pad(highest, 3, mode="edge")) - ORDINARY_PROMINENCE

        is_level = np.abs(np.diff(levels, axis=0)) < STEADY
        loudest = levels.max(axis=1, keepdims=True)
        is_loudest = levels == loudest
        is_alone = (levels > loudest - ALONE).sum(axis=1, keepdims=True) <= TONE_BINS
        is_pure = (rises > PURE) & is_loudest & is_alone
        steady_frames = (is_level[:-1] & is_level[1:] & is_pure[1:-1]).sum(axis=0).max()
        steady_percent = 100 * steady_frames / max(len(rows), 100)
        return float(max(prominence, steady_percent - ORDINARY_STEADINESS, 0))

    def _crest(self, rows: Ints) -> Floats:
        """Measure the crest factor of these frames, leaving out the highest fiftieth of their peaks."""
        peak = np.sort(self.peaks[rows])[-1 - len(rows) // 50]
        root_mean_square = np.sqrt(self.powers[rows].mean() + 1e-9)
        return np.asarray(np.log(peak / root_mean_square + 0.01))


def _sharpest_peak(spectrum: Floats) -> float:
    """Return how far some values [bins] rise above their running median, at most."""
    neighbourhoods = sliding_window_view(np.pad(spectrum, SMOOTHING_BINS // 2, mode="edge"), SMOOTHING_BINS)
    medians = np.sort(neighbourhoods)[:, SMOOTHING_BINS // 2]
    return float((spectrum - medians)[PITCH_BINS:].max())


@dataclass(frozen=True)
class Profile:
    """Sums over speech frames, so the profiles of several recordings add up. There may be a row for each of many."""

    sums: Floats  # [..., SCALARS + 2 * bands * bands]

    @classmethod
    def empty(cls, bands: int) -> Profile:
        """Return the profile of no speech."""
        return cls(np.zeros(SCALARS + 2 * bands**2))

    def __add__(self, other: Profile) -> Profile:
        return Profile(self.sums + other.sums)

    def packed(self) -> Floats:
        """Shrink one profile to a quarter of its size for storing: float32, and half of each symmetric matrix."""
        bands = self._bands
        matrices = self.sums[SCALARS:].reshape(2, bands, bands)
        triangles = matrices[:, np.tri(bands, dtype=bool)]
        return np.concatenate([self.sums[:SCALARS], *triangles], dtype=np.float32)

    @classmethod
    def unpacked(cls, packed: Floats) -> Profile:
        """Restore a profile from what `packed` gave. What an older store has not measured is NaN."""
        bands = math.isqrt(len(packed))
        if len(packed) == SCALARS_IN_VERSION_2 + bands * (bands + 1):
            packed = np.insert(packed, SCALARS_IN_VERSION_2, [np.nan] * (SCALARS - SCALARS_IN_VERSION_2))
        return cls(packed.astype(np.float64)[_packed_places(len(packed))])

    @property
    def mark(self) -> bytes:
        """A few bytes that differ between profiles."""
        return self.sums[..., :SCALARS].tobytes()

    @property
    def seconds(self) -> Floats:
        """The duration of the speech."""
        return np.asarray(self.sums[..., FRAMES] * STEP)

    @property
    def tone(self) -> Floats:
        """How far the sharpest peak of the mean spectrum stands out, on a logarithmic scale."""
        return self._means[..., TONE]

    @property
    def crest(self) -> Floats:
        """The logarithm of the highest samples over their root mean square."""
        return self._means[..., CREST]

    @property
    def pitch(self) -> Floats:
        """The octaves by which the voice is higher than an ordinary one."""
        return self._means[..., PITCH]

    @property
    def beep(self) -> Floats:
        """How far a tone that comes and goes stands out. It is 0 if there is none."""
        return self._means[..., BEEP]

    @property
    def levels(self) -> Floats:
        """The covariance [..., bands, bands] of the bands' levels."""
        return self._covariance(0)

    @property
    def changes(self) -> Floats:
        """The covariance [..., bands, bands] of the changes in the bands' levels from one frame to the next."""
        return self._covariance(1)

    def _covariance(self, index: int) -> Floats:
        bands = self._bands
        matrices = self._means[..., SCALARS:].reshape(*self.sums.shape[:-1], 2, bands, bands)
        return matrices[..., index, :, :] + 1e-4 * np.eye(bands)

    @property
    def _bands(self) -> int:
        return math.isqrt((self.sums.shape[-1] - SCALARS) // 2)

    @property
    def _means(self) -> Floats:
        return np.asarray(self.sums / np.maximum(self.sums[..., FRAMES, None], 1))


@cache
def _packed_places(size: int) -> Ints:
    """Return where each of a profile's sums lies in a packed profile of this size."""
    bands = math.isqrt(size - SCALARS)  # two triangles hold bands * (bands + 1) numbers
    lower = np.tri(bands, dtype=bool)
    triangles = np.arange(SCALARS, size).reshape(2, -1)
    places = np.zeros((2, bands, bands), int)
    places[:, lower] = triangles
    places.swapaxes(1, 2)[:, lower] = triangles
    return np.concatenate([np.arange(SCALARS), places.ravel()])
