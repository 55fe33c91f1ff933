"""The processor that kernels and networks are compiled for, and where that is kept. Numba's variables are heeded."""

import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from llvmlite import binding

from bagvox.files import digest, replacing

TOOLS = ("lanes.py", "panels.py", "calling.py", "compiling.py", "caching.py")  # every kernel's code depends on these
MARK_LENGTH = 16
KEPT_DAYS = 30  # after a file's last use


class Processor(NamedTuple):
    triple: str
    name: str
    features: str


@cache
def processor() -> Processor:
    """LLVM also calls a processor "generic" if it does not know its name. That one keeps its vector instructions."""
    chosen = os.environ.get("NUMBA_CPU_NAME")
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if chosen == "generic" else host_features())
    return Processor(binding.get_process_triple(), chosen or binding.get_host_cpu_name(), features)


def host_features() -> str:
    return str(binding.get_host_cpu_features().flatten())


def target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple, name, features = processor()
    placing = "static" if triple.startswith("x86") else "pic" if triple.startswith("p") else "default"
    return binding.Target.from_triple(triple).create_target_machine(name, features, 3, placing, jit=True)


def kept_code(name: str, inputs: object, make: Callable[[], bytes]) -> bytes:
    """From the cache, or else from `make`. A file starts with its digest, since damaged code would be run.

    Only its owner can read it, since it may be made from a private network.
    """
    if not (folder := cache_folder()):
        return make()
    path = folder / f"{name}.{_mark(repr(inputs).encode())}"
    with suppress(OSError), path.open("rb", buffering=0) as file:
        mark, code = file.read(MARK_LENGTH), file.read()
        if mark == _mark(code).encode():
            os.utime(path)  # so that it counts as used
            return code
    code = make()
    with suppress(OSError), replacing(path, 0o600) as new:
        new.writelines([_mark(code).encode(), code])
    return code


@cache
def cache_folder() -> Path | None:
    """The first that can be written to, or None if there is none. Each kind of processor has its own."""
    tools = [digest(Path(__file__).with_name(name)) for name in TOOLS]
    name = _mark(repr((processor(), tools, binding.llvm_version_info)).encode())
    for folder in (place / f"bagvox-{name}" for place in _places()):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                _tidy(folder)
                return folder
    return None


def _tidy(in_use: Path) -> None:
    """In this cache and those beside it, remove what has long been unused, and any network that others can read."""
    for folder in in_use.parent.glob("bagvox-" + "[0-9a-f]" * MARK_LENGTH):
        with suppress(OSError):
            for file in folder.iterdir():
                status = file.lstat()
                is_exposed = file.name.startswith("network.") and status.st_mode & 0o044
                if is_exposed or time.time() - status.st_mtime > KEPT_DAYS * 86400:
                    file.unlink()
            if folder != in_use:
                folder.rmdir()  # which fails unless it is empty


def _mark(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:MARK_LENGTH]


def _places() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
    yield Path(__file__).with_name("__pycache__")
    if (home := Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))).is_absolute():  # noqa: PTH111
        yield home / "numba"
    with suppress(OSError):  # what is kept there will be run, so nobody else may be able to write to it
        (private := Path(tempfile.gettempdir(), f"bagvox-{os.getuid()}")).mkdir(0o700, exist_ok=True)
        if (status := private.lstat()).st_uid == os.getuid() and not status.st_mode & 0o077:
            yield private
