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

    def subset(self, keys: Container[str]) -> "Table":
        table = Table({key: value for key, value in self.items() if key in keys}, self.origin)
        table.lines = self.lines
        return table

    def prefixed(self, before_keys: str, before_values: str) -> "Table":
        table = Table({before_keys + key: before_values + value for key, value in self.items()}, self.origin)
        table.lines = {new: self.lines[old] for new, old in zip(table, self, strict=True) if old in self.lines}
        return table

    def complain(self, problems: Problems, key: str, message: str) -> None:
        problems.add(self.origin, self.lines.get(key), message)


def read_table(path: Path, problems: Problems, shape: str) -> Table:
    """Read a table whose lines look like `shape`, such as "utterance speaker".

    A shape that ends in "..." keeps the rest of the line as it is. A word in brackets may be left out. An absent
    file is an empty table.
    """
    table, first = Table(origin=path), 1
    if not path.exists():
        return table
    open_ended, most = shape.endswith("..."), shape.count(" ")
    least = most - shape.count("[")
    for block in text_blocks(path):
        if not (least == 1 and _take_plain_pairs(table, block, first)):
            for number, line in enumerate(map(str.strip, lines_of([block])), first):
                if not line:
                    continue
                key, *values = line.split(None, 1 if open_ended else -1)
                if not values or "\0" in line or not (open_ended or least <= len(values) <= most):
                    problems.add(path, number, f"expected '{shape}', separated by spaces; found {line[:80]!r}")
                    continue
                earlier = table.lines.setdefault(key, number)
                if table.setdefault(key, value := " ".join(values)) != value:
                    problems.add(path, number, f"{key} has another value on line {earlier}; keep one")
        first += block.count("\n")
    return table


def _take_plain_pairs(table: Table, block: str, first: int) -> bool:
    """Add a block of lines at once, if each is a new key and one word. Say whether it was."""
    if len(columns := even_columns(block)) != 2:
        return False
    new = dict(zip(*columns, strict=True))
    if len(new) < len(columns[0]) or not table.keys().isdisjoint(new):
        return False
    table.update(new)
    table.lines.update(zip(new, itertools.count(first)))
    return True


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write in Kaldi's order: sorted by the bytes of the key."""
    write_lines(path, (f"{key} {table[key]}" for key in sorted(table)))
