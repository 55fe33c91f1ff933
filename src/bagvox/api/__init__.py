"""The Python interface: both papers' systems on arrays, the figures, and exported models. See docs/python.md."""

from typing import TYPE_CHECKING, Any

from bagvox.api.cepstra import mfcc
from bagvox.api.figures import DetPoints, cllr, det_points, eer, min_dcf
from bagvox.errors import AudioError, BagvoxError, BagvoxWarning
from bagvox.recogniser.answering import Identification
from bagvox.recogniser.audit.auditing import audit
from bagvox.recogniser.audit.findings import Audit
from bagvox.recogniser.calibration.adapting import Adaptation, adapt
from bagvox.recogniser.conversation import Talker
from bagvox.recogniser.deciding import Decision
from bagvox.recogniser.model import Model
from bagvox.recogniser.speakers import Speakers
from bagvox.recogniser.voiceprint import Voiceprint
from bagvox.trials.reading import read_trials
from bagvox.trials.trial_list import Trials, make_trials

if TYPE_CHECKING:
    from bagvox.api.estimators import BaggingVQ, GmmUbm

__all__ = [
    "Adaptation",
    "AudioError",
    "Audit",
    "BaggingVQ",
    "BagvoxError",
    "BagvoxWarning",
    "Decision",
    "DetPoints",
    "GmmUbm",
    "Identification",
    "Model",
    "Speakers",
    "Talker",
    "Trials",
    "Voiceprint",
    "adapt",
    "audit",
    "cllr",
    "det_points",
    "eer",
    "make_trials",
    "mfcc",
    "min_dcf",
    "read_trials",
]


def __getattr__(name: str) -> Any:
    """Import an estimator when it is first asked for, since scikit-learn takes a second to load."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from bagvox.api import estimators

    return getattr(estimators, name)
