"""Reading text, and writing files that appear whole or not at all."""

import hashlib
import io
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from bagvox.errors import BagvoxError

UNFINISHED = ".unfinished"  # the suffix of a file that is still being written
DESCRIPTORS = Path("/dev/fd")
_PACKAGE_PARENT = Path(__file__).parents[1]
# The folder that has run.sh: the root of a clone, or else a folder that the wheel installs beside the package.
SHIPPED_RECIPE = _PACKAGE_PARENT.parent if _PACKAGE_PARENT.name == "src" else _PACKAGE_PARENT / "bagvox_recipe"


def text_blocks(path: Path) -> Iterator[str]:
    """Read a file's text in blocks of whole lines."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            while block := file.read(2**16):
                yield block + file.readline()
    except UnicodeDecodeError:
        raise BagvoxError(f"{path}: not UTF-8 text; save it as UTF-8, which Excel calls CSV UTF-8") from None


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    """Split blocks of text into lines, which keep their line breaks."""
    return itertools.chain.from_iterable(map(io.StringIO, blocks))


def text_lines(path: Path) -> Iterator[str]:
    """Read a file's lines, which keep their line breaks."""
    return lines_of(text_blocks(path))


def even_columns(block: str) -> list[list[str]]:
    """Return the words of a block column by column if every line has equally many, and otherwise no columns.

    Splitting the whole block at once is far faster than splitting each line. A NUL stands in for each line break, and
    so shows whether the lines end where they should.
    """
    column_count = len(block[: block.find("\n")].split())
    if not column_count or "\0" in block:
        return []
    line_count = block.count("\n")
    step = column_count + 1
    words = block.replace("\n", " \0 ").split()
    if len(words) != step * line_count or words[column_count::step].count("\0") != line_count:
        return []
    return [words[column::step] for column in range(column_count)]


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number and the stripped text of each line of a file that is not blank."""
    for number, line in enumerate(map(str.strip, text_lines(path)), 1):
        if line:
            yield number, line


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Write beside `path`, and rename into place on success. A pipe or a device is written to as it is.

    A link keeps pointing to the new file. That has the permissions of the one that it replaces, within `mode`.
    """
    if path.is_dir():
        raise BagvoxError(f"{path} is a folder; name a file to write")
    descriptor = descriptor_named(path)
    if descriptor is not None:  # /dev/stdout may lead to a plain file, which opening it anew would empty
        with os.fdopen(os.dup(descriptor), "wb") as stream:
            yield stream
        return
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve() if path.is_symlink() else path
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{os.urandom(16).hex()}{UNFINISHED}")
    try:
        with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if target.exists():
                with suppress(OSError):  # not every file system has permissions
                    temporary.chmod(mode & target.stat().st_mode)
            yield file
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or f"cannot write ({error})", error.filename or path) from error
    finally:
        temporary.unlink(missing_ok=True)


def descriptor_named(path: Path) -> int | None:
    """Return the number of the open file that a path such as /dev/stdout or /dev/fd/3 stands for, if it is one."""
    while path.exists():
        if path.name.isdecimal() and path.parent.resolve() == DESCRIPTORS.resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def readable(name: object) -> str:
    """Return a file's name for a line of text. Control characters, and bytes that are not UTF-8, become escapes."""
    return re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], str(name))


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write a text file, with a line break after each of the lines."""
    with replacing(path) as file:
        rest = iter(lines)
        while block := list(itertools.islice(rest, 4096)):
            file.write("\n".join([*block, ""]).encode())


def write_json(path: Path, value: object, indent: int | None = 1) -> None:
    """Write a JSON file. Without an indent that is several times as fast."""
    write_lines(path, [json.dumps(value, indent=indent, allow_nan=False)])


def read_json(path: Path) -> Any:
    """Read a JSON file that bagvox wrote, and can write again if it is damaged."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise BagvoxError(f"{path}: damaged ({error}); remove it and run again") from None


def digest(path: Path) -> str:
    """Return the SHA-256 of a file's contents, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path | str) -> list[int]:
    """Return numbers that tell cheaply whether a file was changed or replaced, or none if there is no such file.

    `cp -p` and tar keep a file's size and modification time, but not its change time. Renaming its folder keeps all
    three, and then the inode tells two files apart.
    """
    try:
        status = os.stat(path)  # noqa: PTH116 - called for every file of a corpus, and three times as fast
    except OSError, ValueError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
