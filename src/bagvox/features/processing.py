"""What is done to static features when they are read: RASTA, deltas, normalisation, and the selection of speech."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.errors import require
from bagvox.features.transforms import add_deltas, rasta, sliding_mean


@dataclass(frozen=True)
class Processing:
    """What turns static cepstra into a model's input, in the order of the fields."""

    keep_c0: bool = False
    rasta: bool = False
    delta_order: int = 0
    delta_window: int = 2
    mean_norm: Literal["none", "utterance", "sliding"] = "none"
    cmn_window: int = 300
    variance_norm: bool = False

    def __post_init__(self) -> None:
        require(0 <= self.delta_order <= 3, "delta-order must be between 0 and 3")
        require(1 <= self.delta_window <= 100, "delta-window must be between 1 and 100")
        require(self.cmn_window >= 1, "cmn-window must be at least 1")

    def dimension(self, columns: int) -> int:
        """The size of a processed frame, given that of a static one."""
        kept = columns if self.keep_c0 else columns - 1
        return kept * (self.delta_order + 1)

    def __call__(self, cepstra: Floats, voiced: Bools) -> Floats:
        """The voiced frames of one utterance, processed: float32 [voiced frames, dimension]."""
        if not voiced.any():
            return np.zeros((0, self.dimension(cepstra.shape[1])), np.float32)
        frames = cepstra if self.keep_c0 else cepstra[:, 1:]
        if self.rasta:
            frames = rasta(frames - frames[voiced].mean(axis=0))
        frames = add_deltas(frames, self.delta_order, self.delta_window)
        if self.mean_norm == "utterance":
            frames = frames - frames[voiced].mean(axis=0)
        elif self.mean_norm == "sliding":
            frames = frames - sliding_mean(frames, self.cmn_window)
        frames = np.ascontiguousarray(frames[voiced], np.float32)
        return frames / np.maximum(frames.std(axis=0), 1e-3) if self.variance_norm else frames
