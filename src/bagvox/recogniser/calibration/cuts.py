"""Labelled trials at several durations, cut from enrolments and tests."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bagvox.arrays import Bools, Floats, Ints, group_rows
from bagvox.evaluation.people import People
from bagvox.seeds import spread
from bagvox.trials.trial_list import Trials

SIDES = ("enroll", "test")
SECONDS = (1.3, 3, 10, 30, math.inf)  # of audio; the last takes all there is
SINGLE = 0.0  # in place of those: one test, as it is
MAX_MODELS, MAX_POOLS, MAX_SINGLES = 250, 1500, 1200
CUTS_WANTED = {"enroll": 200, "test": 400}  # at each duration, in all
MAX_CUTS_EACH = 4
LEAST_SPEECH = 0.5  # seconds
MIN_SHARE = 0.9  # of the people on a side, who must have audio of a duration for it to be used

Piece = tuple[str, int, int]  # an utterance, its first frame, and the one after its last


@dataclass(frozen=True)
class Cut:
    owner: int  # the model or the pool
    seconds: float  # as in SECONDS, or SINGLE
    pieces: list[Piece]
    speech: float = 0  # in seconds


@dataclass(frozen=True)
class Design:
    """A pool is a person's tests that meet the same models. Joined, they are a longer test for those models."""

    owners: dict[str, list[list[str]]]  # for each side: the utterances of each model, or of each pool
    people: dict[str, Ints]  # for each side: who each of those is
    labels: Ints  # [models, pools]: 1 for a target, 0 for a nontarget, and -1 where the list has no such trial
    title: str = "The run's own trials"  # of whole models against single tests

    @classmethod
    def of(cls, trials: Trials, people: People, enrolments: Mapping[str, list[str]]) -> "Design":
        assert trials.targets is not None
        models, groups = np.array(spread(range(len(trials.models)), MAX_MODELS)), defaultdict(list)
        places = np.full(len(trials.models), -1)
        places[models] = np.arange(len(models))
        for test, rows in group_rows(trials.test_index).items():
            rows = rows[places[trials.model_index[rows]] >= 0]
            column = np.full(len(models), -1, np.int8)
            column[places[trials.model_index[rows]]] = trials.targets[rows]
            if len(rows):
                groups[people.of_test[test], column.tobytes()].append(trials.tests[test])
        keys = spread(list(groups), MAX_POOLS)
        labels = np.column_stack([np.frombuffer(column, np.int8) for _, column in keys])
        owners = {"enroll": [enrolments[trials.models[n]] for n in models], "test": [groups[key] for key in keys]}
        return cls(owners, {"enroll": people.of_model[models], "test": np.array([key[0] for key in keys])}, labels)

    def cuts(self, voiced: Mapping[str, Mapping[str, Bools]], frame_seconds: float) -> dict[str, list[Cut]]:
        """For each side, owner by owner, given its utterances' voice activity. None is without speech."""
        lengths = {side: {name: len(each) for name, each in voiced[side].items()} for side in SIDES}
        cuts = {
            side: _plan_cuts(self.owners[side], self.people[side], lengths[side], frame_seconds, side) for side in SIDES
        }
        tests = [(pool, name) for pool, names in enumerate(self.owners["test"]) for name in names]
        for pool, name in spread(tests, MAX_SINGLES):
            cuts["test"].append(Cut(pool, SINGLE, [(name, 0, lengths["test"][name])]))
        for side, own in cuts.items():
            counts = (sum(int(voiced[side][name][start:end].sum()) for name, start, end in cut.pieces) for cut in own)
            measured = (replace(cut, speech=count * frame_seconds) for cut, count in zip(own, counts, strict=True))
            cuts[side] = sorted((cut for cut in measured if cut.speech >= LEAST_SPEECH), key=lambda cut: cut.owner)
        return cuts


def pieces_of(cuts: Iterable[Cut]) -> list[Piece]:
    return sorted({piece for cut in cuts for piece in cut.pieces})


def part_of(features: tuple[Floats, Bools], piece: Piece) -> tuple[Floats, Bools]:
    """Of the cepstra and the voice activity of the piece's utterance."""
    _, start, end = piece
    return features[0][start:end], features[1][start:end]


def _plan_cuts(
    owners: list[list[str]], people: Ints, lengths: Mapping[str, int], frame_seconds: float, side: str
) -> list[Cut]:
    """Evenly spread cuts of each owner's utterances, laid end to end, at each duration that most people have."""
    cuts, each = [], min(math.ceil(CUTS_WANTED[side] / len(owners)), MAX_CUTS_EACH)
    for seconds in SECONDS:
        found = []
        for owner, names in enumerate(owners):
            edges = np.cumsum([0, *(lengths[name] for name in names)]).tolist()
            size = round(seconds / frame_seconds) if seconds < math.inf else max(edges[-1], 1)
            count = min(edges[-1] // size, each)
            for start in (index * edges[-1] // count for index in range(count)):
                # Begin with an utterance where that leaves room, as a real recording does.
                start = max(edge for edge in edges if edge <= start) if len(names) >= 2 * count else start
                spans = (
                    (name, max(start - edge, 0), min(start + size - edge, lengths[name]))
                    for name, edge in zip(names, edges, strict=False)
                )
                found.append(Cut(owner, seconds, [piece for piece in spans if piece[1] < piece[2]]))
        if seconds == math.inf or len({people[cut.owner] for cut in found}) >= MIN_SHARE * len(set(people)):
            cuts += found
    return cuts
