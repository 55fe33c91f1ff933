"""A small source-filter voice model: a pulse train and noise, shaped by moving formants.

It sounds like babble. It exists so that the recipe can run without a corpus, and says nothing about
how a system does on speech.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.arrays import Floats

RATE = 16000
HOP = 160  # samples from one frame to the next
WINDOW = 2 * HOP
FREQUENCIES = np.fft.rfftfreq(WINDOW, 1 / RATE).astype(np.float32)

FORMANTS = 5
# A row for each sound: its formants in Hz, the share of voicing, and the level.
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
    """What stays the same whenever one speaker talks."""

    pitch: float  # Hz
    formants: Floats  # [sounds, formants], in Hz
    bandwidths: Floats  # [formants], in Hz
    tilt: float  # of the source's spectrum
    breath: float  # the level of the noise in voiced sounds

    @classmethod
    def draw(cls, sex: str, rng: np.random.Generator) -> Voice:
        """Draw a voice near the typical one of a sex, which is "f" or "m"."""
        typical_pitch = 205 if sex == "f" else 115
        typical_scale = 1.14 if sex == "f" else 1.0  # a shorter vocal tract has higher formants
        overall = _factors(rng, 0.04)
        by_formant = _factors(rng, 0.03, FORMANTS)
        by_sound = _factors(rng, 0.045, (len(SOUNDS), FORMANTS))
        return cls(
            pitch=typical_pitch * float(_factors(rng, 0.13)),
            formants=SOUNDS[:, :FORMANTS] * typical_scale * (overall * by_formant * by_sound),
            bandwidths=BANDWIDTHS * _factors(rng, 0.2, FORMANTS),
            tilt=rng.normal(0.5, 0.1),
            breath=rng.uniform(0.05, 0.2),
        )


class _Articulation(NamedTuple):
    """What the mouth does in each frame."""

    formants: Floats  # [frames, formants]
    voicing: Floats  # [frames, 1]
    level: Floats  # [frames, 1]


@dataclass(frozen=True)
class Session:
    """A voice on one day, through one microphone, in one room."""

    voice: Voice
    channel: Floats  # gain at each frequency
    noise: float  # relative to the speech

    @classmethod
    def draw(cls, voice: Voice, rng: np.random.Generator) -> Session:
        """Vary the voice a little, and draw a smooth channel and a level of noise."""
        varied_voice = replace(
            voice,
            pitch=voice.pitch * float(_factors(rng, 0.06)),
            formants=voice.formants * _factors(rng, 0.01) * _factors(rng, 0.015, voice.formants.shape),
            tilt=voice.tilt + rng.normal(0, 0.04),
        )
        ripples = np.cos(np.outer(np.pi * np.sqrt(FREQUENCIES / FREQUENCIES[-1]), np.arange(1, 7)))
        channel = np.exp(ripples @ rng.normal(0, 0.1, 6))
        snr_db = rng.uniform(25, 35)
        return cls(varied_voice, channel, noise=10 ** (-snr_db / 20))

    def speak(self, seconds: float, rng: np.random.Generator) -> Floats:
        """Return a string of random sounds, as samples on the 16-bit scale."""
        frames = max(round(seconds * RATE / HOP), 10)
        articulation = self._articulate(frames, rng)
        source = self._source(articulation.voicing, rng)
        windows = np.fft.irfft(source * self._envelope(articulation) * self.channel)
        speech = (windows[1:, :HOP] + windows[:-1, HOP:]).ravel()  # overlap and add
        speech = speech / max(speech.std(), 1e-9) + self.noise * rng.standard_normal(len(speech))
        return np.asarray(1500 * speech)

    def _articulate(self, frames: int, rng: np.random.Generator) -> _Articulation:
        """Hold random sounds for 6 to 14 frames each, and glide from one to the next over 5 frames."""
        sounds = rng.integers(len(SOUNDS), size=frames // 6 + 1)
        formants = self.voice.formants[sounds] * _factors(rng, 0.03, (len(sounds), FORMANTS))
        targets = np.hstack([formants, SOUNDS[sounds, FORMANTS:]])
        durations = rng.integers(6, 15, len(sounds))
        held = np.repeat(targets, durations, axis=0)[:frames]
        padded = np.pad(held, ((2, 2), (0, 0)), mode="edge")
        track = sliding_window_view(padded, 5, axis=0).mean(axis=2)
        return _Articulation(*np.hsplit(track, [FORMANTS, FORMANTS + 1]))

    def _source(self, voicing: Floats, rng: np.random.Generator) -> Floats:
        """Return the spectra [frames, frequencies] of a mix of hiss and of pulses at a wavering pitch."""
        time = np.arange((len(voicing) + 1) * HOP) / RATE
        waver_hertz = rng.uniform(0.5, 2)
        waver_phase = rng.random()
        pitch = self.voice.pitch * (1 + 0.08 * np.sin(2 * np.pi * (waver_hertz * time + waver_phase)))
        whole_periods = np.floor(np.cumsum(pitch) / RATE)
        pulses = np.diff(whole_periods, prepend=0) * np.sqrt(RATE / pitch)
        hiss = _spectra(rng.standard_normal(len(time)))
        return voicing * (_spectra(pulses) + self.voice.breath * hiss) + (1 - voicing) * hiss

    def _envelope(self, articulation: _Articulation) -> Floats:
        """Return the gain of the vocal tract [frames, frequencies], with a peak at each formant."""
        envelope = np.zeros((len(articulation.formants), len(FREQUENCIES)))
        for centres, bandwidth in zip(articulation.formants.T, self.voice.bandwidths, strict=True):
            envelope += 1 / (1 + ((FREQUENCIES - centres[:, None]) / bandwidth) ** 2)
        envelope *= (1 + FREQUENCIES / 200) ** -self.voice.tilt
        envelope *= articulation.level / np.linalg.norm(envelope, axis=1, keepdims=True)
        return envelope


def _factors(rng: np.random.Generator, spread: float, shape: int | tuple[int, ...] = ()) -> Floats:
    """Draw factors near 1. `spread` is the standard deviation of their logarithms."""
    return np.asarray(rng.lognormal(0, spread, shape))


def _spectra(samples: Floats) -> Floats:
    """Return the complex spectra [frames, frequencies] of half-overlapping Hann windows."""
    windows = sliding_window_view(samples, WINDOW)[::HOP] * np.hanning(WINDOW + 1)[:-1]
    return np.fft.rfft(windows)  # type: ignore[return-value]
