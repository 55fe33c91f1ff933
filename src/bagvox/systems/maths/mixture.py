"""Diagonal Gaussian mixtures and their sufficient statistics.

Statistics are one array [..., components, 2D + 1]: each component's posterior-weighted sums of
[x, x^2, 1]. Those of several stretches of speech simply add.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bagvox.arrays import Floats, Ints

KINDS_OF_SOUND = 8  # a component's neighbours are one in so many of all


@dataclass(frozen=True, eq=False)
class Gmm:
    weights: Floats  # [components]
    means: Floats  # [components, D]
    variances: Floats  # [components, D]

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def dimension(self) -> int:
        return int(self.means.shape[1])

    @cached_property
    def terms(self) -> Floats:
        """Float32 [components, 2D + 1], whose product with [x, x^2, 1] is log(weight * density)."""
        precisions = 1 / self.variances
        scaled = self.means * precisions
        normaliser = (np.log(2 * np.pi * self.variances) + self.means * scaled).sum(axis=1)
        constant = np.log(self.weights) - normaliser / 2
        return np.hstack([scaled, -precisions / 2, constant[:, None]], dtype=np.float32)

    def statistics(self, frames: Floats, weights: Floats | Ints | None = None) -> tuple[Floats, float]:
        """Statistics [rows, components, 2D + 1] for each row of frame weights, and the total log-likelihood.

        Without weights there is one row, which counts every frame once.
        """
        from bagvox.kernels.accumulation import accumulate

        totals, log_likelihood = accumulate(
            self.panels, frames, np.ones((1, len(frames))) if weights is None else weights
        )
        return totals[:, : self.size], log_likelihood

    def first_statistics(self, frames: Floats) -> Floats:
        """[components, D + 1]: the sums of x and 1 alone, which are less work."""
        from bagvox.kernels.accumulation import accumulate

        return accumulate(self.panels, frames, np.ones((1, len(frames))), squares=False)[0][0, : self.size]

    def narrowness(self, counts: Floats | Ints) -> float:
        """The divergence of some speech's counts of frames from the weights. It grows as speech keeps to few sounds."""
        shares = (counts + 1e-3) @ self._neighbours
        shares /= shares.sum()
        return float(shares @ np.log(shares / (self.weights @ self._neighbours)))

    @cached_property
    def _neighbours(self) -> Floats:
        """Spreads each component's count over those nearest to it, since one voice, too, has its favourites."""
        squares, count = np.square(self.means).sum(axis=1), self.size // KINDS_OF_SOUND
        distances = squares[:, None] + squares - 2 * self.means @ self.means.T
        near = distances <= np.partition(distances, count)[:, [count]]
        return np.asarray(near / near.sum(axis=1, keepdims=True))

    @cached_property
    def panels(self) -> Floats:
        """The terms, as the kernels take them."""
        from bagvox.kernels.accumulation import component_panels

        return component_panels(self.terms)


def split_statistics(statistics: Floats) -> tuple[Floats, Floats, Floats]:
    """The zeroth [..., components, 1], first and second [..., components, D] order sums."""
    dimension = statistics.shape[-1] // 2
    return statistics[..., -1:], statistics[..., :dimension], statistics[..., dimension:-1]
