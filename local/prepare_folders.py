"""One folder of audio for each speaker, with a subfolder for each session if those are known."""

from bagvox.audio.folders import folder_recordings
from bagvox.corpus import Corpus, Request
from bagvox.corpus.user_corpus import user_corpus
from bagvox.errors import counted


def prepare(request: Request) -> Corpus:
    root = request.directory
    by_path = {}  # by the path below the root
    loose_files = []
    for recording in folder_recordings(root, request.notes, skip=request.background_dir):
        if recording.path.parent == root:
            loose_files.append(recording.path.name)
        else:
            by_path[recording.path.relative_to(root)] = recording
    request.notes += counted("Audio files outside any speaker's folder, passed over", loose_files)

    utterance_ids = {path.as_posix(): recording.name for path, recording in by_path.items()}
    speaker_ids = {path.parts[0]: recording.speaker for path, recording in by_path.items()}
    description = f"The speakers' folders in '{root.name}'"
    return user_corpus(request, description, list(by_path.values()), utterance_ids | speaker_ids)
