"""Speaker vectors, from a pretrained network or from Kaldi's archives, compared by their cosine or by PLDA.

Speech is condensed to rows, each a mean vector, its weight, and how many vectors it stands for.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bagvox.arrays import Arrays, Bools, Floats, Ints, batches, in_bulk, stacked, unit_rows, unstacked
from bagvox.errors import BagvoxError, require
from bagvox.files import stamp
from bagvox.kaldi import backend_files
from bagvox.kaldi.archive import entries_state
from bagvox.kaldi.vector_lists import read_vector_list, read_vectors
from bagvox.systems.interface import BACKGROUND, SUPPLIED, Background, Part, Scorer, Sensitivity, Speech, System
from bagvox.systems.maths.backend import ARRAYS, BackEnd
from bagvox.systems.maths.bootstrap import draw_counts
from bagvox.systems.maths.plda import Scatter, share_out, tally, train_lda, train_plda

ROWS_AT_ONCE = 2048
SPARSE = 0.02  # with a smaller share of all pairs wanted, those are scored one by one
LEAST_SPEAKERS = 3  # for LDA or PLDA, and as many vectors beyond the first of each
SPEAKERS_PER_DIMENSION = 4  # with fewer, the run says that they are too few
USUAL_FLOOR = 0.3  # of the background's mean variance, added in every direction for `distance`


class VectorScorer(Scorer["VectorSystem"]):
    """Its state has the arrays of each back end, stacked. With a network, it also has the background's `usual` ones."""

    sensitivity = Sensitivity(
        recording=0.04,
        distance=0.08,
        meaning="the voice is unlike those that the model knows, as a child's may be",
        reserve=0.55,
        least_bandwidth=0.4,
    )

    def survey(self, number: int, share: Background) -> Arrays:
        """The first pass is for the centre and the LDA, and the second for the PLDA, of each back end."""
        system, (rows, counts), own = self.system, self._joined(share.speech), np.array(share.numbers)
        vectors, found = rows[:, :-2], {"several": np.array([(counts > 1).sum()])}
        if self.frontend.network and not number:
            powers = np.column_stack([vectors, np.ones(len(vectors))])
            found["moments"] = powers.T @ powers
        draws = np.ones((1, share.total), int)
        if system.resample == "speaker":
            draws = draw_counts(share.total, system.replicates, self.seed, BACKGROUND)
        for member, draw in enumerate(draws):
            weights = draw[own].repeat(counts).astype(float)
            arrays = {} if number else {"sums": np.r_[np.einsum("i,ij", weights, vectors), weights.sum()]}
            if system.trains and (number or system.lda_dim):
                reduced = self._back_ends[member].reduce(vectors) if number else vectors
                arrays |= tally(reduced, counts, share_out(draw)[own])
            found |= {f"{member}.{name}": array for name, array in arrays.items()}
        return found

    def learn(self, number: int, surveys: Sequence[Arrays]) -> Arrays:
        system, size = self.system, self.frontend.columns
        if system.trains and not any(each["several"] for each in surveys):
            raise BagvoxError(f"{system.name}: the background has too few speakers with several vectors to train on")
        if system.backend_dir:
            back_ends = [backend_files.read_back_end(system.backend_dir, size, system.backend == "plda")]
        else:
            members = range(system.replicates if system.resample == "speaker" else 1)
            back_ends = [self._train(number, member, [_own(member, each) for each in surveys]) for member in members]
        if system.adapt_vectors and number == system.passes - 1:
            vectors = read_vectors([*read_vector_list(system.adapt_vectors).values()], size)
            vectors = unit_rows(vectors) if self.frontend.network else vectors
            back_ends = [each.adapted(vectors, system.adapt_within) for each in back_ends]
        moments = [each["moments"] for each in surveys if "moments" in each]
        dimension = max(back_end.dimension for back_end in back_ends)
        return {
            **stacked([each.arrays(dimension) for each in back_ends]),
            **(_usual(np.sum(moments, 0)) if moments else {}),
        }

    def publish(self, folder: Path) -> None:
        if self.system.resample != "speaker":
            backend_files.write_back_end(folder, self._back_ends[0])

    def enrol(self, speech: Sequence[Speech], names: Sequence[str]) -> Sequence[Arrays]:
        """A member has its own back end, or its own draw of the enrolment."""
        if self.system.resample == "segment":
            own = [self._prepared(self._rows(each)) for each in speech]
            draws = [
                draw_counts(len(rows), self.system.replicates, self.seed, n) for rows, n in zip(own, names, strict=True)
            ]
            drawn = [rows.repeat(draw, axis=0) for rows, each in zip(own, draws, strict=True) for draw in each]
            means = _merged(np.concatenate(drawn), np.array([*map(len, drawn)]))
        else:
            rows, sizes = self._joined(speech)
            means = _merged(self._prepared(rows), sizes)
        vectors = self._projected(means, means[:, -1:])
        counts = np.broadcast_to(means[:, -1:].astype(np.float32), vectors.shape[:2]).reshape(len(speech), -1)
        return unstacked({"vectors": vectors.reshape(*counts.shape, -1), "counts": counts})

    def represent(self, speech: Sequence[Speech]) -> Sequence[Arrays]:
        return unstacked({"vectors": self._projected(_merged(*self._joined(speech)), 1)})

    def score(self, models: Sequence[Arrays], tests: Sequence[Arrays], wanted: Bools) -> Floats:
        enrolled, scores = stacked(models), np.empty((*wanted.shape, self.system.members))
        for place in batches(len(tests), ROWS_AT_ONCE):
            tested, own = stacked(tests[place])["vectors"], wanted[:, place]
            pairs = np.divmod(np.flatnonzero(own), own.shape[1]) if np.count_nonzero(own) < SPARSE * own.size else None
            for member in range(self.system.members):
                draw, number = member % enrolled["counts"].shape[1], member % tested.shape[1]
                back_end = self._back_ends[number]
                counts = enrolled["counts"][:, draw, None].astype(float)
                used = slice(back_end.dimension)
                left, right = back_end.factors(enrolled["vectors"][:, draw, used], counts, tested[:, number, used])
                if pairs:
                    scores[:, place, member][pairs] = np.vecdot(left[pairs[0]], right[pairs[1]])
                else:
                    scores[:, place, member] = left @ right.T
        return scores

    def condense(self, speech: Speech) -> Speech:
        rows = self._rows(speech)
        return [(rows if self.system.resample == "segment" or not len(rows) else _merged(rows),)]

    def embedding(self, speech: Speech) -> Floats:
        """As the network gives it. For several segments, their mean."""
        assert self.frontend.network and self.frontend.mfcc
        found = (self.frontend.network.embed(cepstra, voiced, self.frontend.mfcc) for cepstra, voiced in speech)
        vectors, seconds = map(np.concatenate, zip(*found, strict=True))
        return np.asarray(np.average(vectors, axis=0, weights=seconds))

    def distance_from_background(self, speech: Speech) -> float:
        """The squared Mahalanobis distance from the background's voices. Those far from it lie closer together."""
        if "usual_mean" not in self.state or not len(rows := self._rows(speech)):
            return 1
        gap = unit_rows(_merged(rows)[:, :-2].astype(float))[0] - self.state["usual_mean"]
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

    def _prepared(self, rows: Floats) -> Floats:
        """Ready to be averaged. A network's vectors have a fixed length already."""
        if self.frontend.network or not self._back_ends[0].normalises_first:
            return rows
        return np.column_stack([self._back_ends[0].prepared(rows[:, :-2]), rows[:, -2:]])

    def _projected(self, rows: Floats, counts: Floats | int) -> Floats:
        """[rows, back ends, dimensions], with zeros beyond a back end's own dimension."""
        means = rows[:, :-2].astype(np.float32, copy=False)
        dimension = max(back_end.dimension for back_end in self._back_ends)
        projected = np.zeros((len(rows), len(self._back_ends), dimension), np.float32)
        for number, back_end in enumerate(self._back_ends):
            projected[:, number, : back_end.dimension] = back_end.project(means, counts)
        return projected

    def _joined(self, speech: Sequence[Speech]) -> tuple[Floats, Ints]:
        """Everyone's rows, and how many each has."""
        if arrays := in_bulk(speech):
            return arrays["rows"], arrays["sizes"]
        each = list(map(self._rows, speech))
        return np.concatenate(each), np.array([*map(len, each)])

    def _train(self, number: int, member: int, surveys: Sequence[Arrays]) -> BackEnd:
        if number:
            return replace(self._back_ends[member], plda=train_plda(Scatter.of(surveys)))
        system, size = self.system, self.frontend.columns
        sums = sum((each["sums"] for each in surveys if system.centre), np.zeros(size + 1))
        centre = sums[:-1] / max(sums[-1], 1)
        if not system.lda_dim:
            return BackEnd(centre)
        scatter = Scatter.of(surveys)
        centred = replace(scatter, means=scatter.means - centre)
        return BackEnd(centre, train_lda(centred, min(system.lda_dim, size, max(scatter.speakers - 1, 1))))

    @cached_property
    def _back_ends(self) -> list[BackEnd]:
        """Without a state, the score is the plain cosine."""
        each = unstacked({name: array for name, array in self.state.items() if name in ARRAYS})
        return list(map(BackEnd.from_arrays, each)) or [BackEnd(np.zeros(self.frontend.columns))]


