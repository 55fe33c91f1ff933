"""Random streams that depend on a seed and on names, never on the order of the work."""

import hashlib
import json

import numpy as np


def stream(seed: int, *names: str | int) -> np.random.Generator:
    """The generator of one purpose, such as `stream(seed, "draw", speaker, replicate)`."""
    key = hashlib.sha256(json.dumps([seed, *names]).encode()).digest()
    return np.random.default_rng(int.from_bytes(key, "little"))
