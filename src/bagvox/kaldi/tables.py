"""Kaldi's text tables: a key, then the rest of the line."""

import itertools
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from bagvox.errors import Problems
from bagvox.files import even_columns, lines_of, text_blocks, write_lines


class Table(dict[str, str]):
    """A table that remembers where each entry came from, for messages."""

    def __init__(self, entries: Mapping[str, str] | Iterable[tuple[str, str]] = (), origin: Path | str = "") -> None:
        super().__init__(entries)
        self.origin = origin
        self.lines: dict[str, int] = {}  # the first line of each key

    def subset(self, keys: Container[str]) -> Table:
        """Make a copy with only these keys."""
        table = Table({key: value for key, value in self.items() if key in keys}, self.origin)
        table.lines = self.lines
        return table

    def prefixed(self, before_keys: str, before_values: str) -> Table:
        """Make a copy with one prefix before every key, and another before every value."""
        table = Table({before_keys + key: before_values + value for key, value in self.items()}, self.origin)
        table.lines = {new: self.lines[old] for new, old in zip(table, self, strict=True) if old in self.lines}
        return table

    def complain(self, problems: Problems, key: str, message: str) -> None:
        """Report a fault at the file and line that a key came from."""
        problems.add(self.origin, self.lines.get(key), message)


def read_table(path: Path, problems: Problems, shape: str) -> Table:
    """Read a table whose lines look like `shape`, such as "utterance speaker".

    A shape that ends in "..." keeps the rest of the line as it is. A word in brackets may be left out. An absent
    file is an empty table.
    """
    table = Table(origin=path)
    if not path.exists():
        return table
    allows_pairs = _least_values(shape) == 1
    first_line = 1
    for block in text_blocks(path):
        if not (allows_pairs and _add_plain_pairs(table, block, first_line)):
            _add_line_by_line(table, block, first_line, shape, problems)
        first_line += block.count("\n")
    return table


def _least_values(shape: str) -> int:
    """Count the words that must follow the key."""
    return shape.count(" ") - shape.count("[")


def _add_plain_pairs(table: Table, block: str, first_line: int) -> bool:
    """Add a block of lines at once, if each is a new key and one word. Say whether it was."""
    columns = even_columns(block)
    if len(columns) != 2:
        return False
    keys, values = columns
    entries = dict(zip(keys, values, strict=True))
    if len(entries) < len(keys) or not table.keys().isdisjoint(entries):
        return False
    table.update(entries)
    table.lines.update(zip(entries, itertools.count(first_line)))
    return True


def _add_line_by_line(table: Table, block: str, first_line: int, shape: str, problems: Problems) -> None:
    """Add the lines of a block that have the right shape, and report the others."""
    open_ended = shape.endswith("...")
    max_splits = 1 if open_ended else -1
    least = _least_values(shape)
    most = shape.count(" ")
    for number, line in enumerate(map(str.strip, lines_of([block])), first_line):
        if not line:
            continue
        key, *words = line.split(None, max_splits)
        if not words or "\0" in line or not (open_ended or least <= len(words) <= most):
            problems.add(table.origin, number, f"expected '{shape}', separated by spaces; found {line[:80]!r}")
            continue
        value = " ".join(words)
        earlier_line = table.lines.setdefault(key, number)
        if table.setdefault(key, value) != value:
            problems.add(table.origin, number, f"{key} has another value on line {earlier_line}; keep one")


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write a table in Kaldi's order: sorted by the bytes of the key."""
    write_lines(path, (f"{key} {table[key]}" for key in sorted(table)))
