"""A template as bare bytes and their layout. An .npz file would take ten times as long to read."""

import json
import math
from functools import lru_cache
from typing import Any

import numpy as np

from bagvox.features.profile import Profile
from bagvox.recogniser.voiceprint import Template, Voiceprint


def pack(template: Template) -> tuple[str, bytes]:
    voiceprint = template.voiceprint
    own: dict[str, Any] = {"oddness": template.distance, "bandwidth": voiceprint.bandwidth, "norms": template.norms}
    if voiceprint.profile:
        own["profile"] = voiceprint.profile.packed()
    groups = [{name: np.asarray(array) for name, array in each.items()} for each in (own, *template.models)]
    layout = [{name: [array.dtype.str, array.shape] for name, array in each.items()} for each in groups]
    return json.dumps(layout), b"".join(array.tobytes() for each in groups for array in each.values())


def unpack(layout: str, data: bytes, seconds: float, recordings: frozenset[str]) -> Template:
    own, *models = (
        {name: np.ndarray(shape, kind, data, start) for name, (kind, shape, start) in each.items()}
        for each in _places(layout)
    )
    profile = Profile.unpacked(own["profile"]) if "profile" in own else None
    voiceprint = Voiceprint([], seconds, recordings, profile, int(own["bandwidth"]))
    return Template(voiceprint, float(own["oddness"]), models, list(own["norms"]))


@lru_cache(8)
def _places(layout: str) -> list[dict[str, Any]]:
    """For each group, each array's type, shape and first byte."""
    groups, start = list[dict[str, Any]](), 0
    for arrays in json.loads(layout):
        groups.append({})
        for name, (kind, shape) in arrays.items():
            groups[-1][name] = kind, shape, start
            start += np.dtype(kind).itemsize * math.prod(shape)
    return groups
