"""A folder that already holds the Kaldi data directories `background`, `enroll` and `test`, and `trials`."""

from bagvox.corpus import Corpus, Request
from bagvox.corpus.existing import existing_data_dir
from bagvox.errors import BagvoxError
from bagvox.io.trials import read_trials


def prepare(request: Request) -> Corpus:
    root = request.directory
    if missing := [name for name in ("background", "enroll", "test", "trials") if not (root / name).exists()]:
        raise BagvoxError(f"{root} has no {', '.join(missing)}; see docs/corpora.md for what it needs")
    background, enroll, test = (
        existing_data_dir(root / name, request.problems) for name in ("background", "enroll", "test")
    )
    trials = read_trials(root / "trials", request.problems)
    return Corpus(f"The Kaldi data directories in '{root.name}'", background, enroll, test, trials)
