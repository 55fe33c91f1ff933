"""What can be set for an augmentation, a UBM and the exported model."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bagvox.errors import require
from bagvox.features.distortion import DistortionOptions
from bagvox.maths.em import EmOptions
from bagvox.systems.interface import BACKGROUND

SPEED = re.compile(r"\d(\.\d+)?(:\d(\.\d+)?)?")  # a factor, or two with a colon between


@dataclass(frozen=True, kw_only=True)
class AugmentationOptions(DistortionOptions):
    """How distorted copies of the background are made.

    Each utterance is copied once for each entry of `speeds`: a factor, or a range such as 1.1:1.3.
    """

    speeds: tuple[str, ...]
    seconds: float  # a copy is cut into pieces of about this length, each in a condition of its own
    max_hours: float  # of copies
    rooms: Path | None = None  # folders of impulse responses and of noises, in place of synthetic ones
    noises: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        message = "speeds must be factors from 0.5 to 2, or ranges of them such as 1.1:1.3"
        require(bool(self.speeds), message)
        require(all(SPEED.fullmatch(speed) for speed in self.speeds), message)
        require(all(0.5 <= low <= high <= 2 for low, high in self.speed_ranges), message)
        require(self.seconds >= 1, "seconds must be at least 1")
        require(self.max_hours > 0, "max-hours must be positive")

    @property
    def speed_ranges(self) -> list[tuple[float, float]]:
        """The lowest and the highest factor of each entry of `speeds`."""
        ranges = []
        for speed in self.speeds:
            low, _, high = speed.partition(":")
            ranges.append((float(low), float(high or low)))
        return ranges


@dataclass(frozen=True, kw_only=True)
class UbmOptions(EmOptions):
    """What a universal background model is trained on, or where a trained one is taken from."""

    frontend: str
    background: str = BACKGROUND
    by_sex: bool  # whether a half is trained for each sex, and the two are joined
    seed_name: str = ""  # from which its random start derives, in place of its own name
    pretrained: Path | None = None  # a directory whose final.dubm is used in place of training
    apply_cmn: bool = True  # whether Kaldi trained that one with sliding mean subtraction


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """What is exported, and the false-accept rate in percent that thresholds are to meet."""

    system: str
    false_accept: float
    caution: Literal["auto", "high", "low"] = "auto"  # auto is low for the user's own voices

    def __post_init__(self) -> None:
        require(0 < self.false_accept < 100, "false-accept is in percent, and must be between 0 and 100")
