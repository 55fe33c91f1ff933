"""`bagvox init`: a working recipe from an installed package."""

import argparse
import shutil
import sys
from pathlib import Path

from bagvox.commands.parsing import AddParser, add_command
from bagvox.errors import BagvoxError
from bagvox.files import SHIPPED_RECIPE

PARTS = ("run.sh", "path.sh", "cmd.sh", "conf", "local", "steps", "utils", "docs")


def register(add_parser: AddParser) -> None:
    """Add this module's subcommand to the `bagvox` command."""
    parser = add_command(add_parser, init)
    parser.add_argument("directory", type=Path, help="a new or empty directory")


def init(arguments: argparse.Namespace) -> None:
    """Lay out the recipe's scripts, settings and manual in a directory, ready for ./run.sh."""
    target = arguments.directory
    taken = [name for name in PARTS if (target / name).exists() or (target / name).is_symlink()]
    if taken:
        raise BagvoxError(
            f"{target} already has {', '.join(taken)}; choose a new directory, such as {target / 'bagvox'}"
        )
    for path in _recipe_files():
        _copy(path, target / path.relative_to(SHIPPED_RECIPE))
    (target / "utils/python.path").write_text(f"{sys.executable}\n")
    print(f"The recipe is in {target}. Go there, and run ./run.sh for the demo, or ./run.sh --help.")


def _recipe_files() -> list[Path]:
    paths: list[Path] = []
    for name in PARTS:
        part = SHIPPED_RECIPE / name
        paths += [part, *part.rglob("*")]
    return [path for path in paths if path.is_file() and "__pycache__" not in path.parts]


def _copy(source: Path, target: Path) -> None:
    """Copy a file, and make the copy executable if it is a script."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    if source.read_bytes().startswith(b"#!"):
        target.chmod(target.stat().st_mode | 0o111)
