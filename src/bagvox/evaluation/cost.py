"""What errors cost: the detection cost function, with the other settings of an evaluation, and the log loss."""

import math
from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.errors import require


@dataclass(frozen=True)
class Cost:
    """The defaults are those of NIST's evaluations up to 2008."""

    c_miss: float = 10
    c_fa: float = 1
    p_target: float = 0.01

    def __post_init__(self) -> None:
        require(0 < self.c_miss < math.inf and 0 < self.c_fa < math.inf, "c-miss and c-fa must be positive")
        require(0 < self.p_target < 1, "p-target must be between 0 and 1")

    def __str__(self) -> str:
        return f"Cmiss {self.c_miss:g}, Cfa {self.c_fa:g}, Ptarget {self.p_target:g}"

    def weights(self) -> tuple[float, float]:
        """Of the miss and the false-accept rate, scaled so that the better fixed answer costs 1."""
        per_miss, per_accept = self.c_miss * self.p_target, self.c_fa * (1 - self.p_target)
        return per_miss / min(per_miss, per_accept), per_accept / min(per_miss, per_accept)


@dataclass(frozen=True)
class EvaluationOptions:
    """Several values make several operating points. A single value serves them all."""

    c_miss: tuple[float, ...] = (Cost.c_miss,)
    c_fa: tuple[float, ...] = (Cost.c_fa,)
    p_target: tuple[float, ...] = (Cost.p_target,)
    resamples: int = 1000

    def __post_init__(self) -> None:
        counts = {len(self.c_miss), len(self.c_fa), len(self.p_target)} - {1}
        require(len(counts) < 2 and 0 not in counts, "c-miss, c-fa and p-target need one value each, or equally many")
        require(len(set(self.costs)) == len(self.costs), "c-miss, c-fa and p-target give one operating point twice")
        require(not self.resamples or 100 <= self.resamples <= 100_000, "resamples must be 0, or 100 to 100000")

    @property
    def costs(self) -> list[Cost]:
        return [Cost(*map(float, point)) for point in np.broadcast(self.c_miss, self.c_fa, self.p_target)]

    @property
    def names(self) -> list[str]:
        """What sets each operating point apart from the others."""
        parts = [str(cost).split(", ") for cost in self.costs]
        return [", ".join(part for part in own if not all(part in other for other in parts)) for own in parts]

    def __str__(self) -> str:
        return "; and ".join(map(str, self.costs))


def log_losses(ratios: Floats, targets: Bools) -> Floats:
    """In bits, of each natural-log likelihood ratio. Cllr is the mean of their means over the two kinds of trial."""
    return np.asarray(np.logaddexp(0, np.where(targets, -ratios, ratios)) / np.log(2))
