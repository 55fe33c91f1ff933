"""GMM-UBM: mixtures adapted by MAP on an enrolment, or on bootstrap draws from it (the GMM paper).

A model holds each draw's statistics, and its mixtures are built when it is scored. That is far smaller, and one
folder of models then serves all the systems of a UBM. Where the draws of many systems would fill the disk, the folder
holds the speech in their place, and they are made when they are scored.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, Self

import numpy as np

from bagvox.arrays import Arrays, Bools, Floats
from bagvox.errors import require
from bagvox.fingerprints import fingerprint
from bagvox.systems.interface import Part, Scorer, Sensitivity, Speech, System
from bagvox.systems.maths.adaptation import average, map_adapt
from bagvox.systems.maths.bootstrap import Unit
from bagvox.systems.maths.enrolment import Enrolment, Replicates
from bagvox.systems.maths.mixture import Gmm

RESTARTED = "_restarted"
BATCH = 16  # so that no lane of the kernel idles, however many mixtures each model has
MOST_BYTES = 10 * 2**20  # of one speaker's statistics. The paper's systems take 8 MB, and all the experiments 21

_recent: dict[tuple[str, bool], Enrolment] = {}  # of the latest batch that was stored as speech, for its next system


class GmmScorer(Scorer["GmmSystem"]):
    """A score is the test's mean log-likelihood ratio a frame against the UBM, on each frame's best components."""

    enrols_unfitted = True
    sensitivity = Sensitivity(2, 2)  # adapted weights and variances reward shared words and channels most

    def enrol(self, speech: Sequence[Speech], names: Sequence[str]) -> list[Arrays]:
        return [self._draw(list(own), name) for own, name in zip(speech, names, strict=True)]

    def represent(self, speech: Sequence[Speech]) -> list[Arrays]:
        from bagvox.kernels.top_scoring import select_components

        tests: list[Arrays] = []
        for frames in map(self.frames, speech):
            components, log_likelihood = select_components(self.ubm, frames, self.system.top_gauss)
            tests.append({"frames": frames, "components": components, "ubm": np.array([log_likelihood])})
        return tests

    def score(self, models: Sequence[Arrays], tests: Sequence[Arrays], wanted: Bools) -> Floats:
        from bagvox.kernels.lanes import LANES
        from bagvox.kernels.top_scoring import mean_log_likelihoods, pack

        scores, tests = np.zeros((*wanted.shape, self.system.members)), list(tests)
        lanes = ((row, *each) for row, model in enumerate(models) for each in enumerate(self._mixtures(model)))
        while group := list(itertools.islice(lanes, LANES)):
            rows, members, mixtures = zip(*group, strict=True)
            places = np.flatnonzero(wanted[list(rows)].any(axis=0))
            frames, components, ubm = ([tests[n][key] for n in places] for key in ("frames", "components", "ubm"))
            ratios = mean_log_likelihoods(pack(mixtures), frames, components) - np.reshape(ubm, (-1, 1))
            scores[rows, places[:, None], members] = ratios[:, : len(group)]
        return scores

    def distance_from_background(self, speech: Speech) -> float:
        from bagvox.kernels.top_scoring import select_components

        best = select_components(self.ubm, self.frames(speech), 1)[0]
        return self.ubm.narrowness(np.bincount(best.ravel(), minlength=self.ubm.size))

    def _draw(self, speech: Speech, name: str) -> Arrays:
        enrolment = cache(lambda restart: Enrolment(self.ubm, self.frontend, speech, restart))
        counts, most = self.system.counts(), max(MOST_BYTES, sum(own.nbytes for own, _ in speech))
        units = sum(enrolment(False).units_kept(_parse(scheme)[0], count) for scheme, count in counts.items())
        model: dict[str, Any] = {}
        if self.system._others and units * self.ubm.terms.nbytes > most:
            cepstra, voiced = map(np.concatenate, zip(*speech, strict=True))
            model = {"cepstra": cepstra, "voiced": voiced, "lengths": np.array([len(own) for own, _ in speech])}
            model |= {"name": name, "mark": fingerprint(self.frontend, self.ubm.terms, model)}
            counts = {scheme: count for scheme, count in counts.items() if _parse(scheme)[0] == "none"}
        for scheme, count in counts.items():
            unit, restart = _parse(scheme)
            drawn = enrolment(restart).replicates(unit, count, self.seed, name)
            model |= {f"{scheme}.statistics": drawn.statistics, f"{scheme}.draws": drawn.draws}
        return model

    def _recall(self, model: Arrays, restart: bool) -> Enrolment:
        """From a model that was stored as speech."""
        if (key := (str(model["mark"]), restart)) not in _recent:
            if len(_recent) == BATCH:
                del _recent[next(iter(_recent))]
            pieces = (np.split(model[name], np.cumsum(model["lengths"])[:-1]) for name in ("cepstra", "voiced"))
            _recent[key] = Enrolment(self.ubm, self.frontend, list(zip(*pieces, strict=True)), restart)
        return _recent[key]

    def _mixtures(self, model: Arrays) -> Iterator[Gmm]:
        system = self.system
        if f"{system.scheme}.statistics" in model:
            drawn = Replicates(model[f"{system.scheme}.statistics"], model[f"{system.scheme}.draws"])
        else:
            unit, restart = _parse(system.scheme)
            drawn = self._recall(model, restart).replicates(unit, system.replicates, self.seed, str(model["name"]))
        adapted = (
            map_adapt(self.ubm, drawn[n], system.adapt, system.relevance_factor) for n in range(system.replicates)
        )
        if system.merges_models:
            yield average(list(adapted), "median" if system.combine == "median-model" else "mean")
        else:
            yield from adapted


def _parse(scheme: str) -> tuple[Any, bool]:
    """Its unit, and whether segments restart."""
    return scheme.removesuffix(RESTARTED), scheme.endswith(RESTARTED)


@dataclass(frozen=True, kw_only=True)
class GmmSystem(System):
    scorer = GmmScorer
    files = ("final.dubm", "statistics/{}.npz")

    ubm: str
    adapt: str
    relevance_factor: float
    top_gauss: int
    resample: Unit = "none"
    restart_segments: bool = False
    combine: Literal["mean", "median", "mean-model", "median-model"] = "mean"
    _others: tuple[tuple[str, int], ...] = field(default=(), repr=False)  # the counts of all that share its folder

    def __post_init__(self) -> None:
        super().__post_init__()
        require(bool(re.fullmatch("[wmv]+", self.adapt)), "adapt must be letters from w, m and v")
        require(self.relevance_factor > 0, "relevance-factor must be positive")
        require(1 <= self.top_gauss <= 100, "top-gauss must be between 1 and 100")
        require(self.resample != "none" or self.replicates == 1, "replicates need a unit to resample")

    def parts(self) -> list[Part]:
        return [Part(ubm=self.ubm)]

    @property
    def merges_models(self) -> bool:
        return self.combine.endswith("-model")

    @property
    def scheme(self) -> str:
        """The name under which its draws are stored."""
        return self.resample + (RESTARTED if self.restart_segments else "")

    @property
    def members(self) -> int:
        return 1 if self.merges_models else self.replicates

    @property
    def batch(self) -> int:
        return BATCH

    @property
    def folder(self) -> str:
        return "speakers" if self.ubm == "ubm" else f"speakers_{self.ubm}"

    def trained_with(self) -> dict[str, Any]:
        return {"kind": self.kind, "ubm": self.ubm}

    def shared_by(self, systems: Sequence[Self]) -> Self:
        most = dict(sorted((each.scheme, each.replicates) for each in systems))
        return replace(self, _others=tuple(most.items()))

    def counts(self) -> dict[str, int]:
        return dict(self._others) or {self.scheme: self.replicates}

    def scored_with(self) -> object:
        merging = (self.combine, self.replicates) if self.merges_models else None
        return self.scheme, "".join(sorted(set(self.adapt))), self.relevance_factor, self.top_gauss, merging

    def tested_with(self) -> object:
        return self.top_gauss


KIND = GmmSystem
