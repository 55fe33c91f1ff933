"""The error rates of some systems on one list of trials, in the form in which results.json holds them."""

from dataclasses import dataclass
from typing import Any

# One system's figures as JSON. A figure such as "eer" has its 95% interval beside it, as "eer_ci".
type Entry = dict[str, Any]


@dataclass(frozen=True)
class Protocol:
    """What the figures rest on: the sizes of the trial list, and the settings of the evaluation."""

    models: int
    tests: int
    trials: int
    targets: int
    people: int
    people_inferred: bool
    resamples: int
    cost: str  # the operating points, in words
    identification_tests: int
    chance: float | None  # the identification rate of guessing, in percent


@dataclass(frozen=True)
class Metrics:
    """Each system's verification and identification figures, with its difference from its baseline."""

    protocol: Protocol
    verification: dict[str, Entry]
    identification: dict[str, Entry]  # empty if no test can be identified

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Metrics:
        """Rebuild metrics from what `dataclasses.asdict` made of them."""
        return cls(Protocol(**stored["protocol"]), stored["verification"], stored["identification"])
