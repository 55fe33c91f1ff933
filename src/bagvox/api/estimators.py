"""Both papers' systems as scikit-learn estimators. A sample is one recording: an array [frames, dimensions]."""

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
from bagvox.features.frontend import FrameFrontEnd
from bagvox.files import SHIPPED_RECIPE
from bagvox.maths import em
from bagvox.recipe.jobs.tasks import split
from bagvox.settings.conf import Settings
from bagvox.settings.options import convert
from bagvox.systems import Background, Scorer, Speech, System
from bagvox.systems.comparison import join_parts
from bagvox.systems.normalisation import score_all


class _Classifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """What the estimators share: enrolling and scoring with one of the recipe's systems."""

    replicates: int
    resample: str
    combine: str
    random_state: int

    def fit(self, X: Iterable[ArrayLike], y: ArrayLike, background: Iterable[ArrayLike] | None = None) -> Self:
        """Enrol each speaker in `y`. The `background` is other people's recordings; by default it is `X` itself."""
        system = self._system()
        recordings = _checked_recordings(X)
        labels = np.asarray(y)
        seed = int(self.random_state)
        require(
            labels.shape == (len(recordings),),
            f"there are {len(recordings)} recordings, and labels of the shape {labels.shape}",
        )
        dimensions = recordings[0].shape[1]
        background_recordings = recordings
        if background is not None:
            background_recordings = _checked_recordings(background, dimensions)

        self._scorer = self._fit_scorer(system, background_recordings, seed)
        self.n_features_in_ = dimensions
        self.classes_, speaker_numbers = np.unique(labels, return_inverse=True)
        speech = []
        for rows in group_rows(speaker_numbers).values():
            speech.append(_as_speech([recordings[row] for row in rows]))
        self._models = self._scorer.enrol(speech, [str(label) for label in self.classes_])
        return self

    def decision_function(self, X: Iterable[ArrayLike]) -> Floats:
        """Return scores [recordings, speakers], as in the recipe's score files. The columns follow `classes_`."""
        member_scores = self._member_scores(X)
        return np.asarray(self._scorer.system.combined(member_scores).T)

    def predict(self, X: Iterable[ArrayLike]) -> NDArray[Any]:
        """Return each recording's speaker: the members' choice if they vote, and otherwise the best score's."""
        member_scores = self._member_scores(X)
        system = self._scorer.system
        if system.votes:
            return np.asarray(self.classes_[elect(member_scores)])
        scores = system.combined(member_scores)
        return np.asarray(self.classes_[scores.argmax(axis=0)])

    def _fit_scorer(self, system: System, background: list[Floats], seed: int) -> Scorer[Any]:
        """Return the system's scorer, with all that it learns from the background."""
        frontend = FrameFrontEnd.as_given(background[0].shape[1])
        scorer = system.scorer(system, frontend, self._train_ubm(background, seed), seed)
        frame_count = sum(len(frames) for frames in background)
        fitted = scorer.fit(Background([_as_speech(background)], frame_count))
        return replace(scorer, state={**scorer.state, **fitted})

    def _member_scores(self, X: Iterable[ArrayLike]) -> Floats:
        """Return the scores [speakers, recordings, members] of each member of the ensemble."""
        check_is_fitted(self)
        recordings = _checked_recordings(X, self.n_features_in_)
        tests = self._scorer.represent([_as_speech([frames]) for frames in recordings])
        return join_parts([score_all(self._scorer, self._models, tests)])

    def _train_ubm(self, background: list[Floats], seed: int) -> Arrays:
        """Return the arrays of the system's UBM. By default a system has none."""
        return {}

    @abstractmethod
    def _system(self) -> System:
        """Return the system that the estimator's parameters describe."""

    def _shipped_system(self, name: str, *parameters: str) -> System:
        """Return one of the recipe's systems, with the estimator's values for bagging and for these parameters."""
        options = {option: getattr(self, option) for option in (*parameters, "replicates", "resample", "combine")}
        if self.replicates == 1:
            options["resample"] = "none"  # a single replicate takes all the speech
        (system,) = _shipped_settings().systems([name])
        types = get_type_hints(type(system))
        values = {}
        for option, value in options.items():
            try:
                values[option] = convert(str(value), types[option])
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
        return self._shipped_system("vq", "codewords")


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
        return self._shipped_system("gmm_baseline", "adapt", "relevance_factor", "top_gauss")

    def _train_ubm(self, background: list[Floats], seed: int) -> Arrays:
        options = replace(_shipped_settings().ubm("ubm"), num_gauss=self.components)
        lengths = [len(frames) for frames in background]
        shards = [np.concatenate(share) for share in split(background, em.FRAMES_PER_SHARD, lengths)]
        ubm = em.train(shards, options, seed, "ubm", "pooled")
        self.components_ = ubm.size
        return asdict(ubm)


def _shipped_settings() -> Settings:
    return Settings(SHIPPED_RECIPE / "conf")


def _checked_recordings(recordings: Iterable[ArrayLike], dimensions: int | None = None) -> list[Floats]:
    """Return each recording as a float32 array [frames, dimensions]. By default the first one sets `dimensions`."""
    arrays = [np.asarray(recording, np.float32) for recording in recordings]
    require(bool(arrays), "there are no recordings")
    for number, frames in enumerate(arrays):
        require(frames.ndim == 2, f"give a list of arrays [frames, dimensions]; recording {number} is {frames.shape}")
        if dimensions is None:
            dimensions = frames.shape[1]
        require(frames.shape[1] == dimensions, f"recording {number} has {frames.shape[1]} dimensions, not {dimensions}")
        require(frames.size > 0, f"recording {number} has no frames; does it hold speech?")
        require(bool(np.isfinite(frames).all()), f"recording {number} has values that are NaN or infinite")
    return arrays


def _as_speech(recordings: list[Floats]) -> Speech:
    """Return recordings as a scorer takes them, with every frame marked as speech."""
    return [(frames, np.ones(len(frames), bool)) for frames in recordings]
