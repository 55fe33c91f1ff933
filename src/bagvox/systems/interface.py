"""What a kind of system provides: its settings, and the arithmetic from speech to scores.

Arrays go in and arrays come out. Files, jobs, silence, score normalisation and exporting are the pipeline's.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from bagvox.arrays import Arrays, Bools, Floats, Ints
from bagvox.errors import BagvoxError, require
from bagvox.features.frontend import FrontEnd
from bagvox.systems.maths.mixture import Gmm

Norm = Literal["none", "z", "t", "s", "as"]
BACKGROUND = "background"  # the set that systems train on, unless they name an augmentation of it
SUPPLIED = "supplied"  # in place of a front end: the vectors that come with the corpus
PRESENTATION = ("name", "description", "baseline", "experiment")  # settings that change no score

# Each piece is one utterance's cepstra and voice activity, or what `Scorer.condense` made of several.
Speech = Sequence[tuple[NDArray[Any], ...]]


@dataclass(frozen=True)
class Part:
    """The sections of the settings that one of a system's scorers needs. A UBM brings the other two with it."""

    frontend: str = ""
    background: str = BACKGROUND
    ubm: str = ""


@dataclass(frozen=True)
class Background:
    """The speech to fit on, or one job's share of it. It is read as it is used."""

    speech: Sequence[Speech]  # of each speaker
    frames: int  # of speech, in all shares
    people: Sequence[str] = ()  # who each speaker is, if some are altered copies of others
    before: int = 0  # how many speakers the earlier shares have
    after: int = 0

    @property
    def numbers(self) -> range:
        """Of these speakers, among all."""
        return range(self.before, self.before + len(self.speech))

    @property
    def total(self) -> int:
        return self.numbers.stop + self.after


@dataclass(frozen=True)
class Cohort:
    """Background speakers, against whom scores are normalised."""

    models: Sequence[Arrays]
    tests: Sequence[Arrays]
    people: Ints | None = None  # who each is, if the two lists are one. The nearest person is then left out


@dataclass(frozen=True)
class Sensitivity:
    """How far strangers' scores rise with what their recordings share, as multiples of that for supervectors."""

    recording: float = 1  # noise, rooms and codecs
    distance: float = 1  # as `Scorer.distance_from_background` measures it
    meaning: str = "the speech has few kinds of sound, as in a list of digits or a repeated phrase"  # of distance
    reserve: float = 0  # for a shared microphone or shared words, in standard deviations of strangers' scores
    least_bandwidth: float = 0.6  # of the front end's own; audio with less is refused


@dataclass(frozen=True, kw_only=True)
class System(ABC):
    """Each field is an option in the conf files. A kind must give `scorer` and `parts`; the rest have defaults."""

    scorer: ClassVar["type[Scorer[Any]]"]
    needs_audio: ClassVar[bool] = False  # supplied features will not do
    takes_vectors: ClassVar[bool] = False  # from a front end with a network, or `SUPPLIED`; and no cepstra
    # A part's state, and its models: all in one file, or one for each speaker if that names a folder.
    files: ClassVar[tuple[str, str]] = ("member.{}.npz", "enrolled.{}.npz")

    name: str
    kind: str
    description: str = ""
    baseline: str = ""  # the system that it is compared with
    experiment: bool = False  # shown in the report only, and left out on a large corpus
    resample: str = "none"  # the unit that is drawn with replacement
    replicates: int = 1
    combine: str = "mean"
    norm: Norm = "none"
    norm_top: int = 100

    def __post_init__(self) -> None:
        require(1 <= self.replicates <= 1000, "replicates must be between 1 and 1000")
        require(self.norm_top >= 2, "norm-top must be at least 2")

    @abstractmethod
    def parts(self) -> list[Part]:
        """One for each scorer. Their members together are the system's ensemble."""

    @property
    def members(self) -> int:
        """How many scores a trial gets from each part."""
        return self.replicates

    def combined(self, members: Floats) -> Floats:
        """The system's scores, from those of all its members, which lie along the last axis."""
        return np.asarray((np.median if self.combine == "median" else np.mean)(members.astype(np.float64), axis=-1))

    @property
    def votes(self) -> bool:
        """Whether identification goes by the members' majority."""
        return self.combine == "vote" and self.members > 1

    @property
    def symmetric(self) -> bool:
        """Whether a score is the same if the enrolment and the test change places."""
        return False

    @property
    def passes(self) -> int:
        """How often `Scorer.survey` goes over the background. With none, `Scorer.fit` gets it all in one job."""
        return 0

    @property
    def uses_background(self) -> bool:
        return self.passes > 0 or self.scorer.fit is not Scorer.fit

    def unsuited(self, sets: Mapping[str, Mapping[str, Any]]) -> str:
        """Why it cannot run on sets with so many "speakers" and "utterances". It is empty if it can."""
        return ""

    def shortfalls(self, utterances: Sequence[int], size: int) -> list[str]:
        """Notes for the report, given each background speaker's number of utterances and the size of the features."""
        return []

    def given(self) -> object:
        """What changes when the files that its settings name do."""
        return None

    @property
    def stage(self) -> Literal[2, 3, 5]:
        """The stage of run.sh that enrols its speakers."""
        return 5

    @property
    def batch(self) -> int:
        """How many models a scorer is given at a time."""
        return 32

    # Systems share the work that is the same for them. The next five say which work that is.

    @property
    def folder(self) -> str:
        """Of its models, in `<exp>`. Systems whose `trained_with` agrees use that of the first."""
        return self.name

    def trained_with(self) -> dict[str, Any]:
        """The settings that decide its models, but for their number."""
        others = (*PRESENTATION, "replicates", "combine", "norm", "norm_top")
        return {name: value for name, value in vars(self).items() if name not in others}

    def shared_by(self, systems: Sequence[Self]) -> Self:
        """A system whose models serve all of these."""
        return replace(self, replicates=max(each.replicates for each in systems))

    def scored_with(self) -> object:
        """Any further settings that decide a member's score."""
        return None

    def tested_with(self) -> object:
        """Those of them that decide what `represent` gives."""
        return self.scored_with()

    def counts(self) -> dict[str, int]:
        """How many replicates it needs of each sort that its folder may hold."""
        return {self.resample: self.replicates}


