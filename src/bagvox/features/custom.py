"""A user's own kind of feature, such as LPCC or PLP, in place of the cepstra."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError
from bagvox.features.mfcc import MfccOptions
from bagvox.plugins import find_module

OUTSIDE = "bagvox_features_"  # a module on Python's path whose name starts so is a kind of feature


@dataclass(frozen=True, kw_only=True)
class FeatureKind(ABC):
    """Each further field is an option of the front end, written `features.<option>`."""

    kind: str

    @abstractmethod
    def compute(self, samples: Floats, framing: MfccOptions) -> Floats:
        """The features [frames, values] of samples on the 16-bit scale.

        `framing` gives the sample rate and where the frames lie. There must be `framing.frame_count` of them.
        """


def find_feature_kind(kind: str) -> type[FeatureKind] | None:
    """It is the `FEATURES` of a module in this package, or of one outside."""
    module = find_module(f"bagvox.features.{kind}") if kind.isidentifier() else None
    if not hasattr(module, "FEATURES"):
        module = find_module(OUTSIDE + kind)
    return getattr(module, "FEATURES", None)


def features_from_dict(stored: dict[str, Any]) -> FeatureKind:
    """The inverse of `dataclasses.asdict`, after JSON has turned tuples into lists."""
    kind = find_feature_kind(stored["kind"])
    if not kind:
        raise BagvoxError(f"the kind of feature {stored['kind']!r} is not installed here")
    options: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
    }
    return kind(**options)


def with_energy(features: FeatureKind, samples: Floats, framing: MfccOptions, log_energy: Floats) -> Floats:
    """Compute and check a user's features, and put the energy before them, where cepstra have it."""
    if not len(log_energy):
        return np.zeros((0, 1), np.float32)
    values = np.asarray(features.compute(samples, framing), np.float32)
    if values.ndim != 2 or len(values) != len(log_energy):
        raise BagvoxError(
            f"the features {features.kind} have the shape {values.shape}; they need {len(log_energy)} rows, one a frame"
        )
    if not np.isfinite(values).all():
        raise BagvoxError(f"the features {features.kind} hold values that are not finite numbers")
    return np.column_stack([log_energy, values])
