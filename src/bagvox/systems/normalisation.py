"""Score normalisation against a cohort of background speakers, for the recipe and for an exported model alike.

Z-norm standardises a score by its model's scores on the cohort's tests, and T-norm by its test's scores on the cohort's
models. S-norm is the mean of the two, and adaptive S-norm keeps only the highest cohort scores.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bagvox.arrays import Arrays, Floats, Ints, Lazy, batches
from bagvox.features.frames import Speech
from bagvox.seeds import spread
from bagvox.systems.interface import Cohort, Scorer, System, has_own_cohort
from bagvox.systems.stored import speech_from_arrays, speech_to_arrays

MAX_COHORT = 200  # speakers, and as many utterances, for a kind that has no cohort of its own


def normalises_models(system: System) -> bool:
    return system.norm in ("z", "s", "as")


def normalises_tests(system: System) -> bool:
    return system.norm in ("t", "s", "as")


def borrows_cohort(system: System) -> bool:
    """Whether background speakers have to be enrolled as the system's cohort."""
    return system.norm != "none" and not has_own_cohort(system)


def score_all(scorer: Scorer[Any], models: Sequence[Arrays], tests: Sequence[Arrays]) -> Floats:
    """The raw scores [models, tests, members] of every model against every test."""
    scores = []
    for rows in batches(len(models), scorer.system.traits.batch):
        batch = models[rows]
        scores.append(scorer.score(batch, tests, np.ones((len(batch), len(tests)), bool)))
    return np.concatenate(scores)


def statistics_of_models(scorer: Scorer[Any], cohort: Cohort, models: Sequence[Arrays]) -> Floats:
    """The mean and the standard deviation [2, models, members] of each model's scores on the cohort."""
    scores = score_all(scorer, models, cohort.tests)
    return _statistics(scorer.system, scores.transpose(0, 2, 1), cohort.people)


def statistics_of_tests(scorer: Scorer[Any], cohort: Cohort, tests: Sequence[Arrays]) -> Floats:
    """The mean and the standard deviation [2, tests, members] of each test's scores on the cohort."""
    scores = score_all(scorer, cohort.models, tests)
    return _statistics(scorer.system, scores.transpose(1, 2, 0), cohort.people)


def normalise(scores: Floats, of_models: Floats | None, of_tests: Floats | None) -> Floats:
    """Standardise scores by the statistics of each side that the norm has. Those must broadcast against the scores."""
    sides = [side for side in (of_models, of_tests) if side is not None]
    if not sides:
        return scores
    return np.asarray(sum((scores - mean) / deviation for mean, deviation in sides) / len(sides))


def usable_cohort(size: int, people: Ints | None) -> int:
    """How many of a cohort's members are left once the nearest person is left out."""
    return size if people is None else size - int(np.bincount(people).max())


def _statistics(system: System, scores: Floats, people: Ints | None) -> Floats:
    """Of scores [..., cohort].

    Given the cohort's `people`, the one whom a voice is most like is left out, since that may be the speaker. So a
    background speaker is normalised as a stranger is. Rows stay equally long by losing their lowest scores.
    """
    kept = usable_cohort(scores.shape[-1], people)
    if system.norm == "as":
        kept = min(kept, system.norm_top)
    if people is not None:
        nearest_person = people[scores.argmax(axis=-1, keepdims=True)]
        scores = np.where(people == nearest_person, -np.inf, scores)
    highest = np.sort(scores.astype(np.float64))[..., -kept:]
    deviations = highest.std(axis=-1)
    return np.stack([highest.mean(axis=-1), np.where(deviations > 1e-9, deviations, 1)])


def cohort_tests[Utterance](speakers: Iterable[Sequence[Utterance]]) -> list[Utterance]:
    """The utterances of a borrowed cohort that serve as its tests."""
    return spread([utterance for utterances in speakers for utterance in utterances], MAX_COHORT)


def cohort_arrays(speakers: Mapping[str, Speech]) -> Arrays:
    """What an exported state holds of a borrowed cohort: its speech, which can be far smaller than its models."""
    return {"speech_names": np.array(list(speakers)), **speech_to_arrays(list(speakers.values()))}


def exported_cohort(scorer: Scorer[Any]) -> Cohort | None:
    """The cohort in an exported scorer's state. A borrowed one's models are enrolled as they are used."""
    if scorer.system.norm == "none":
        return None
    if has_own_cohort(scorer.system):
        return scorer.cohort()
    names = scorer.state["speech_names"].tolist()
    speakers = speech_from_arrays(scorer.state, [scorer.frontend] * len(names))

    def enrol(number: int) -> Arrays:
        return scorer.enrol([speakers[number]], [names[number]])[0]

    tests = scorer.represent([[utterance] for utterance in cohort_tests(speakers)])
    return Cohort(Lazy(enrol, range(len(names))), tests)
