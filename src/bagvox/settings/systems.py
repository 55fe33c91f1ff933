"""What can be set for a UBM and for a system, and which systems can share their models."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeVar

from bagvox.errors import require
from bagvox.features.distortion import DistortionOptions
from bagvox.models.bootstrap import Unit
from bagvox.models.normalisation import Norm

BACKGROUND = "background"  # the set that systems train on, unless they name an augmentation of it


@dataclass(frozen=True, kw_only=True)
class AugmentationOptions(DistortionOptions):
    """Each utterance is copied once for each entry of `speeds`: a factor, or a range such as 1.1:1.3."""

    speeds: tuple[str, ...]
    seconds: float  # a copy is cut into pieces of about this length, each in a condition of its own
    max_hours: float  # of copies
    rooms: Path | None = None  # folders of impulse responses and of noises, in place of synthetic ones
    noises: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        message = "speeds must be factors from 0.5 to 2, or ranges of them such as 1.1:1.3"
        require(bool(self.speeds) and all(re.fullmatch(r"\d(\.\d+)?(:\d(\.\d+)?)?", s) for s in self.speeds), message)
        require(all(0.5 <= low <= high <= 2 for low, high in self.speed_ranges), message)
        require(self.seconds >= 1, "seconds must be at least 1")
        require(self.max_hours > 0, "max-hours must be positive")

    @property
    def speed_ranges(self) -> list[tuple[float, float]]:
        return [(float(ends[0]), float(ends[-1])) for ends in (each.split(":") for each in self.speeds)]


@dataclass(frozen=True, kw_only=True)
class UbmOptions:
    frontend: str
    background: str = BACKGROUND
    num_gauss: int
    min_frames_per_gauss: int
    by_sex: bool
    num_iters: int
    num_full_iters: int
    subsample: int
    variance_floor: float
    pretrained: Path | None = None  # a directory whose final.dubm is used in place of training

    def __post_init__(self) -> None:
        require(self.num_gauss >= 1, "num-gauss must be at least 1")
        require(self.min_frames_per_gauss >= 1, "min-frames-per-gauss must be at least 1")
        require(self.num_iters >= 1, "num-iters must be at least 1")
        require(self.num_full_iters >= 1, "num-full-iters must be at least 1")
        require(self.subsample >= 1, "subsample must be at least 1")
        require(0 < self.variance_floor <= 1, "variance-floor must be above 0 and at most 1")


@dataclass(frozen=True, kw_only=True)
class System:
    name: str
    description: str = ""
    baseline: str = ""  # the system that it is compared with
    experiment: bool = False  # shown in the report only, and left out on a large corpus
    resample: Unit = "none"
    replicates: int = 1
    norm: Norm = "none"
    norm_top: int = 100

    def __post_init__(self) -> None:
        require(1 <= self.replicates <= 1000, "replicates must be between 1 and 1000")
        require(self.norm_top >= 2, "norm-top must be at least 2")


@dataclass(frozen=True, kw_only=True)
class VqSystem(System):
    frontend: str
    background: str = BACKGROUND
    codewords: int
    combine: Literal["vote", "mean"] = "vote"
    one_codebook: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.codewords <= 65536, "codewords must be between 1 and 65536")

    def enlarged(self) -> "VqSystem":
        """One codebook, on all the frames, with as many codewords as all the replicates together."""
        return replace(self, codewords=self.codewords * self.replicates, replicates=1, resample="none")

    @property
    def is_single(self) -> bool:
        return self.resample == "none" and self.replicates == 1

    @property
    def members(self) -> int:
        """How many scores a trial gets before they are combined."""
        return self.replicates

    def sharing_key(self) -> object:
        return self.frontend, self.background, self.codewords, self.resample, self.is_single


@dataclass(frozen=True, kw_only=True)
class GmmSystem(System):
    ubm: str
    adapt: str
    relevance_factor: float
    top_gauss: int
    restart_segments: bool = False
    combine: Literal["mean", "median", "mean-model", "median-model"] = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(bool(re.fullmatch("[wmv]+", self.adapt)), "adapt must be letters from w, m and v")
        require(self.relevance_factor > 0, "relevance-factor must be positive")
        require(1 <= self.top_gauss <= 100, "top-gauss must be between 1 and 100")
        require(self.resample != "none" or self.replicates == 1, "replicates need a unit to resample")

    @property
    def merges_models(self) -> bool:
        return self.combine.endswith("-model")

    @property
    def members(self) -> int:
        """How many scores a trial gets before they are combined."""
        return 1 if self.merges_models else self.replicates

    def sharing_key(self) -> object:
        merging = (self.combine, self.replicates) if self.merges_models else None
        scoring = self.ubm, "".join(sorted(set(self.adapt))), self.relevance_factor, self.top_gauss
        return scoring, self.resample, self.restart_segments, merging


@dataclass(frozen=True, kw_only=True)
class SupervectorSystem(System):
    ubms: tuple[str, ...]
    relevance_factor: float
    rank: int
    combine: Literal["mean", "median"] = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(bool(self.ubms), "ubms must name at least one UBM")
        require(self.relevance_factor > 0, "relevance-factor must be positive")
        require(self.rank >= 0, "rank must not be negative")
        require(
            self.resample == "none" and self.replicates == 1, "resample and replicates do not apply; list more ubms"
        )

    @property
    def members(self) -> int:
        """How many scores a trial gets before they are combined."""
        return len(self.ubms)

    def sharing_key(self) -> object:
        return self.name


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """What is exported, and the false-accept rate in percent that thresholds are to meet."""

    system: str
    false_accept: float
    caution: Literal["auto", "high", "low"] = "auto"  # auto is low for the user's own voices

    def __post_init__(self) -> None:
        require(0 < self.false_accept < 100, "false-accept is in percent, and must be between 0 and 100")


AnySystem = VqSystem | GmmSystem | SupervectorSystem
Family = TypeVar("Family", bound=AnySystem)


def ensembles(systems: Iterable[Family]) -> dict[str, Family]:
    """For each system, the ensemble that is trained and scored on its behalf.

    Systems that differ only in how many replicates' scores they combine, and how, share one ensemble. It
    is named after the first of them, and has as many replicates as the largest.
    """
    groups: dict[object, list[Family]] = {}
    for system in systems:
        groups.setdefault(system.sharing_key(), []).append(system)
    return {
        system.name: replace(group[0], replicates=max(member.replicates for member in group))
        for group in groups.values()
        for system in group
    }


def distinct_ensembles(systems: Iterable[Family]) -> list[Family]:
    return list(dict.fromkeys(ensembles(systems).values()))


def ubms_of(system: AnySystem) -> tuple[str, ...]:
    return (
        system.ubms if isinstance(system, SupervectorSystem) else (system.ubm,) if isinstance(system, GmmSystem) else ()
    )


def speakers_dir(ubm: str) -> str:
    return "speakers" if ubm == "ubm" else f"speakers_{ubm}"
