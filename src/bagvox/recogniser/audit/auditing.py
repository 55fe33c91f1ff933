"""`bagvox audit`: hearing every file of a user's folders of speakers, and saying what is wrong with them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bagvox.audio.folders import audio_below
from bagvox.errors import AudioError, BagvoxError, counted
from bagvox.recogniser.audit.findings import Audit, Crowded, LabelledFile, Unusable, examine
from bagvox.recogniser.model import Model, PathLike
from bagvox.recogniser.voiceprint import enough
from bagvox.threads import side_by_side

MOST_FILES = 20_000  # the scores of all their pairs take 1.6 GB
LEAST_FOLDERS = 4  # to know how alike strangers are
FEW_FOLDERS = f"With fewer than {LEAST_FOLDERS} folders, two folders of one person may go unnoticed."
SINGLE_FILES = "No folder has two usable files, so the labels cannot be checked."


def audit(model: Model, voices: PathLike) -> Audit:
    """Check a folder that holds a folder of audio for each speaker. Nothing in it is changed."""
    auditor = Auditor(model, voices)
    for _ in auditor.hear():
        pass
    return auditor.findings()


class Auditor:
    """An audit in steps, so that a command can show its progress."""

    def __init__(self, model: Model, voices: PathLike) -> None:
        self._model = model
        self._root = Path(voices)
        self._notes: list[str] = []
        self.paths = _speakers_files(self._root, self._notes)
        self.heard: list[LabelledFile | Crowded | Unusable] = []

    def hear(self, threads: int | None = None) -> Iterator[None]:
        """Hear all the files, and yield after each."""
        for outcome in side_by_side(self._hear_file, self.paths, threads):
            self.heard.append(outcome)
            yield

    def findings(self) -> Audit:
        found = examine(self._model, [outcome for outcome in self.heard if isinstance(outcome, LabelledFile)])
        notes = list(self._notes)
        if found.files == found.folders:
            notes.append(SINGLE_FILES)
        elif found.folders < LEAST_FOLDERS:
            notes.append(FEW_FOLDERS)
        return replace(
            found,
            files=len(self.paths),
            folders=len(set(map(self._folder_of, self.paths))),
            several_talkers=[outcome for outcome in self.heard if isinstance(outcome, Crowded)],
            unusable=[outcome for outcome in self.heard if isinstance(outcome, Unusable)],
            notes=notes,
        )

    def _hear_file(self, path: Path) -> LabelledFile | Crowded | Unusable:
        try:
            conversation = self._model.conversation(path)
            if conversation.is_shared:
                return Crowded(str(path), len(conversation.talkers))
            voiceprint = enough(conversation.whole.voiceprint, path)
            return LabelledFile(str(path), self._folder_of(path), voiceprint, conversation.whole.outline)
        except AudioError as error:
            return Unusable(str(path), str(error))

    def _folder_of(self, path: Path) -> str:
        return path.relative_to(self._root).parts[0]


def _speakers_files(root: Path, notes: list[str]) -> list[Path]:
    if not root.is_dir():
        raise BagvoxError(f"{root} is not a directory; it should hold a folder of audio for each speaker")
    audio = audio_below(root, notes)
    loose = [path.name for path in audio if path.parent == root]
    notes += counted("Files outside any speaker's folder, passed over", loose)
    paths = [path for path in audio if path.parent != root]
    if not paths:
        raise BagvoxError(f"{root} has no folders with audio in them; it should hold one for each speaker")
    if len(paths) > MOST_FILES:
        raise BagvoxError(f"{root} has {len(paths)} audio files, and at most {MOST_FILES} can be audited at once")
    return paths
