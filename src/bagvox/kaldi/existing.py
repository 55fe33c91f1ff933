"""Taking over a data directory that someone else made."""

import os
import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path

from bagvox.audio.pipes import possible_files
from bagvox.audio.sources import parse_source, split_offset
from bagvox.errors import Problems
from bagvox.kaldi.archive import locate, make_absolute
from bagvox.kaldi.datadir import DataDir, read_data_dir
from bagvox.kaldi.tables import Table, read_table


def existing_data_dir(directory: Path, problems: Problems, features: bool = False, vectors: bool = True) -> DataDir:
    """Read a directory for its audio, or for its `features`, and make its paths absolute."""
    data = read_data_dir(directory, problems, features, vectors)
    _make_audio_absolute(data.wav, directory)
    for table in (data.feats, data.vad, data.vectors):
        make_absolute(table, directory)
    return data


def existing_recordings(directory: Path) -> Table:
    """Read just a directory's wav.scp, and make its paths absolute."""
    problems = Problems()
    wav = read_table(directory / "wav.scp", problems, "recording audio...")
    if not wav:
        problems.add(directory / "wav.scp", None, "missing or empty; it needs a line 'recording audio' for each")
    problems.raise_if_any()
    _make_audio_absolute(wav, directory)
    return wav


def _make_audio_absolute(wav: Table, directory: Path) -> None:
    """Give files absolute paths, and make each command run where most of its relative paths lead to a file."""
    folders = (directory, *directory.absolute().parents, Path.cwd())

    @cache
    def has_file(folder: Path, name: str) -> bool:
        return os.path.isfile(folder / name)  # noqa: PTH113 - a word may be too long for a name

    def best_folder(command: str) -> Path | None:
        names = [name for name in possible_files(command) if not name.startswith("/")]
        counts = []
        for folder in folders:
            counts.append(sum(has_file(folder, name) for name in names))
        return folders[counts.index(max(counts))] if any(counts) else None

    for recording, entry in wav.items():
        source = parse_source(entry)
        if source.path:
            name, _ = split_offset(source.path)
            path = locate(name, directory) + source.path.removeprefix(name)
            wav[recording] = replace(source, path=path).entry()
        elif not source.command.startswith("cd "):
            folder = best_folder(source.command)
            if folder:
                command = f"cd {shlex.quote(str(folder.absolute()))} && {source.command}"
                wav[recording] = replace(source, command=command).entry()
