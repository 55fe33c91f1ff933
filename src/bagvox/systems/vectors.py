"""Speaker vectors, from a pretrained network or from Kaldi's archives, compared by their cosine or by PLDA.

Speech is condensed to rows, each a mean vector, its weight, and how many vectors it stands for.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bagvox.arrays import Arrays, Bools, Floats, batches, unit_rows
from bagvox.errors import BagvoxError, require
from bagvox.files import stamp
from bagvox.kaldi import backend_files
from bagvox.kaldi.archive import entries_state
from bagvox.kaldi.vector_lists import read_vector_list, read_vectors
from bagvox.models.backend import ARRAYS, BackEnd
from bagvox.models.bootstrap import draw_counts
from bagvox.systems.interface import BACKGROUND, SUPPLIED, Background, Part, Scorer, Sensitivity, Speech, System

ROWS_AT_ONCE = 2048
LEAST_SPEAKERS = 3  # for LDA or PLDA, and as many vectors beyond the first of each
SPEAKERS_PER_DIMENSION = 4  # with fewer, the run says that they are too few
USUAL_FLOOR = 0.3  # of the background's mean variance, added in every direction for `oddness`


class VectorScorer(Scorer["VectorSystem"]):
    """Its state has the arrays of each back end, stacked. With a network, it also has the background's `usual` ones."""

    enrols_unfitted = True
    sensitivity = Sensitivity(
        recording=0.04,
        oddness=0.08,
        meaning="the voice is unlike those that the model knows, as a child's may be",
        reserve=0.55,
        least_bandwidth=0.4,
    )

    def fit(self, background: Background) -> Arrays:
        system, size = self.system, self.frontend.columns
        speakers = [rows[:, :-2] for rows in map(self._rows, background.speakers.values()) if len(rows)]
        if system.trains and not any(len(each) > 1 for each in speakers):
            raise BagvoxError(f"{system.name}: the background has too few speakers with several vectors to train on")
        if system.backend_dir:
            back_ends = [backend_files.read_back_end(system.backend_dir, size, system.backend == "plda")]
        elif system.resample == "speaker":
            draws = draw_counts(len(speakers), system.replicates, self.seed, BACKGROUND)
            drawn = (np.repeat(np.arange(len(speakers)), draw) for draw in draws)
            back_ends = [self._train([speakers[n] for n in numbers]) for numbers in drawn]
        else:
            back_ends = [self._train(speakers)]
        if system.adapt_vectors:
            vectors = read_vectors(system.adapt_vectors, size)
            vectors = unit_rows(vectors) if self.frontend.network else vectors
            back_ends = [each.adapted(vectors, system.adapt_within) for each in back_ends]
        arrays = [each.arrays() for each in back_ends]
        state = {name: np.stack([each[name] for each in arrays]) for name in arrays[0]}
        return {**state, **_usual(np.concatenate(speakers))} if self.frontend.network and speakers else state

    def publish(self, folder: Path) -> None:
        if self.system.resample != "speaker":
            backend_files.write_back_end(folder, self._back_ends[0])

    def enrol(self, speech: Sequence[Speech], names: Sequence[str]) -> list[Arrays]:
        models: list[Arrays] = []
        for rows, name in zip(map(self._rows, speech), names, strict=True):
            if self.system.resample == "segment":
                draws = draw_counts(len(rows), self.system.replicates, self.seed, name)
                models.append({"rows": np.array([_merged(rows.repeat(draw, axis=0)) for draw in draws])})
            else:
                models.append({"rows": _merged(rows)[None]})
        return models

    def represent(self, speech: Sequence[Speech]) -> list[Arrays]:
        means = np.array([_merged(self._rows(each))[:-2] for each in speech])
        return [{"vectors": each} for each in np.stack([end.project(means) for end in self._back_ends], axis=1)]

    def score(self, models: Sequence[Arrays], tests: Sequence[Arrays], wanted: Bools) -> Floats:
        """A member has its own back end, or its own draw of the enrolment."""
        draws = np.stack([each["rows"] for each in models], axis=1)
        scores = np.empty((*wanted.shape, self.system.members))
        for place in batches(len(tests), ROWS_AT_ONCE):
            tested = np.stack([each["vectors"] for each in tests[place]], axis=1)
            for member in range(self.system.members):
                rows, number = draws[member % len(draws)], member % len(tested)
                back_end, counts = self._back_ends[number], rows[:, -1:]
                enrolled = back_end.project(rows[:, :-2], counts)
                scores[:, place, member] = back_end.scores(enrolled, counts, tested[number])
        return scores

    def condense(self, speech: Speech) -> Speech:
        rows = self._rows(speech)
        return [(rows if self.system.resample == "segment" or not len(rows) else _merged(rows)[None],)]

    def embedding(self, speech: Speech) -> Floats:
        """As the network gives it. For several segments, their mean."""
        assert self.frontend.network and self.frontend.mfcc
        found = (self.frontend.network.embed(cepstra, voiced, self.frontend.mfcc) for cepstra, voiced in speech)
        vectors, seconds = map(np.concatenate, zip(*found, strict=True))
        return np.asarray(np.average(vectors, axis=0, weights=seconds))

    def oddness(self, speech: Speech) -> float:
        """The squared Mahalanobis distance from the background's voices. Those far from it lie closer together."""
        if "usual_mean" not in self.state or not len(rows := self._rows(speech)):
            return 1
        gap = unit_rows(_merged(rows)[None, :-2])[0] - self.state["usual_mean"]
        return float(np.square(gap @ self.state["usual_whitening"]).sum())

    def _rows(self, speech: Speech) -> Floats:
        network, options = self.frontend.network, self.frontend.mfcc
        rows: list[Floats] = [np.zeros((0, self.frontend.columns + 2), np.float32)]
        for piece in speech:
            if len(piece) == 1:
                rows.append(piece[0])
            else:
                assert network and options
                rows.append(network.segments(piece[0], piece[1], options))
        return np.concatenate(rows)

    def _train(self, speakers: list[Floats]) -> BackEnd:
        system, size = self.system, self.frontend.columns
        total = sum((each.sum(axis=0, dtype=np.float64) for each in speakers if system.centre), np.zeros(size))
        centre = total / max(sum(map(len, speakers)), 1)
        return BackEnd.train(speakers, centre, min(system.lda_dim, size, len(speakers) - 1), system.backend == "plda")

    @cached_property
    def _back_ends(self) -> list[BackEnd]:
        """Without a state, the score is the plain cosine."""
        stacked = {name: array for name, array in self.state.items() if name in ARRAYS}
        each = (dict(zip(stacked, arrays, strict=True)) for arrays in zip(*stacked.values(), strict=True))
        return list(map(BackEnd.from_arrays, each)) or [BackEnd(np.zeros(self.frontend.columns))]


