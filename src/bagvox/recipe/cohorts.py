"""The cohort of a kind that has none of its own: background speakers as models, and their utterances as tests."""

from collections.abc import Sequence

from bagvox.errors import BagvoxError
from bagvox.features.frontend import MIN_SPEECH_FRAMES
from bagvox.recipe.storage.featuredir import FeatureDir
from bagvox.seeds import spread
from bagvox.systems.normalisation import MAX_COHORT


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
