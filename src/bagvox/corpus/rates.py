"""The sample rate at which a corpus is processed, and the recordings that decide it."""

from bagvox.audio.bandwidth import WIDEBAND
from bagvox.corpus.inspection import Findings
from bagvox.errors import counted

# The share of each set that may be narrower than the rate. Some narrow speech in the background does no harm.
TOLERATED = {"background": 0.5, "enroll": 0.1, "test": 0.1}
NARROW_LIST = "narrow_audio"


def common_rate(findings: Findings) -> int:
    """The highest sample rate whose bandwidth nearly all the audio has."""
    rates = {part: sorted(each.real_rate for each in found.values()) for part, found in findings.by_set.items()}
    return min(each[int(TOLERATED[part] * len(each))] for part, each in rates.items())


def narrow_audio(findings: Findings) -> dict[str, int]:
    """The utterances that are not wideband although some sample rate here is higher, and their bandwidths in Hz."""
    widest = min(max(each.rate for each in findings.all()), 2 * WIDEBAND)
    found = ((name, each) for part in findings.by_set.values() for name, each in part.items())
    return {name: each.bandwidth for name, each in found if each.real_rate < widest}


def rate_notes(findings: Findings) -> list[str]:
    rate, narrow, notes = common_rate(findings), narrow_audio(findings), []
    if len(rates := sorted({each.rate for each in findings.all()})) > 1:
        notes.append(f"The audio is at {rates[0]} to {rates[-1]} Hz. All of it is processed at {rate} Hz or less.")
    if narrow:
        names = [f"{name} ({narrow[name]} Hz)" for name in sorted(narrow, key=lambda name: (narrow[name], name))]
        (listed,) = counted("Utterances whose speech lacks the upper frequencies", names)
        if rate < min(rates[-1], 2 * WIDEBAND):
            outcome = f"So all audio is processed at {rate} Hz."
        else:
            outcome = "They are too few to lower the rate for all."
        notes.append(f"{listed} The data directory's {NARROW_LIST} lists them. {outcome}")
    return notes
