"""The kinds of system, one module each. docs/developing.md shows how to add one."""

import pkgutil
from functools import cache

from bagvox.errors import BagvoxError
from bagvox.features.frames import Speech
from bagvox.fingerprints import KINDS, contents_of, fingerprint
from bagvox.plugins import find_module, users_files
from bagvox.systems.interface import Background, Cohort, Part, Scorer, Sensitivity, System, Traits

__all__ = [
    "Background",
    "Cohort",
    "Part",
    "Scorer",
    "Sensitivity",
    "Speech",
    "System",
    "Traits",
    "find_kind",
    "kind_code",
    "own_kinds",
]

OUTSIDE = "bagvox_kind_"  # a module on Python's path whose name starts so is a kind too
NOT_KINDS = ("comparison", "enrolment", "interface", "normalisation", "stored")


@cache
def own_kinds() -> list[str]:
    """The names of the kinds in this folder."""
    return [module.name for module in pkgutil.iter_modules(__path__) if module.name not in NOT_KINDS]


def find_kind(kind: str) -> type[System] | None:
    if not kind.isidentifier():
        return None
    module = find_module(f"{__name__}.{kind}" if kind in own_kinds() else OUTSIDE + kind)
    if module and not hasattr(module, "KIND"):
        raise BagvoxError(f"{module.__file__} must end with a line 'KIND = ' that names its System class")
    return module.KIND if module else None


@cache
def kind_code(kind: str) -> str:
    """A digest of the code behind a kind: this folder, and for an outside kind also the user's own modules."""
    files = set(KINDS.glob("*.py"))
    if kind not in own_kinds():
        files |= users_files()
    return fingerprint(contents_of(files))
