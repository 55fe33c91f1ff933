"""Scoring in one process, with no files: for new audio, for a calibration's cuts, and for arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bagvox.arrays import Arrays, Bools, Floats, batches
from bagvox.models.normalisation import SIDES, cohort_statistics, normalise
from bagvox.systems import Cohort, Scorer, Speech


def score_all(scorer: Scorer[Any], models: Sequence[Arrays], tests: Sequence[Arrays]) -> Floats:
    """Every model against every test: [models, tests, members]."""
    groups = (models[rows] for rows in batches(len(models), scorer.system.batch))
    return np.concatenate([scorer.score(group, tests, np.ones((len(group), len(tests)), bool)) for group in groups])


def join_parts(parts: Sequence[Floats]) -> Floats:
    """All parts' scores [..., members] side by side, the first member of each first, in the precision of the files."""
    return np.stack(parts, axis=-1, dtype=np.float32).reshape(*parts[0].shape[:-1], -1)


class Comparison:
    """Some tests under one part of a system, ready for any number of speakers."""

    def __init__(self, scorer: Scorer[Any], cohort: Cohort | None, tests: Sequence[Arrays]) -> None:
        self._scorer, self._cohort, self._tests, self._of_tests = scorer, cohort, tests, []
        if cohort and "test" in SIDES[scorer.system.norm]:
            self._of_tests = [self._statistics(score_all(scorer, cohort.models, tests).transpose(1, 2, 0))]

    def scores(self, speech: Sequence[Speech], names: Sequence[str], wanted: Bools) -> Floats:
        """Enrol each speaker, and give the normalised scores [speakers, tests, members] where they are `wanted`."""
        scorer, scores = self._scorer, []
        for rows in batches(len(names), scorer.system.batch):
            models, sides = scorer.enrol(speech[rows], names[rows]), self._of_tests
            if self._cohort and "model" in SIDES[scorer.system.norm]:
                of_models = self._statistics(score_all(scorer, models, self._cohort.tests).transpose(0, 2, 1))
                sides = [of_models[:, :, None], *sides]
            scores.append(normalise(scorer.score(models, self._tests, wanted[rows]), sides))
        return np.concatenate(scores)

    def _statistics(self, scores: Floats) -> Floats:
        system = self._scorer.system
        return cohort_statistics(scores, system.norm, system.norm_top, self._cohort.people if self._cohort else None)
