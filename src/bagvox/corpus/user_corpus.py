"""A protocol for the user's own recordings: their `--trials`, or else a split."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bagvox.audio.folders import Recording
from bagvox.corpus.pairing import corpus_for_trials, labelled_by_people
from bagvox.corpus.protocol import Corpus, data_dir
from bagvox.corpus.request import Request
from bagvox.corpus.splitting import split_corpus


def user_corpus(request: Request, description: str, recordings: Sequence[Recording], ids: Mapping[str, str]) -> Corpus:
    """Fit the recordings to the list that was given with `--trials`. Without one, split them.

    `ids` has the id of each speaker and each file, under the name that the user gave it.
    """
    data = data_dir(recordings)
    trials = request.trials
    if not trials:
        sessions = {recording.name: recording.session for recording in recordings}
        return split_corpus(request, description, data, sessions)
    corpus = corpus_for_trials(request, description, data, trials.renamed(ids, ids))
    labels = "A target is a pair of one speaker" if trials.targets is None else "Their labels are the list's own"
    note = f"The trials are those given with --trials. {labels}."
    return replace(labelled_by_people(corpus), own_voices=True, notes=[note])
