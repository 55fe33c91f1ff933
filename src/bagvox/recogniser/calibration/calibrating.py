"""The steps of a calibration, from labelled speech to all that a model needs for decisions.

The recipe's export and `bagvox adapt` both call `calibrate`. They differ only in their `LabelledSpeech`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bagvox.arrays import Bools
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.features.profile import Profile
from bagvox.recogniser.calibration.cuts import SINGLE, Cut, Design, Owners, Sides, plan_cuts
from bagvox.recogniser.calibration.measuring import Measurements, PieceSource
from bagvox.recogniser.guard import SHORTEST, Caution, Conditions, Guard
from bagvox.recogniser.model_description import ModelDescription
from bagvox.recogniser.rule import TrialSide
from bagvox.recogniser.support import default_aim
from bagvox.systems import Sensitivity, System
from bagvox.systems.comparison import join_parts


class LabelledSpeech(ABC):
    """The speech that a model is calibrated on. It knows where the audio is, and how to share out the heavy work."""

    system: System
    sensitivity: Sensitivity  # of its first part's scorer
    design: Design
    frame_seconds: float  # of the first part's front end, in whose frames the cuts are planned

    @abstractmethod
    def voiced(self) -> Sides[Mapping[str, Bools]]:
        """Tell which frames of each utterance are speech."""

    @abstractmethod
    def make_pieces(self, cuts: Sides[list[Cut]]) -> list[Sides[PieceSource]]:
        """Make the cuts' stretches ready for each part's scorer. A network is slow, so it hears each stretch once."""

    @abstractmethod
    def measure(self, cuts: Sides[list[Cut]], pieces: list[Sides[PieceSource]]) -> Measurements:
        """Do `score_cuts` for each part, and `profile_cuts` for each side."""


@dataclass(frozen=True)
class CalibrationOptions:
    """How to learn from the measurements."""

    familiar: bool  # whether the recordings are the user's own, of the kind that the model will be given
    evaluation: EvaluationOptions = field(default_factory=EvaluationOptions)
    seed: int = 0


def calibrate(model: ModelDescription, speech: LabelledSpeech, options: CalibrationOptions) -> ModelDescription:
    """Return the model with a new calibration, or with none if the speech is too little for one.

    If the model has a calibration already, the new one vouches for all that it did.
    """
    cuts = plan_cuts(speech.design, speech.voiced(), speech.frame_seconds)
    if not cuts.enroll or not cuts.test:
        return model.uncalibrated()
    pieces = speech.make_pieces(cuts)
    measurements = speech.measure(cuts, pieces)
    return _learn(model, speech, cuts, measurements, options)


def _learn(
    model: ModelDescription,
    speech: LabelledSpeech,
    cuts: Sides[list[Cut]],
    measurements: Measurements,
    options: CalibrationOptions,
) -> ModelDescription:
    """Learn the guard, and then the table of ratios and thresholds."""
    from bagvox.evaluation.cross_validation import CrossValidation
    from bagvox.recogniser.calibration.learning import Learner, MeasuredCuts, TooFewTrialsError
    from bagvox.recogniser.calibration.tails import Earlier

    system = speech.system
    design = speech.design
    sensitivity = speech.sensitivity
    conditions = _conditions_of(measurements)
    guard = _learn_guard(conditions, cuts.test, sensitivity, options.familiar)
    if not guard:
        return model.uncalibrated()

    def measured(side_cuts: list[Cut], owners: Owners, side_conditions: Conditions) -> MeasuredCuts:
        numbers = np.array([cut.owner for cut in side_cuts], int)
        planned = np.array([cut.planned for cut in side_cuts])
        seconds = np.array([cut.speech_seconds for cut in side_cuts])
        deviations = guard.deviations(side_conditions, sensitivity)
        return MeasuredCuts(numbers, owners.people[numbers], planned, TrialSide(seconds, deviations))

    enrolments = measured(cuts.enroll, design.models, conditions.enroll)
    tests = measured(cuts.test, design.pools, conditions.test)
    scores = system.combined(join_parts([part.scores for part in measurements.parts]))
    people = 1 + int(max(design.models.people.max(), design.pools.people.max()))
    validation = CrossValidation(people, options.evaluation, options.seed)
    try:
        learner = Learner(design, enrolments, tests, scores, system.traits.symmetric, validation, Earlier.of(model))
        table = learner.table()
        held_out = learner.held_out(default_aim(table.always_supported, model.false_accept))
        return model.calibrated(table, guard, held_out)
    except TooFewTrialsError:
        return model.uncalibrated()


def _conditions_of(measurements: Measurements) -> Sides[Conditions]:
    """Return what the guard needs of each side's cuts. A cut's distance is the mean over the parts."""
    enrolment_distances = np.mean([part.enrolment_distances for part in measurements.parts], axis=0)
    test_distances = np.mean([part.test_distances for part in measurements.parts], axis=0)
    return Sides(
        enroll=Conditions(Profile(measurements.profiles.enroll), enrolment_distances),
        test=Conditions(Profile(measurements.profiles.test), test_distances),
    )


def _learn_guard(
    conditions: Sides[Conditions], test_cuts: list[Cut], sensitivity: Sensitivity, familiar: bool
) -> Guard | None:
    """Learn the usual ranges from the cuts of both sides. There are none if no cut is long enough."""
    profiles = Profile(np.concatenate([side.profiles.sums for side in conditions]))
    distances = np.concatenate([side.distance for side in conditions])
    if not (profiles.seconds >= SHORTEST).any():
        return None
    if familiar:
        is_single = np.array([cut.planned == SINGLE for cut in test_cuts])
        caution = Caution.among(conditions.test[is_single].profiles.seconds)
    else:
        caution = Caution(reserve=sensitivity.reserve)
    return Guard.learn(Conditions(profiles, distances), caution)
