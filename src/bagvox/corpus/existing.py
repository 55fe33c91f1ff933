"""Taking over a data directory that someone else made."""

from dataclasses import replace
from pathlib import Path

from bagvox.errors import Problems
from bagvox.io.archive import entry_file
from bagvox.io.datadir import DataDir, read_data_dir
from bagvox.io.sources import parse_source


def existing_data_dir(directory: Path, problems: Problems, features: bool = False) -> DataDir:
    """Read it for its audio, or for its `features`, and make its paths absolute."""
    data = read_data_dir(directory, problems, features)
    for key, entry in data.wav.items():
        if (source := parse_source(entry)).path:
            data.wav[key] = replace(source, path=_locate(source.path, directory)).entry()
    for table in (data.feats, data.vad):
        for key, entry in table.items():
            if not entry.endswith("|"):
                table[key] = _locate(file := entry_file(entry), directory) + entry[len(file) :]
    return data


def _locate(name: str, directory: Path) -> str:
    """Kaldi's relative paths start at the recipe's directory, which lies above its data directories.

    So the folders from the data directory upwards are tried, and then the working directory.
    """
    if Path(name).is_absolute():
        return name
    return str(
        next(
            (base / name for base in (directory, *directory.parents) if (base / name).exists()),
            Path(name).absolute(),
        )
    )
