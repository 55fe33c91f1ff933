"""What a script in `local/` needs to describe a corpus. See docs/corpora.md."""

from bagvox.corpus.protocol import Corpus, Recording, all_pairs, data_dir
from bagvox.corpus.request import Request
from bagvox.corpus.splitting import split_corpus

__all__ = ["Corpus", "Recording", "Request", "all_pairs", "data_dir", "split_corpus"]
