"""The cohort of a kind that has none of its own: background speakers as models, and their utterances as tests."""

from collections.abc import Sequence

from bagvox.errors import BagvoxError
from bagvox.features.frames import MIN_SPEECH_FRAMES
from bagvox.recipe.storage.speech_dir import SpeechDir
from bagvox.seeds import spread
from bagvox.systems.normalisation import MAX_COHORT


def cohort_speakers(backgrounds: Sequence[SpeechDir]) -> dict[str, list[str]]:
    """The cohort's speakers, with those of their utterances that have speech in every part's background."""

    def has_speech(utterance: str) -> bool:
        return all(background.frames.get(utterance, 0) >= MIN_SPEECH_FRAMES for background in backgrounds)

    speakers = []
    for speaker, utterances in backgrounds[0].speakers.items():
        spoken = list(filter(has_speech, utterances))
        if spoken:
            speakers.append((speaker, spoken))
    if len(speakers) < 2:
        raise BagvoxError("score normalisation needs at least two background speakers")
    return dict(spread(speakers, MAX_COHORT))
