"""Scoring in one process, with no files: for new audio, for a calibration's cuts, and for arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bagvox.arrays import Arrays, Bools, Floats, batches
from bagvox.features.frames import Speech
from bagvox.systems.interface import Cohort, Scorer
from bagvox.systems.normalisation import (
    normalise,
    normalises_models,
    normalises_tests,
    statistics_of_models,
    statistics_of_tests,
)


def join_parts(parts: Sequence[Floats]) -> Floats:
    """All parts' scores [..., members] side by side, the first member of each first, in the precision of the files."""
    return np.stack(parts, axis=-1, dtype=np.float32).reshape(*parts[0].shape[:-1], -1)


def model_norms(scorer: Scorer[Any], cohort: Cohort | None, models: Sequence[Arrays]) -> Floats | None:
    """The models' statistics on the cohort [2, models, members], if the system's norm needs those."""
    if cohort and normalises_models(scorer.system):
        return statistics_of_models(scorer, cohort, models)
    return None


class Comparison:
    """Some tests under one part of a system, ready for any number of speakers."""

    def __init__(self, scorer: Scorer[Any], cohort: Cohort | None, tests: Sequence[Arrays]) -> None:
        self._scorer = scorer
        self._cohort = cohort
        self._tests = tests
        self._test_norms = None
        if cohort and normalises_tests(scorer.system):
            self._test_norms = statistics_of_tests(scorer, cohort, tests)

    def scores(self, speech: Sequence[Speech], names: Sequence[str], wanted: Bools) -> Floats:
        """Enrol each speaker, and give the normalised scores [speakers, tests, members] where they are `wanted`."""
        scores = []
        for rows in batches(len(names), self._scorer.system.traits.batch):
            models = self._scorer.enrol(speech[rows], names[rows])
            norms = model_norms(self._scorer, self._cohort, models)
            scores.append(self.of_models(models, norms, wanted[rows]))
        return np.concatenate(scores)

    def of_models(self, models: Sequence[Arrays], norms: Floats | None, wanted: Bools) -> Floats:
        """The normalised scores of one batch that is enrolled already, given its `model_norms`."""
        raw = self._scorer.score(models, self._tests, wanted)
        return normalise(raw, None if norms is None else norms[:, :, None], self._test_norms)
