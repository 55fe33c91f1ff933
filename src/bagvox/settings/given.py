"""Settings, sweeps and outside scores as the command line gives them, each as lines of `name=value`.

Paths in them start at the folder where they were typed. A run remembers them, so a line that starts with "//" names
that folder for the lines after it.
"""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.settings.options import Setting, dashed

FORMS = {
    "set": (r"\w[\w-]*\.[\w.-]+", "--section.option=value"),
    "sweep": (r"(\w[\w-]*:)?\w[\w-]*\.[\w.-]+", "--sweep [system:]section.option=value,value,..."),
    "scores": (r"\w[\w.+-]*", "--scores NAME=FILE, with a NAME of letters, digits and . + - _"),
}


def read_given(option: str, text: str, base: Path | None = None) -> dict[str, Setting]:
    """By their names. Those of settings have underscores."""
    found, base = dict[str, Setting](), base or Path.cwd()
    for line in filter(None, text.split("\n")):
        name, equals, value = line.partition("=")
        if line.startswith("//"):
            base = Path(line[1:])
        elif not equals or not re.fullmatch(FORMS[option][0], name):
            raise BagvoxError(f"expected {FORMS[option][1]}; found {line!r}")
        else:
            where = f"--{dashed(name)}" if option == "set" else f"--{option} {name}"
            name = name if option == "scores" else name.replace("-", "_")
            if option == "sweep" and name in found:
                value = f"{found[name].text},{value}"
            found[name] = Setting(value, base / where, 0)
    return found


def write_given(given: Mapping[str, Setting]) -> str:
    return "\n".join(f"/{setting.file.parent}\n{name}={setting.text}" for name, setting in given.items())


def outside_scores(text: str, systems: Collection[str]) -> dict[str, Path]:
    """The files that --scores names."""
    files = {name: setting.as_path() for name, setting in read_given("scores", text).items()}
    for name, path in files.items():
        if name in systems:
            raise BagvoxError(f"--scores: {name} is the name of one of the recipe's systems; choose another")
        if not path.is_file():
            raise BagvoxError(
                f"--scores {name}: there is no file {path}; to drop what a run remembers, give --scores ''"
            )
    return files
