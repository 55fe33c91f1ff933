"""What stage 0 learns about each utterance by reading it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bagvox.audio.bandwidth import TELEPHONE_RATE
from bagvox.files import read_json, write_json

WIDEST_TELEPHONE_BAND = 4500  # Hz: a telephone's band, with some allowance


class Finding(NamedTuple):
    """What was found for one utterance. In a file it is a list of its fields."""

    error: str = ""
    in_segments: bool = False  # whether the error lies in the segment, not in the recording
    seconds: float = 0
    rate: int = 0  # 0 for features
    bandwidth: int = 0  # of its recording, in Hz
    columns: int = 0  # 0 for audio
    channels: int = 1
    kaldi_reads: bool = True  # whether Kaldi's programs can read the file as it is
    digest: str = ""  # of the utterance's values; empty if they are constant, as in silence
    recording_digest: str = ""  # of the whole recording's samples; empty if they are constant

    @property
    def needed_rate(self) -> int:
        """The lowest sample rate that would lose nothing of the utterance."""
        if self.bandwidth == self.rate // 2:
            return self.rate
        if self.bandwidth <= WIDEST_TELEPHONE_BAND:
            return min(TELEPHONE_RATE, self.rate)
        return min(2 * self.bandwidth, self.rate)


@dataclass
class Findings:
    """The findings of a whole corpus, by set and then by utterance."""

    by_set: dict[str, dict[str, Finding]]  # of the audio, or else the features, or else the vectors
    of_vectors: dict[str, dict[str, Finding]]

    def sample_rates(self) -> list[int]:
        """The sample rates that occur in the corpus, from the lowest up."""
        rates: set[int] = set()
        for findings in self.by_set.values():
            rates.update(finding.rate for finding in findings.values())
        return sorted(rates)


def read_findings(path: Path) -> dict[str, Finding]:
    return {key: Finding._make(fields) for key, fields in read_json(path).items()}


def write_findings(path: Path, findings: dict[str, Finding]) -> None:
    write_json(path, findings, indent=None)
