"""What a calibration measures of its cuts: their scores, and how they were recorded."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bagvox.arrays import Arrays, Floats, batches
from bagvox.features.frames import Piece, Speech
from bagvox.features.profile import Spectrogram
from bagvox.recogniser.calibration.cuts import NO_TRIAL, Cut, Design, Sides, Stretch
from bagvox.systems import Scorer
from bagvox.systems.comparison import Comparison
from bagvox.systems.normalisation import exported_cohort

type PieceSource = Callable[[Stretch], Piece]  # gives a stretch of one side's audio, as one part's scorer takes it


class PartScores(NamedTuple):
    """What one part of the system makes of the cuts."""

    scores: Floats  # [enrolment cuts, test cuts, members]
    enrolment_distances: Floats  # [enrolment cuts]: from the background
    test_distances: Floats  # [test cuts]


class Measurements(NamedTuple):
    """All that a calibration learns from."""

    parts: list[PartScores]
    profiles: Sides[Floats]  # [cuts, sums]: from `profile_cuts`


def score_cuts(scorer: Scorer[Any], design: Design, cuts: Sides[list[Cut]], pieces: Sides[PieceSource]) -> PartScores:
    """Score the enrolments' cuts against the tests' cuts, where the design has a trial for their owners."""
    batch = scorer.system.traits.batch
    tests: list[Arrays] = []
    test_distances: list[float] = []
    for rows in batches(len(cuts.test), batch):
        speech = _speech_of(scorer, cuts.test[rows], pieces.test)
        test_distances += map(scorer.distance_from_background, speech)
        tests += scorer.represent(speech)
    comparison = Comparison(scorer, exported_cohort(scorer), tests)

    models = [cut.owner for cut in cuts.enroll]
    pools = [cut.owner for cut in cuts.test]
    wanted = design.labels[np.ix_(models, pools)] != NO_TRIAL
    scores = []
    enrolment_distances: list[float] = []
    for rows in batches(len(cuts.enroll), batch):
        speech = _speech_of(scorer, cuts.enroll[rows], pieces.enroll)
        enrolment_distances += map(scorer.distance_from_background, speech)
        names = [cut.name for cut in cuts.enroll[rows]]
        scores.append(comparison.scores(speech, names, wanted[rows]).astype(np.float32))
    return PartScores(np.concatenate(scores), np.array(enrolment_distances), np.array(test_distances))


def profile_cuts(cuts: Sequence[Cut], spectrograms: Mapping[str, Spectrogram], frame_seconds: float) -> Floats:
    """Return the sums [cuts, sums] of each cut's profile, given the spectrogram of each utterance."""
    empty = next(iter(spectrograms.values())).profile(0, 0)
    sums = []
    for cut in cuts:
        profile = empty
        for name, start, end in cut.stretches:
            profile = profile + spectrograms[name].profile(start * frame_seconds, end * frame_seconds)
        sums.append(profile.sums)
    return np.array(sums)


def _speech_of(scorer: Scorer[Any], cuts: Sequence[Cut], piece_of: PieceSource) -> list[Speech]:
    """Each stretch is processed as if it were a file of its own."""
    return [scorer.condense(list(map(piece_of, cut.stretches))) for cut in cuts]
