#!/usr/bin/env python3
"""Train the light embeddings that come with the package: train_light_embeddings.py OUT.npz RECORDING...

Each recording is of one person. docs/method.md names those that made src/bagvox/extractors/light_embeddings.npz.
"""

import argparse
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import scipy.linalg

from bagvox.array_files import write_arrays
from bagvox.arrays import Floats
from bagvox.audio.reading import take_audio
from bagvox.audio.resample import resample
from bagvox.extractors.light import ALIGNING, ANALYSIS, LightMixture, light_cepstra
from bagvox.features.distortion import DistortionOptions, distort
from bagvox.features.sound import Sound
from bagvox.maths import em
from bagvox.seeds import stream

RATE = ANALYSIS.rate
SPEEDS = (0.9, 1, 1.1)  # a recording at each of these counts as another voice
DISTORTION = DistortionOptions(room_share=0.6, noise_share=0.7, channel_share=0.3)
EM = em.EmOptions(
    num_gauss=32, min_frames_per_gauss=100, num_iters=15, num_full_iters=2, subsample=5, variance_floor=0.02
)
WINDOW = 50  # frames, or a second
SIZE = 64  # of an embedding
# LDA discounts what varies within a recording, and to this degree what rooms, noises and telephones change. More would
# waste a good cue, since the talkers of a call often have different microphones.
CONDITION_WEIGHT = 0.3
REGULARISATION = 0.3  # of the mean variance

type Voice = list[Floats]  # the cepstra of the same speech as it is, distorted, and in the telephone's band


def read_voices(path: Path, rng: np.random.Generator) -> list[Voice]:
    """Return the recording at each speed, where it has two windows of speech."""
    audio = take_audio(path)
    voices = []
    for speed in SPEEDS:
        sound = Sound(resample(audio.samples, audio.rate, 100 * round(RATE / speed / 100)), RATE)
        distorted = Sound(distort(sound.at(RATE), RATE, DISTORTION, rng).astype(np.float32), RATE)
        narrow = Sound(sound.at(8000), 8000)
        rows = np.flatnonzero(sound.speech(version=1)[:-1])
        if len(rows) >= 2 * WINDOW:
            voices.append([light_cepstra(condition)[rows] for condition in (sound, distorted, narrow)])
    return voices


def train_mixture(voices: list[Voice]) -> LightMixture:
    frames = np.concatenate([cepstra[::10] for voice in voices for cepstra in voice])
    gmm = em.train([np.ascontiguousarray(frames[:, :ALIGNING])], EM, 0, "light embeddings")
    mixture = LightMixture(gmm.weights, gmm.means, gmm.variances, frames.std(axis=0))
    posteriors = mixture.posteriors(frames)
    return replace(mixture, means=posteriors.T @ frames / posteriors.sum(axis=0)[:, None])


def train_projection(voices: list[Voice], mixture: LightMixture) -> tuple[Floats, Floats]:
    """Return the supervectors' centre, and the directions [supervector, SIZE] that tell voices apart best."""
    within = np.zeros((mixture.means.size, mixture.means.size))
    window_count = 0
    means = np.empty((len(voices), len(voices[0]), mixture.means.size))
    for number, voice in enumerate(voices):
        windows = np.arange(len(voice[0]) // WINDOW * WINDOW).reshape(-1, WINDOW)
        vectors = np.array([mixture.supervectors(cepstra, list(windows)) for cepstra in voice])
        means[number] = vectors.mean(axis=1)
        deviations = np.concatenate(vectors - means[number, :, None])
        within += deviations.T @ deviations
        window_count += len(deviations)
    voice_means = means.mean(axis=1)
    by_condition = np.concatenate(means - voice_means[:, None])
    unwanted = within / window_count + CONDITION_WEIGHT * np.cov(by_condition.T)
    unwanted += REGULARISATION * unwanted.diagonal().mean() * np.eye(len(unwanted))
    ratios, directions = scipy.linalg.eigh(np.cov(voice_means.T), unwanted)
    # Without this scaling, a few directions such as that of sex would decide every cosine.
    return voice_means.mean(axis=0), directions[:, -SIZE:] * (1 + ratios[-SIZE:]) ** -0.25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("recordings", type=Path, nargs="+")
    arguments = parser.parse_args()

    rng = stream(0, "light embeddings")
    voices = [voice for path in arguments.recordings for voice in read_voices(path, rng)]
    mixture = train_mixture(voices)
    centre, projection = train_projection(voices, mixture)
    arrays = {name: array.astype(np.float32) for name, array in asdict(mixture).items()}
    write_arrays(
        arguments.out, arrays | {"centre": centre.astype(np.float32), "projection": projection.astype(np.float16)}
    )


if __name__ == "__main__":
    main()