Options = TypeVar("Options", bound=System)


@dataclass(frozen=True, eq=False)
class Scorer(ABC, Generic[Options]):
    """One part of a system. It is given no model or test without speech."""

    enrols_unfitted: ClassVar[bool] = False  # `enrol` uses nothing of `fit`, so the two may run side by side
    own_cohort: ClassVar[bool] = False  # `cohort` is defined. Otherwise background speakers are enrolled as one
    sensitivity: ClassVar[Sensitivity] = Sensitivity()

    system: Options
    frontend: FrontEnd
    state: Arrays  # the UBM's arrays, if the part has one, and those from `fit`
    seed: int

    def fit(self, background: Background) -> Arrays:
        """What is learnt from the background. A kind defines this, or else the next two, which use all the jobs."""
        learnt: dict[str, Any] = {}
        for number in range(self.system.passes):
            scorer = replace(self, state={**self.state, **learnt})
            learnt |= scorer.learn(number, [scorer.survey(number, background)])
        return learnt

    def survey(self, number: int, share: Background) -> Arrays:
        """What the pass with this number, from 0, needs of some speakers."""
        raise NotImplementedError

    def learn(self, number: int, surveys: Sequence[Arrays]) -> Arrays:
        """From a pass's surveys of all the shares. It joins the state for the next pass."""
        raise NotImplementedError

    @abstractmethod
    def enrol(self, speech: Sequence[Speech], names: Sequence[str]) -> Sequence[Arrays]:
        """A model of each speaker. Random draws must depend only on the seed and the name."""

    @abstractmethod
    def represent(self, speech: Sequence[Speech]) -> Sequence[Arrays]:
        """Each test, ready for scoring. From test to test, an array may differ in its first axis only."""

    @abstractmethod
    def score(self, models: Sequence[Arrays], tests: Sequence[Arrays], wanted: Bools) -> Floats:
        """[models, tests, members], where higher means more alike. Only the `wanted` [models, tests] are read.

        A model that is shared may hold more replicates than the system has: use the first.
        """

    def publish(self, folder: Path) -> None:
        """Write what it has learnt in the formats of other programs."""

    def embedding(self, speech: Speech) -> Floats:
        """One vector for speech that has not been condensed."""
        raise BagvoxError(f"{self.system.name} is of the kind {self.system.kind}, which makes no vectors")

    def cohort(self) -> Cohort:
        raise NotImplementedError

    def condense(self, speech: Speech) -> Speech:
        """The least that must be kept of some speech, so that more can be added to it later."""
        return speech

    def distance_from_background(self, speech: Speech) -> float:
        """A positive number that is high for speech in which strangers seem alike. Decisions allow for it."""
        frames = self.frames(speech)
        return float(np.exp(-np.log(frames.std(axis=0) + 1e-3).mean())) if len(frames) else 0

    def frames(self, speech: Speech) -> Floats:
        """The processed frames of speech that has not been condensed."""
        return np.concatenate([self.frontend.processing(*piece) for piece in speech])

    @cached_property
    def ubm(self) -> Gmm:
        return Gmm(self.state["weights"], self.state["means"], self.state["variances"])
