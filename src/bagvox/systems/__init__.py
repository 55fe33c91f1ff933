"""The kinds of system, one module each. docs/developing.md shows how to add one."""

import importlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from bagvox.fingerprints import KINDS, contents_of, fingerprint
from bagvox.systems.interface import Background, Cohort, Part, Scorer, Sensitivity, Speech, System

__all__ = [
    "Background",
    "Cohort",
    "Part",
    "Scorer",
    "Sensitivity",
    "Speech",
    "System",
    "find_kind",
    "kind_code",
    "own_kinds",
]

OUTSIDE = "bagvox_kind_"  # a module on Python's path whose name starts so is a kind too
NOT_KINDS = ("comparison", "interface", "maths", "normalisation", "stored")


@cache
def own_kinds() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.name not in NOT_KINDS]


def find_kind(kind: str) -> type[System] | None:
    module = f"{__name__}.{kind}" if kind in own_kinds() else OUTSIDE + kind
    return importlib.import_module(module).KIND if kind.isidentifier() and find_spec(module) else None


@cache
def kind_code(kind: str) -> str:
    """A digest of the code behind a kind: this folder, and for an outside kind also the user's own modules."""
    files = set(KINDS.glob("*.py"))
    if kind not in own_kinds():
        files.add(Path(inspect.getfile(importlib.import_module(OUTSIDE + kind))))
        files.update(_users_modules())
    return fingerprint(contents_of(files))


def _users_modules() -> Iterator[Path]:
    """The files of the loaded modules that belong neither to Python, nor to an installed library, nor to bagvox."""
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        file = vars(module).get("__file__") if inspect.ismodule(module) else None
        if not file or package in sys.stdlib_module_names or package == "bagvox":
            continue
        if package.startswith(("__", "_sysconfigdata")):  # the program itself, and Python's own
            continue
        if package.startswith(OUTSIDE) or not re.search(r"/(site|dist)-packages/", file):
            yield Path(file)
