#!/usr/bin/env python3
"""Train the speech detector that comes with the package: train_speech_detector.py SPEECH_DIR SOUNDS_DIR OUT.npz

SPEECH_DIR holds clean speech, and SOUNDS_DIR music and noises without any. docs/method.md names those that made
the package's weights. Clips are mixed at random, so that each frame's label is known.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.special import expit
from speech_mixtures import FRAMES, Mixer

from bagvox.array_files import read_arrays, write_arrays
from bagvox.arrays import Bools, Floats
from bagvox.audio.folders import walk
from bagvox.audio.reading import read_audio
from bagvox.audio.resample import resample
from bagvox.audio.sources import MIX, Source
from bagvox.audio.suffixes import SUFFIXES
from bagvox.features.speech import BANDS, DILATIONS, RATE, layers, with_neighbours
from bagvox.program import say
from bagvox.seeds import stream

UNITS = 48  # of each hidden layer
CLIPS_PER_BATCH = 16
LEARNING_RATE = 2e-3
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


def train(batches: Iterator[tuple[Floats, Bools]], steps: int, weights: Weights) -> Weights:
    """Train weights in place by Adam with weight decay, at a rate that rises briefly and then falls to zero."""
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
    parser.add_argument("--start", type=Path, help="weights to go on from (default: random ones)")
    arguments = parser.parse_args()

    rng = stream(0, "speech detector")
    if arguments.start:
        weights = {name: value.astype(np.float32) for name, value in read_arrays(arguments.start).items()}
    else:
        weights = initial_weights(rng)
    mixer = Mixer(read_folder(arguments.speech), read_folder(arguments.sounds), rng)
    bands = np.empty((arguments.clips, FRAMES, BANDS), np.float16)
    labels = np.empty((arguments.clips, FRAMES), bool)
    for index in range(arguments.clips):
        bands[index], labels[index] = mixer.clip()
    weights = train(draw_batches(bands, labels, rng), arguments.steps, weights)
    write_arrays(arguments.out, {name: value.astype(np.float16) for name, value in weights.items()})


if __name__ == "__main__":
    main()
