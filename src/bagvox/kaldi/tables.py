"""Kaldi's text tables: a key, then the rest of the line."""

from collections.abc import Container, Mapping
from pathlib import Path

from bagvox.errors import Problems
from bagvox.files import read_lines, write_lines


class Table(dict[str, str]):
    """A table that remembers where each entry came from, for messages."""

    def __init__(self, entries: Mapping[str, str] | None = None, origin: Path | str = "") -> None:
        super().__init__(entries or {})
        self.origin = origin
        self.lines: dict[str, int] = {}

    def subset(self, keys: Container[str]) -> "Table":
        table = Table({key: value for key, value in self.items() if key in keys}, self.origin)
        table.lines = self.lines
        return table

    def prefixed(self, before_keys: str, before_values: str) -> "Table":
        table = Table({before_keys + key: before_values + value for key, value in self.items()}, self.origin)
        table.lines = {before_keys + key: line for key, line in self.lines.items()}
        return table

    def complain(self, problems: Problems, key: str, message: str) -> None:
        problems.add(self.origin, self.lines.get(key), message)


def read_table(path: Path, problems: Problems, shape: str) -> Table:
    """Read a table whose lines look like `shape`, such as "utterance speaker".

    A shape that ends in "..." keeps the rest of the line as it is. A word in brackets may be left out. An absent
    file is an empty table.
    """
    table = Table(origin=path)
    open_ended, most = shape.endswith("..."), shape.count(" ")
    least = most - shape.count("[")
    for number, line in read_lines(path) if path.exists() else ():
        key, *values = line.split(None, 1 if open_ended else -1)
        value = " ".join(values)
        if not values or "\0" in line or not (open_ended or least <= len(values) <= most):
            problems.add(path, number, f"expected '{shape}', separated by spaces; found {line[:80]!r}")
        elif table.setdefault(key, value) != value:
            problems.add(path, number, f"{key} has another value on line {table.lines[key]}; keep one")
        else:
            table.lines.setdefault(key, number)
    return table


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write in Kaldi's order: sorted by the bytes of the key."""
    write_lines(path, (f"{key} {table[key]}" for key in sorted(table)))
