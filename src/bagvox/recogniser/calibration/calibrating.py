"""From cuts of labelled speech to all that a model needs for decisions. The recipe and `bagvox adapt` share it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagvox.arrays import Floats, batches
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.features.profile import Profile, Spectrogram
from bagvox.recogniser.calibration.cuts import SIDES, SINGLE, Cut, Design, Piece
from bagvox.recogniser.guard import SHORTEST, Caution, Guard, Traits
from bagvox.recogniser.rule import Side
from bagvox.recogniser.support import default_aim
from bagvox.systems import Scorer, Speech, System
from bagvox.systems.comparison import Comparison, join_parts
from bagvox.systems.normalisation import exported_cohort

UNCALIBRATED: dict[str, Any] = {"table": None, "guard": None, "held_out": {}, "supported": None}

Reader = Callable[[str, Piece], tuple[NDArray[Any], ...]]  # a piece of a side's utterance, as a scorer takes it


def score_cuts(scorer: Scorer[Any], design: Design, cuts: Mapping[str, Sequence[Cut]], read: Reader) -> dict[str, Any]:
    """One part's scores [enrolment cuts, test cuts, members], and the distance of each side's cuts."""
    distance: dict[str, list[float]] = {side: [] for side in SIDES}

    def speech(side: str) -> Iterator[tuple[slice, list[Speech]]]:
        """A piece is processed as if it were a file of its own."""
        for rows in batches(len(cuts[side]), scorer.system.batch):
            batch = [scorer.condense([read(side, piece) for piece in cut.pieces]) for cut in cuts[side][rows]]
            distance[side] += map(scorer.distance_from_background, batch)
            yield rows, batch

    tests = [test for _, batch in speech("test") for test in scorer.represent(batch)]
    comparison = Comparison(scorer, exported_cohort(scorer), tests)
    wanted = design.labels[np.ix_(*([cut.owner for cut in cuts[side]] for side in SIDES))] >= 0
    names = [repr(cut.pieces) for cut in cuts["enroll"]]
    scores = [
        comparison.scores(batch, names[rows], wanted[rows]).astype(np.float32) for rows, batch in speech("enroll")
    ]
    return {"scores": np.concatenate(scores), **distance}


def profile_cuts(cuts: Sequence[Cut], spectrograms: Mapping[str, Spectrogram], frame_seconds: float) -> Floats:
    """The sums of each cut's profile."""
    nothing = next(iter(spectrograms.values())).profile(0, 0)
    pieces = (
        (spectrograms[name].profile(start * frame_seconds, end * frame_seconds) for name, start, end in cut.pieces)
        for cut in cuts
    )
    return np.array([reduce(add, each, nothing).sums for each in pieces])


def learn(
    system: System,
    design: Design,
    cuts: Mapping[str, Sequence[Cut]],
    parts: Sequence[Mapping[str, Floats]],
    profiles: Mapping[str, Floats],
    rate: float,
    options: EvaluationOptions,
    seed: int,
    familiar: bool,
) -> dict[str, Any]:
    """The fields of model.json, from each part's `score_cuts` and each side's `profile_cuts`.

    The recordings are `familiar` if they are the user's own, of the kind that the model will be given.
    """
    from bagvox.evaluation.cross_validation import CrossValidation
    from bagvox.recogniser.calibration.learning import Cuts, Learner, TooFewTrialsError

    distance = {side: np.mean([part[side] for part in parts], axis=0) for side in SIDES}

    def described(side: str) -> Cuts:
        owners = np.array([cut.owner for cut in cuts[side]], int)
        deviations = guard.deviations(Traits(Profile(profiles[side]), distance[side]), system.scorer.sensitivity)
        speech = Side(np.array([cut.speech for cut in cuts[side]]), deviations)
        return Cuts(owners, design.people[side][owners], np.array([cut.seconds for cut in cuts[side]]), speech)

    everything = Profile(np.concatenate([profiles[side] for side in SIDES]))
    if not (everything.seconds >= SHORTEST).any():
        return UNCALIBRATED
    singles = Profile(profiles["test"][[cut.seconds == SINGLE for cut in cuts["test"]]])
    caution = Caution.among(singles.seconds) if familiar else Caution(reserve=system.scorer.sensitivity.reserve)
    guard = Guard.learn(Traits(everything, np.concatenate([distance[side] for side in SIDES])), caution)
    validation = CrossValidation(1 + max(int(people.max()) for people in design.people.values()), options, seed)
    scores = system.combined(join_parts([part["scores"] for part in parts]))
    try:
        learner = Learner(design, described("enroll"), described("test"), scores, system.symmetric, validation)
        table = learner.table()
        stored = {"table": table.to_dict(), "guard": guard.to_dict(), "supported": table.always_supported}
        return stored | {"held_out": learner.held_out(default_aim(table.always_supported, rate), design.title)}
    except TooFewTrialsError:
        return UNCALIBRATED
