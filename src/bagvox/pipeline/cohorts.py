"""The cohort of a kind that has none of its own: background speakers as models, and their utterances as tests."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from bagvox.arrays import Arrays, Lazy
from bagvox.errors import BagvoxError
from bagvox.features.frontend import MIN_SPEECH_FRAMES
from bagvox.io.featuredir import FeatureDir
from bagvox.io.stored import flatten, unflatten
from bagvox.seeds import spread
from bagvox.systems import Cohort, Scorer, Speech, System

Piece = TypeVar("Piece")

MAX_COHORT = 200  # speakers, and as many utterances


def borrows_cohort(system: System) -> bool:
    return system.norm != "none" and not system.scorer.own_cohort


def cohort_speakers(backgrounds: Sequence[FeatureDir]) -> dict[str, list[str]]:
    """The speakers, with those of their utterances that have speech in every part's features."""
    speakers = {
        speaker: spoken
        for speaker, names in backgrounds[0].speakers.items()
        if (spoken := [n for n in names if all(each.frames.get(n, 0) >= MIN_SPEECH_FRAMES for each in backgrounds)])
    }
    if len(speakers) < 2:
        raise BagvoxError("score normalisation needs at least two background speakers")
    return dict(spread(list(speakers.items()), MAX_COHORT))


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
