"""What a test's scores against the other members of a store say about its best match.

The test is of one member at most, so the runners-up are strangers to it, recorded as the user records. Where they
score higher than a calibration's strangers would, as in a class of children, a high best score means less.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats

MOST_RUNNERS_UP = 10  # so few, that one group of like voices shows in a large store
TOLERANCE = 0.22  # standard deviations of strangers' scores, by which runners-up may be high with no effect
GAIN = 1.5  # voices that lie close together also have a longer tail of scores
HALF_GAIN = 0.5  # so many other members get half of that gain, since a few scores tell little
HALF_TRUST = 8  # and so many earn half of the trust that very many would
DOUBLED = 1.5  # the margin, in those deviations, from which a further match is the same voice under another name
MOST_NAMES = 4  # more such matches are a crowd


class Evidence(NamedTuple):
    rise: float  # of the threshold, in standard deviations of strangers' scores
    trust: float  # from 0 to 1: how far there are enough members to tell


def store_evidence(margins: Floats, margins_at: Callable[[float], Floats], spreads: Floats) -> Evidence:
    """Weigh one test's scores. Each array has a value for each member.

    `margins` are over the calibration's thresholds, and `margins_at` gives those for another rate, in percent.
    """
    best_first = np.argsort(-margins)
    names = int((margins > DOUBLED * spreads).sum())  # that the tested voice seems to have
    others = best_first[names if 1 < names <= MOST_NAMES else 1 :]
    if not len(others):
        return Evidence(0, 0)

    runners_up = others[: np.clip(len(others) // 2, 1, MOST_RUNNERS_UP)]
    # The mean of the highest scores of so many strangers lies about at the threshold for this rate.
    rate = 42 * (len(runners_up) + 0.5) / (len(others) + 1)
    excess = float((margins_at(rate) / spreads)[runners_up].mean())
    gain = GAIN * len(others) / (len(others) + HALF_GAIN)
    return Evidence(rise=gain * max(excess - TOLERANCE, 0), trust=len(others) / (len(others) + HALF_TRUST))
