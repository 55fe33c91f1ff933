"""What a calibration on so many people can vouch for, in numbers and in words.

Rates are of false accepts, in percent. `supported` is the lowest rate that a calibration can vouch for, or None for a
model that gives scores only.
"""

import math

from bagvox.errors import BagvoxError

MAX_DEFAULT_RATE = 10  # unless the user names a rate, nothing is accepted at more risk than this
MAX_DEFAULT_AIM = 3  # and no threshold aims at more than this, though a larger risk may have to be stated
CLOSED_SET = "bagvox identify --closed-set names the best match, for a speaker who is known to be enrolled."


def require_percent(rate: float) -> None:
    """Refuse a rate that cannot be one in percent."""
    if not 0 < rate < 100:
        raise BagvoxError("the false-accept rate is in percent, and must be between 0 and 100")


def require_one_rule(false_accept: float | None, threshold: float | None) -> None:
    """Check what a user has asked a decision to go by."""
    if false_accept is not None and threshold is not None:
        raise BagvoxError("a threshold of your own has no stated risk, so it takes no false-accept rate; give just one")
    if false_accept is not None:
        require_percent(false_accept)
    if threshold is not None and not math.isfinite(threshold):
        raise BagvoxError("the threshold must be a finite number")


def people_needed(rate: float) -> int:
    """Return how many people it takes to vouch for a rate, if everyone is tried against everyone.

    By the rule of three it takes 300 / rate pairs of people, and n people make n (n - 1) / 2 pairs.
    """
    pairs = 300 / rate
    return math.ceil((1 + math.sqrt(1 + 8 * pairs)) / 2 - 1e-9)


def rounded_up(rate: float) -> str:
    """Write a rate to a tenth of a percent, without ever understating it."""
    tenths = math.ceil(round(rate * 10, 6))
    return f"{tenths / 10:g}%"


def default_aim(supported: float, rate: float) -> float:
    """Return the rate that one comparison's threshold is set for. Too few people may vouch for the model's `rate`."""
    return max(rate, min(supported, MAX_DEFAULT_AIM))


def can_accept(supported: float | None, rate: float) -> bool:
    """Tell whether compare and verify ever accept, when no rate is asked for and the model's own is `rate`."""
    return supported is not None and supported <= max(rate, MAX_DEFAULT_RATE)


def abilities(supported: float | None, rate: float, enrolled: int | None = None) -> list[str]:
    """Say what compare, verify and identify can do, in sentences.

    Given the number of speakers `enrolled`, only what falls short of the rate is said.
    """
    remedy = f"It takes {people_needed(rate)} tested people to vouch for {rate:g}% false accepts"
    if supported is None or not can_accept(supported, rate):
        state = "has no calibration that it can vouch for" if supported is None else "was calibrated on too few people"
        return [
            f"This model {state}, so it accepts nobody: compare, verify and identify give scores and rankings. "
            f"{remedy}, and {people_needed(MAX_DEFAULT_RATE)} for {MAX_DEFAULT_RATE}%; bagvox adapt calibrates a model "
            "on folders of them.",
            CLOSED_SET,
        ]
    if supported > rate:
        return [
            f"compare and verify decide, but can vouch only for {rounded_up(supported)} false accepts. {remedy}.",
            f"identify ranks those enrolled, and names nobody at {rate:g}%. {CLOSED_SET}",
        ]
    most_enrolled = int(rate / supported + 1e-9)  # each of them takes an equal share of the risk
    if enrolled is None:
        return [
            f"compare and verify decide, at {rate:g}% false accepts.",
            _limit_of_identify(rate, most_enrolled, 10 * most_enrolled),
        ]
    if enrolled > most_enrolled:
        return [_limit_of_identify(rate, most_enrolled, enrolled)]
    return []


def _limit_of_identify(rate: float, most_enrolled: int, wanted: int) -> str:
    return (
        f"At {rate:g}% false accepts, identify can name a speaker among at most {most_enrolled} enrolled; {wanted} "
        f"would take a calibration on {people_needed(rate / wanted)} people. With more it gives the best match as "
        f"unconfirmed. {CLOSED_SET}"
    )
