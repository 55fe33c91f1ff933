"""A user's own code: kinds of system and kinds of feature, each in a module that is found by its name."""

import importlib
import inspect
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

PLUGIN_PREFIX = "bagvox_"


def find_module(name: str) -> ModuleType | None:
    """Import the module, if there is one of that name."""
    if not all(word.isidentifier() for word in name.split(".")) or not find_spec(name):
        return None
    return importlib.import_module(name)


def users_files() -> set[Path]:
    """The files of the loaded plugins, and of any other module that is not Python's, bagvox's or a library's."""
    files = set()
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        file = vars(module).get("__file__") if inspect.ismodule(module) else None
        is_pythons = package in sys.stdlib_module_names or package.startswith(("__", "_sysconfigdata"))
        if not file or is_pythons or package == "bagvox":
            continue
        if package.startswith(PLUGIN_PREFIX) or not re.search(r"/(site|dist)-packages/", file):
            files.add(Path(file))
    return files
