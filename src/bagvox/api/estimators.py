"""Both papers' systems with scikit-learn's habits. A sample is one recording: an array [frames, dimensions]."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import KW_ONLY, asdict, dataclass, replace
from typing import Any, Self, get_type_hints

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from bagvox.arrays import Arrays, Floats, group_rows
from bagvox.errors import require
from bagvox.evaluation.identification import elect
from bagvox.features.frontend import FrontEnd
from bagvox.files import SHIPPED_RECIPE
from bagvox.recipe.jobs.tasks import split
from bagvox.settings.conf import Settings
from bagvox.settings.options import convert
from bagvox.systems import Background, Speech, System
from bagvox.systems.comparison import join_parts, score_all
from bagvox.systems.maths import em


class _Classifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    replicates: int
    resample: str
    combine: str
    random_state: int

    def fit(self, X: Iterable[ArrayLike], y: ArrayLike, background: Iterable[ArrayLike] | None = None) -> Self:
        """Enrol each speaker in `y`. The `background` is other people's recordings; by default it is `X` itself."""
        system, own, labels, seed = self._system(), _pieces(X), np.asarray(y), int(self.random_state)
        require(labels.shape == (len(own),), f"there are {len(own)} recordings, and labels of the shape {labels.shape}")
        width = own[0][0].shape[1]
        others = own if background is None else _pieces(background, width)
        scorer = system.scorer(system, FrontEnd.as_given(width), self._ubm(others, seed), seed)
        fitted = scorer.fit(Background([others], sum(len(frames) for frames, _ in others)))
        self.n_features_in_, self._scorer = width, replace(scorer, state={**scorer.state, **fitted})
        self.classes_, speakers = np.unique(labels, return_inverse=True)
        speech = [[own[n] for n in rows] for rows in group_rows(speakers).values()]
        self._models = self._scorer.enrol(speech, list(map(str, self.classes_)))
        return self

    def decision_function(self, X: Iterable[ArrayLike]) -> Floats:
        """Scores [recordings, speakers], as in the recipe's score files. The columns follow `classes_`."""
        members = self._members(X)
        return np.asarray(self._scorer.system.combined(members).T)

    def predict(self, X: Iterable[ArrayLike]) -> NDArray[Any]:
        """Each recording's speaker: the members' choice if they vote, and otherwise the best score's."""
        members, system = self._members(X), self._scorer.system
        return np.asarray(self.classes_[elect(members) if system.votes else system.combined(members).argmax(axis=0)])

    def _members(self, X: Iterable[ArrayLike]) -> Floats:
        check_is_fitted(self)
        tests = self._scorer.represent([[piece] for piece in _pieces(X, self.n_features_in_)])
        return join_parts([score_all(self._scorer, self._models, tests)])

    def _ubm(self, background: Speech, seed: int) -> Arrays:
        return {}

    @abstractmethod
    def _system(self) -> System: ...

    def _like(self, name: str, *own: str) -> System:
        """One of the recipe's systems, with these options. A single replicate takes all the speech."""
        options = {option: getattr(self, option) for option in (*own, "replicates", "resample", "combine")}
        (system,) = _shipped().systems([name])
        kinds, values = get_type_hints(type(system)), {}
        for option, value in (options | ({"resample": "none"} if self.replicates == 1 else {})).items():
            try:
                values[option] = convert(str(value), kinds[option])
            except ValueError as error:
                raise ValueError(f"{option} must be {error}, not {value!r}") from None
        return replace(system, **values)


@dataclass(repr=False, eq=False)
class BaggingVQ(_Classifier):
    """Codebooks for each speaker, on draws of their frames, and a vote. With `replicates=1` it is plain VQ."""

    codewords: int = 32
    replicates: int = 10
    _: KW_ONLY
    resample: str = "frame"
    combine: str = "vote"
    random_state: int = 0

    def _system(self) -> System:
        return self._like("vq", "codewords")


@dataclass(repr=False, eq=False)
class GmmUbm(_Classifier):
    """Mixtures adapted from a UBM, on all of a speaker's frames or on `replicates` draws of them.

    The UBM is halved until the background has 100 frames for each component. `components_` is the size that it got.
    """

    components: int = 2048
    replicates: int = 1
    _: KW_ONLY
    adapt: str = "m"
    relevance_factor: float = 16
    top_gauss: int = 5
    resample: str = "segment"
    combine: str = "mean"
    random_state: int = 0

    def _system(self) -> System:
        return self._like("gmm_baseline", "adapt", "relevance_factor", "top_gauss")

    def _ubm(self, background: Speech, seed: int) -> Arrays:
        options = replace(_shipped().ubm("ubm"), num_gauss=self.components)
        frames = [each for each, _ in background]
        shards = [np.concatenate(share) for share in split(frames, em.FRAMES_PER_SHARD, list(map(len, frames)))]
        ubm = em.train(shards, options, seed, "ubm", "pooled")
        self.components_ = ubm.size
        return asdict(ubm)


def _shipped() -> Settings:
    return Settings(SHIPPED_RECIPE / "conf")


def _pieces(recordings: Iterable[ArrayLike], width: int | None = None) -> Speech:
    arrays = [np.asarray(each, np.float32) for each in recordings]
    require(bool(arrays), "there are no recordings")
    for number, frames in enumerate(arrays):
        require(frames.ndim == 2, f"give a list of arrays [frames, dimensions]; recording {number} is {frames.shape}")
        width = frames.shape[1] if width is None else width
        require(frames.shape[1] == width, f"recording {number} has {frames.shape[1]} dimensions, not {width}")
        require(frames.size > 0, f"recording {number} has no frames; does it hold speech?")
        require(bool(np.isfinite(frames).all()), f"recording {number} has values that are NaN or infinite")
    return [(frames, np.ones(len(frames), bool)) for frames in arrays]
