"""NIST's RTTM, which lists who talks when."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class RttmTurn(NamedTuple):
    start: float  # seconds
    end: float
    speaker: str


def rttm_lines(recording: str, turns: Iterable[RttmTurn]) -> list[str]:
    """Return a line for each turn, in the order of time. The channel is always 1, as Kaldi's scripts write it."""
    return [
        f"SPEAKER {as_field(recording)} 1 {start:.3f} {end - start:.3f} <NA> <NA> {as_field(speaker)} <NA> <NA>"
        for start, end, speaker in sorted(turns)
    ]


def as_field(name: str) -> str:
    """White space separates the fields, so in a name it becomes an underscore."""
    return re.sub(r"\s", "_", name)
