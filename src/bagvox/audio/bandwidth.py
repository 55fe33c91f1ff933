"""How high the speech in a recording reaches, whatever its sample rate claims."""

from functools import cache
from statistics import median

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.arrays import Floats

TELEPHONE_RATE = 8000
WIDEBAND = 8000  # Hz; nothing above this is looked at
BAND = 250  # Hz
BINS_PER_BAND, MAX_FRAMES = 8, 300
MEAN = np.full(BINS_PER_BAND, 1 / BINS_PER_BAND, np.float32)
# Speech fades with frequency, but never by this much within a few bands. A telephone's cliff may end in steady
# noise, which makes it lower.
CLIFF_DB, CLIFF_INTO_NOISE_DB, STEADY_DB = 30, 15, 1.5
# Upsampling without a filter leaves a mirror image of the speech above half the old sample rate.
FOLDS, MIRROR_CORRELATION = (4000, 5512.5, 6000), 0.5


def bandwidth(samples: Floats, rate: int) -> int:
    """In Hz, to the nearest 500 if that is 6000 or less, and otherwise half the sample rate."""
    size = round(rate * BINS_PER_BAND / BAND)
    if len(samples) < 8 * size:
        return rate // 2
    frames = sliding_window_view(samples, size)[:: max(size, len(samples) // MAX_FRAMES)]
    frames = (frames if (heard := frames.any(axis=1)).all() else frames[heard]) * _window(size)
    bands = min(rate // 2, WIDEBAND) // BAND
    power = power_spectra(frames, slice(bands * BINS_PER_BAND)) + np.float32(1e-3)
    if len(power) < 8:
        return rate // 2
    limits = [
        *_cliffs((power.reshape(-1, BINS_PER_BAND) @ MEAN).reshape(len(power), bands)),
        *_mirrors(power, rate / size),
    ]
    return min([rate // 2, *(500 * round(limit / 500) for limit in limits if limit < 6250)])


@cache
def _window(size: int) -> Floats:
    return np.hanning(size).astype(np.float32)


def power_spectra(frames: Floats, bins: slice) -> Floats:
    spectra = np.fft.rfft(frames, norm="ortho")[:, bins]  # without a norm, NumPy works in double precision
    return np.asarray((spectra.real**2 + spectra.imag**2) * frames.shape[1])


def _cliffs(power: Floats) -> list[float]:
    """The top of the speech, if it ends in a cliff. `power` is [frames, bands]."""
    levels = 10 * np.log10(power.mean(axis=0))
    values = levels.tolist()  # on so few, Python is quicker than NumPy
    for edge in range(len(levels) - 4, 2000 // BAND, -1):
        before, after = slice(edge - 3, edge), slice(edge + 3, None)
        if max(values[before]) - values[edge + 3] <= CLIFF_INTO_NOISE_DB:
            continue
        below, above = median(values[before]), max(*values[after][:4], median(values[after]))
        drop = CLIFF_DB
        if edge * BAND <= TELEPHONE_RATE / 2:
            steady = levels - 10 * np.log10(np.median(power, axis=0)) < STEADY_DB
            if steady[after].all() and not steady[before].any():  # hiss above the speech
                drop = CLIFF_INTO_NOISE_DB
        if below - above > drop and levels[edge - 1] > below - 10:
            shelf = np.median(levels[edge - 5 : edge])
            return [BAND * (np.flatnonzero(levels[: edge + 3] > shelf - 6)[-1] + 0.9)]
    return []


def _mirrors(power: Floats, spacing: float) -> list[float]:
    """The folds about which the fine detail of the louder frames' spectra repeats. `power` is [frames, bins]."""
    upper = power[:, 2000 // BAND * BINS_PER_BAND :].sum(axis=1)
    levels = np.log(power[upper >= median(upper.tolist())])
    detail = levels[:, 2:] - levels[:, :-2]  # the slope at bin n + 1, which a mirror turns over
    detail -= detail.mean(axis=0)
    found = []
    for fold in FOLDS:
        first, end = round((fold + 500) / spacing), min(round((fold + 2500) / spacing), detail.shape[1])
        if end - first >= 2 * BINS_PER_BAND:
            mirror = round(2 * fold / spacing)
            image, source = detail[:, first - 1 : end - 1], detail[:, mirror - end : mirror - first][:, ::-1]
            both, *each = (np.einsum("ij,ij", *pair) for pair in ((image, source), (image, image), (source, source)))
            if -both > MIRROR_CORRELATION * np.sqrt(each[0] * each[1]):
                found.append(fold)
    return found
