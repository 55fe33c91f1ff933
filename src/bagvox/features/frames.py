"""The forms in which speech reaches a system."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from bagvox.arrays import Bools, Floats

MIN_SPEECH_FRAMES = 10  # a test or an enrolment with fewer voiced frames has no speech, and is not scored


class Frames(NamedTuple):
    """One utterance, frame by frame."""

    values: Floats  # [frames, columns]: its static features
    voiced: Bools  # [frames]: which of them are speech

    def stretch(self, start: int, end: int) -> Frames:
        """The frames from `start` up to, but not including, `end`."""
        return Frames(self.values[start:end], self.voiced[start:end])


class Summary(NamedTuple):
    """What a system has condensed some frames to, such as their statistics under a UBM."""

    values: Floats


type Piece = tuple[NDArray[Any], ...]  # Frames, a Summary, or an extractor's Embeddings
type Speech = Sequence[Piece]  # all that there is of one speaker, or of one test
