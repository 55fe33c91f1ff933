"""Writing one task's utterances into archives: made from their audio, or copied from archives that hold them."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bagvox.features.frames import Frames
from bagvox.files import replacing, write_json
from bagvox.kaldi import archive
from bagvox.recipe.storage.archivers import Archiver
from bagvox.recipe.storage.utterances import Segmented, Supplied


class Filed(NamedTuple):
    """Where one utterance lies in a directory's archives."""

    number: int  # of the archives
    spans: Mapping[str, Sequence[int]]  # for each list: its first byte, and the one after its last
    frames: int
    speech_frames: int


class Earlier(NamedTuple):
    """An utterance that has been made before, and need only be copied."""

    directory: Path
    filed: Filed


@dataclass(frozen=True)
class Portion:
    """One front end's part of a task."""

    index: Path  # of each utterance's `Filed`. It is written last
    staging: Path
    archiver: Archiver
    earlier: Mapping[str, Earlier]


class _Writer:
    """The open archives of one portion."""

    def __init__(self, portion: Portion, number: int, stack: ExitStack) -> None:
        self.portion = portion
        self.archiver = portion.archiver
        self.index: dict[str, Filed] = {}
        self._number = number
        self._files = {}
        for list_name in self.archiver.stems:
            path = self.archiver.archive_path(portion.staging, list_name, number)
            self._files[list_name] = stack.enter_context(replacing(path))

    def add(self, name: str, frames: Frames) -> None:
        spans = {}
        for list_name, array in self.archiver.arrays(frames).items():
            file = self._files[list_name]
            start = self.archiver.append(file, name, array)
            spans[list_name] = (start, file.tell())
        self.index[name] = Filed(self._number, spans, len(frames.voiced), int(np.count_nonzero(frames.voiced)))

    def copy(self, name: str) -> None:
        directory, filed = self.portion.earlier[name]
        spans = {}
        for list_name, (start, end) in filed.spans.items():
            with self.archiver.archive_path(directory, list_name, filed.number).open("rb", buffering=0) as source:
                source.seek(start)
                record = source.read(end - start)
            file = self._files[list_name]
            new_start = archive.append_record(file, name, record)
            spans[list_name] = (new_start, file.tell())
        self.index[name] = filed._replace(number=self._number, spans=spans)


def fill_archives(_: Path, number: int, portions: Sequence[Portion], sources: Sequence[Segmented | Supplied]) -> None:
    """Each source is read once for all the front ends, and not at all if all of them can copy its utterances."""
    with ExitStack() as stack:
        writers = [_Writer(portion, number, stack) for portion in portions]
        for source in sources:
            making = []
            for writer in writers:
                if all(name in writer.portion.earlier for name in source.names):
                    for name in source.names:
                        writer.copy(name)
                else:
                    making.append(writer)
            if making:
                for name, analyses in source.analyse([writer.archiver for writer in making]):
                    for writer, frames in zip(making, analyses, strict=True):
                        writer.add(name, frames)
    for writer in writers:
        write_json(writer.portion.index, writer.index, indent=None)
