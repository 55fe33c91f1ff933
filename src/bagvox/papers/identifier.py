"""Identifying speakers with the recipe's VQ, in memory, for experiments that vary the training speech."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bagvox.arrays import Floats
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.evaluator import Evaluator
from bagvox.evaluation.intervals import Estimate
from bagvox.evaluation.people import People
from bagvox.features.frames import MIN_SPEECH_FRAMES
from bagvox.features.frontend import FrameFrontEnd
from bagvox.systems import Speech
from bagvox.systems.comparison import Comparison
from bagvox.systems.vq import VqScorer, VqSystem
from bagvox.trials.trial_list import Trials


def vq_scorer(frontend: FrameFrontEnd, seed: int, codewords: int, voters: int = 0) -> VqScorer:
    """Make a scorer for plain VQ, or, given `voters`, for that many codebooks bagged over frames."""
    system = VqSystem(name="vq", kind="vq", frontend="", codewords=codewords)
    if voters:
        system = replace(system, resample="frame", replicates=voters)
    return VqScorer.for_ranking(system, frontend, seed)


def has_speech(speech: Speech) -> bool:
    """Tell whether there are enough voiced frames to enrol or to test."""
    return bool(sum(voiced.sum() for _, voiced in speech) >= MIN_SPEECH_FRAMES)


class Identifier:
    """Identifies one set of tests with the recipe's VQ, trained on whatever speech it is given."""

    def __init__(
        self,
        trials: Trials,
        people: People,
        tests: Mapping[str, Speech],
        frontend: FrameFrontEnd,
        options: EvaluationOptions,
        seed: int,
    ) -> None:
        self._trials = trials
        self._frontend = frontend
        self._seed = seed
        self._evaluator = Evaluator(trials, people, options, seed)
        test_speech = [tests[name] for name in trials.tests]
        self._test_has_speech = np.array([has_speech(speech) for speech in test_speech])
        # How VQ represents a test does not depend on its codebooks, so any size will do.
        self._tests = vq_scorer(frontend, seed, codewords=1).represent(test_speech)

    def scores(self, training: Mapping[str, Speech], codewords: int, voters: int = 0) -> Floats:
        """Train each model on its speech, and return the scores [trials, codebooks] of plain VQ or of bagged `voters`.

        A trial that lacks speech on either side scores minus infinity.
        """
        trials = self._trials
        enrolled = np.array([has_speech(training[model]) for model in trials.models])
        scorable = enrolled[trials.model_index] & self._test_has_speech[trials.test_index]
        wanted = np.zeros((len(trials.models), len(self._tests)), bool)
        wanted[trials.model_index, trials.test_index] = scorable

        scores = np.zeros((*wanted.shape, max(voters, 1)))
        names = [trials.models[index] for index in np.flatnonzero(enrolled)]
        if names:
            comparison = Comparison(vq_scorer(self._frontend, self._seed, codewords, voters), None, self._tests)
            scores[enrolled] = comparison.scores([training[name] for name in names], names, wanted[enrolled])
        return np.where(scorable[:, None], scores[trials.model_index, trials.test_index], -np.inf)

    def rate(self, scores: Floats) -> Estimate:
        """Return the identification rate when the columns of `scores` [trials, codebooks] vote."""
        rate = self._evaluator.identify(scores.mean(axis=1), scores)
        assert rate
        return rate
