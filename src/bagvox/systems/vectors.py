"""Speaker embeddings, from a pretrained network or from Kaldi's archives, compared by their cosine or by PLDA."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from bagvox.arrays import Arrays, Bools, Floats, Ints, batches, stacked, unit_rows, unstacked
from bagvox.errors import BagvoxError, require
from bagvox.extractors.embeddings import Embeddings, Extractor, gather_embeddings
from bagvox.features.frames import Speech
from bagvox.kaldi.backend_files import read_back_end
from bagvox.kaldi.vector_lists import read_vector_list, read_vectors
from bagvox.maths.backend import ARRAYS, BackEnd
from bagvox.maths.bootstrap import draw_counts
from bagvox.maths.plda import Scatter, share_out, tally, train_lda, train_plda
from bagvox.systems.interface import BACKGROUND, SUPPLIED, Background, Part, Scorer, Sensitivity, System, Traits

LDA_PASS = 0  # over the background. It learns the centre too, and a second pass learns the PLDA
TESTS_AT_ONCE = 2048
SPARSE = 0.02  # with a smaller share of all pairs wanted, those are scored one by one
LEAST_SPEAKERS = 3  # for LDA or PLDA, and as many vectors beyond the first of each
SPEAKERS_PER_DIMENSION = 4  # with fewer, the run says that they are too few
USUAL_FLOOR = 0.3  # of the background's mean variance, added in every direction for the distance from it

CROWDING = "crowding"  # in the state: a matrix [size + 1, size + 1] for one network, from local/train_crowding.py
DISTANCE_BESIDE_CROWDING = 1.2  # the weight of the distance's logarithm. It tells children best

SENSITIVITY = Sensitivity(
    recording=0.04,
    distance=0.08,
    pitch=0.3,
    meaning="the voice is of a kind that the network tells apart badly, such as a child's, a whisper or slowed speech",
    reserve=0.55,
    least_bandwidth=0.4,
)
WITH_CROWDING = replace(SENSITIVITY, reserve=0.85, most_brevity=1.7, is_rise=True)


class VectorScorer(Scorer["VectorSystem"]):
    """Its state has the arrays of each back end, stacked. There are several if the background is resampled.

    If the front end takes audio, so that the system can be exported, the state also describes the background's voices.
    """

    def survey(self, number: int, share: Background) -> Arrays:
        """The arrays for back end n are named `n.<name>`."""
        embeddings, sizes = gather_embeddings(share.speech)
        vectors = embeddings.vectors
        survey = {"speakers_with_several": np.array([(sizes > 1).sum()])}
        if number == LDA_PASS and self.frontend.takes_audio:
            with_ones = np.column_stack([vectors, np.ones(len(vectors))])
            survey["moments"] = with_ones.T @ with_ones
        speakers = np.array(share.numbers)
        for member, draw in enumerate(self._background_draws(share.total)):
            arrays: dict[str, Floats] = {}
            if number == LDA_PASS:
                weights = draw[speakers].repeat(sizes).astype(float)
                arrays["sums"] = np.r_[np.einsum("i,ij", weights, vectors), weights.sum()]
                if self.system.trains and self.system.lda_dim:
                    arrays |= tally(vectors, sizes, share_out(draw)[speakers])
            else:
                arrays |= tally(self.back_ends[member].reduce(vectors), sizes, share_out(draw)[speakers])
            survey |= {f"{member}.{name}": array for name, array in arrays.items()}
        return survey

    def learn(self, number: int, surveys: Sequence[Arrays]) -> Arrays:
        system = self.system
        if system.trains and not any(survey["speakers_with_several"] for survey in surveys):
            raise BagvoxError(f"{system.name}: the background has too few speakers with several vectors to train on")
        if system.backend_dir:
            back_ends = [read_back_end(system.backend_dir, self.frontend.columns, system.backend == "plda")]
        else:
            count = system.replicates if system.resample == "speaker" else 1
            back_ends = [self._train(number, member, surveys) for member in range(count)]
        if system.adapt_vectors and number == system.passes - 1:
            vectors = self._read_in_domain_vectors(system.adapt_vectors)
            back_ends = [back_end.adapted(vectors, system.adapt_within) for back_end in back_ends]

        dimension = max(back_end.dimension for back_end in back_ends)
        learnt = dict(stacked([back_end.arrays(dimension) for back_end in back_ends]))
        moments = [survey["moments"] for survey in surveys if "moments" in survey]
        if moments:
            learnt |= _usual_voices(np.sum(moments, 0))
        return learnt

    def enrol(self, speech: Sequence[Speech], names: Sequence[str]) -> Sequence[Arrays]:
        """A model has a vector and a count for each member, which has its own back end or its own draw of segments."""
        if self.system.resample == "segment":
            embeddings, sizes = gather_embeddings(self._drawn_segments(speech, names))
        else:
            embeddings, sizes = gather_embeddings(speech)
        means = self._ready_to_average(embeddings).means(sizes)
        counts = means.counts[:, None]
        vectors = self._projected(means.vectors, counts)
        member_counts = np.broadcast_to(counts.astype(np.float32), vectors.shape[:2]).reshape(len(speech), -1)
        return unstacked({"vectors": vectors.reshape(*member_counts.shape, -1), "counts": member_counts})

    def represent(self, speech: Sequence[Speech]) -> Sequence[Arrays]:
        """A test has a vector for each back end."""
        embeddings, sizes = gather_embeddings(speech)
        return unstacked({"vectors": self._projected(embeddings.means(sizes).vectors, 1)})

    def score(self, models: Sequence[Arrays], tests: Sequence[Arrays], wanted: Bools) -> Floats:
        enrolled = stacked(models)
        scores = np.empty((*wanted.shape, self.system.members))
        for columns in batches(len(tests), TESTS_AT_ONCE):
            test_vectors = stacked(tests[columns])["vectors"]
            pairs = _pairs_if_few(wanted[:, columns])
            for member in range(self.system.members):
                model_rows, test_rows = self._factors(member, enrolled, test_vectors)
                member_scores = scores[:, columns, member]
                if pairs:
                    member_scores[pairs] = np.vecdot(model_rows[pairs[0]], test_rows[pairs[1]])
                else:
                    member_scores[:] = model_rows @ test_rows.T
        return scores

    def condense(self, speech: Speech) -> Speech:
        embeddings = Embeddings.joined(speech)
        return [embeddings if self.system.resample == "segment" else embeddings.mean()]

    def distance_from_background(self, speech: Speech) -> float:
        """The squared Mahalanobis distance from the background's voices. Those far from it lie closer together.

        Where the network's crowding is known, the result also takes that in. Its logarithm then estimates how far
        strangers of this kind score higher, in standard deviations, apart from a constant.
        """
        mean = Embeddings.joined(speech).mean()
        if "usual_mean" not in self.state or not len(mean.vectors):
            return 1
        vector = unit_rows(mean.vectors.astype(float))[0]
        distance = float(np.square((vector - self.state["usual_mean"]) @ self.state["usual_whitening"]).sum())
        if CROWDING not in self.state:
            return distance
        with_one = np.append(vector, 1)
        crowding = max(with_one @ self.state[CROWDING] @ with_one, 0)
        return float(np.exp(crowding + DISTANCE_BESIDE_CROWDING * np.log(distance)))

    @property
    def sensitivity(self) -> Sensitivity:
        return WITH_CROWDING if CROWDING in self.state else SENSITIVITY

    def shortfalls(self, utterances: Sequence[int]) -> list[str]:
        system = self.system
        speakers = len(utterances)
        with_several = sum(count > 1 for count in utterances)
        dimensions = min(system.lda_dim or self.frontend.columns, self.frontend.columns)
        if not system.trains or with_several >= SPEAKERS_PER_DIMENSION * dimensions:
            return []
        kept = f", and LDA keeps only {speakers - 1}" if system.lda_dim and speakers <= dimensions else ""
        return [
            f"The background has too few speakers to train {'PLDA' if system.backend == 'plda' else 'LDA'} well: "
            f"{with_several} of its {speakers} have several utterances. {dimensions} dimensions take about "
            f"{SPEAKERS_PER_DIMENSION * dimensions}{kept}. The plain cosine may do better."
        ]

    @cached_property
    def back_ends(self) -> list[BackEnd]:
        """Without a state there is one, whose score is the plain cosine."""
        stored = unstacked({name: array for name, array in self.state.items() if name in ARRAYS})
        return [BackEnd.from_arrays(arrays) for arrays in stored] or [BackEnd(np.zeros(self.frontend.columns))]

    @property
    def _has_unit_vectors(self) -> bool:
        assert isinstance(self.frontend, Extractor)
        return self.frontend.gives_unit_length

    def _background_draws(self, speakers: int) -> Ints:
        """How often each speaker is in the training of each back end: [back ends, speakers]."""
        if self.system.resample == "speaker":
            return draw_counts(speakers, self.system.replicates, self.seed, BACKGROUND)
        return np.ones((1, speakers), int)

    def _train(self, number: int, member: int, all_surveys: Sequence[Arrays]) -> BackEnd:
        """One back end, as far as the pass with this number takes it."""
        surveys = [_arrays_of_member(member, survey) for survey in all_surveys]
        if number != LDA_PASS:
            return replace(self.back_ends[member], plda=train_plda(Scatter.of(surveys)))
        size = self.frontend.columns
        sums = np.zeros(size + 1)  # of the vectors, and then their number
        if self.system.centre:
            sums = sum((survey["sums"] for survey in surveys), sums)
        centre = sums[:-1] / max(sums[-1], 1)
        if not self.system.lda_dim:
            return BackEnd(centre)
        scatter = Scatter.of(surveys)
        dimension = min(self.system.lda_dim, size, max(scatter.speakers - 1, 1))
        return BackEnd(centre, train_lda(replace(scatter, means=scatter.means - centre), dimension))

    def _read_in_domain_vectors(self, place: Path) -> Floats:
        vectors = read_vectors(list(read_vector_list(place).values()), self.frontend.columns)
        return unit_rows(vectors) if self._has_unit_vectors else vectors

    def _drawn_segments(self, speech: Sequence[Speech], names: Sequence[str]) -> list[Speech]:
        """Each replicate of each speaker, as if it were a speaker."""
        replicates: list[Speech] = []
        for utterances, name in zip(speech, names, strict=True):
            segments = Embeddings.joined(utterances)
            draws = draw_counts(len(segments.vectors), self.system.replicates, self.seed, name)
            replicates += [[segments.repeated(draw)] for draw in draws]
        return replicates

    def _ready_to_average(self, embeddings: Embeddings) -> Embeddings:
        """Some back ends want each vector at a fixed length before that."""
        if self._has_unit_vectors:
            return embeddings
        return embeddings._replace(vectors=self.back_ends[0].prepared(embeddings.vectors))

    def _projected(self, vectors: Floats, counts: Floats | int) -> Floats:
        """[vectors, back ends, dimensions], with zeros beyond a back end's own dimension."""
        vectors = vectors.astype(np.float32, copy=False)
        dimension = max(back_end.dimension for back_end in self.back_ends)
        projected = np.zeros((len(vectors), len(self.back_ends), dimension), np.float32)
        for number, back_end in enumerate(self.back_ends):
            projected[:, number, : back_end.dimension] = back_end.project(vectors, counts)
        return projected

    def _factors(self, member: int, enrolled: Arrays, test_vectors: Floats) -> tuple[Floats, Floats]:
        """A row for each model and for each test. The product of two is this member's score."""
        number = member if self.system.resample == "speaker" else 0
        back_end = self.back_ends[number]
        used = slice(back_end.dimension)
        counts = enrolled["counts"][:, member, None].astype(float)
        return back_end.factors(enrolled["vectors"][:, member, used], counts, test_vectors[:, number, used])


