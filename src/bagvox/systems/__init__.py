"""The kinds of system, one module each. docs/developing.md shows how to add one."""

import importlib
import pkgutil
from functools import cache
from importlib.util import find_spec

from bagvox.systems.interface import Background, Cohort, Part, Scorer, Sensitivity, Speech, System

__all__ = ["Background", "Cohort", "Part", "Scorer", "Sensitivity", "Speech", "System", "find_kind", "own_kinds"]

OUTSIDE = "bagvox_kind_"  # a module on Python's path whose name starts so is a kind too


@cache
def own_kinds() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.name != "interface"]


def find_kind(kind: str) -> type[System] | None:
    module = f"{__name__}.{kind}" if kind in own_kinds() else OUTSIDE + kind
    return importlib.import_module(module).KIND if kind.isidentifier() and find_spec(module) else None
