"""Settings, sweeps and outside scores as the command line gives them, each as lines of `name=value`.

Paths in them start at the folder where they were typed. A run remembers them, so a line that starts with "//" names
that folder for the lines after it.
"""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from bagvox.errors import BagvoxError
from bagvox.settings.options import Setting, dashed


class Form(NamedTuple):
    """What the lines of one option of the command line look like."""

    name_pattern: str  # a regular expression for the part before "="
    usage: str


FORMS = {
    "set": Form(r"\w[\w-]*\.[\w.-]+", "--section.option=value"),
    "sweep": Form(r"(\w[\w-]*:)?\w[\w-]*\.[\w.-]+", "--sweep [system:]section.option=value,value,..."),
    "scores": Form(r"\w[\w.+-]*", "--scores NAME=FILE, with a NAME of letters, digits and . + - _"),
}


def read_given(option: str, text: str, base: Path | None = None) -> dict[str, Setting]:
    """Read the lines of an option in `FORMS`, keyed by their names. The names of settings get underscores.

    Paths start at `base`, or else at the current folder, until a line names another.
    """
    folder = base or Path.cwd()
    given: dict[str, Setting] = {}
    for line in text.split("\n"):
        if not line:
            continue
        if line.startswith("//"):
            folder = Path(line[1:])
            continue
        name, equals, value = line.partition("=")
        form = FORMS[option]
        if not equals or not re.fullmatch(form.name_pattern, name):
            raise BagvoxError(f"expected {form.usage}; found {line!r}")
        as_typed = f"--{dashed(name)}" if option == "set" else f"--{option} {name}"
        if option != "scores":
            name = name.replace("-", "_")
        if option == "sweep" and name in given:  # two sweeps of one setting are one
            value = f"{given[name].text},{value}"
        given[name] = Setting(value, folder / as_typed, 0)
    return given


def write_given(given: Mapping[str, Setting]) -> str:
    """Write lines for `read_given`, each after a line that names its folder."""
    return "\n".join(f"/{setting.file.parent}\n{name}={setting.text}" for name, setting in given.items())


def outside_scores(text: str, systems: Collection[str]) -> dict[str, Path]:
    """Return the files that --scores names. Each must exist, and have a name that none of the systems has."""
    files = {name: setting.as_path() for name, setting in read_given("scores", text).items()}
    for name, path in files.items():
        if name in systems:
            raise BagvoxError(f"--scores: {name} is the name of one of the recipe's systems; choose another")
        if not path.is_file():
            raise BagvoxError(
                f"--scores {name}: there is no file {path}; to drop what a run remembers, give --scores ''"
            )
    return files
