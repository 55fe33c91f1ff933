"""Kaldi's option syntax, read into dataclasses."""

import dataclasses
import functools
import math
import re
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from bagvox.errors import BagvoxError, suggestion
from bagvox.files import read_lines

Options = TypeVar("Options")

_type_hints = functools.cache(typing.get_type_hints)  # every step builds dozens of systems

BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
LINE = re.compile(
    r"""(?:--)?(?P<name>\w[\w.-]*)
        (?:(?:\s*=\s*|\s+(?=[^\s#]))(?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'|(?P<bare>[^#]*?)))?
        \s*(?:\#.*)?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Setting:
    text: str
    file: Path
    line: int

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file.name

    def as_path(self) -> Path:
        """A path in a file is relative to that file."""
        return (self.file.parent / Path(self.text).expanduser()).absolute()


def read_options(path: Path) -> dict[str, Setting]:
    """Lines of `--name=value` or `name=value`, keyed by the name with underscores. Nothing is executed."""
    options: dict[str, Setting] = {}
    for number, line in read_lines(path):
        if line.startswith("#"):
            continue
        if not (match := LINE.fullmatch(line)):
            raise BagvoxError(f"{path}:{number}: expected '--name=value'; found {line[:80]!r}")
        text = next((value for value in match.group("double", "single", "bare") if value is not None), "true")
        if match["name"] in ("sweep", "scores") and match["name"] in options:  # these add up, a line each
            text = f"{options[match['name']].text}\n{text}"
        options[match["name"].replace("-", "_")] = Setting(text, path, number)
    return options


def dashed(name: str) -> str:
    return name.replace("_", "-")


def convert(text: str, kind: Any) -> Any:
    """The value of a setting's text, or a ValueError that says what was expected."""
    if typing.get_origin(kind) is Literal:
        if text.lower() not in typing.get_args(kind):
            raise ValueError(f"one of {', '.join(typing.get_args(kind))}")
        return text.lower()
    if kind is bool:
        if text.lower() not in BOOLEANS:
            raise ValueError("true or false")
        return BOOLEANS[text.lower()]
    if kind == tuple[str, ...]:
        return tuple(text.replace(",", " ").split())
    if kind == tuple[float, ...]:
        return tuple(convert(word, float) for word in convert(text, tuple[str, ...]))
    try:
        value = kind(text)
    except ValueError:
        value = math.nan
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("a whole number" if kind is int else "a number, such as 0.5")
    return value


def build(cls: type[Options], settings: Mapping[str, Setting], label: str, **given: object) -> Options:
    """Make a dataclass from settings. `given` holds the fields that no file may set, nor may it set private ones."""
    kinds, fields = _type_hints(cls), dataclasses.fields(cls)  # type: ignore[arg-type]
    hints = {field.name: kinds[field.name] for field in fields if field.name not in given and field.name[0] != "_"}
    values = dict(given)
    for name, setting in settings.items():
        if name not in hints:
            hint = suggestion(dashed(name), map(dashed, hints))
            raise BagvoxError(f"{setting.where}: {label} has no option {dashed(name)}; {hint}")
        try:
            if hints[name] == Path | None:
                values[name] = setting.as_path() if setting.text else None
            else:
                values[name] = convert(setting.text, hints[name])
        except ValueError as error:
            raise BagvoxError(f"{setting.where}: {dashed(name)} must be {error}, not {setting.text!r}") from None
    for field in fields:
        if field.name not in values and field.default is dataclasses.MISSING:
            raise BagvoxError(f"{label} needs a value for {dashed(field.name)}")
    try:
        return cls(**values)
    except ValueError as error:
        blamed = [setting.where for name, setting in settings.items() if dashed(name) in str(error)]
        raise BagvoxError(": ".join([*blamed[-1:], label, str(error)])) from None


def format_options(options: Any) -> list[str]:
    """A dataclass as the lines of a conf file. Options that Kaldi lacks appear only where they are set."""

    def text(value: object) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)

    fields = (
        f for f in dataclasses.fields(options) if f.metadata.get("kaldi", True) or getattr(options, f.name) != f.default
    )
    return [f"--{dashed(field.name)}={text(getattr(options, field.name))}" for field in fields]
