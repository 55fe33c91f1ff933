"""Choices that never depend on the order of the work: random streams by seed and name, and even samples."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np


def stream(seed: int, *names: str | int) -> np.random.Generator:
    """Return the random generator for one purpose, such as `stream(seed, "draw", speaker, replicate)`."""
    key = hashlib.sha256(json.dumps([seed, *names]).encode()).digest()
    return np.random.default_rng(int.from_bytes(key, "little"))


def spread[Item](items: Sequence[Item], count: int) -> list[Item]:
    """Choose up to `count` of the items, evenly spaced."""
    if len(items) <= count:
        return list(items)
    return [items[pick * len(items) // count] for pick in range(count)]
