"""Taking over a data directory that someone else made."""

from dataclasses import replace
from pathlib import Path

from bagvox.errors import Problems
from bagvox.io.datadir import DataDir, read_data_dir
from bagvox.io.sources import parse_source
from bagvox.kaldi.archive import locate, make_absolute


def existing_data_dir(directory: Path, problems: Problems, features: bool = False, vectors: bool = True) -> DataDir:
    """Read it for its audio, or for its `features`, and make its paths absolute."""
    data = read_data_dir(directory, problems, features, vectors)
    for key, entry in data.wav.items():
        if (source := parse_source(entry)).path:
            data.wav[key] = replace(source, path=locate(source.path, directory)).entry()
    for table in (data.feats, data.vad, data.vectors):
        make_absolute(table, directory)
    return data