def _merged(rows: Floats, sizes: Ints | None = None) -> Floats:
    """One row in place of each run of so many; by default, of all."""
    assert sizes is None or sizes.all()
    if len(rows) == (1 if sizes is None else len(sizes)):
        return rows
    weighted = np.column_stack([rows[:, :-2] * rows[:, -2:-1].astype(float), rows[:, -2:]])
    sums = np.add.reduceat(weighted, [0] if sizes is None else np.cumsum(sizes) - sizes)
    return np.column_stack([sums[:, :-2] / sums[:, -2:-1], sums[:, -2:]])


def _own(member: int, survey: Arrays) -> Arrays:
    return {name.partition(".")[2]: array for name, array in survey.items() if name.startswith(f"{member}.")}


def _usual(moments: Floats) -> Arrays:
    """From the sums of the products of [x, 1]."""
    mean = moments[-1, :-1] / moments[-1, -1]
    variances, axes = np.linalg.eigh(moments[:-1, :-1] / moments[-1, -1] - np.outer(mean, mean))
    whitening = axes / np.sqrt(variances + USUAL_FLOOR * variances.mean() + 1e-9)
    return {"usual_mean": mean.astype(np.float32), "usual_whitening": whitening.astype(np.float32)}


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
    def passes(self) -> int:
        return 2 if self.trains and self.backend == "plda" else 1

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
