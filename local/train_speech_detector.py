#!/usr/bin/env python3
"""Train the speech detector that comes with the package: train_speech_detector.py SPEECH_DIR SOUNDS_DIR OUT.npz

SPEECH_DIR holds clean speech, and SOUNDS_DIR music and noises without any. docs/method.md names those that made
src/bagvox/features/speech_detector.npz. Clips are mixed at random, so that each frame's label is known.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly
from scipy.special import expit
from synthetic_voices import RATE as VOICE_RATE
from synthetic_voices import Session, Voice

from bagvox.array_files import write_arrays
from bagvox.arrays import Bools, Floats
from bagvox.audio.folders import walk
from bagvox.audio.reading import read_audio
from bagvox.audio.resample import resample
from bagvox.audio.sources import MIX, Source
from bagvox.audio.suffixes import SUFFIXES
from bagvox.features import sounds
from bagvox.features.distortion import DistortionOptions, distort
from bagvox.features.speech import BANDS, DILATIONS, RATE, STEP, band_levels, layers, with_neighbours
from bagvox.program import say
from bagvox.seeds import stream

FRAMES, HOP = 200, round(STEP * RATE)  # of a clip, and the samples of a frame
LENGTH = FRAMES * HOP
UNITS, CLIPS_PER_BATCH, LEARNING_RATE, DECAY = 48, 16, 3e-3, 0.05
SPEECH_RANGE_DB = 35  # clean speech that is this near to its loud frames is labelled as speech
ROOM, CHANNEL = (
    DistortionOptions(room_share=0.4, noise_share=0, channel_share=0),
    DistortionOptions(room_share=0, noise_share=0, channel_share=0.5),
)

Weights = dict[str, Floats]


def read_folder(folder: Path) -> list[Floats]:
    audio = (read_audio(Source(str(path), MIX)) for path in walk(folder) if path.suffix.lower() in SUFFIXES)
    return [resample(each.samples, each.rate, RATE) for each in audio]


def barks(rng: np.random.Generator) -> Floats:
    """Hoarse bursts through one throat. Of all noises these are the nearest to syllables, and real ones are scarce."""
    pitch, length, gap = (sounds.between(rng, *limits) for limits in ((180, 800), (0.08, 0.4), (0.05, 1)))
    arch, hoarseness = rng.uniform(0, 0.8), sounds.between(rng, 0.1, 2)
    bursts: list[Floats] = []
    while sum(map(len, bursts)) < LENGTH:
        progress = np.linspace(0, 1, round(RATE * length * rng.lognormal(0, 0.2)))
        shape = np.sin(np.pi * progress ** rng.uniform(0.3, 0.8))
        cycles = np.cumsum(pitch * rng.lognormal(0, 0.1) * 2 ** (arch * (shape - 0.5))) / RATE
        source = cycles % 1 - 0.5 + hoarseness * rng.normal(0, 0.15, len(cycles))
        bursts += [source * shape**2 * rng.lognormal(0, 0.3), np.zeros(round(RATE * gap * rng.lognormal(0, 0.6)))]
    hertz = np.fft.rfftfreq(LENGTH, 1 / RATE)[:, None]
    peaks = rng.uniform((350, 900, 1500), (1000, 1900, 3500))
    throat = (rng.lognormal(0, 0.7, 3) / (1 + ((hertz - peaks) / rng.uniform(80, 400, 3)) ** 2)).sum(axis=1)
    return np.fft.irfft(np.fft.rfft(np.concatenate(bursts)[:LENGTH]) * throat)


class Mixer:
    """Draws labelled clips."""

    def __init__(self, speech: list[Floats], others: list[Floats], rng: np.random.Generator) -> None:
        self._speech, self._others, self._rng = speech, others, rng
        odds = np.sqrt([len(each) for each in others])  # so that long pieces of music do not crowd out short noises
        self._odds = odds / odds.sum()

    def clip(self) -> tuple[Floats, Bools]:
        """The network's input, and which of its frames are speech."""
        rng, labels = self._rng, np.zeros(FRAMES, bool)
        if rng.random() < 0.4:
            mixed = self._other() + (rng.random() < 0.3) * self._other() * rng.uniform(0, 0.5)
        else:
            mixed, labels = self._spoken()
        if rng.random() < 0.5:
            mixed = mixed + sounds.noise(RATE, rng)[:LENGTH] * 10 ** rng.uniform(-3, -1.2)
        mixed = distort(mixed.astype(np.float32), RATE, CHANNEL, rng) * 10 ** rng.uniform(1, 3.7)
        if rng.random() < 0.2:  # digital silence at one end
            gap = np.arange(FRAMES)[:: rng.choice([-1, 1])] < rng.integers(FRAMES * 3 // 4)
            mixed, labels = mixed * ~gap.repeat(HOP), labels & ~gap
        return band_levels(np.rint(mixed)).astype(np.float16), labels

    def _spoken(self) -> tuple[Floats, Bools]:
        rng = self._rng
        if rng.random() < 0.04:  # the demo's voices must pass too
            voice = Session.draw(Voice.draw("fm"[rng.integers(2)], rng), rng)
            speech = resample(voice.speak(FRAMES * STEP + 0.5, rng), VOICE_RATE, RATE)[:LENGTH]
        else:
            speed = rng.choice([16, 18, 20, 20, 20, 22, 24, 26, 28])  # in twentieths; the fastest stand for children
            speech = self._cut(self._speech[rng.integers(len(self._speech))], speed)
        levels = 10 * np.log10(np.square(speech - 0.7 * np.roll(speech, 1)).reshape(FRAMES, HOP).mean(axis=1) + 1e-9)
        quiet, loud = np.quantile(levels, [0.03, 0.97])
        labels = levels > max(loud - SPEECH_RANGE_DB, quiet + 5)
        speech = sounds.unit(speech)
        pause = np.zeros(FRAMES, bool)
        for _ in range(rng.choice([0, 0, 1, 1, 2, 4])):
            start = rng.integers(-30, FRAMES)
            pause[max(start, 0) : max(start + rng.integers(15, 90), 0)] = True
        fade = np.convolve((~pause).repeat(HOP), np.hanning(HOP) * 2 / HOP, "same").astype(np.float32)
        mixed = distort(speech * fade, RATE, ROOM, rng)
        if rng.random() < 0.3:  # a beep, a bark or a jingle in the pauses, as loud as the speech or more
            mixed = mixed + self._other() * (1 - fade) * 10 ** rng.uniform(-0.7, 0.8)
        if rng.random() < 0.6:
            mixed = mixed + self._other() * 10 ** (-rng.uniform(0, 30) / 20)
        return mixed, labels & ~pause

    def _other(self) -> Floats:
        rng, kind = self._rng, self._rng.random()
        if kind < 0.25:
            other = sounds.noise(RATE, rng)[:LENGTH]
        elif kind < 0.4:
            other = sounds.tones(np.arange(LENGTH) / RATE, rng)
        elif kind < 0.5:
            other = barks(rng)
        else:
            other = self._cut(self._others[rng.choice(len(self._others), p=self._odds)], int(rng.integers(12, 32)))
        return sounds.unit(distort(other.astype(np.float32), RATE, ROOM, rng))

    def _cut(self, samples: Floats, speed: int) -> Floats:
        """A clip's length from a random place. A shorter sound is repeated, with gaps."""
        needed = LENGTH * speed // 20
        if len(samples) < needed:
            samples = np.resize(np.pad(samples, (0, int(self._rng.integers(RATE)))), 2 * needed)
        start = self._rng.integers(len(samples) - needed + 1)
        return np.asarray(resample_poly(samples[start : start + needed], 20, speed))


def gradients(bands: Floats, labels: Bools, weights: Weights) -> tuple[float, Weights]:
    """The mean cross-entropy of a batch, and its gradient."""

    def of_matrix(inputs: Floats, errors: Floats) -> Floats:
        return inputs.reshape(-1, inputs.shape[2]).T @ errors.reshape(-1, errors.shape[2])

    *hidden, odds = layers(bands, weights)
    error = (expit(odds) - labels[:, :, None]) / np.float32(labels.size)
    found = {name: np.empty_like(value) for name, value in weights.items()}
    found["last"], found["last_bias"] = of_matrix(hidden[-1], error), error.sum(axis=(0, 1))
    error = error * weights["last"][:, 0]
    for layer, distance in reversed(list(enumerate(DILATIONS))):
        inner = error * (hidden[layer + 1] > hidden[layer])
        found["hidden"][layer] = of_matrix(with_neighbours(hidden[layer], distance), inner)
        found["hidden_bias"][layer] = inner.sum(axis=(0, 1))
        earlier, own, later = np.split(inner @ weights["hidden"][layer].T, 3, axis=2)
        error += own
        error[:, :-distance] += earlier[:, distance:]
        error[:, distance:] += later[:, :-distance]
    error *= hidden[0] > 0
    found["first"], found["first_bias"] = of_matrix(with_neighbours(bands, 1), error), error.sum(axis=(0, 1))
    return float(np.logaddexp(0, np.where(labels, -odds[:, :, 0], odds[:, :, 0])).mean()), found


def train(batches: Iterator[tuple[Floats, Bools]], steps: int, rng: np.random.Generator) -> Weights:
    """Adam with weight decay, at a rate that rises briefly and then falls to zero."""
    depth = len(DILATIONS)
    start = {
        "first": rng.normal(0, (3 * BANDS) ** -0.5, (3 * BANDS, UNITS)),
        "first_bias": np.zeros(UNITS),
        "hidden": rng.normal(0, 0.5 * (3 * UNITS) ** -0.5, (depth, 3 * UNITS, UNITS)),
        "hidden_bias": np.zeros((depth, UNITS)),
        "last": np.zeros((UNITS, 1)),
        "last_bias": np.zeros(1),
    }
    weights = {name: value.astype(np.float32) for name, value in start.items()}
    means, squares = ({name: np.zeros_like(value) for name, value in weights.items()} for _ in range(2))
    losses = []
    for step in range(1, steps + 1):
        loss, found = gradients(*next(batches), weights)
        rate = LEARNING_RATE * min(step / 300, 1 - step / steps)
        for name, gradient in found.items():
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += 0.01 * (gradient**2 - squares[name])
            weights[name] -= rate * (means[name] / (np.sqrt(squares[name]) + 1e-8) + DECAY * weights[name])
        losses.append(loss)
        if step % 1000 == 0:
            say(f"step {step} of {steps}: loss {np.mean(losses[-1000:]):.4f}")
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("speech", "sounds", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--clips", type=int, default=80_000, help="of 4 s each (default: %(default)s)")
    parser.add_argument("--steps", type=int, default=60_000, help="of training (default: %(default)s)")
    arguments, rng = parser.parse_args(), stream(0, "speech detector")
    mixer = Mixer(read_folder(arguments.speech), read_folder(arguments.sounds), rng)
    bands, labels = map(np.array, zip(*(mixer.clip() for _ in range(arguments.clips)), strict=True))

    def batches() -> Iterator[tuple[Floats, Bools]]:
        while True:
            picks = rng.integers(len(bands), size=CLIPS_PER_BATCH)
            start = rng.integers(FRAMES * 3 // 4) * (rng.random() < 0.3)  # files may be short
            tilts = rng.normal(0, 0.06, (CLIPS_PER_BATCH, 1, 3)) @ np.cos(np.outer(range(3), np.linspace(0, 3, BANDS)))
            yield np.maximum(bands[picks, start:] + tilts, -1, dtype=np.float32), labels[picks, start:]

    weights = train(batches(), arguments.steps, rng)
    write_arrays(arguments.out, {name: value.astype(np.float16) for name, value in weights.items()})


if __name__ == "__main__":
    main()
