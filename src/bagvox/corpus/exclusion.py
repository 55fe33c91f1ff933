"""Leaving named utterances or speakers out of a corpus whose own lists cannot be edited."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bagvox.corpus.protocol import Corpus
from bagvox.errors import Problems
from bagvox.files import read_lines
from bagvox.kaldi.datadir import DataDir


@dataclass(frozen=True)
class ListOptions:
    """The section `lists` of the settings, which applies to every corpus."""

    exclude: Path | None = None


def exclude(corpus: Corpus, path: Path, problems: Problems) -> Corpus:
    """Drop each utterance whose own id, or whose recording's, speaker's or person's, starts a line of the file.

    Trials go too, if their model or their test has gone.
    """
    line_numbers = {line.split()[0]: number for number, line in read_lines(path) if not line.startswith("#")}
    unmatched = set(line_numbers)
    sets = {}
    for set_name, data in corpus.sets().items():
        unmatched.difference_update(data.faulty)
        kept = []
        for utterance in data.utt2spk:
            listed_ids = line_numbers.keys() & _ids_of(data, utterance)
            if listed_ids:
                unmatched -= listed_ids
            else:
                kept.append(utterance)
        sets[set_name] = data.subset(kept)
    for name in sorted(unmatched):
        problems.add(path, line_numbers[name], f"{name} is not in the corpus; correct it, or remove this line")
    reduced = replace(corpus, background=sets["background"], enroll=sets["enroll"], test=sets["test"])

    trials = corpus.trials
    lost_models = set(corpus.enroll.utt2spk.values()) - set(reduced.enroll.utt2spk.values())
    lost_tests = corpus.test.utt2spk.keys() - reduced.test.utt2spk.keys()
    is_lost = np.isin(trials.models, list(lost_models))[trials.model_index]
    is_lost |= np.isin(trials.tests, list(lost_tests))[trials.test_index]

    lost_utterances = corpus.utterance_count() - reduced.utterance_count()
    note = f"{lost_utterances} utterances and {is_lost.sum()} trials were left out, as '{path.name}' asks."
    return replace(reduced, trials=trials.subset(~is_lost), notes=[*corpus.notes, note])


def _ids_of(data: DataDir, utterance: str) -> set[str]:
    """All the ids by which an utterance can be left out."""
    return {utterance, data.segment(utterance).recording, data.utt2spk[utterance], data.person(utterance)}
