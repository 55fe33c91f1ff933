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


def existing_data_dir(directory: Path, problems: Problems, features: bool = False, vectors: bool = True) -> DataDir:
    """Read it for its audio, or for its `features`, and make its paths absolute."""
    data = read_data_dir(directory, problems, features, vectors)
    places = (directory, *directory.absolute().parents, Path.cwd())
    is_file = cache(lambda place, name: os.path.isfile(place / name))  # noqa: PTH113 - a word may be too long for a name
    for key, entry in data.wav.items():
        if (source := parse_source(entry)).path:
            name = split_offset(source.path)[0]
            data.wav[key] = replace(source, path=locate(name, directory) + source.path.removeprefix(name)).entry()
        elif not source.command.startswith("cd "):  # it runs where most of its relative paths lead to a file
            names = [name for name in possible_files(source.command) if not name.startswith("/")]
            counts = [sum(is_file(place, name) for name in names) for place in places]
            if any(counts):
                folder = shlex.quote(str(places[counts.index(max(counts))].absolute()))
                data.wav[key] = replace(source, command=f"cd {folder} && {source.command}").entry()
    for table in (data.feats, data.vad, data.vectors):
        make_absolute(table, directory)
    return data
