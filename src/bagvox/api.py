"""The Python interface to an exported model. See docs/deciding.md."""

from bagvox.deciding.adapting import Adaptation, adapt
from bagvox.deciding.model import Decision, Model
from bagvox.deciding.speakers import Identification, Speakers
from bagvox.deciding.voiceprint import Voiceprint
from bagvox.errors import BagvoxError

__all__ = ["Adaptation", "BagvoxError", "Decision", "Identification", "Model", "Speakers", "Voiceprint", "adapt"]