def _merged(rows: Floats) -> Floats:
    """One row in place of several."""
    rows = rows.astype(np.float64)
    return np.concatenate([rows[:, -2] @ rows[:, :-2] / rows[:, -2].sum(), rows[:, -2:].sum(axis=0)])


def _usual(vectors: Floats) -> Arrays:
    mean = vectors.mean(axis=0)
    variances, axes = np.linalg.eigh((vectors - mean).T @ (vectors - mean) / len(vectors))
    whitening = axes / np.sqrt(variances + USUAL_FLOOR * variances.mean() + 1e-9)
    return {"usual_mean": mean, "usual_whitening": whitening.astype(np.float32)}


@dataclass(frozen=True, kw_only=True)
class VectorSystem(System):
    scorer = VectorScorer
    takes_vectors = True

    frontend: str = SUPPLIED
    background: str = BACKGROUND
    backend: Literal["cosine", "plda"] = "cosine"
    centre: bool = True
    lda_dim: int = 0
    backend_dir: Path | None = None  # with Kaldi's files, in place of training
    adapt_vectors: Path | None = None  # unlabelled, from the domain of the trials
    adapt_within: float = 0.75  # the share of their extra variance that is taken to lie within speakers
    resample: Literal["none", "segment", "speaker"] = "none"
    combine: Literal["mean", "median"] = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.lda_dim >= 0, "lda-dim must not be negative")
        require(0 <= self.adapt_within <= 1, "adapt-within must be between 0 and 1")
        require(self.resample != "none" or self.replicates == 1, "replicates need a unit to resample")
        require(self.frontend != SUPPLIED or self.background == BACKGROUND, "supplied vectors have no other background")
        require(
            self.resample != "speaker" or not self.backend_dir, "resample=speaker trains, so backend-dir must be empty"
        )

    def parts(self) -> list[Part]:
        return [Part(self.frontend, self.background)]

    @property
    def trains(self) -> bool:
        """Whether it learns from the background's labels."""
        return not self.backend_dir and (self.backend == "plda" or self.lda_dim > 0)

    @property
    def uses_background(self) -> bool:
        return (
            self.trains or self.frontend != SUPPLIED or (self.centre and not (self.backend_dir or self.adapt_vectors))
        )

    @property
    def symmetric(self) -> bool:
        return self.backend == "cosine" and self.resample != "segment"

    @property
    def batch(self) -> int:
        return 256

    def unsuited(self, sets: Mapping[str, Mapping[str, Any]]) -> str:
        speakers, utterances = sets[BACKGROUND]["speakers"], sets[BACKGROUND]["utterances"]
        if self.trains and min(speakers, utterances - speakers) < LEAST_SPEAKERS:
            return f"LDA and PLDA need at least {LEAST_SPEAKERS} background speakers, and several utterances of some"
        return ""

    def shortfalls(self, utterances: Sequence[int], size: int) -> list[str]:
        several, wanted = sum(count > 1 for count in utterances), min(self.lda_dim or size, size)
        if not self.trains or several >= SPEAKERS_PER_DIMENSION * wanted:
            return []
        kept = f", and LDA keeps only {len(utterances) - 1}" if self.lda_dim and len(utterances) <= wanted else ""
        return [
            f"The background has too few speakers to train {'PLDA' if self.backend == 'plda' else 'LDA'} well: "
            f"{several} of its {len(utterances)} have several utterances. {wanted} dimensions take about "
            f"{SPEAKERS_PER_DIMENSION * wanted}{kept}. The plain cosine may do better."
        ]

    def given(self) -> object:
        files = [stamp(self.backend_dir / name) for name in backend_files.FILES] if self.backend_dir else None
        entries = [*read_vector_list(self.adapt_vectors).values()] if self.adapt_vectors else []
        return files, entries, entries_state(entries)


KIND = VectorSystem
