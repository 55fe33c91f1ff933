"""Imitations of unusual voices. A network hears strangers as alike when both are altered in the same way."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.fft import dct, idct
from scipy.signal import istft, resample_poly, stft

from bagvox.arrays import Floats
from bagvox.features.distortion import through_gsm

RATE = 16000
FRAME = 512  # samples
OVERLAP = 384
HERTZ = np.linspace(1, RATE / 2, FRAME // 2 + 1)[:, None]  # of each bin
ENVELOPE_CEPSTRA = 30  # these hold the formants, and none of the pitch

type Alteration = Callable[[Floats, np.random.Generator], Floats]


def played_at(speed: float, samples: Floats, rng: np.random.Generator) -> Floats:
    """Change the speed, and with it the pitch and the formants, as a wrong sample rate does."""
    varied = speed * rng.uniform(0.95, 1.05)
    return np.asarray(resample_poly(samples, 100, round(100 * varied)))


def pitched(factor: float, samples: Floats, rng: np.random.Generator) -> Floats:
    """Change the pitch and keep the formants. The tempo changes too."""
    spectra = _spectra(played_at(factor, samples, rng))
    wanted = _envelopes(_spectra(samples))
    frames = np.linspace(0, wanted.shape[1] - 1, spectra.shape[1]).round().astype(int)
    return _samples(spectra / _envelopes(spectra) * wanted[:, frames], like=samples)


def shouted(factor: float, samples: Floats, rng: np.random.Generator) -> Floats:
    """Raise the pitch, and the formants a little. Effort also makes the middle frequencies far stronger."""
    spectra = _spectra(played_at(1.07, pitched(factor, samples, rng), rng))
    decibels = np.interp(HERTZ, [150, 800, 3000, 8000], [-8, 8, 10, 4]) * rng.uniform(0.7, 1.5)
    # A network takes out a constant filter. This one comes and goes with the vowels, as effort does.
    loudness = np.abs(spectra).sum(axis=0)
    effort = np.minimum(loudness / np.percentile(loudness, 70), 1)
    return _samples(spectra * 10 ** (decibels * effort / 20), like=samples)


def whispered(lowest_hertz: float, samples: Floats, rng: np.random.Generator) -> Floats:
    """Put noise in the place of the voice. A real whisper has little below its first formant."""
    high_pass = 1 / np.hypot(1, (lowest_hertz / HERTZ) ** 2)
    noise = _spectra(rng.normal(size=len(samples)))
    return _samples(noise * _envelopes(_spectra(samples)) * high_pass, like=samples)


def hurried(speed: float, samples: Floats, rng: np.random.Generator) -> Floats:
    """Change the tempo alone, by dropping or repeating stretches of 30 ms."""
    window = np.hanning(960)
    hop = len(window) // 2
    starts = np.arange(0, len(samples) - 2 * len(window), speed * hop).astype(int)
    result = np.zeros((len(starts) + 1) * hop)
    for number, start in enumerate(starts):
        # Begin where the waveform best carries on from what is there.
        so_far = result[number * hop : (number + 1) * hop]
        start += int(np.correlate(samples[start : start + 2 * hop], so_far).argmax())
        result[number * hop : (number + 2) * hop] += window * samples[start : start + len(window)]
    return result


def narrowed(rate: int, samples: Floats, rng: np.random.Generator) -> Floats:
    """Pass the speech through a lower sample rate."""
    return np.asarray(resample_poly(resample_poly(samples, rate, RATE), RATE, rate))


def by_mobile(samples: Floats, rng: np.random.Generator) -> Floats:
    """Pass the speech through GSM at 8 kHz."""
    return np.asarray(resample_poly(through_gsm(resample_poly(samples, 1, 2)), 2, 1))


def clipped(samples: Floats, rng: np.random.Generator) -> Floats:
    """Overload the microphone."""
    limit = samples.std() * rng.uniform(0.4, 1.2)
    return np.asarray(np.clip(samples, -limit, limit))


ALTERATIONS: dict[str, Alteration] = {
    "half speed": partial(played_at, 0.5),
    "much slower": partial(played_at, 0.68),
    "slower": partial(played_at, 0.8),
    "faster": partial(played_at, 1.25),
    "much faster": partial(played_at, 1.45),
    "double speed": partial(played_at, 1.9),
    "lower": partial(pitched, 0.65),
    "higher": partial(pitched, 1.5),
    "much higher": partial(pitched, 2.0),
    "raised": partial(shouted, 1.3),
    "shouted": partial(shouted, 1.75),
    "breathy": partial(whispered, 0),
    "whispered": partial(whispered, 600),
    "hurried": partial(hurried, 1.5),
    "telephone": partial(narrowed, 8000),
    "mobile": by_mobile,
    "clipped": clipped,
}


def _spectra(samples: Floats) -> Floats:
    return np.asarray(stft(samples, nperseg=FRAME, noverlap=OVERLAP)[2])


def _samples(spectra: Floats, like: Floats) -> Floats:
    samples = istft(spectra, nperseg=FRAME, noverlap=OVERLAP)[1]
    return np.asarray(samples * like.std() / samples.std())


def _envelopes(spectra: Floats) -> Floats:
    cepstra = dct(np.log(np.abs(spectra) + 1e-3), axis=0)
    cepstra[ENVELOPE_CEPSTRA:] = 0
    return np.asarray(np.exp(idct(cepstra, axis=0)))
