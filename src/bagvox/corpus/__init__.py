"""What a script in `local/` needs to describe a corpus. See docs/corpora.md."""

from bagvox.audio.folders import Recording
from bagvox.corpus.protocol import Corpus, all_pairs, data_dir
from bagvox.corpus.request import Request
from bagvox.corpus.splitting import split_corpus
from bagvox.trials.reading import read_trials
from bagvox.trials.trial_list import Trials, make_trials

__all__ = [
    "Corpus",
    "Recording",
    "Request",
    "Trials",
    "all_pairs",
    "data_dir",
    "make_trials",
    "read_trials",
    "split_corpus",
]
