"""Vector quantisation: a codebook for each speaker, or a bagged ensemble of them (the VQ paper)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bagvox.arrays import Arrays, Bools, Floats, group_rows
from bagvox.errors import require
from bagvox.features.frontend import FrontEnd
from bagvox.seeds import stream
from bagvox.systems.interface import BACKGROUND, Background, Part, Scorer, Speech, System
from bagvox.systems.maths.bootstrap import Unit, draw_counts, unit_numbers

BACKGROUND_FRAMES = 100_000  # a random sample of about this many trains the background codebook


class VqScorer(Scorer["VqSystem"]):
    """A score is the test's mean distortion on the background's codebook, minus that on the speaker's."""

    enrols_unfitted = True

    @classmethod
    def for_ranking(cls, system: "VqSystem", frontend: FrontEnd, seed: int) -> "VqScorer":
        """With zeros for the background's codebook. It ranks speakers just the same."""
        return cls(system, frontend, {"background": np.zeros((system.codewords, frontend.dimension))}, seed)

    def fit(self, background: Background) -> Arrays:
        from bagvox.kernels.codebooks import train_codebook

        share, rng = BACKGROUND_FRAMES / background.frames, stream(self.seed, "background")
        each = (self.frames([piece]) for speech in background.speech for piece in speech)
        frames = np.concatenate([block[rng.random(len(block)) < share] for block in each])
        return {"background": train_codebook(frames, np.ones(len(frames)), self.system.codewords, rng)}

    def enrol(self, speech: Sequence[Speech], names: Sequence[str]) -> list[Arrays]:
        return [{"codebooks": self._codebooks(list(own), name)} for own, name in zip(speech, names, strict=True)]

    def represent(self, speech: Sequence[Speech]) -> list[Arrays]:
        return [{"frames": self.frames(each)} for each in speech]

    def score(self, models: Sequence[Arrays], tests: Sequence[Arrays], wanted: Bools) -> Floats:
        from bagvox.kernels.codebooks import mean_distortions

        codebooks = np.stack([model["codebooks"][: self.system.replicates] for model in models])
        scores = np.zeros((*wanted.shape, self.system.replicates))
        patterns, pattern_of = np.unique(wanted, axis=1, return_inverse=True)
        for pattern, places in group_rows(pattern_of.ravel()).items():  # tests that meet the same models
            if not len(rows := np.flatnonzero(patterns[:, pattern])):
                continue
            chosen = np.concatenate([self.state["background"][None], *codebooks[rows]])
            distortions = mean_distortions([tests[n]["frames"] for n in places.tolist()], chosen)
            gains = (distortions[:, :1] - distortions[:, 1:]).reshape(len(places), len(rows), scores.shape[2])
            scores[np.ix_(rows, places)] = gains.swapaxes(0, 1)
        return scores

    def _codebooks(self, speech: Speech, name: str) -> Floats:
        """[replicates, codewords, dimensions] (VQ paper, section IV)."""
        from bagvox.kernels.codebooks import train_codebook

        system, frames = self.system, self.frames(speech)
        units = unit_numbers(system.resample, [voiced for _, voiced in speech], self.frontend.frame_seconds)
        draws = enumerate(draw_counts(units.max() + 1, system.replicates, self.seed, name)[:, units])
        return np.stack(
            [train_codebook(frames, draw, system.codewords, stream(self.seed, "start", name, n)) for n, draw in draws]
        )


@dataclass(frozen=True, kw_only=True)
class VqSystem(System):
    scorer = VqScorer
    files = ("codebooks.npz", "codebooks.npz")

    frontend: str
    background: str = BACKGROUND
    codewords: int
    resample: Unit = "none"
    combine: Literal["vote", "mean"] = "vote"
    one_codebook: bool = False  # on all the frames, with as many codewords as all the replicates together

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.one_codebook:
            vars(self).update(codewords=self.codewords * self.replicates, replicates=1, resample="none")
        require(1 <= self.codewords <= 65536, "codewords must be between 1 and 65536")

    def parts(self) -> list[Part]:
        return [Part(self.frontend, self.background)]

    @property
    def stage(self) -> Literal[2, 3]:
        return 2 if self.resample == "none" and self.replicates == 1 else 3

    def trained_with(self) -> dict[str, Any]:
        return super().trained_with() | {"stage": self.stage}


KIND = VqSystem
