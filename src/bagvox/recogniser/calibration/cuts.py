"""Planning a calibration's trials: cuts of several durations from labelled enrolments and tests."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bagvox.arrays import Bools, Ints, group_rows
from bagvox.evaluation.people import People
from bagvox.recogniser.voiceprint import LEAST_SPEECH_SECONDS
from bagvox.seeds import spread
from bagvox.trials.trial_list import Trials

SECONDS = (1.3, 3, 10, 30, math.inf)  # of audio; the last takes all there is
SINGLE = 0.0  # in place of those: one test, as it is
MAX_MODELS = 250
MAX_POOLS = 1500
MAX_SINGLES = 1200
ENROLMENT_CUTS = 200  # wanted at each duration, in all
TEST_CUTS = 400
MAX_CUTS_PER_OWNER = 4  # at each duration
MIN_SHARE = 0.9  # of the people on a side, who must have audio of a duration for it to be used
NO_TRIAL = -1
MIXED = 0.5  # the share of nontarget trials that are taken to be within one sex, where the sexes are unknown


class Sides[Value](NamedTuple):
    """Something of the enrolments, and the same of the tests."""

    enroll: Value
    test: Value


class Stretch(NamedTuple):
    """Some consecutive frames of one utterance."""

    utterance: str
    start: int  # the first frame
    end: int  # the one after the last


@dataclass(frozen=True)
class Cut:
    """Some of one speaker's audio, which serves as an enrolment or a test."""

    owner: int  # the number of the model or the pool that it is cut from
    planned: float  # seconds of audio, as in SECONDS, or SINGLE
    stretches: list[Stretch]
    speech_seconds: float = 0

    @property
    def name(self) -> str:
        """What it is enrolled as. That seeds a system's random draws, so another spelling would change the scores."""
        return repr([tuple(stretch) for stretch in self.stretches])


@dataclass(frozen=True)
class Owners:
    """What one side's cuts are taken from: the models, or the pools.

    A pool is a person's tests that meet the same models. Joined, they are a longer test for those models.
    """

    utterances: list[list[str]]  # of each owner
    people: Ints  # [owners]: who each one is


@dataclass(frozen=True)
class Design:
    """Which models are tried against which pools."""

    models: Owners
    pools: Owners
    labels: Ints  # [models, pools]: 1 for a target, 0 for a nontarget, and NO_TRIAL where the list has no such trial
    title: str = "The run's own trials"  # for the results of whole models against single tests
    same_sex_share: float = MIXED  # of the nontarget trials

    @classmethod
    def of(cls, trials: Trials, people: People, enrolments: Mapping[str, list[str]]) -> Design:
        """Take the design from a labelled trial list, given each model's utterances. A long list is thinned out."""
        assert trials.targets is not None
        models = np.array(spread(range(len(trials.models)), MAX_MODELS))
        place_of_model = np.full(len(trials.models), -1)
        place_of_model[models] = np.arange(len(models))

        pools = defaultdict(list)  # the tests, by their person and their column of labels
        for test, rows in group_rows(trials.test_index).items():
            rows = rows[place_of_model[trials.model_index[rows]] >= 0]
            if not len(rows):
                continue
            column = np.full(len(models), NO_TRIAL, np.int8)
            column[place_of_model[trials.model_index[rows]]] = trials.targets[rows]
            pools[people.of_test[test], column.tobytes()].append(trials.tests[test])
        kept = spread(list(pools), MAX_POOLS)

        return cls(
            models=Owners([enrolments[trials.models[model]] for model in models], people.of_model[models]),
            pools=Owners([pools[key] for key in kept], np.array([person for person, _ in kept])),
            labels=np.column_stack([np.frombuffer(column, np.int8) for _, column in kept]),
        )

    def with_sexes(self, sex_of_person: Mapping[int, str]) -> Design:
        """Count the share of nontarget trials within one sex, among the people whose sex is known."""
        model_sexes = np.array([sex_of_person.get(person, "") for person in self.models.people])[:, None]
        pool_sexes = np.array([sex_of_person.get(person, "") for person in self.pools.people])
        known = (self.labels == 0) & (model_sexes != "") & (pool_sexes != "")
        if not known.any():
            return self
        return replace(self, same_sex_share=max(float((model_sexes == pool_sexes)[known].mean()), MIXED))


