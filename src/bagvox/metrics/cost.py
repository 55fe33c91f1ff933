"""The detection cost function."""

from dataclasses import dataclass

from bagvox.errors import require


@dataclass(frozen=True)
class Cost:
    """The defaults are those of NIST's evaluations up to 2008."""

    c_miss: float = 10
    c_fa: float = 1
    p_target: float = 0.01

    def __post_init__(self) -> None:
        require(self.c_miss > 0 and self.c_fa > 0, "c-miss and c-fa must be positive")
        require(0 < self.p_target < 1, "p-target must be between 0 and 1")

    def __str__(self) -> str:
        return f"Cmiss {self.c_miss:g}, Cfa {self.c_fa:g}, Ptarget {self.p_target:g}"

    def weights(self) -> tuple[float, float]:
        """Of the miss and the false-accept rate, scaled so that the better fixed answer costs 1."""
        per_miss, per_accept = self.c_miss * self.p_target, self.c_fa * (1 - self.p_target)
        return per_miss / min(per_miss, per_accept), per_accept / min(per_miss, per_accept)
