"""The sample rate at which a corpus is processed, and the recordings that decide it."""

from bagvox.audio.bandwidth import WIDEBAND
from bagvox.corpus.findings import Findings
from bagvox.errors import counted

# The share of each set that may be narrower than the rate. Some narrow speech in the background does no harm.
TOLERATED = {"background": 0.5, "enroll": 0.1, "test": 0.1}
NARROW_LIST = "narrow_audio"


def common_rate(findings: Findings) -> int:
    """The highest sample rate whose bandwidth nearly all the audio has."""
    set_rates = []
    for set_name, set_findings in findings.by_set.items():
        rates = sorted(finding.needed_rate for finding in set_findings.values())
        tolerated_count = int(TOLERATED[set_name] * len(rates))
        set_rates.append(rates[tolerated_count])
    return min(set_rates)


def narrow_audio(findings: Findings) -> dict[str, int]:
    """The utterances that are not wideband although some sample rate here is higher, and their bandwidths in Hz."""
    full_rate = _full_rate(findings)
    bandwidths = {}
    for set_findings in findings.by_set.values():
        for utterance, finding in set_findings.items():
            if finding.needed_rate < full_rate:
                bandwidths[utterance] = finding.bandwidth
    return bandwidths


def rate_notes(findings: Findings) -> list[str]:
    """Tell the user of mixed sample rates and of narrow audio, and what they mean for the common rate."""
    rate = common_rate(findings)
    rates = findings.sample_rates()
    notes = []
    if len(rates) > 1:
        notes.append(f"The audio is at {rates[0]} to {rates[-1]} Hz. All of it is processed at {rate} Hz or less.")
    bandwidths = narrow_audio(findings)
    if bandwidths:
        narrowest_first = sorted(bandwidths, key=lambda utterance: (bandwidths[utterance], utterance))
        labels = [f"{utterance} ({bandwidths[utterance]} Hz)" for utterance in narrowest_first]
        (listing,) = counted("Utterances whose speech lacks the upper frequencies", labels)
        if rate < _full_rate(findings):
            outcome = f"So all audio is processed at {rate} Hz."
        else:
            outcome = "They are too few to lower the rate for all."
        notes.append(f"{listing} The data directory's {NARROW_LIST} lists them. {outcome}")
    return notes


def _full_rate(findings: Findings) -> int:
    """The highest sample rate in the corpus, but no more than wideband speech needs."""
    return min(max(findings.sample_rates()), 2 * WIDEBAND)
