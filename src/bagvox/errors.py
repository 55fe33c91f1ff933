"""Faults that the user can mend."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path

SHOWN_PER_FILE, NAMES_SHOWN = 20, 8


class BagvoxError(Exception):
    """Bad input or a failed job. Programs print the message and no traceback."""

    exit_status = 2


class StaleError(BagvoxError):
    """A step that was only asked to check found its output missing or out of date."""

    exit_status = 3


class Problems:
    """Collects faults in users' files, so that one run reports them all."""

    def __init__(self) -> None:
        self._shown: dict[str, list[str]] = defaultdict(list)
        self._counts: dict[str, int] = defaultdict(int)

    def __len__(self) -> int:
        return sum(self._counts.values())

    def add(self, file: Path | str, line: int | None, message: str) -> None:
        self._counts[str(file)] += 1
        if self._counts[str(file)] <= SHOWN_PER_FILE:
            self._shown[str(file)].append(f"{file}:{line}: {message}" if line else f"{file}: {message}")

    def add_unshown(self, file: Path | str, count: int) -> None:
        self._counts[str(file)] += count

    def raise_if_any(self, advice: str = "") -> None:
        lines = []
        for file, shown in self._shown.items():
            lines += shown
            if hidden := self._counts[file] - len(shown):
                lines.append(f"{file}: and {hidden} more")
        if lines:
            if len(self) > 1:
                lines.insert(0, f"{len(self)} problems")
            if advice:
                lines.append(advice)
            raise BagvoxError("\n  ".join(lines))


def require(condition: bool, message: str) -> None:
    """Check a setting's range. The reader of the settings adds the file's name to the message."""
    if not condition:
        raise ValueError(message)


def counted(what: str, names: Collection[object]) -> list[str]:
    """A note that counts these and names the first few, or no note if there are none."""
    shown = ", ".join(map(str, islice(names, NAMES_SHOWN))) + (", ..." if len(names) > NAMES_SHOWN else ".")
    return [f"{what} ({len(names)}): {shown}"] if names else []


def suggestion(name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    close = difflib.get_close_matches(name, names, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(names[:30])}{', ...' * (len(names) > 30)}"
