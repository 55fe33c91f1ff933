"""What a script in `local/` needs to describe a corpus. See docs/corpora.md."""

from bagvox.corpus.protocol import Corpus, Recording, Request, all_pairs, data_dir

__all__ = ["Corpus", "Recording", "Request", "all_pairs", "data_dir"]
