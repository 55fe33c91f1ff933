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
    add_command(add_parser, init).add_argument("directory", type=Path, help="a new or empty directory")


def init(arguments: argparse.Namespace) -> None:
    """Lay out the recipe's scripts, settings and manual in a directory, ready for ./run.sh."""
    source, target = SHIPPED_RECIPE, arguments.directory
    if taken := [name for name in PARTS if (target / name).exists() or (target / name).is_symlink()]:
        raise BagvoxError(
            f"{target} already has {', '.join(taken)}; choose a new directory, such as {target / 'bagvox'}"
        )
    files = (path for name in PARTS for path in (source / name, *(source / name).rglob("*")) if path.is_file())
    for path in (path for path in files if "__pycache__" not in path.parts):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
        if path.read_bytes().startswith(b"#!"):
            copy.chmod(copy.stat().st_mode | 0o111)
    (target / "utils/python.path").write_text(f"{sys.executable}\n")
    print(f"The recipe is in {target}. Go there, and run ./run.sh for the demo, or ./run.sh --help.")
