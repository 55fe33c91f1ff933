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

FRAMES = 200  # of a clip
HOP = round(STEP * RATE)  # samples of a frame
LENGTH = FRAMES * HOP  # samples of a clip
SPEECH_RANGE_DB = 35  # clean speech that is this near to its loud frames is labelled as speech
ROOM = DistortionOptions(room_share=0.4, noise_share=0, channel_share=0)
CHANNEL = DistortionOptions(room_share=0, noise_share=0, channel_share=0.5)
NORMAL_SPEED = 20  # speeds are in twentieths
SPEECH_SPEEDS = [16, 18, 20, 20, 20, 22, 24, 26, 28]  # the fastest stand for children

UNITS = 48  # of each hidden layer
CLIPS_PER_BATCH = 16
LEARNING_RATE = 3e-3
WARM_UP_STEPS = 300
WEIGHT_DECAY = 0.05

type Weights = dict[str, Floats]


def read_folder(folder: Path) -> list[Floats]:
    """Read all the audio below a folder, at the detector's sample rate."""
    recordings = []
    for path in walk(folder):
        if path.suffix.lower() in SUFFIXES:
            audio = read_audio(Source(str(path), MIX))
            recordings.append(resample(audio.samples, audio.rate, RATE))
    return recordings


def barks(rng: np.random.Generator) -> Floats:
    """Synthesise a clip of hoarse bursts through one throat.

    Of all noises these are the nearest to syllables, and real ones are scarce.
    """
    pitch = sounds.between(rng, 180, 800)
    burst_seconds = sounds.between(rng, 0.08, 0.4)
    gap_seconds = sounds.between(rng, 0.05, 1)
    pitch_arch = rng.uniform(0, 0.8)  # octaves by which the pitch rises and falls in a burst
    hoarseness = sounds.between(rng, 0.1, 2)
    pieces: list[Floats] = []
    while sum(map(len, pieces)) < LENGTH:
        progress = np.linspace(0, 1, round(RATE * burst_seconds * rng.lognormal(0, 0.2)))
        swell = np.sin(np.pi * progress ** rng.uniform(0.3, 0.8))
        cycles = np.cumsum(pitch * rng.lognormal(0, 0.1) * 2 ** (pitch_arch * (swell - 0.5))) / RATE
        source = cycles % 1 - 0.5 + hoarseness * rng.normal(0, 0.15, len(cycles))
        burst = source * swell**2 * rng.lognormal(0, 0.3)
        gap = np.zeros(round(RATE * gap_seconds * rng.lognormal(0, 0.6)))
        pieces += [burst, gap]
    spectrum = np.fft.rfft(np.concatenate(pieces)[:LENGTH])
    return np.fft.irfft(spectrum * _draw_throat(rng))


def _draw_throat(rng: np.random.Generator) -> Floats:
    """Return the gain of three random resonances at each frequency of a clip's spectrum."""
    hertz = np.fft.rfftfreq(LENGTH, 1 / RATE)[:, None]
    centres = rng.uniform((350, 900, 1500), (1000, 1900, 3500))
    heights = rng.lognormal(0, 0.7, 3)
    widths = rng.uniform(80, 400, 3)
    resonances = heights / (1 + ((hertz - centres) / widths) ** 2)
    return np.asarray(resonances.sum(axis=1))


def label_frames(clean_speech: Floats) -> Bools:
    """Say which frames of a clean clip are speech, by their level after pre-emphasis."""
    emphasised = clean_speech - 0.7 * np.roll(clean_speech, 1)
    power = np.square(emphasised).reshape(FRAMES, HOP).mean(axis=1)
    levels = 10 * np.log10(power + 1e-9)
    quiet, loud = np.quantile(levels, [0.03, 0.97])
    return np.asarray(levels > max(loud - SPEECH_RANGE_DB, quiet + 5))


