"""How high the speech in a recording reaches, whatever its sample rate claims."""

from functools import cache
from statistics import median

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.arrays import Floats

TELEPHONE_RATE = 8000
WIDEBAND = 8000  # Hz; nothing above this is looked at
BAND = 250  # Hz
BINS_PER_BAND = 8
LOWEST_BAND = 2000 // BAND  # no limit is looked for below this band
MIN_FRAMES = 8
MAX_FRAMES = 300
BAND_MEAN = np.full(BINS_PER_BAND, 1 / BINS_PER_BAND, np.float32)  # weights that average a band's bins
# Speech fades with frequency, but never by this much within a few bands.
CLIFF_DB = 30
# A telephone's cliff may end in steady noise, which makes it lower.
CLIFF_INTO_NOISE_DB = 15
STEADY_DB = 1.5  # a band is steady if its mean power is within this of its median
# Upsampling without a filter leaves a mirror image of the speech above half the old sample rate.
FOLDS = (4000, 5512.5, 6000)  # Hz
MIRROR_CORRELATION = 0.5


def bandwidth(samples: Floats, rate: int) -> int:
    """Find the top of the speech in Hz: to the nearest 500 if that is 6000 or less, and otherwise half the rate."""
    nyquist = rate // 2
    frame_size = round(rate * BINS_PER_BAND / BAND)
    if len(samples) < MIN_FRAMES * frame_size:
        return nyquist
    step = max(frame_size, len(samples) // MAX_FRAMES)
    frames = sliding_window_view(samples, frame_size)[::step]
    has_sound = frames.any(axis=1)
    if not has_sound.all():
        frames = frames[has_sound]
    band_count = min(nyquist, WIDEBAND) // BAND
    power = power_spectra(frames * _window(frame_size), slice(band_count * BINS_PER_BAND)) + np.float32(1e-3)
    if len(power) < MIN_FRAMES:
        return nyquist

    band_power = (power.reshape(-1, BINS_PER_BAND) @ BAND_MEAN).reshape(len(power), band_count)
    limits = _mirror_folds(power, rate / frame_size)
    cliff = _cliff(band_power)
    if cliff is not None:
        limits.append(cliff)
    rounded = [500 * round(limit / 500) for limit in limits if limit < 6250]
    return min([nyquist, *rounded])


@cache
def _window(size: int) -> Floats:
    return np.hanning(size).astype(np.float32)


def power_spectra(frames: Floats, bins: slice) -> Floats:
    """Turn windowed frames [frames, samples] into their power in these bins of the FFT [frames, bins]."""
    spectra = np.fft.rfft(frames, norm="ortho")[:, bins]  # without a norm, NumPy works in double precision
    return np.asarray((spectra.real**2 + spectra.imag**2) * frames.shape[1])


def _cliff(power: Floats) -> float | None:
    """Find the top of the speech in Hz, if it ends in a cliff. `power` is [frames, bands]."""
    levels = 10 * np.log10(power.mean(axis=0))
    level_list = levels.tolist()  # on so few, Python is quicker than NumPy
    for edge in range(len(levels) - 4, LOWEST_BAND, -1):
        below = slice(edge - 3, edge)
        above = slice(edge + 3, None)
        if max(level_list[below]) - level_list[edge + 3] <= CLIFF_INTO_NOISE_DB:
            continue
        level_below = median(level_list[below])
        level_above = max(*level_list[above][:4], median(level_list[above]))
        drop_needed = CLIFF_DB
        if edge * BAND <= TELEPHONE_RATE / 2:
            steady = levels - 10 * np.log10(np.median(power, axis=0)) < STEADY_DB
            if steady[above].all() and not steady[below].any():  # hiss above the speech
                drop_needed = CLIFF_INTO_NOISE_DB
        if level_below - level_above > drop_needed and levels[edge - 1] > level_below - 10:
            plateau = np.median(levels[edge - 5 : edge])
            last_band = np.flatnonzero(levels[: edge + 3] > plateau - 6)[-1]
            return float(BAND * (last_band + 0.9))
    return None


def _mirror_folds(power: Floats, hz_per_bin: float) -> list[float]:
    """Find the folds about which the fine detail of the louder frames' spectra repeats. `power` is [frames, bins]."""
    upper_power = power[:, LOWEST_BAND * BINS_PER_BAND :].sum(axis=1)
    levels = np.log(power[upper_power >= median(upper_power.tolist())])
    slopes = levels[:, 2:] - levels[:, :-2]  # column n is the slope at bin n + 1, which a mirror turns over
    slopes -= slopes.mean(axis=0)
    folds = []
    for fold in FOLDS:
        first = round((fold + 500) / hz_per_bin)
        end = min(round((fold + 2500) / hz_per_bin), slopes.shape[1])
        if end - first < 2 * BINS_PER_BAND:
            continue
        mirror = round(2 * fold / hz_per_bin)  # bin n is the image of bin mirror - n
        image = slopes[:, first - 1 : end - 1]
        original = slopes[:, mirror - end : mirror - first][:, ::-1]
        product = np.einsum("ij,ij", image, original)
        image_energy = np.einsum("ij,ij", image, image)
        original_energy = np.einsum("ij,ij", original, original)
        if -product > MIRROR_CORRELATION * np.sqrt(image_energy * original_energy):
            folds.append(fold)
    return folds
