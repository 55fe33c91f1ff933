"""Vector quantisation: a codebook for each speaker, or a bagged ensemble of them (the VQ paper)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bagvox.arrays import Arrays, Bools, Floats, group_rows
from bagvox.errors import require
from bagvox.features.frames import Speech
from bagvox.features.frontend import FrameFrontEnd
from bagvox.maths.bootstrap import Unit, draw_counts, unit_numbers
from bagvox.seeds import stream
from bagvox.systems.interface import BACKGROUND, Background, Part, Scorer, System, Traits

BACKGROUND_FRAMES = 100_000  # a random sample of about this many trains the background codebook


class VqScorer(Scorer["VqSystem"]):
    """A score is the test's mean distortion on the background's codebook, minus that on the speaker's."""

    @classmethod
    def for_ranking(cls, system: VqSystem, frontend: FrameFrontEnd, seed: int) -> VqScorer:
        """A scorer with zeros for the background's codebook. It ranks speakers just as a fitted one does."""
        return cls(system, frontend, {"background": np.zeros((system.codewords, frontend.dimension))}, seed)

    def fit(self, background: Background) -> Arrays:
        from bagvox.kernels.codebooks import train_codebook

        share = BACKGROUND_FRAMES / background.frames
        rng = stream(self.seed, "background")
        samples = []
        for speech in background.speech:
            for utterance in speech:
                frames = self.frames([utterance])
                samples.append(frames[rng.random(len(frames)) < share])
        sample = np.concatenate(samples)
        return {"background": train_codebook(sample, np.ones(len(sample)), self.system.codewords, rng)}

    def enrol(self, speech: Sequence[Speech], names: Sequence[str]) -> list[Arrays]:
        speakers = zip(speech, names, strict=True)
        return [{"codebooks": self._codebooks(list(utterances), name)} for utterances, name in speakers]

    def represent(self, speech: Sequence[Speech]) -> list[Arrays]:
        return [{"frames": self.frames(test)} for test in speech]

    def score(self, models: Sequence[Arrays], tests: Sequence[Arrays], wanted: Bools) -> Floats:
        from bagvox.kernels.codebooks import mean_distortions

        replicates = self.system.replicates
        codebooks = np.stack([model["codebooks"][:replicates] for model in models])
        scores = np.zeros((*wanted.shape, replicates))
        # Tests that meet the same models are scored together.
        patterns, pattern_of_test = np.unique(wanted, axis=1, return_inverse=True)
        for pattern, columns in group_rows(pattern_of_test.ravel()).items():
            rows = np.flatnonzero(patterns[:, pattern])
            if not len(rows):
                continue
            background_first = np.concatenate([self.state["background"][None], *codebooks[rows]])
            distortions = mean_distortions([tests[column]["frames"] for column in columns.tolist()], background_first)
            gains = distortions[:, :1] - distortions[:, 1:]
            scores[np.ix_(rows, columns)] = gains.reshape(len(columns), len(rows), replicates).swapaxes(0, 1)
        return scores

    def _codebooks(self, speech: Speech, name: str) -> Floats:
        """One speaker's codebooks [replicates, codewords, dimensions] (VQ paper, section IV)."""
        from bagvox.kernels.codebooks import train_codebook

        system = self.system
        frames = self.frames(speech)
        unit_of_frame = unit_numbers(system.resample, [voiced for _, voiced in speech], self.frontend.frame_seconds)
        draws = draw_counts(unit_of_frame.max() + 1, system.replicates, self.seed, name)
        codebooks = []
        for replicate, weights in enumerate(draws[:, unit_of_frame]):
            rng = stream(self.seed, "start", name, replicate)
            codebooks.append(train_codebook(frames, weights, system.codewords, rng))
        return np.stack(codebooks)


@dataclass(frozen=True, kw_only=True)
class VqSystem(System):
    scorer = VqScorer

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
    def traits(self) -> Traits:
        return Traits(enrols_unfitted=True)


KIND = VqSystem
