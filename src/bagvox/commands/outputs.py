"""The files that a subcommand writes, and keeping them apart from what it reads and prints."""

import sys
from collections.abc import Sequence
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.files import descriptor_named


def refuse_to_overwrite(inputs: Sequence[Path | None], option: str, outputs: Sequence[Path]) -> None:
    """Refuse an option's output that is one of the command's inputs, under any name."""
    for output in outputs:
        if output.is_file() and any(path and path.exists() and path.samefile(output) for path in inputs):
            raise BagvoxError(f"{option} would overwrite the input {output}; choose another name")


def plot_stem(path: Path | None) -> Path | None:
    """Return the stem of a plot's two files. The user may have named either file instead."""
    if path and path.suffix in (".png", ".pdf"):
        return path.with_suffix("")
    return path


def plot_files(path: Path | None) -> list[Path]:
    """Return the files that a plot's option would write."""
    if not path:
        return []
    stem = plot_stem(path)
    return [Path(f"{stem}.png"), Path(f"{stem}.pdf")]


def print_beside(output: Path | None, text: str) -> None:
    """Print text. If the output file is the standard output, use the standard error, so that the two do not mix."""
    stdout_is_taken = output is not None and descriptor_named(output) == sys.stdout.fileno()
    print(text, file=sys.stderr if stdout_is_taken else sys.stdout, flush=True)
