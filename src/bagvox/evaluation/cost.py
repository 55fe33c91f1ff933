"""What errors cost: the detection cost function, with the other settings of an evaluation, and the log loss."""

import math
from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.errors import require


@dataclass(frozen=True)
class Cost:
    """An operating point: the costs of a miss and of a false accept, and the prior probability of a target.

    The defaults are those of NIST's evaluations up to 2008.
    """

    c_miss: float = 10
    c_fa: float = 1
    p_target: float = 0.01

    def __post_init__(self) -> None:
        require(0 < self.c_miss < math.inf and 0 < self.c_fa < math.inf, "c-miss and c-fa must be positive")
        require(0 < self.p_target < 1, "p-target must be between 0 and 1")

    def __str__(self) -> str:
        return f"Cmiss {self.c_miss:g}, Cfa {self.c_fa:g}, Ptarget {self.p_target:g}"

    def weights(self) -> tuple[float, float]:
        """Return the weights of the miss and the false-accept rate, scaled so that the better fixed answer costs 1."""
        rejecting_all = self.c_miss * self.p_target
        accepting_all = self.c_fa * (1 - self.p_target)
        better = min(rejecting_all, accepting_all)
        return rejecting_all / better, accepting_all / better


@dataclass(frozen=True)
class EvaluationOptions:
    """The operating points of an evaluation, and the number of resamples behind each interval.

    Several values of a setting make several operating points. A single value serves them all.
    """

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
        """The operating points. The first is the main one."""
        return [Cost(*map(float, point)) for point in np.broadcast(self.c_miss, self.c_fa, self.p_target)]

    @property
    def names(self) -> list[str]:
        """A name for each operating point, such as "Ptarget 0.05", from the settings that not all of them share."""
        points = [str(cost).split(", ") for cost in self.costs]
        shared = set(points[0]).intersection(*points)
        names = []
        for settings in points:
            names.append(", ".join(setting for setting in settings if setting not in shared))
        return names

    def __str__(self) -> str:
        return "; and ".join(map(str, self.costs))


def log_losses(ratios: Floats, targets: Bools) -> Floats:
    """Return the loss in bits of each natural-log likelihood ratio.

    Cllr is halfway between the mean loss of the target trials and that of the nontarget trials.
    """
    return np.asarray(np.logaddexp(0, np.where(targets, -ratios, ratios)) / np.log(2))
