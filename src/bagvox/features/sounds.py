"""Synthetic rooms, microphones and noises. They are drawn widely, to cover real ones, and imitate none."""

import numpy as np
from numpy.typing import ArrayLike

from bagvox.arrays import Floats

NOISE_SECONDS = 4.096  # a noise is a loop of this length


def frequency_response(hertz: Floats, rng: np.random.Generator, spread_db: float) -> Floats:
    """A smooth random gain at each frequency."""
    knots = rng.normal(0, spread_db, rng.integers(3, 14))
    places = np.log1p(hertz / (bend := rng.uniform(300, 4000))) / np.log1p(hertz[-1] / bend)
    nats = np.interp(places, np.linspace(0, 1, len(knots)), knots * np.log(10) / 20)
    return np.asarray(np.exp(nats, dtype=np.float32))


def frequencies(size: int, rate: float) -> Floats:
    """Of the bins of a real FFT. Single precision does for all that follows, and is several times as fast."""
    return np.arange(size // 2 + 1, dtype=np.float32) * np.float32(rate / size)


def filtered(samples: Floats, size: int, gain: ArrayLike) -> Floats:
    """Through an FFT of this size."""
    from scipy import fft

    return np.asarray(fft.irfft(fft.rfft(samples.astype(np.float32, copy=False), size) * gain, size)[: len(samples)])


def quick_size(least: int) -> int:
    from scipy import fft

    return int(fft.next_fast_len(least, real=True))


def room(rate: int, rng: np.random.Generator) -> Floats:
    """An impulse response: the direct sound, a few echoes, and a coloured tail whose treble dies first."""
    decay = between(rng, 0.15, 1.5)  # seconds to fall by 60 dB
    time = np.arange(int(min(decay, 0.8) * rate)) / rate
    hertz = frequencies(size := quick_size(2 * len(time)), rate)
    grains = rng.standard_normal(2 * len(time))
    grains[: len(time)] *= np.where(rng.random(len(time)) < 0.03 + time / rng.uniform(0.01, 0.08), 1, 0.1)
    colour = frequency_response(hertz, rng, rng.uniform(1, 6))
    treble = hertz / (hertz + between(rng, 800, 5000))
    tail = np.zeros(len(time))
    for share, seconds in ((1 - treble, decay), (treble, decay * rng.uniform(0.3, 1))):
        tail += filtered(grains, size, colour * share)[: len(time)] * np.exp(-np.log(1000) / seconds * time)
    tail /= np.linalg.norm(tail)
    tail[0] += 10 ** (rng.uniform(-15, 10) / 20)
    return np.asarray(tail, np.float32)


def noise(rate: int, rng: np.random.Generator) -> Floats:
    """A loop of hiss, rumble, gusts, knocks, hum or tones, or of two of them, with unit power."""
    time = np.arange(round(NOISE_SECONDS * rate)) / rate
    kinds = [_steady, _steady, _steady, _gusts, _knocks, _hum, tones]
    layers = [unit(kinds[rng.integers(len(kinds))](time, rng)) for _ in range(rng.integers(1, 3))]
    return unit(np.sum([layer * between(rng, 0.1, 1) for layer in layers], axis=0))


def tones(time: Floats, rng: np.random.Generator) -> Floats:
    """A run of pitched sounds: beeps, the notes of a tune, or the gliding calls of an animal or a siren."""
    edges = np.cumsum(between(rng, 0.1, 1.5) * rng.lognormal(0, rng.uniform(0, 0.6), 200))
    note = np.searchsorted(edges, time)
    starts = np.r_[0, edges]
    progress = (time - starts[note]) / np.diff(starts)[note]  # from 0 to 1 within each note
    octaves = rng.normal(0, rng.choice([0, 0.1, 0.5]), 200)[note]
    if calls := rng.random() < 0.5:
        octaves += rng.uniform(0, 0.5) * np.sin(np.pi * (progress + rng.uniform(-0.4, 0.4, 200)[note]))
    octaves += rng.choice([0, 0.02]) * np.sin(2 * np.pi * rng.uniform(4, 12) * time)
    pitch = between(rng, 330 if calls else 80, 1000 if calls else 2500) * 2**octaves
    held = progress / rng.uniform(0.4, 1)
    shapes = [held < 1, np.exp(-4 * progress), np.sin(np.pi * np.minimum(held, 1)) ** 2]
    loudness = shapes[rng.integers(3)] * (rng.random(200) < 0.85)[note]
    wave = _harmonics(np.cumsum(pitch) * time[1], int(0.5 / time[1] / pitch.max()), rng)
    rough = 1 + rng.choice([0, 0, 0.1, 0.5]) * rng.standard_normal(len(time))
    return _coloured(wave * rough * loudness, time, rng, 0)


def _steady(time: Floats, rng: np.random.Generator) -> Floats:
    return _coloured(rng.standard_normal(len(time)), time, rng, rng.uniform(-1.2, 0.3))


def _gusts(time: Floats, rng: np.random.Generator) -> Floats:
    knots = rng.lognormal(0, rng.uniform(0.3, 1), int(time[-1] * between(rng, 0.5, 30)) + 2)
    return np.asarray(_steady(time, rng) * np.interp(time, np.linspace(0, time[-1], len(knots)), knots))


def _knocks(time: Floats, rng: np.random.Generator) -> Floats:
    starts = np.r_[0, np.sort(rng.uniform(0, time[-1], int(between(rng, 2, 200))))]
    last = np.searchsorted(starts, time, side="right") - 1
    loudness = rng.lognormal(0, 0.7, len(starts))[last] * np.exp((starts[last] - time) / between(rng, 0.002, 0.1))
    return np.asarray(_steady(time, rng) * (loudness + 1e-4))


def _hum(time: Floats, rng: np.random.Generator) -> Floats:
    """Mains, or an engine whose speed wanders."""
    wander = rng.choice([0, 0.02, 0.15]) * np.interp(time, np.linspace(0, time[-1], 12), rng.standard_normal(12))
    pitch = between(rng, 30, 250) * 2**wander
    return _coloured(_harmonics(np.cumsum(pitch) * time[1], int(0.5 / time[1] / pitch.max()), rng), time, rng, 0)


def _harmonics(cycles: Floats, most: int, rng: np.random.Generator) -> Floats:
    """A wave with up to `most` harmonics, read from a table of one period. It may be a pure tone."""
    orders = np.arange(1, 2 if rng.random() < 0.2 else min(max(most, 1), 200) + 1)
    weights = rng.lognormal(0, 0.5, len(orders)) * orders ** -rng.uniform(0.3, 2)
    period = np.fft.irfft(np.r_[0, weights * np.exp(2j * np.pi * rng.random(len(orders)))], 8192)
    return np.asarray(period[(cycles * len(period)).astype(int) % len(period)])


def _coloured(samples: Floats, time: Floats, rng: np.random.Generator, slope: float) -> Floats:
    hertz = frequencies(len(time), 1 / time[1])
    gain = frequency_response(hertz, rng, rng.uniform(0, 8)) * (hertz + between(rng, 20, 500)) ** slope
    return filtered(samples, len(time), gain)


def between(rng: np.random.Generator, low: float, high: float) -> float:
    """Evenly spread on a logarithmic scale."""
    return float(low * (high / low) ** rng.random())


def unit(samples: Floats) -> Floats:
    return np.asarray(samples / max(samples.std(), 1e-12), np.float32)
