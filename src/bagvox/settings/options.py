"""Kaldi's option syntax, read into dataclasses."""

import dataclasses
import functools
import math
import re
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from bagvox.errors import BagvoxError, suggestion
from bagvox.files import read_lines

_type_hints = functools.cache(typing.get_type_hints)  # every step builds dozens of systems

BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
REPEATABLE = ("sweep", "scores")  # options whose values add up, a line each; otherwise the last value wins

# A name, then perhaps "=" or a space and a value, which may be quoted, and then perhaps a comment.
LINE = re.compile(
    r"""(?:--)?(?P<name>\w[\w.-]*)
        (?:(?:\s*=\s*|\s+(?=[^\s#]))(?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'|(?P<bare>[^#]*?)))?
        \s*(?:\#.*)?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Setting:
    """The text of an option's value, and where it was written."""

    text: str
    file: Path  # for the command line: the folder where it was typed, with the option in place of a file's name
    line: int  # 0 for the command line

    @property
    def where(self) -> str:
        """The place that a message about this setting names."""
        return f"{self.file}:{self.line}" if self.line else self.file.name

    def as_path(self) -> Path:
        """Read the text as a path. A path in a file is relative to that file."""
        return (self.file.parent / Path(self.text).expanduser()).absolute()


def read_options(path: Path) -> dict[str, Setting]:
    """Read lines of `--name=value` or `name=value`, keyed by the name with underscores. Nothing is executed."""
    options: dict[str, Setting] = {}
    for number, line in read_lines(path):
        if line.startswith("#"):
            continue
        match = LINE.fullmatch(line)
        if not match:
            raise BagvoxError(f"{path}:{number}: expected '--name=value'; found {line[:80]!r}")
        name = match["name"].replace("-", "_")
        text = _value_in(match)
        if name in REPEATABLE and name in options:
            text = f"{options[name].text}\n{text}"
        options[name] = Setting(text, path, number)
    return options


def _value_in(match: re.Match[str]) -> str:
    """Return the value of a `LINE`, however it was quoted. A name without a value means true."""
    for value in match.group("double", "single", "bare"):
        if value is not None:
            return value
    return "true"


def dashed(name: str) -> str:
    """Spell an option's name as users write it."""
    return name.replace("_", "-")


def convert(text: str, kind: Any) -> Any:
    """Convert a setting's text to the type `kind`, or raise a ValueError that says what was expected."""
    if typing.get_origin(kind) is Literal:
        choices = typing.get_args(kind)
        if text.lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return text.lower()
    if kind is bool:
        if text.lower() not in BOOLEANS:
            raise ValueError("true or false")
        return BOOLEANS[text.lower()]
    if kind == tuple[str, ...]:
        return tuple(split_list(text))
    if kind == tuple[float, ...]:
        return tuple(convert(word, float) for word in split_list(text))

    expected = "a whole number" if kind is int else "a number, such as 0.5"
    try:
        value = kind(text)
    except ValueError:
        raise ValueError(expected) from None
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(expected)
    return value


def split_list(text: str) -> list[str]:
    """Split a value at its commas and spaces."""
    return text.replace(",", " ").split()


def build[Options](cls: type[Options], settings: Mapping[str, Setting], label: str, **given: object) -> Options:
    """Make a dataclass from settings. Messages call it `label`.

    `given` holds the fields that no file may set. Nor may a file set private ones.
    """
    fields = dataclasses.fields(cls)  # type: ignore[arg-type]
    field_types = _type_hints(cls)  # type: ignore[arg-type]
    settable = [field.name for field in fields if field.name not in given and not field.name.startswith("_")]
    values = dict(given)
    for name, setting in settings.items():
        if name not in settable:
            hint = suggestion(dashed(name), map(dashed, settable))
            raise BagvoxError(f"{setting.where}: {label} has no option {dashed(name)}; {hint}")
        values[name] = _field_value(name, setting, field_types[name])
    for field in fields:
        if field.name not in values and field.default is dataclasses.MISSING:
            raise BagvoxError(f"{label} needs a value for {dashed(field.name)}")
    try:
        return cls(**values)
    except ValueError as error:
        # The dataclass has refused a value. Point to the last setting that its message names, if there is one.
        places = [setting.where for name, setting in settings.items() if dashed(name) in str(error)]
        prefix = f"{places[-1]}: " if places else ""
        raise BagvoxError(f"{prefix}{label}: {error}") from None


def _field_value(name: str, setting: Setting, kind: Any) -> Any:
    try:
        if kind == Path | None:
            return setting.as_path() if setting.text else None
        return convert(setting.text, kind)
    except ValueError as error:
        raise BagvoxError(f"{setting.where}: {dashed(name)} must be {error}, not {setting.text!r}") from None


def format_options(options: Any) -> list[str]:
    """Write a dataclass as the lines of a conf file. Options that Kaldi lacks appear only where they are set."""
    lines = []
    for field in dataclasses.fields(options):
        value = getattr(options, field.name)
        is_kaldis = field.metadata.get("kaldi", True)
        if is_kaldis or value != field.default:
            lines.append(f"--{dashed(field.name)}={_format_value(value)}")
    return lines


def _format_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value)
