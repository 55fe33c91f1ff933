"""The check for audio that is in two sets of a corpus, which would make a result look too good."""

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np

from bagvox.corpus.findings import Finding, Findings
from bagvox.corpus.protocol import Corpus
from bagvox.errors import Problems
from bagvox.kaldi.datadir import DataDir, Segment


class _Span(NamedTuple):
    """The place of an utterance within the samples that have a certain digest."""

    utterance: str
    digest: str
    segment: Segment

    def overlaps(self, other: _Span) -> bool:
        return max(self.segment.start, other.segment.start) < min(self.segment.end, other.segment.end)


def check_shared_audio(corpus: Corpus, findings: Findings, problems: Problems) -> None:
    """Report audio that the background shares with any trial, and trials with the same audio on both sides."""
    trials = corpus.trials
    model_numbers = {model: number for number, model in enumerate(trials.models)}
    test_numbers = {test: number for number, test in enumerate(trials.tests)}

    def report_background(utterance: str, twin: str, set_name: str) -> None:
        message = f"{utterance} has the same audio as {twin} in {set_name}; take it out of the background"
        corpus.background.utt2spk.complain(problems, utterance, message)

    for utterance, enrolled in _same_audio(corpus, findings, "background", "enroll"):
        if corpus.enroll.utt2spk[enrolled] in model_numbers:
            report_background(utterance, enrolled, "enroll")
    for utterance, tested in _same_audio(corpus, findings, "background", "test"):
        if tested in test_numbers:
            report_background(utterance, tested, "test")

    leaking_keys = []  # numbered as by `Trials.keys`
    for enrolled, tested in _same_audio(corpus, findings, "enroll", "test"):
        model = corpus.enroll.utt2spk[enrolled]
        if model in model_numbers and tested in test_numbers:
            leaking_keys.append(model_numbers[model] * len(test_numbers) + test_numbers[tested])
    message = "{test} has the same audio as part of the enrolment of {model}; remove this trial or that recording"
    trials.complain(problems, np.flatnonzero(np.isin(trials.keys(), leaking_keys)), message)


def _same_audio(corpus: Corpus, findings: Findings, first_set: str, second_set: str) -> list[tuple[str, str]]:
    """Pair the utterances of two sets that have the same samples, or are overlapping parts of the same samples."""
    sets = corpus.sets()
    second_digests = set()
    for finding in findings.by_set[second_set].values():
        second_digests.add(finding.digest)
        second_digests.add(finding.recording_digest)
    second_digests.discard("")

    first_spans: dict[str, list[_Span]] = defaultdict(list)
    for span in _spans(sets[first_set], findings.by_set[first_set], second_digests):
        first_spans[span.digest].append(span)

    pairs = set()
    for second in _spans(sets[second_set], findings.by_set[second_set], first_spans):
        for first in first_spans[second.digest]:
            if first.overlaps(second):
                pairs.add((first.utterance, second.utterance))
    return sorted(pairs)


def _spans(data: DataDir, findings: dict[str, Finding], digests: Container[str]) -> Iterator[_Span]:
    """Yield each utterance as a whole, and as a part of its recording, wherever that has one of these digests."""
    for utterance, finding in findings.items():
        if finding.digest in digests:
            yield _Span(utterance, finding.digest, Segment(utterance))
        if finding.recording_digest in digests and finding.digest not in ("", finding.recording_digest):
            yield _Span(utterance, finding.recording_digest, data.segment(utterance))
