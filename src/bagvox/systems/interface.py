"""What a kind of system provides: its settings, and the arithmetic from speech to scores.

Arrays go in and arrays come out. Files, stages, jobs, silence, score normalisation and exporting are done for it.
A kind must define `System.scorer` and `System.parts`, and `Scorer.enrol`, `represent` and `score`.
"""

from abc import ABC, abstractmethod
from annotationlib import Format, get_annotations
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, final

import numpy as np

from bagvox.arrays import Arrays, Bools, Floats, Ints
from bagvox.errors import require
from bagvox.features.frames import Speech
from bagvox.features.frontend import FrameFrontEnd, FrontEnd
from bagvox.features.processing import Processing
from bagvox.maths.mixture import Gmm

BACKGROUND = "background"  # the set that systems train on, unless they name an augmentation of it
SUPPLIED = "supplied"  # in place of a front end: the vectors that come with the corpus
PRESENTATION = ("name", "description", "baseline", "experiment")  # settings that change no score

Norm = Literal["none", "z", "t", "s", "as"]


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
    after: int = 0  # and the later ones

    @property
    def numbers(self) -> range:
        """The numbers of these speakers among those of all shares."""
        return range(self.before, self.before + len(self.speech))

    @property
    def total(self) -> int:
        """How many speakers all shares have."""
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

    recording: float = 1  # with noise, rooms and codecs
    distance: float = 1  # with what `Scorer.distance_from_background` measures
    pitch: float = 1  # with a high voice
    meaning: str = "the speech has few kinds of sound, as in a list of digits or a repeated phrase"  # of the distance
    reserve: float = 0  # for a shared microphone or shared words, in standard deviations of strangers' scores
    most_brevity: float = (
        3  # the most that brief speech, in which strangers can share all the words, multiplies these by
    )
    is_rise: bool = False  # the distance's logarithm is itself the rise, in standard deviations of strangers' scores
    least_bandwidth: float = 0.6  # of the front end's own; audio with less is refused


@dataclass(frozen=True, kw_only=True)
class Traits:
    """Facts about a system that the recipe and the exported model go by. The defaults suit any system on frames."""

    takes_embeddings: bool = False  # from a network or from the corpus, in place of frames
    needs_audio: bool = False  # supplied features will not do
    needs_background: bool = True  # false if its fitting, with these settings, reads no background speech
    enrols_unfitted: bool = False  # `enrol` uses nothing of `fit`, so the two may run side by side
    symmetric: bool = False  # a score is the same if the enrolment and the test change places
    batch: int = 32  # how many models a scorer is given at a time
    sensitivity: Sensitivity = field(default_factory=Sensitivity)
    # Systems share the work that is the same for them. These name the settings on which their models do not depend.
    test_settings: tuple[str, ...] = ()  # those that `represent` uses
    score_settings: tuple[str, ...] = ()  # those that only `score` uses


@dataclass(frozen=True, kw_only=True)
class System(ABC):
    """A system's settings. Each field is an option in the conf files."""

    scorer: ClassVar[type[Scorer[Any]]]

    name: str
    kind: str
    description: str = ""
    baseline: str = ""  # the system that it is compared with
    experiment: bool = False  # shown in the report only, and left out on a large corpus
    resample: str = "none"  # the unit that is drawn with replacement
    replicates: int = 1
    combine: str = "mean"  # or "median", or "vote". A kind that knows other ways states them all, as a Literal
    norm: Norm = "none"
    norm_top: int = 100

    def __post_init__(self) -> None:
        require(1 <= self.replicates <= 1000, "replicates must be between 1 and 1000")
        if not _redefines(type(self), "combine"):
            require(self.combine in ("mean", "median", "vote"), "combine must be mean, median or vote")
        require(self.norm_top >= 2, "norm-top must be at least 2")

    @abstractmethod
    def parts(self) -> list[Part]:
        """One for each scorer. Their members together are the system's ensemble."""

    @property
    def traits(self) -> Traits:
        return Traits()

    @property
    def members(self) -> int:
        """How many scores a trial gets from each part."""
        return self.replicates

    @property
    def sampling(self) -> str:
        """The name of the way in which its replicates are drawn."""
        return self.resample

    @property
    def passes(self) -> int:
        """How often `Scorer.survey` goes over the background. With none, `Scorer.fit` gets it all in one job."""
        return 0

    def unsuited(self, speakers: int, utterances: int) -> str:
        """Why it cannot run on a background of this size. It is empty if it can."""
        return ""

    @final
    def combined(self, members: Floats) -> Floats:
        """The system's scores, from those of all its members, which lie along the last axis."""
        average = np.median if self.combine == "median" else np.mean
        return np.asarray(average(members.astype(np.float64), axis=-1))

    @final
    @property
    def votes(self) -> bool:
        """Whether identification goes by the members' majority."""
        return self.combine == "vote" and self.members > 1


