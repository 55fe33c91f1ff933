"""Score normalisation against a cohort of background speakers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from bagvox.arrays import Arrays, Floats, Ints, Lazy
from bagvox.seeds import spread
from bagvox.systems.interface import Cohort, Norm, Scorer, Speech, System
from bagvox.systems.stored import flatten, unflatten

Piece = TypeVar("Piece")

MAX_COHORT = 200  # speakers, and as many utterances
# Z-norm standardises by the model's scores on the cohort, T-norm by the test's, and S-norm averages the two.
SIDES = {"none": (), "z": ("model",), "t": ("test",), "s": ("model", "test"), "as": ("model", "test")}


def cohort_statistics(scores: Floats, norm: Norm, top: int, people: Ints | None) -> Floats:
    """The mean and the standard deviation [2, ...] of scores [..., cohort]; for "as", of the `top` highest.

    Given the cohort's `people`, the one whom a voice is most like is left out, since that may be the speaker. So a
    background speaker is normalised as a stranger is. Rows stay equally long by losing their lowest scores.
    """
    kept = usable_cohort(scores.shape[-1], people)
    if norm == "as":
        kept = min(kept, top)
    if people is not None:
        scores = np.where(people == people[scores.argmax(axis=-1, keepdims=True)], -np.inf, scores)
    nearest = np.sort(scores.astype(np.float64))[..., -kept:]
    spread = nearest.std(axis=-1)
    return np.stack([nearest.mean(axis=-1), np.where(spread > 1e-9, spread, 1)])


def usable_cohort(size: int, people: Ints | None) -> int:
    """How many of a cohort's members are left once the nearest person is left out."""
    return size if people is None else size - int(np.bincount(people).max())


def normalise(scores: Floats, sides: Sequence[Floats]) -> Floats:
    """By the `cohort_statistics` of each side that the norm has."""
    return np.asarray(sum((scores - mean) / spread for mean, spread in sides) / len(sides)) if sides else scores


def borrows_cohort(system: System) -> bool:
    return system.norm != "none" and not system.scorer.own_cohort


def cohort_tests(speakers: Iterable[Sequence[Piece]]) -> list[Piece]:
    return spread([utterance for own in speakers for utterance in own], MAX_COHORT)


def cohort_arrays(speakers: Mapping[str, Speech]) -> Arrays:
    """What an exported state holds of the cohort: its speech, which can be far smaller than its models."""
    return {"speech_names": np.array(list(speakers)), **flatten(list(speakers.values()))}


def exported_cohort(scorer: Scorer[Any]) -> Cohort | None:
    """From the scorer's state. Models are enrolled as they are used."""
    if not borrows_cohort(scorer.system):
        return None if scorer.system.norm == "none" else scorer.cohort()
    speech, names = unflatten(scorer.state), scorer.state["speech_names"].tolist()
    models = Lazy(lambda n: scorer.enrol([speech[n]], [names[n]])[0], range(len(names)))
    return Cohort(models, scorer.represent([[utterance] for utterance in cohort_tests(speech)]))
