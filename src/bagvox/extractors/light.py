"""Light embeddings, which tell the voices within one recording apart without a network.

A stretch of speech is described by how far its cepstra lie from those of a small mixture, component by component, and
LDA reduces that to a short vector. They are too weak to recognise anyone from one recording to another.
local/train_light_embeddings.py makes the arrays that come with the package.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from bagvox.array_files import read_arrays
from bagvox.arrays import Floats, Ints
from bagvox.features.mfcc import MfccOptions, cosines, log_mel_bank
from bagvox.features.sound import Sound
from bagvox.features.speech import STEP

ARRAYS = Path(__file__).with_name("light_embeddings.npz")
ANALYSIS = MfccOptions(
    sample_frequency=16000,
    frame_length=32,
    frame_shift=1000 * STEP,
    snip_edges=False,
    dither=0,
    num_mel_bins=64,
    low_freq=50,
    high_freq=7600,
    num_ceps=49,
    cepstral_lifter=0,
    use_energy=False,
)
RANGE = 13  # nats below a frame's loudest band. The floor there makes all kinds of empty band alike
ALIGNING = 12  # the first cepstra, which say what sound a frame is, and so which components it belongs to
RELEVANCE = 3  # frames, as in MAP


def light_cepstra(sound: Sound) -> Floats:
    """Return cepstra [steps, 48], one row for each of the speech detector's steps. They do not depend on the gain."""
    bands = log_mel_bank([sound.at(ANALYSIS.rate)], ANALYSIS)
    floored = np.logaddexp(bands, bands.max(axis=1, keepdims=True) - RANGE)
    return np.asarray(floored @ cosines(ANALYSIS)[:, 1:], np.float32)


@dataclass(frozen=True)
class LightMixture:
    """A diagonal mixture over the first cepstra. Its means go on over all the others."""

    weights: Floats  # [components]
    means: Floats  # [components, cepstra]
    variances: Floats  # [components, ALIGNING]
    deviations: Floats  # [cepstra]: over all speech

    def posteriors(self, cepstra: Floats) -> Floats:
        """Return each frame's share [frames, components] in each component."""
        frames = cepstra[:, :ALIGNING]
        means = self.means[:, :ALIGNING]
        constants = np.log(self.weights) - (np.log(self.variances) + means**2 / self.variances).sum(axis=1) / 2
        logs = constants + frames @ (means / self.variances).T - frames**2 @ (0.5 / self.variances).T
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def supervectors(self, cepstra: Floats, windows: Sequence[Ints]) -> Floats:
        """Return the shifts of the means [windows, components * cepstra]. A window lists rows of the cepstra."""
        posteriors = self.posteriors(cepstra)
        vectors = np.empty((len(windows), self.means.size), np.float32)
        for vector, rows in zip(vectors, windows, strict=True):
            counts = posteriors[rows].sum(axis=0)[:, None]
            offsets = posteriors[rows].T @ cepstra[rows] - counts * self.means
            vector[:] = (offsets / self.deviations / (counts + RELEVANCE)).ravel()
        return vectors


def light_embeddings(cepstra: Floats, windows: Sequence[Ints]) -> Floats:
    """Return a vector for each window, which lists rows of the `light_cepstra`."""
    arrays = _arrays()
    mixture = LightMixture(arrays["weights"], arrays["means"], arrays["variances"], arrays["deviations"])
    return np.asarray((mixture.supervectors(cepstra, windows) - arrays["centre"]) @ arrays["projection"])


@cache
def _arrays() -> dict[str, Floats]:
    return {name: array.astype(np.float32) for name, array in read_arrays(ARRAYS).items()}
