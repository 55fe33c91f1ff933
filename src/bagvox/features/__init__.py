"""From samples to frames of features. docs/developing.md shows how to add a kind of feature."""

from bagvox.features.custom import FeatureKind
from bagvox.features.mfcc import windowed_frames

__all__ = ["FeatureKind", "windowed_frames"]
