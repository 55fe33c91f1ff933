"""Answering for many audio files: side by side, in order, and going on after one that cannot be used."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bagvox.audio.folders import audio_below
from bagvox.commands.outputs import print_beside
from bagvox.errors import AudioError, BagvoxError
from bagvox.files import readable
from bagvox.program import ERROR_PREFIX, say
from bagvox.recipe.jobs.progress import above_bar, progress
from bagvox.threads import side_by_side


class AudioFile(NamedTuple):
    path: str  # as it was given, or as it was found in a folder that was
    below: Path  # its path within that folder, or else its name


def audio_files(arguments: Sequence[str]) -> list[AudioFile]:
    """List the given files, and in place of each folder the audio below it, which is told by its suffix."""
    files = []
    for argument in arguments:
        given = Path(argument)
        if not argument or not given.is_dir():  # to Path, an empty name is the working directory
            files.append(AudioFile(argument, Path(given.name or "_")))
            continue
        found = audio_below(given)
        if not found:
            raise no_audio_in(given)
        files += [AudioFile(str(path), path.relative_to(given)) for path in found]
    return files


def no_audio_in(folder: Path) -> BagvoxError:
    return BagvoxError(f"{folder} holds no audio: no file below it has a suffix such as .wav, .flac or .mp3")


class Batch:
    """One command's work on its files, and what it prints meanwhile."""

    def __init__(self, command: str, threads: int, as_json: bool, beside: Path | None = None) -> None:
        """`beside` is a file that the command writes, which may be the standard output."""
        self.as_json = as_json
        self.exit_status = 0  # that of an error, once any file has failed
        self._command = command
        self._threads = threads
        self._beside = beside

    def results[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item], name: Callable[[Item], str] = str
    ) -> Iterator[tuple[Item, Result]]:
        """Yield each item with its result. A fault in its audio is printed instead, and any other error is raised."""

        def attempt(item: Item) -> Result | AudioError:
            try:
                return work(item)
            except AudioError as error:
                return AudioError(str(error))  # the error itself holds the samples, in its traceback

        finished = 0
        with progress(self._command, len(items), "file", lambda: finished) as update:
            for item, result in zip(items, side_by_side(attempt, items, self._threads), strict=True):
                if isinstance(result, AudioError):
                    self._report(name(item), result)
                else:
                    yield item, result
                finished += 1
                update()

    def print(self, text: str) -> None:
        """Print an answer at once."""
        with above_bar():
            print_beside(self._beside, text)

    def say(self, message: str) -> None:
        """Tell the user something on stderr."""
        with above_bar():
            say(message)

    def _report(self, audio: str, error: AudioError) -> None:
        self.exit_status = error.exit_status
        if self.as_json:
            self.print(json.dumps({"audio": audio, "error": str(error)}))
        else:
            self.say(f"{ERROR_PREFIX}{readable(error)}")
