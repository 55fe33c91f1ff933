"""Filters along time, for matrices [frames, dimensions]."""

import numpy as np

from bagvox.arrays import Floats

RASTA_POLE = 0.98


def rasta(cepstra: Floats) -> Floats:
    """Apply the RASTA band-pass, z^2 (0.2 + 0.1/z - 0.1/z^3 - 0.2/z^4) / (1 - 0.98/z).

    The numerator is centred, so frames stay in step with their voice activity. The filter starts
    from rest: remove the mean first, or it rings for the first second.
    """
    zeros = np.zeros((2, cepstra.shape[1]), cepstra.dtype)
    filtered = _correlate(np.concatenate([zeros, cepstra, zeros]), _slope(2))
    # y[t] = x[t] + pole * y[t-1]. Each pass doubles the number of past frames summed.
    lag = 1
    while lag < len(filtered) and RASTA_POLE**lag > 1e-8:
        filtered[lag:] += RASTA_POLE**lag * filtered[:-lag]
        lag *= 2
    return filtered


def add_deltas(frames: Floats, order: int, window: int) -> Floats:
    """Append regression slopes over +-`window` frames, up to the given order, as Kaldi's `add-deltas` does."""
    blocks = [frames]
    weights = np.ones(1)
    for level in range(1, order + 1):
        weights = np.convolve(weights, _slope(window))
        context = level * window
        padded = frames.take(np.arange(-context, len(frames) + context), axis=0, mode="clip")
        blocks.append(_correlate(padded, weights))
    return np.hstack(blocks)


def sliding_mean(frames: Floats, window: int) -> Floats:
    """Return the mean of a window that is centred on each frame. At the ends it moves, rather than shrinks."""
    window = min(window, len(frames))
    starts = np.clip(np.arange(len(frames)) - window // 2, 0, len(frames) - window)
    sums_before = np.cumsum(np.pad(frames, ((1, 0), (0, 0))), axis=0, dtype=np.float64)
    return np.asarray((sums_before[starts + window] - sums_before[starts]) / window, frames.dtype)


def _slope(window: int) -> Floats:
    """Return the weights that give the least-squares slope over +-`window` frames."""
    offsets = np.arange(-window, window + 1.0)
    return np.asarray(offsets / (offsets @ offsets))


def _correlate(padded: Floats, weights: Floats) -> Floats:
    """Return the weighted sum of each run of `len(weights)` frames."""
    length = len(padded) - len(weights) + 1
    total = np.zeros_like(padded[:length])
    for offset in np.flatnonzero(weights):
        total += float(weights[offset]) * padded[offset : offset + length]
    return total