def _redefines(kind: type[System], option: str) -> bool:
    return any(option in get_annotations(cls, format=Format.STRING) for cls in kind.__mro__ if cls is not System)


@dataclass(frozen=True, eq=False)
class Scorer[Options: System](ABC):
    """The arithmetic of one part of a system. It is given no model or test without speech."""

    system: Options
    frontend: FrontEnd
    state: Arrays  # the UBM's arrays, if the part has one, and those from `fit`
    seed: int
    # If its models are to serve several systems: the most replicates that any has, for each `System.sampling`.
    shared_replicates: Mapping[str, int] = field(default_factory=dict)

    @abstractmethod
    def enrol(self, speech: Sequence[Speech], names: Sequence[str]) -> Sequence[Arrays]:
        """A model of each speaker. Random draws must depend only on the seed and the name."""

    @abstractmethod
    def represent(self, speech: Sequence[Speech]) -> Sequence[Arrays]:
        """Each test, ready for scoring. From test to test, an array may differ in its first axis only."""

    @abstractmethod
    def score(self, models: Sequence[Arrays], tests: Sequence[Arrays], wanted: Bools) -> Floats:
        """Scores [models, tests, members], where higher means more alike. Only the `wanted` [models, tests] are read.

        A model that is shared may hold more replicates than the system has: use the first.
        """

    def fit(self, background: Background) -> Arrays:
        """What is learnt from the background. A kind defines this, or else the next two, which use all the jobs."""
        learnt: dict[str, Any] = {}
        for number in range(self.system.passes):
            scorer = self.with_state(learnt)
            learnt |= scorer.learn(number, [scorer.survey(number, background)])
        return learnt

    def survey(self, number: int, share: Background) -> Arrays:
        """What the pass with this number, from 0, needs of some speakers."""
        raise NotImplementedError

    def learn(self, number: int, surveys: Sequence[Arrays]) -> Arrays:
        """What a pass learns from its surveys of all the shares. It joins the state for the next pass."""
        raise NotImplementedError

    def shortfalls(self, utterances: Sequence[int]) -> list[str]:
        """Notes for the report on a background that is too small, given each speaker's number of utterances."""
        return []

    def cohort(self) -> Cohort:
        """A cohort that `fit` has left in the state. Without this method, background speakers are enrolled as one."""
        raise NotImplementedError

    def condense(self, speech: Speech) -> Speech:
        """The least that a speaker store must keep of some speech, so that more can be added to it later."""
        return speech

    def distance_from_background(self, speech: Speech) -> float:
        """A positive number that is high for unusual speech, in which strangers seem alike. Decisions allow for it."""
        frames = self.frames(speech)
        if not len(frames):
            return 0
        return float(np.exp(-np.log(frames.std(axis=0) + 1e-3).mean()))

    @property
    def sensitivity(self) -> Sensitivity:
        """How much decisions allow for that distance, and for what else two recordings may share."""
        return self.system.traits.sensitivity

    @final
    def with_state(self, learnt: Arrays) -> Self:
        """This scorer, with more arrays in its state."""
        return replace(self, state={**self.state, **learnt})

    @final
    def frames(self, speech: Speech) -> Floats:
        """The processed speech frames of some utterances, for a system that takes frames."""
        return np.concatenate([self.processing(values, voiced) for values, voiced in speech])

    @property
    def processing(self) -> Processing:
        assert isinstance(self.frontend, FrameFrontEnd)
        return self.frontend.processing

    @cached_property
    def ubm(self) -> Gmm:
        return Gmm(self.state["weights"], self.state["means"], self.state["variances"])


def uses_background(system: System) -> bool:
    """Whether fitting the system reads the background's speech."""
    learns = system.passes > 0 or system.scorer.fit is not Scorer.fit
    return learns and system.traits.needs_background


def has_own_cohort(system: System) -> bool:
    return system.scorer.cohort is not Scorer.cohort
