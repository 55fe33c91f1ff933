"""Kaldi's text tables: a key, then the rest of the line."""

from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from bagvox.errors import Problems
from bagvox.files import even_columns, lines_of, text_blocks, write_lines


class Table(dict[str, str]):
    """A table that remembers where each entry came from, for messages."""

    def __init__(self, entries: Mapping[str, str] | Iterable[tuple[str, str]] = (), origin: Path | str = "") -> None:
        super().__init__(entries)
        self.origin = origin
        self._listed: list[str] = []  # the key on each line of the file
        self._prefix = ""

    @cached_property
    def lines(self) -> dict[str, int]:
        """The first line of each key."""
        return {self._prefix + key: number for number, key in reversed(list(enumerate(self._listed, 1)))}

    def subset(self, keys: Container[str]) -> "Table":
        return self._with({key: value for key, value in self.items() if key in keys})

    def prefixed(self, before_keys: str, before_values: str) -> "Table":
        return self._with({before_keys + key: before_values + value for key, value in self.items()}, before_keys)

    def complain(self, problems: Problems, key: str, message: str) -> None:
        problems.add(self.origin, self.lines.get(key), message)

    def _with(self, entries: Mapping[str, str], prefix: str = "") -> "Table":
        table = Table(entries, self.origin)
        table._listed, table._prefix = self._listed, prefix + self._prefix
        if "lines" in vars(self):  # which may have been added to
            table.lines = {prefix + key: line for key, line in self.lines.items()}
        return table


def read_table(path: Path, problems: Problems, shape: str) -> Table:
    """Read a table whose lines look like `shape`, such as "utterance speaker".

    A shape that ends in "..." keeps the rest of the line as it is. A word in brackets may be left out. An absent
    file is an empty table.
    """
    table = Table(origin=path)
    open_ended, most = shape.endswith("..."), shape.count(" ")
    least, clashes = most - shape.count("["), []
    for block in text_blocks(path) if path.exists() else ():
        pairs = even_columns(block) if least == 1 else []
        if (
            len(pairs) == 2
            and len(new := dict(zip(*pairs, strict=True))) == len(pairs[0])
            and table.keys().isdisjoint(new)
        ):
            table.update(new)
            table._listed += pairs[0]
            continue
        for number, line in enumerate(map(str.strip, lines_of([block])), len(table._listed) + 1):
            key, *values = line.split(None, 1 if open_ended else -1) or [""]
            sound = bool(values) and "\0" not in line and (open_ended or least <= len(values) <= most)
            table._listed.append(key if sound else "")
            if line and not sound:
                problems.add(path, number, f"expected '{shape}', separated by spaces; found {line[:80]!r}")
            elif sound and table.setdefault(key, value := " ".join(values)) != value:
                clashes.append((number, key))
    for number, key in clashes:
        problems.add(path, number, f"{key} has another value on line {table.lines[key]}; keep one")
    return table


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write in Kaldi's order: sorted by the bytes of the key."""
    write_lines(path, (f"{key} {table[key]}" for key in sorted(table)))
