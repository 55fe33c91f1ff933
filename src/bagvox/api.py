"""The Python interface to an exported model. See docs/deciding.md."""

from bagvox.deciding.model import Decision, Model, Voiceprint
from bagvox.deciding.speakers import Identification, Speakers
from bagvox.errors import BagvoxError

__all__ = ["BagvoxError", "Decision", "Identification", "Model", "Speakers", "Voiceprint"]
