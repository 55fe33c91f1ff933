"""What a calibration on so many people can vouch for, in numbers and in words. Rates are in percent."""

import math

MAX_DEFAULT_RATE = 10  # unless the user names a rate, nothing is accepted at more risk than this
MAX_DEFAULT_AIM = 3  # and no threshold aims at more than this, though a larger risk may have to be stated
CLOSED_SET = "bagvox identify --closed-set names the best match, for a speaker who is known to be enrolled."


def people_needed(rate: float) -> int:
    """By the rule of three over pairs of people, if everyone is tried against everyone."""
    return math.ceil((1 + math.sqrt(1 + 8 * 300 / rate)) / 2 - 1e-9)


def rounded_up(rate: float) -> str:
    return f"{math.ceil(round(rate * 10, 6)) / 10:g}%"


def default_aim(supported: float, rate: float) -> float:
    """The rate that the threshold of one comparison is set for, where too few people may vouch for the model's own."""
    return max(rate, min(supported, MAX_DEFAULT_AIM))


def can_accept(supported: float | None, rate: float) -> bool:
    """Whether compare and verify ever accept, with no rate asked for."""
    return supported is not None and supported <= max(rate, MAX_DEFAULT_RATE)


def abilities(supported: float | None, rate: float, enrolled: int | None = None) -> list[str]:
    """What compare, verify and identify can do. `supported` is None for a model that gives scores only.

    Given the number `enrolled`, only what falls short of the rate is said.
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
    most = int(rate / supported + 1e-9)
    if enrolled is not None and enrolled <= most:
        return []
    count = enrolled or 10 * most
    identifying = (
        f"At {rate:g}% false accepts, identify can name a speaker among at most {most} enrolled; {count} would take a "
        f"calibration on {people_needed(rate / count)} people. With more it gives the best match as unconfirmed. "
        + CLOSED_SET
    )
    return [identifying] if enrolled else [f"compare and verify decide, at {rate:g}% false accepts.", identifying]
