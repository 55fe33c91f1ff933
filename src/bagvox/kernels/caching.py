"""Where compiled kernels are kept."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
from llvmlite import binding
from numba.core.codegen import get_host_cpu_features

CPU_FEATURES: str = get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES


@cache
def cache_folder() -> Path | None:
    """The first that can be written to, or None if there is none.

    Each kind of processor has its own. In a shared one, two that compile at the same time pick the same file name, and
    one of them later loads the other's code. Numba watches only a kernel's own file, so lanes.py counts here too.
    """
    processor = f"{numba.config.CPU_NAME or binding.get_host_cpu_name()} {CPU_FEATURES}".encode()
    name = hashlib.sha256(processor + Path(__file__).with_name("lanes.py").read_bytes()).hexdigest()[:16]
    for folder in (place / f"bagvox-{name}" for place in _places()):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def _places() -> Iterator[Path]:
    yield from [Path(numba.config.CACHE_DIR)] if numba.config.CACHE_DIR else []
    yield Path(__file__).with_name("__pycache__")
    if (home := Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))).is_absolute():  # noqa: PTH111
        yield home / "numba"
    with suppress(OSError):  # what is kept there will be run, so nobody else may be able to write to it
        (private := Path(tempfile.gettempdir(), f"bagvox-{os.getuid()}")).mkdir(0o700, exist_ok=True)
        if (status := private.lstat()).st_uid == os.getuid() and not status.st_mode & 0o077:
            yield private
