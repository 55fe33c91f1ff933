"""Scoring in one process, with no files: for new audio, for a calibration's cuts, and for arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bagvox.arrays import Arrays, Bools, Floats, batches
from bagvox.systems import Cohort, Scorer, Speech
from bagvox.systems.normalisation import SIDES, cohort_statistics, normalise


def score_all(scorer: Scorer[Any], models: Sequence[Arrays], tests: Sequence[Arrays]) -> Floats:
    """Every model against every test: [models, tests, members]."""
    groups = (models[rows] for rows in batches(len(models), scorer.system.batch))
    return np.concatenate([scorer.score(group, tests, np.ones((len(group), len(tests)), bool)) for group in groups])


def join_parts(parts: Sequence[Floats]) -> Floats:
    """All parts' scores [..., members] side by side, the first member of each first, in the precision of the files."""
    return np.stack(parts, axis=-1, dtype=np.float32).reshape(*parts[0].shape[:-1], -1)


def model_norms(scorer: Scorer[Any], cohort: Cohort | None, models: Sequence[Arrays]) -> Floats | None:
    """Their `cohort_statistics` [2, models, members], if the system's norm needs those."""
    if not cohort or "model" not in SIDES[scorer.system.norm]:
        return None
    return _statistics(scorer, cohort, score_all(scorer, models, cohort.tests).transpose(0, 2, 1))


class Comparison:
    """Some tests under one part of a system, ready for any number of speakers."""

    def __init__(self, scorer: Scorer[Any], cohort: Cohort | None, tests: Sequence[Arrays]) -> None:
        self._scorer, self._cohort, self._tests, self._of_tests = scorer, cohort, tests, []
        if cohort and "test" in SIDES[scorer.system.norm]:
            self._of_tests = [_statistics(scorer, cohort, score_all(scorer, cohort.models, tests).transpose(1, 2, 0))]

    def scores(self, speech: Sequence[Speech], names: Sequence[str], wanted: Bools) -> Floats:
        """Enrol each speaker, and give the normalised scores [speakers, tests, members] where they are `wanted`."""
        scores = []
        for rows in batches(len(names), self._scorer.system.batch):
            models = self._scorer.enrol(speech[rows], names[rows])
            scores.append(self.of_models(models, model_norms(self._scorer, self._cohort, models), wanted[rows]))
        return np.concatenate(scores)

    def of_models(self, models: Sequence[Arrays], norms: Floats | None, wanted: Bools) -> Floats:
        """The same for one batch that is enrolled already, with its `model_norms`."""
        sides = self._of_tests if norms is None else [norms[:, :, None], *self._of_tests]
        return normalise(self._scorer.score(models, self._tests, wanted), sides)


def _statistics(scorer: Scorer[Any], cohort: Cohort, scores: Floats) -> Floats:
    return cohort_statistics(scores, scorer.system.norm, scorer.system.norm_top, cohort.people)
