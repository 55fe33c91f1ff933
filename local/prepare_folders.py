"""One folder of audio for each speaker, with a subfolder for each session if those are known."""

from bagvox.corpus import Corpus, Request, data_dir, split_corpus
from bagvox.corpus.folders import folder_recordings


def prepare(request: Request) -> Corpus:
    root = request.directory
    found = folder_recordings(root, request.notes, skip=request.paths["background-dir"])
    recordings = [each for each in found if each.path.parent != root]
    if loose := len(found) - len(recordings):
        request.notes.append(f"Audio files outside any speaker's folder, which were passed over: {loose}.")
    sessions = {each.name: each.session for each in recordings}
    return split_corpus(request, f"The speakers' folders in '{root.name}'", data_dir(recordings), sessions)
