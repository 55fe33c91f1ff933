"""Leaving named utterances or speakers out of a corpus whose own lists cannot be edited."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.corpus.protocol import Corpus
from bagvox.errors import Problems
from bagvox.files import read_lines


@dataclass(frozen=True)
class ListOptions:
    exclude: Path | None = None


def exclude(corpus: Corpus, path: Path, problems: Problems) -> Corpus:
    """Drop each utterance whose own id, or whose recording's, speaker's or person's, starts a line of the file."""
    lines = {line.split()[0]: number for number, line in read_lines(path) if not line.startswith("#")}
    sets, matched = dict[str, Any](), set()
    for part, data in corpus.sets().items():
        hits = {u: lines.keys() & {u, data.segment(u).recording, s, data.person(u)} for u, s in data.utt2spk.items()}
        matched |= set().union(*hits.values(), data.faulty)
        sets[part] = data.subset(utterance for utterance, names in hits.items() if not names)
    for name in sorted(lines.keys() - matched):
        problems.add(path, lines[name], f"{name} is not in the corpus; correct it, or remove this line")
    trials = corpus.trials
    lost_models = list(set(corpus.enroll.utt2spk.values()) - set(sets["enroll"].utt2spk.values()))
    lost_tests = list(corpus.test.utt2spk.keys() - sets["test"].utt2spk.keys())
    lost = np.isin(trials.models, lost_models)[trials.model_index]
    lost |= np.isin(trials.tests, lost_tests)[trials.test_index]
    utterances = sum(len(data.utt2spk) - len(sets[part].utt2spk) for part, data in corpus.sets().items())
    note = f"{utterances} utterances and {lost.sum()} trials were left out, as '{path.name}' asks."
    return replace(corpus, **sets, trials=trials.subset(~lost), notes=[*corpus.notes, note])
