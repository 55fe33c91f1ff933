"""GMM-UBM: mixtures adapted by MAP on an enrolment, or on bootstrap draws from it (the GMM paper).

A model holds each draw's statistics, and its mixtures are built when it is scored. That is far smaller, and one set of
models then serves all the systems of a UBM. Where the draws of many systems would fill the disk, a model holds the
speech in their place, and they are made when it is scored.
"""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from bagvox.arrays import Arrays, Bools, Floats
from bagvox.errors import require
from bagvox.features.frames import Frames, Speech
from bagvox.fingerprints import fingerprint
from bagvox.maths.adaptation import average, map_adapt
from bagvox.maths.bootstrap import Unit
from bagvox.maths.mixture import Gmm
from bagvox.systems.enrolment import Enrolment, Replicates
from bagvox.systems.interface import Part, Scorer, Sensitivity, System, Traits

RESTARTED = "_restarted"
BATCH = 16  # so that no lane of the kernel idles, however many mixtures each model has
MOST_BYTES = 10 * 2**20  # of one speaker's statistics. The paper's systems take 8 MB, and all the experiments 21

# The enrolments of the latest batch of models that hold speech, which the next system will need too.
_recent_enrolments: dict[tuple[str, bool], Enrolment] = {}


class Sampling(NamedTuple):
    """A way of drawing replicates."""

    unit: Unit
    restarts_segments: bool

    @classmethod
    def named(cls, name: str) -> Sampling:
        """The inverse of `GmmSystem.sampling`."""
        return cls(cast(Unit, name.removesuffix(RESTARTED)), name.endswith(RESTARTED))


