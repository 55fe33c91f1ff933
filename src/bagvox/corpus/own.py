"""A protocol for the user's own recordings: their `--trials`, or else a split."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bagvox.audio.folders import Recording
from bagvox.corpus.pairing import corpus_for_trials, labelled_by_people
from bagvox.corpus.protocol import Corpus, data_dir
from bagvox.corpus.request import Request
from bagvox.corpus.splitting import split_corpus


def own_corpus(request: Request, description: str, recordings: Sequence[Recording], ids: Mapping[str, str]) -> Corpus:
    """`ids` has the id of each speaker and each file, under the name that the user gave it."""
    data = data_dir(recordings)
    if not (trials := request.trials):
        return split_corpus(request, description, data, {each.name: each.session for each in recordings})
    corpus = labelled_by_people(corpus_for_trials(request, description, data, trials.renamed(ids, ids)))
    source = "Their labels are the list's own" if trials.targets is not None else "A target is a pair of one speaker"
    return replace(corpus, own_voices=True, notes=[f"The trials are those given with --trials. {source}."])
