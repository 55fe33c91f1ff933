"""Synthetic rooms, microphones and noises. They are drawn widely, to cover real ones, and imitate none.

The order of the random draws decides which sound a seed gives. An argument called `time` holds the time of each sample
in seconds, starting from zero.
"""

import numpy as np
from numpy.typing import ArrayLike

from bagvox.arrays import Floats, Ints

NOISE_SECONDS = 4.096  # a noise is a loop of this length
NOTES = 200  # that are drawn for a run of tones, which is more than it can reach
MAX_HARMONICS = 200
WAVE_TABLE_SIZE = 8192


def frequency_response(hertz: Floats, rng: np.random.Generator, spread_db: float) -> Floats:
    """Draw a smooth gain for each frequency, through knots that are evenly spaced on a mel-like scale."""
    knot_count = rng.integers(3, 14)
    knots_db = rng.normal(0, spread_db, knot_count)
    bend_hertz = rng.uniform(300, 4000)
    places = np.log1p(hertz / bend_hertz) / np.log1p(hertz[-1] / bend_hertz)
    log_gains = np.interp(places, np.linspace(0, 1, knot_count), knots_db * np.log(10) / 20)
    return np.asarray(np.exp(log_gains, dtype=np.float32))


def frequencies(size: int, rate: float) -> Floats:
    """Return the frequencies of a real FFT's bins. Float32 does for all that follows, and is several times as fast."""
    return np.arange(size // 2 + 1, dtype=np.float32) * np.float32(rate / size)


def filtered(samples: Floats, size: int, gain: ArrayLike) -> Floats:
    """Apply a gain to each bin of an FFT of this size."""
    from scipy import fft

    spectrum = fft.rfft(samples.astype(np.float32, copy=False), size)
    return np.asarray(fft.irfft(spectrum * gain, size)[: len(samples)])


def quick_size(least: int) -> int:
    """Return the first size from `least` upwards for which a real FFT is fast."""
    from scipy import fft

    return int(fft.next_fast_len(least, real=True))


def room(rate: int, rng: np.random.Generator) -> Floats:
    """Draw an impulse response: the direct sound, a few echoes, and a coloured tail whose treble dies first."""
    decay_seconds = between(rng, 0.15, 1.5)  # to fall by 60 dB
    length = int(min(decay_seconds, 0.8) * rate)
    time = np.arange(length) / rate
    fft_size = quick_size(2 * length)
    hertz = frequencies(fft_size, rate)

    # Echoes are sparse at first, and grow denser until they merge.
    reflections = rng.standard_normal(2 * length)
    chances = rng.random(length)
    echo_density = 0.03 + time / rng.uniform(0.01, 0.08)
    reflections[:length] *= np.where(chances < echo_density, 1, 0.1)

    colour = frequency_response(hertz, rng, spread_db=rng.uniform(1, 6))
    treble_share = hertz / (hertz + between(rng, 800, 5000))
    treble_seconds = decay_seconds * rng.uniform(0.3, 1)
    response = np.zeros(length)
    for share, seconds in ((1 - treble_share, decay_seconds), (treble_share, treble_seconds)):
        band = filtered(reflections, fft_size, colour * share)[:length]
        response += band * np.exp(-np.log(1000) / seconds * time)
    response /= np.linalg.norm(response)

    direct_db = rng.uniform(-15, 10)
    response[0] += 10 ** (direct_db / 20)
    return np.asarray(response, np.float32)


def noise(rate: int, rng: np.random.Generator) -> Floats:
    """Draw a loop of hiss, rumble, gusts, knocks, hum or tones, or of two of them, with unit power."""
    time = np.arange(round(NOISE_SECONDS * rate)) / rate
    kinds = [_steady, _steady, _steady, _gusts, _knocks, _hum, tones]
    layers = []
    for _ in range(rng.integers(1, 3)):
        kind = kinds[rng.integers(len(kinds))]
        layers.append(unit(kind(time, rng)))
    return unit(np.sum([layer * between(rng, 0.1, 1) for layer in layers], axis=0))


def tones(time: Floats, rng: np.random.Generator) -> Floats:
    """Draw a run of pitched sounds: beeps, the notes of a tune, or the gliding calls of an animal or a siren."""
    typical_seconds = between(rng, 0.1, 1.5)
    irregularity = rng.uniform(0, 0.6)
    ends = np.cumsum(typical_seconds * rng.lognormal(0, irregularity, NOTES))
    starts = np.r_[0, ends]
    note = np.searchsorted(ends, time)  # of each sample
    progress = (time - starts[note]) / np.diff(starts)[note]  # from 0 to 1 within each note

    pitch = _melody(time, note, progress, rng)
    envelope = _note_envelope(progress, rng)
    is_played = rng.random(NOTES) < 0.85
    loudness = envelope * is_played[note]
    wave = _harmonics(pitch, time, rng)
    roughness = 1 + rng.choice([0, 0, 0.1, 0.5]) * rng.standard_normal(len(time))
    return _coloured(wave * roughness * loudness, time, rng, slope=0)


def _melody(time: Floats, note: Ints, progress: Floats, rng: np.random.Generator) -> Floats:
    """Draw the pitch in Hz at each sample, given its note and how far through that it is."""
    spread = rng.choice([0, 0.1, 0.5])
    octaves = rng.normal(0, spread, NOTES)[note]
    is_call = rng.random() < 0.5
    if is_call:
        glide = rng.uniform(0, 0.5)
        phases = rng.uniform(-0.4, 0.4, NOTES)
        octaves += glide * np.sin(np.pi * (progress + phases[note]))
    vibrato_depth = rng.choice([0, 0.02])
    vibrato_hertz = rng.uniform(4, 12)
    octaves += vibrato_depth * np.sin(2 * np.pi * vibrato_hertz * time)
    middle_hertz = between(rng, 330, 1000) if is_call else between(rng, 80, 2500)
    return np.asarray(middle_hertz * 2**octaves)


def _note_envelope(progress: Floats, rng: np.random.Generator) -> Floats:
    """Draw how the loudness runs through each note: switched on and off, plucked, or swelling."""
    held = progress / rng.uniform(0.4, 1)
    switched = held < 1
    plucked = np.exp(-4 * progress)
    swelling = np.sin(np.pi * np.minimum(held, 1)) ** 2
    return np.asarray([switched, plucked, swelling][rng.integers(3)])


def _steady(time: Floats, rng: np.random.Generator) -> Floats:
    """Draw hiss or rumble."""
    white = rng.standard_normal(len(time))
    return _coloured(white, time, rng, slope=rng.uniform(-1.2, 0.3))


def _gusts(time: Floats, rng: np.random.Generator) -> Floats:
    """Draw a noise that swells and fades."""
    spread = rng.uniform(0.3, 1)
    knot_count = int(time[-1] * between(rng, 0.5, 30)) + 2
    knots = rng.lognormal(0, spread, knot_count)
    loudness = np.interp(time, np.linspace(0, time[-1], knot_count), knots)
    return np.asarray(_steady(time, rng) * loudness)


def _knocks(time: Floats, rng: np.random.Generator) -> Floats:
    """Draw bursts of noise that start suddenly and die away."""
    count = int(between(rng, 2, 200))
    starts = np.r_[0, np.sort(rng.uniform(0, time[-1], count))]
    strengths = rng.lognormal(0, 0.7, len(starts))
    decay_seconds = between(rng, 0.002, 0.1)
    latest = np.searchsorted(starts, time, side="right") - 1
    loudness = strengths[latest] * np.exp((starts[latest] - time) / decay_seconds)
    return np.asarray(_steady(time, rng) * (loudness + 1e-4))


def _hum(time: Floats, rng: np.random.Generator) -> Floats:
    """Draw the hum of the mains, or of an engine whose speed wanders."""
    wander = rng.choice([0, 0.02, 0.15])
    knots = rng.standard_normal(12)
    octaves = wander * np.interp(time, np.linspace(0, time[-1], len(knots)), knots)
    pitch = between(rng, 30, 250) * 2**octaves
    return _coloured(_harmonics(pitch, time, rng), time, rng, slope=0)


def _harmonics(pitch: Floats, time: Floats, rng: np.random.Generator) -> Floats:
    """Draw a wave that follows a pitch in Hz, read from a table of one period. It may be a pure tone."""
    sample_seconds = time[1]
    below_nyquist = int(0.5 / sample_seconds / pitch.max())
    is_pure = rng.random() < 0.2
    count = 1 if is_pure else min(max(below_nyquist, 1), MAX_HARMONICS)
    strengths = rng.lognormal(0, 0.5, count)
    roll_off = rng.uniform(0.3, 2)
    amplitudes = strengths * np.arange(1, count + 1) ** -roll_off
    phases = np.exp(2j * np.pi * rng.random(count))
    period = np.fft.irfft(np.r_[0, amplitudes * phases], WAVE_TABLE_SIZE)
    cycles = np.cumsum(pitch) * sample_seconds
    return np.asarray(period[(cycles * WAVE_TABLE_SIZE).astype(int) % WAVE_TABLE_SIZE])


def _coloured(samples: Floats, time: Floats, rng: np.random.Generator, slope: float) -> Floats:
    """Filter by a random response, which is tilted by the frequency to the power `slope`."""
    hertz = frequencies(len(time), 1 / time[1])
    colour = frequency_response(hertz, rng, spread_db=rng.uniform(0, 8))
    tilt = (hertz + between(rng, 20, 500)) ** slope
    return filtered(samples, len(time), colour * tilt)


def between(rng: np.random.Generator, low: float, high: float) -> float:
    """Draw a number between two others, evenly on a logarithmic scale."""
    return float(low * (high / low) ** rng.random())


def unit(samples: Floats) -> Floats:
    """Scale samples to a standard deviation of one, as float32."""
    return np.asarray(samples / np.maximum(samples.std(), 1e-12), np.float32)