class GmmScorer(Scorer["GmmSystem"]):
    """A score is the test's mean log-likelihood ratio a frame against the UBM, on each frame's best components."""

    def enrol(self, speech: Sequence[Speech], names: Sequence[str]) -> list[Arrays]:
        return [self._model(list(utterances), name) for utterances, name in zip(speech, names, strict=True)]

    def represent(self, speech: Sequence[Speech]) -> list[Arrays]:
        from bagvox.kernels.top_scoring import select_components

        tests: list[Arrays] = []
        for frames in map(self.frames, speech):
            components, log_likelihood = select_components(self.ubm, frames, self.system.top_gauss)
            tests.append({"frames": frames, "components": components, "ubm": np.array([log_likelihood])})
        return tests

    def score(self, models: Sequence[Arrays], tests: Sequence[Arrays], wanted: Bools) -> Floats:
        """The kernel scores as many mixtures at once as it has lanes, whichever models they belong to."""
        from bagvox.kernels.lanes import LANES
        from bagvox.kernels.top_scoring import mean_log_likelihoods, pack

        scores = np.zeros((*wanted.shape, self.system.members))
        tests = list(tests)
        waiting = self._all_mixtures(models)
        while group := list(itertools.islice(waiting, LANES)):
            rows, members, mixtures = zip(*group, strict=True)
            columns = np.flatnonzero(wanted[list(rows)].any(axis=0))
            frames = [tests[column]["frames"] for column in columns]
            components = [tests[column]["components"] for column in columns]
            on_ubm = np.reshape([tests[column]["ubm"] for column in columns], (-1, 1))
            ratios = mean_log_likelihoods(pack(mixtures), frames, components) - on_ubm
            scores[rows, columns[:, None], members] = ratios[:, : len(group)]
        return scores

    def distance_from_background(self, speech: Speech) -> float:
        from bagvox.kernels.top_scoring import select_components

        best_components, _ = select_components(self.ubm, self.frames(speech), 1)
        return self.ubm.narrowness(np.bincount(best_components.ravel(), minlength=self.ubm.size))

    def _model(self, speech: Speech, name: str) -> Arrays:
        """One speaker's statistics and draws, for each way of sampling that is wanted."""

        @cache
        def enrolment(restarts_segments: bool) -> Enrolment:
            return self._enrolment(speech, restarts_segments)

        wanted = self.shared_replicates or {self.system.sampling: self.system.replicates}
        model: dict[str, Any] = {}
        if self.shared_replicates and self._would_be_too_large(enrolment(False), speech, wanted):
            model = self._as_speech(speech, name)
            wanted = {key: count for key, count in wanted.items() if Sampling.named(key).unit == "none"}
        for key, count in wanted.items():
            sampling = Sampling.named(key)
            replicates = enrolment(sampling.restarts_segments).replicates(sampling.unit, count, self.seed, name)
            model[f"{key}.statistics"] = replicates.statistics
            model[f"{key}.draws"] = replicates.draws
        return model

    def _enrolment(self, speech: Speech, restarts_segments: bool) -> Enrolment:
        return Enrolment(self.ubm, self.processing, self.frontend.frame_seconds, speech, restarts_segments)

    def _would_be_too_large(self, enrolment: Enrolment, speech: Speech, wanted: Mapping[str, int]) -> bool:
        units = sum(enrolment.units_kept(Sampling.named(key).unit, count) for key, count in wanted.items())
        speech_bytes = sum(cepstra.nbytes for cepstra, _ in speech)
        return units * self.ubm.terms.nbytes > max(MOST_BYTES, speech_bytes)

    def _as_speech(self, speech: Speech, name: str) -> dict[str, Any]:
        """The arrays of a model that holds its speech. Its `mark` tells it from all others."""
        arrays = {
            "cepstra": np.concatenate([cepstra for cepstra, _ in speech]),
            "voiced": np.concatenate([voiced for _, voiced in speech]),
            "lengths": np.array([len(voiced) for _, voiced in speech]),
        }
        return {**arrays, "name": name, "mark": fingerprint(self.frontend, self.ubm.terms, arrays)}

    def _recalled_enrolment(self, model: Arrays, restarts_segments: bool) -> Enrolment:
        """The enrolment of a model that holds its speech."""
        key = str(model["mark"]), restarts_segments
        if key not in _recent_enrolments:
            if len(_recent_enrolments) == BATCH:
                del _recent_enrolments[next(iter(_recent_enrolments))]
            cuts = np.cumsum(model["lengths"])[:-1]
            speech = list(map(Frames, np.split(model["cepstra"], cuts), np.split(model["voiced"], cuts), strict=True))
            _recent_enrolments[key] = self._enrolment(speech, restarts_segments)
        return _recent_enrolments[key]

    def _replicates(self, model: Arrays) -> Replicates:
        key = self.system.sampling
        if f"{key}.statistics" in model:
            return Replicates(model[f"{key}.statistics"], model[f"{key}.draws"])
        enrolment = self._recalled_enrolment(model, self.system.restart_segments)
        return enrolment.replicates(self.system.resample, self.system.replicates, self.seed, str(model["name"]))

    def _all_mixtures(self, models: Sequence[Arrays]) -> Iterator[tuple[int, int, Gmm]]:
        """Build each member's mixture, one at a time, and give it with the numbers of its model and its member."""
        system = self.system
        for row, model in enumerate(models):
            replicates = self._replicates(model)
            adapted = (
                map_adapt(self.ubm, replicates[number], system.adapt, system.relevance_factor)
                for number in range(system.replicates)
            )
            if system.merges_models:
                yield row, 0, average(list(adapted), "median" if system.combine == "median-model" else "mean")
            else:
                for member, mixture in enumerate(adapted):
                    yield row, member, mixture


@dataclass(frozen=True, kw_only=True)
class GmmSystem(System):
    scorer = GmmScorer

    ubm: str
    adapt: str
    relevance_factor: float
    top_gauss: int
    resample: Unit = "none"
    restart_segments: bool = False
    combine: Literal["mean", "median", "mean-model", "median-model"] = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(bool(re.fullmatch("[wmv]+", self.adapt)), "adapt must be letters from w, m and v")
        require(self.relevance_factor > 0, "relevance-factor must be positive")
        require(1 <= self.top_gauss <= 100, "top-gauss must be between 1 and 100")
        require(self.resample != "none" or self.replicates == 1, "replicates need a unit to resample")

    def parts(self) -> list[Part]:
        return [Part(ubm=self.ubm)]

    @property
    def traits(self) -> Traits:
        return Traits(
            enrols_unfitted=True,
            batch=BATCH,
            sensitivity=Sensitivity(2, 2),  # adapted weights and variances reward shared words and channels most
            test_settings=("top_gauss",),
            score_settings=("adapt", "relevance_factor", "resample", "restart_segments"),
        )

    @property
    def merges_models(self) -> bool:
        return self.combine.endswith("-model")

    @property
    def members(self) -> int:
        return 1 if self.merges_models else self.replicates

    @property
    def sampling(self) -> str:
        return self.resample + RESTARTED if self.restart_segments else self.resample


KIND = GmmSystem
