"""A small source-filter voice model: a pulse train and noise, shaped by moving formants.

It sounds like babble. It exists so that the recipe can run without a corpus, and says nothing about
how a system does on speech.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.arrays import Floats

RATE = 16000
HOP, WINDOW = 160, 320
FREQUENCIES = np.fft.rfftfreq(WINDOW, 1 / RATE).astype(np.float32)

# Five formants in Hz, the share of voicing, and the level.
SOUNDS = np.array(
    [
        [280, 2250, 2950, 3600, 4600, 1, 0.7],  # vowels
        [400, 1950, 2550, 3500, 4500, 1, 0.8],
        [530, 1800, 2500, 3500, 4500, 1, 1],
        [680, 1650, 2400, 3400, 4500, 1, 1],
        [720, 1100, 2450, 3400, 4400, 1, 1],
        [560, 850, 2400, 3300, 4400, 1, 1],
        [310, 900, 2250, 3300, 4300, 1, 0.7],
        [490, 1350, 1700, 3300, 4300, 1, 0.8],
        [250, 1100, 2200, 3200, 4200, 1, 0.35],  # nasals
        [250, 1600, 2600, 3400, 4400, 1, 0.35],
        [1700, 2600, 3400, 4300, 5600, 0, 0.2],  # fricatives
        [2800, 4000, 4900, 5800, 6800, 0, 0.15],
        [500, 1500, 2500, 3500, 4500, 0, 0],  # a pause
    ]
)
BANDWIDTHS = np.array([90, 120, 170, 240, 320])


@dataclass(frozen=True)
class Voice:
    pitch: float  # Hz
    formants: Floats  # [sounds, 5]
    bandwidths: Floats
    tilt: float  # of the source's spectrum
    breath: float

    @classmethod
    def draw(cls, sex: str, rng: np.random.Generator) -> "Voice":
        pitch, scale = (205, 1.14) if sex == "f" else (115, 1.0)
        habits = _around(rng, 0.04) * _around(rng, 0.03, 5) * _around(rng, 0.045, (len(SOUNDS), 5))
        formants = SOUNDS[:, :5] * scale * habits
        return cls(
            pitch * float(_around(rng, 0.13)),
            formants,
            BANDWIDTHS * _around(rng, 0.2, 5),
            rng.normal(0.5, 0.1),
            rng.uniform(0.05, 0.2),
        )


@dataclass(frozen=True)
class Session:
    """A voice on one day, through one microphone, in one room."""

    voice: Voice
    channel: Floats  # gain at each frequency
    noise: float  # relative to the speech

    @classmethod
    def draw(cls, voice: Voice, rng: np.random.Generator) -> "Session":
        today = Voice(
            voice.pitch * float(_around(rng, 0.06)),
            voice.formants * _around(rng, 0.01) * _around(rng, 0.015, voice.formants.shape),
            voice.bandwidths,
            voice.tilt + rng.normal(0, 0.04),
            voice.breath,
        )
        ripples = np.cos(np.outer(np.pi * np.sqrt(FREQUENCIES / FREQUENCIES[-1]), np.arange(1, 7)))
        return cls(today, np.exp(ripples @ rng.normal(0, 0.1, 6)), 10 ** (-rng.uniform(25, 35) / 20))

    def speak(self, seconds: float, rng: np.random.Generator) -> Floats:
        """Random sounds, as samples on the 16-bit scale."""
        voice, frames = self.voice, max(round(seconds * RATE / HOP), 10)
        sounds = rng.integers(len(SOUNDS), size=frames // 6 + 1)
        targets = np.hstack([voice.formants[sounds] * _around(rng, 0.03, (len(sounds), 5)), SOUNDS[sounds, 5:]])
        held = np.repeat(targets, rng.integers(6, 15, len(sounds)), axis=0)[:frames]
        track = sliding_window_view(np.pad(held, ((2, 2), (0, 0)), mode="edge"), 5, axis=0).mean(axis=2)
        formants, voicing, level = track[:, :5], track[:, 5:6], track[:, 6:]

        time = np.arange((frames + 1) * HOP) / RATE
        pitch = voice.pitch * (1 + 0.08 * np.sin(2 * np.pi * (rng.uniform(0.5, 2) * time + rng.random())))
        pulses = np.diff(np.floor(np.cumsum(pitch) / RATE), prepend=0) * np.sqrt(RATE / pitch)
        hiss = _spectra(rng.standard_normal(len(time)))
        source = voicing * (_spectra(pulses) + voice.breath * hiss) + (1 - voicing) * hiss

        envelope = np.zeros(source.shape)
        for centres, bandwidth in zip(formants.T, voice.bandwidths, strict=True):
            envelope += 1 / (1 + ((FREQUENCIES - centres[:, None]) / bandwidth) ** 2)
        envelope *= (1 + FREQUENCIES / 200) ** -voice.tilt
        envelope *= level / np.linalg.norm(envelope, axis=1, keepdims=True)
        pieces = np.fft.irfft(source * envelope * self.channel)
        speech = (pieces[1:, :HOP] + pieces[:-1, HOP:]).ravel()
        speech = speech / max(speech.std(), 1e-9) + self.noise * rng.standard_normal(len(speech))
        return np.asarray(1500 * speech)


def _around(rng: np.random.Generator, spread: float, shape: int | tuple[int, ...] = ()) -> Floats:
    """Factors near 1."""
    return np.asarray(rng.lognormal(0, spread, shape))


def _spectra(samples: Floats) -> Floats:
    return np.fft.rfft(sliding_window_view(samples, WINDOW)[::HOP] * np.hanning(WINDOW + 1)[:-1])  # type: ignore[return-value]