class Mixer:
    """Draws labelled clips from recordings of clean speech and of other sounds."""

    def __init__(self, speech: list[Floats], other_sounds: list[Floats], rng: np.random.Generator) -> None:
        self._speech = speech
        self._other_sounds = other_sounds
        self._rng = rng
        # The square root keeps long pieces of music from crowding out short noises.
        weights = np.sqrt([len(samples) for samples in other_sounds])
        self._sound_probabilities = weights / weights.sum()

    def clip(self) -> tuple[Floats, Bools]:
        """Return the network's input [frames, bands], and which of its frames are speech."""
        rng = self._rng
        if rng.random() < 0.4:
            mixed = self._mix_without_speech()
            labels = np.zeros(FRAMES, bool)
        else:
            mixed, labels = self._mix_with_speech()
        if rng.random() < 0.5:
            mixed = mixed + sounds.noise(RATE, rng)[:LENGTH] * 10 ** rng.uniform(-3, -1.2)
        mixed = distort(mixed.astype(np.float32), RATE, CHANNEL, rng) * 10 ** rng.uniform(1, 3.7)
        if rng.random() < 0.2:  # digital silence at one end
            direction = rng.choice([-1, 1])
            silent_frames = rng.integers(FRAMES * 3 // 4)
            is_silent = np.arange(FRAMES)[::direction] < silent_frames
            mixed = mixed * ~is_silent.repeat(HOP)
            labels = labels & ~is_silent
        return band_levels(np.rint(mixed)).astype(np.float16), labels

    def _mix_without_speech(self) -> Floats:
        """Return one sound, at times with a second and quieter one."""
        first = self._other_sound()
        has_second = self._rng.random() < 0.3
        second = self._other_sound()
        return first + has_second * second * self._rng.uniform(0, 0.5)

    def _mix_with_speech(self) -> tuple[Floats, Bools]:
        """Return speech with pauses, perhaps in a room and among other sounds, and its frames' labels."""
        rng = self._rng
        speech = self._clean_speech()
        labels = label_frames(speech)
        is_pause = self._pauses()
        fade = np.convolve((~is_pause).repeat(HOP), np.hanning(HOP) * 2 / HOP, "same").astype(np.float32)
        mixed = distort(sounds.unit(speech) * fade, RATE, ROOM, rng)
        if rng.random() < 0.3:  # a beep, a bark or a jingle in the pauses, as loud as the speech or more
            mixed = mixed + self._other_sound() * (1 - fade) * 10 ** rng.uniform(-0.7, 0.8)
        if rng.random() < 0.6:
            mixed = mixed + self._other_sound() * 10 ** (-rng.uniform(0, 30) / 20)
        return mixed, labels & ~is_pause

    def _clean_speech(self) -> Floats:
        rng = self._rng
        if rng.random() < 0.04:  # the demo's voices must pass too
            sex = "fm"[rng.integers(2)]
            session = Session.draw(Voice.draw(sex, rng), rng)
            return resample(session.speak(FRAMES * STEP + 0.5, rng), VOICE_RATE, RATE)[:LENGTH]
        speed = int(rng.choice(SPEECH_SPEEDS))
        recording = self._speech[rng.integers(len(self._speech))]
        return self._cut(recording, speed)

    def _pauses(self) -> Bools:
        """Mark the frames of up to four pauses, which may reach beyond either end of the clip."""
        is_pause = np.zeros(FRAMES, bool)
        for _ in range(self._rng.choice([0, 0, 1, 1, 2, 4])):
            start = self._rng.integers(-30, FRAMES)
            end = start + self._rng.integers(15, 90)
            is_pause[max(start, 0) : max(end, 0)] = True
        return is_pause

    def _other_sound(self) -> Floats:
        """Return a clip of noise, tones, barks or a recorded sound, perhaps in a room, at unit level."""
        rng = self._rng
        kind = rng.random()
        if kind < 0.25:
            sound = sounds.noise(RATE, rng)[:LENGTH]
        elif kind < 0.4:
            sound = sounds.tones(np.arange(LENGTH) / RATE, rng)
        elif kind < 0.5:
            sound = barks(rng)
        else:
            index = rng.choice(len(self._other_sounds), p=self._sound_probabilities)
            speed = int(rng.integers(12, 32))
            sound = self._cut(self._other_sounds[index], speed)
        return sounds.unit(distort(sound.astype(np.float32), RATE, ROOM, rng))

    def _cut(self, samples: Floats, speed: int) -> Floats:
        """Cut a clip from a random place, and play it at this speed. A shorter sound is repeated, with gaps."""
        needed = LENGTH * speed // NORMAL_SPEED
        if len(samples) < needed:
            gap = int(self._rng.integers(RATE))
            samples = np.resize(np.pad(samples, (0, gap)), 2 * needed)
        start = self._rng.integers(len(samples) - needed + 1)
        return np.asarray(resample_poly(samples[start : start + needed], NORMAL_SPEED, speed))


def draw_batches(bands: Floats, labels: Bools, rng: np.random.Generator) -> Iterator[tuple[Floats, Bools]]:
    """Yield random batches of clips [clips, frames, bands] and their labels for ever, each clip tilted anew."""
    tilt_shapes = np.cos(np.outer(range(3), np.linspace(0, 3, BANDS)))
    while True:
        picks = rng.integers(len(bands), size=CLIPS_PER_BATCH)
        late_start = rng.integers(FRAMES * 3 // 4)
        start = late_start if rng.random() < 0.3 else 0  # files may be short
        tilts = rng.normal(0, 0.06, (CLIPS_PER_BATCH, 1, 3)) @ tilt_shapes
        yield np.maximum(bands[picks, start:] + tilts, -1, dtype=np.float32), labels[picks, start:]


def gradients(bands: Floats, labels: Bools, weights: Weights) -> tuple[float, Weights]:
    """Return the mean cross-entropy of a batch [clips, frames, bands], and its gradient, by backpropagation."""
    *hidden, log_odds = layers(bands, weights)
    loss = np.logaddexp(0, np.where(labels, -log_odds[:, :, 0], log_odds[:, :, 0])).mean()
    gradient = {name: np.empty_like(value) for name, value in weights.items()}

    # `error` is the gradient with respect to a layer's output, from the last layer back to the first.
    error = (expit(log_odds) - labels[:, :, None]) / np.float32(labels.size)
    gradient["last"] = _matrix_gradient(hidden[-1], error)
    gradient["last_bias"] = error.sum(axis=(0, 1))
    error = error * weights["last"][:, 0]
    for layer, distance in reversed(list(enumerate(DILATIONS))):
        # A layer adds a rectified term to its input, so that term was active wherever the output is greater.
        active_error = error * (hidden[layer + 1] > hidden[layer])
        gradient["hidden"][layer] = _matrix_gradient(with_neighbours(hidden[layer], distance), active_error)
        gradient["hidden_bias"][layer] = active_error.sum(axis=(0, 1))
        to_earlier, to_same, to_later = np.split(active_error @ weights["hidden"][layer].T, 3, axis=2)
        error += to_same
        error[:, :-distance] += to_earlier[:, distance:]
        error[:, distance:] += to_later[:, :-distance]
    error *= hidden[0] > 0
    gradient["first"] = _matrix_gradient(with_neighbours(bands, 1), error)
    gradient["first_bias"] = error.sum(axis=(0, 1))
    return float(loss), gradient


def _matrix_gradient(inputs: Floats, errors: Floats) -> Floats:
    """Sum the outer products of a layer's inputs and errors, both [clips, frames, units], over clips and frames."""
    return inputs.reshape(-1, inputs.shape[2]).T @ errors.reshape(-1, errors.shape[2])


def initial_weights(rng: np.random.Generator) -> Weights:
    depth = len(DILATIONS)
    weights = {
        "first": rng.normal(0, (3 * BANDS) ** -0.5, (3 * BANDS, UNITS)),
        "first_bias": np.zeros(UNITS),
        "hidden": rng.normal(0, 0.5 * (3 * UNITS) ** -0.5, (depth, 3 * UNITS, UNITS)),
        "hidden_bias": np.zeros((depth, UNITS)),
        "last": np.zeros((UNITS, 1)),
        "last_bias": np.zeros(1),
    }
    return {name: value.astype(np.float32) for name, value in weights.items()}


def train(batches: Iterator[tuple[Floats, Bools]], steps: int, rng: np.random.Generator) -> Weights:
    """Train by Adam with weight decay, at a rate that rises briefly and then falls to zero."""
    weights = initial_weights(rng)
    means = {name: np.zeros_like(value) for name, value in weights.items()}
    mean_squares = {name: np.zeros_like(value) for name, value in weights.items()}
    losses = []
    for step in range(1, steps + 1):
        bands, labels = next(batches)
        loss, batch_gradients = gradients(bands, labels, weights)
        rate = LEARNING_RATE * min(step / WARM_UP_STEPS, 1 - step / steps)
        for name, gradient in batch_gradients.items():
            means[name] += 0.1 * (gradient - means[name])
            mean_squares[name] += 0.01 * (gradient**2 - mean_squares[name])
            direction = means[name] / (np.sqrt(mean_squares[name]) + 1e-8)
            weights[name] -= rate * (direction + WEIGHT_DECAY * weights[name])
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
    arguments = parser.parse_args()

    rng = stream(0, "speech detector")
    mixer = Mixer(read_folder(arguments.speech), read_folder(arguments.sounds), rng)
    bands = np.empty((arguments.clips, FRAMES, BANDS), np.float16)
    labels = np.empty((arguments.clips, FRAMES), bool)
    for index in range(arguments.clips):
        bands[index], labels[index] = mixer.clip()
    weights = train(draw_batches(bands, labels, rng), arguments.steps, rng)
    write_arrays(arguments.out, {name: value.astype(np.float16) for name, value in weights.items()})


if __name__ == "__main__":
    main()