def _pairs_if_few(wanted: Bools) -> tuple[Ints, Ints] | None:
    """The rows and the columns of the wanted pairs, unless it is quicker to score all."""
    if np.count_nonzero(wanted) >= SPARSE * wanted.size:
        return None
    return np.divmod(np.flatnonzero(wanted), wanted.shape[1])


def _arrays_of_member(member: int, survey: Arrays) -> Arrays:
    prefix = f"{member}."
    return {name.removeprefix(prefix): array for name, array in survey.items() if name.startswith(prefix)}


def _usual_voices(moments: Floats) -> Arrays:
    """The mean of the background's vectors, and a matrix that whitens them, from the sums of the products of [x, 1]."""
    count = moments[-1, -1]
    mean = moments[-1, :-1] / count
    variances, axes = np.linalg.eigh(moments[:-1, :-1] / count - np.outer(mean, mean))
    whitening = axes / np.sqrt(variances + USUAL_FLOOR * variances.mean() + 1e-9)
    return {"usual_mean": mean.astype(np.float32), "usual_whitening": whitening.astype(np.float32)}


@dataclass(frozen=True, kw_only=True)
class VectorSystem(System):
    scorer = VectorScorer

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
    def traits(self) -> Traits:
        centres_on_background = self.centre and not self.backend_dir and not self.adapt_vectors
        return Traits(
            takes_embeddings=True,
            needs_background=self.trains or centres_on_background or self.frontend != SUPPLIED,
            symmetric=self.backend == "cosine" and self.resample != "segment",
            batch=256,
            sensitivity=SENSITIVITY,
        )

    @property
    def passes(self) -> int:
        return 2 if self.trains and self.backend == "plda" else 1

    def unsuited(self, speakers: int, utterances: int) -> str:
        if self.trains and min(speakers, utterances - speakers) < LEAST_SPEAKERS:
            return f"LDA and PLDA need at least {LEAST_SPEAKERS} background speakers, and several utterances of some"
        return ""


KIND = VectorSystem
