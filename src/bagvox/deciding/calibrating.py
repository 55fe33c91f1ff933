"""From cuts of labelled speech to all that a model needs for decisions. The recipe and `bagvox adapt` share it."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.deciding.cuts import SIDES, SINGLE, Cut, Design
from bagvox.deciding.guard import SHORTEST, Caution, Guard, Traits
from bagvox.deciding.rule import Speech
from bagvox.deciding.support import default_aim
from bagvox.features.profile import Profile, Spectrogram
from bagvox.metrics.cost import EvaluationOptions
from bagvox.models.supervector import Space

UNCALIBRATED: dict[str, Any] = {"table": None, "guard": None, "held_out": {}, "supported": None}

Reader = Callable[[str, str], tuple[Floats, Bools]]  # the cepstra and the voice activity of a side's utterance


def score_cuts(space: Space, cuts: Mapping[str, Sequence[Cut]], read: Reader) -> dict[str, Floats]:
    """One member's scores [enrolment cuts, test cuts], and each cut's frames and narrowness."""

    def frames(side: str, name: str, start: int, end: int) -> Floats:
        """A piece is processed as if it were a file of its own."""
        cepstra, voiced = read(side, name)
        return space.frontend.processing(cepstra[start:end], voiced[start:end])

    found: dict[str, Any] = {}
    voices = {}
    for side in SIDES:
        speech = ([frames(side, *piece) for piece in cut.pieces] for cut in cuts[side])
        voices[side], found[f"{side}.frames"], found[f"{side}.narrowness"] = space.embed_speech(speech)
    return found | {"scores": voices["enroll"].compare(voices["test"], space.scoring.norm)}


def profile_cuts(cuts: Sequence[Cut], spectrograms: Mapping[str, Spectrogram], frame_seconds: float) -> Floats:
    """The sums of each cut's profile."""
    nothing = next(iter(spectrograms.values())).profile(0, 0)
    pieces = (
        (spectrograms[name].profile(start * frame_seconds, end * frame_seconds) for name, start, end in cut.pieces)
        for cut in cuts
    )
    return np.array([reduce(add, each, nothing).sums for each in pieces])


def learn(
    design: Design,
    cuts: Mapping[str, Sequence[Cut]],
    members: Sequence[Mapping[str, Floats]],
    profiles: Mapping[str, Floats],
    frame_seconds: float,
    rate: float,
    options: EvaluationOptions,
    seed: int,
    familiar: bool,
) -> dict[str, Any]:
    """The fields of model.json, from each member's `score_cuts` and each side's `profile_cuts`.

    The recordings are `familiar` if they are the user's own, of the kind that the model will be given.
    """
    from bagvox.deciding.learning import Cuts, Learner, TooFewTrialsError
    from bagvox.evaluation.decisions import Judge

    def mean(name: str) -> Floats:
        return np.asarray(np.mean([member[name] for member in members], axis=0))

    def described(side: str) -> Cuts:
        owners = np.array([cut.owner for cut in cuts[side]], int)
        deviations = guard.deviations(Traits(Profile(profiles[side]), mean(f"{side}.narrowness")))
        speech = Speech(members[0][f"{side}.frames"] * frame_seconds, deviations)
        return Cuts(owners, design.people[side][owners], np.array([cut.seconds for cut in cuts[side]]), speech)

    everything = Profile(np.concatenate([profiles[side] for side in SIDES]))
    if not (everything.seconds >= SHORTEST).any():
        return UNCALIBRATED
    singles = Profile(profiles["test"][[cut.seconds == SINGLE for cut in cuts["test"]]])
    caution = Caution.among(singles.seconds) if familiar else Caution()
    guard = Guard.learn(Traits(everything, np.concatenate([mean(f"{side}.narrowness") for side in SIDES])), caution)
    judge = Judge(1 + max(int(people.max()) for people in design.people.values()), options, seed)
    try:
        learner = Learner(design, described("enroll"), described("test"), mean("scores"), judge)
        table = learner.table()
        stored = {"table": table.to_dict(), "guard": guard.to_dict(), "supported": table.always_supported}
        return stored | {"held_out": learner.held_out(default_aim(table.always_supported, rate), design.title)}
    except TooFewTrialsError:
        return UNCALIBRATED
