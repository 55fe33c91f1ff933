"""One folder of audio for each speaker, with a subfolder for each session if those are known."""

from bagvox.audio.folders import folder_recordings
from bagvox.corpus import Corpus, Request
from bagvox.corpus.own import own_corpus
from bagvox.errors import counted


def prepare(request: Request) -> Corpus:
    root = request.directory
    found = folder_recordings(root, request.notes, skip=request.background_dir)
    loose = [each.path.name for each in found if each.path.parent == root]
    request.notes += counted("Audio files outside any speaker's folder, passed over", loose)
    files = {each.path.relative_to(root): each for each in found if each.path.parent != root}
    ids = {path.as_posix(): each.name for path, each in files.items()}
    ids |= {path.parts[0]: each.speaker for path, each in files.items()}
    return own_corpus(request, f"The speakers' folders in '{root.name}'", list(files.values()), ids)
