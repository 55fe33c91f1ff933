"""What errors cost: the detection cost function, with the other settings of an evaluation, and the log loss."""

import math
from dataclasses import dataclass, field

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.errors import require


@dataclass(frozen=True)
class Cost:
    """The defaults are those of NIST's evaluations up to 2008."""

    c_miss: float = field(default=10, metadata={"help": "cost of a miss"})
    c_fa: float = field(default=1, metadata={"help": "cost of a false accept"})
    p_target: float = field(default=0.01, metadata={"help": "prior probability of a target"})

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
class EvaluationOptions(Cost):
    resamples: int = field(
        default=1000, metadata={"help": "resamples of people for each interval; 0 gives just the figures"}
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not self.resamples or 100 <= self.resamples <= 100_000, "resamples must be 0, or 100 to 100000")


def log_losses(ratios: Floats, targets: Bools) -> Floats:
    """In bits, of each natural-log likelihood ratio. Cllr is the mean of their means over the two kinds of trial."""
    return np.asarray(np.logaddexp(0, np.where(targets, -ratios, ratios)) / np.log(2))