def plan_cuts(design: Design, voiced: Sides[Mapping[str, Bools]], frame_seconds: float) -> Sides[list[Cut]]:
    """Choose each side's cuts, given which frames of each utterance are speech. They come owner by owner."""
    enrolments = _cuts_at_all_durations(design.models, voiced.enroll, frame_seconds, ENROLMENT_CUTS)
    tests = _cuts_at_all_durations(design.pools, voiced.test, frame_seconds, TEST_CUTS)
    tests += _single_tests(design.pools, voiced.test)
    return Sides(
        enroll=_with_speech(enrolments, voiced.enroll, frame_seconds),
        test=_with_speech(tests, voiced.test, frame_seconds),
    )


def stretches_of(cuts: Iterable[Cut]) -> list[Stretch]:
    """List the stretches that some cuts are made of, in order. Cuts may share a stretch, and it is listed once."""
    return sorted({stretch for cut in cuts for stretch in cut.stretches})


def _cuts_at_all_durations(owners: Owners, voiced: Mapping[str, Bools], frame_seconds: float, wanted: int) -> list[Cut]:
    """Cut each owner's audio at each duration that most people have."""
    cuts_per_owner = min(math.ceil(wanted / len(owners.utterances)), MAX_CUTS_PER_OWNER)
    cuts = []
    for seconds in SECONDS:
        candidates = []
        for owner, names in enumerate(owners.utterances):
            lengths = [len(voiced[name]) for name in names]
            frames = round(seconds / frame_seconds) if seconds < math.inf else max(sum(lengths), 1)
            for stretches in _spread_evenly(names, lengths, frames, cuts_per_owner):
                candidates.append(Cut(owner, seconds, stretches))
        people_with_cuts = {owners.people[cut.owner] for cut in candidates}
        if seconds == math.inf or len(people_with_cuts) >= MIN_SHARE * len(set(owners.people)):
            cuts += candidates
    return cuts


def _spread_evenly(names: list[str], lengths: list[int], frames: int, most: int) -> list[list[Stretch]]:
    """Lay utterances of these lengths end to end, and give the stretches of up to `most` cuts of so many frames."""
    edges = np.cumsum([0, *lengths]).tolist()
    total = edges[-1]
    count = min(total // frames, most)
    cuts = []
    for number in range(count):
        start = number * total // count
        if len(names) >= 2 * count:  # there is room to begin with an utterance, as a real recording does
            start = max(edge for edge in edges if edge <= start)
        stretches = []
        for name, length, edge in zip(names, lengths, edges[:-1], strict=True):
            first = max(start - edge, 0)
            end = min(start + frames - edge, length)
            if first < end:
                stretches.append(Stretch(name, first, end))
        cuts.append(stretches)
    return cuts


def _single_tests(pools: Owners, voiced: Mapping[str, Bools]) -> list[Cut]:
    tests = [(pool, name) for pool, names in enumerate(pools.utterances) for name in names]
    return [Cut(pool, SINGLE, [Stretch(name, 0, len(voiced[name]))]) for pool, name in spread(tests, MAX_SINGLES)]


def _with_speech(cuts: list[Cut], voiced: Mapping[str, Bools], frame_seconds: float) -> list[Cut]:
    """Measure each cut's speech, drop those with too little, and sort the rest by their owners."""
    kept = []
    for cut in cuts:
        speech_frames = sum(int(voiced[name][start:end].sum()) for name, start, end in cut.stretches)
        seconds = speech_frames * frame_seconds
        if seconds >= LEAST_SPEECH_SECONDS:
            kept.append(replace(cut, speech_seconds=seconds))
    return sorted(kept, key=lambda cut: cut.owner)
