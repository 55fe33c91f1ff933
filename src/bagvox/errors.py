"""Faults that the user can mend."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path

SHOWN_PER_FILE = 20  # problems; the rest are only counted
NAMES_SHOWN = 8  # in a note
CHOICES_SHOWN = 30  # for a name that is like none of them


class BagvoxError(Exception):
    """Bad input or a failed job. Programs print the message and no traceback."""

    exit_status = 2


class AudioError(BagvoxError):
    """A fault in one recording. Others can still be used."""


class BagvoxWarning(UserWarning):
    """Something was done that the user may not have meant."""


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
        """Record a fault on a line of a file, or in the file as a whole if `line` is None."""
        self._counts[str(file)] += 1
        if self._counts[str(file)] <= SHOWN_PER_FILE:
            place = f"{file}:{line}" if line else file
            self._shown[str(file)].append(f"{place}: {message}")

    def add_unshown(self, file: Path | str, count: int) -> None:
        """Count more faults in a file that already has as many as are shown."""
        self._counts[str(file)] += count

    def raise_if_any(self, advice: str = "") -> None:
        """If there are faults, raise one error that lists them and ends with the advice."""
        lines = []
        for file, shown in self._shown.items():
            lines += shown
            hidden = self._counts[file] - len(shown)
            if hidden:
                lines.append(f"{file}: and {hidden} more")
        if not lines:
            return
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
    """Return a note that counts these names and gives the first few, or no note if there are none."""
    if not names:
        return []
    shown = ", ".join(map(str, islice(names, NAMES_SHOWN)))
    ending = ", ..." if len(names) > NAMES_SHOWN else "."
    return [f"{what} ({len(names)}): {shown}{ending}"]


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return advice for a name that is not known: the closest known one, or else the choices."""
    choices = sorted(known)
    close = difflib.get_close_matches(name, choices, n=1)
    if close:
        return f"did you mean {close[0]}?"
    ending = ", ..." if len(choices) > CHOICES_SHOWN else ""
    return f"choose from {', '.join(choices[:CHOICES_SHOWN])}{ending}"
