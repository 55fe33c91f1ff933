"""The processor that kernels and networks are compiled for, and the cache that keeps their code.

Numba's variables NUMBA_CPU_NAME, NUMBA_CPU_FEATURES and NUMBA_CACHE_DIR are heeded.
"""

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

# A kernel's machine code depends on its own file and on these. A change to one of them starts a new cache.
TOOLS = ("caching.py", "calling.py", "compiling.py", "helpers.py", "instructions.py", "lanes.py", "panels.py")
DIGEST_LENGTH = 16  # hexadecimal digits
KEPT_DAYS = 30  # after a file's last use
SECONDS_PER_DAY = 86400


class Processor(NamedTuple):
    """A processor as LLVM describes it."""

    triple: str  # the architecture, the vendor and the operating system
    name: str
    features: str  # such as "+avx2,-avx512f"


@cache
def processor() -> Processor:
    """Return the processor to compile for: this machine's, unless the environment names another.

    A user who asks for "generic" gets no special instructions. LLVM also calls a processor "generic" if it does not
    know its name, but that one keeps its vector instructions.
    """
    chosen_name = os.environ.get("NUMBA_CPU_NAME")
    default_features = "" if chosen_name == "generic" else host_features()
    features = os.environ.get("NUMBA_CPU_FEATURES", default_features)
    return Processor(binding.get_process_triple(), chosen_name or binding.get_host_cpu_name(), features)


def host_features() -> str:
    """Return the instruction sets that this machine has and lacks."""
    return str(binding.get_host_cpu_features().flatten())


def target_machine() -> Any:
    """Return LLVM's code generator for the processor."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple, name, features = processor()
    if triple.startswith("x86"):
        relocation = "static"
    elif triple.startswith("p"):  # PowerPC
        relocation = "pic"
    else:
        relocation = "default"
    return binding.Target.from_triple(triple).create_target_machine(name, features, opt=3, reloc=relocation, jit=True)


def kept_code(name: str, inputs: object, make: Callable[[], bytes]) -> bytes:
    """Return the code that the cache holds for this name and the `repr` of these inputs, or else make and keep it.

    A file starts with its digest, since damaged code would be run. Only its owner can read it, since it may be made
    from a private network.
    """
    folder = cache_folder()
    if not folder:
        return make()
    path = folder / f"{name}.{_short_digest(repr(inputs).encode())}"
    with suppress(OSError), path.open("rb", buffering=0) as file:
        stored_digest = file.read(DIGEST_LENGTH)
        code = file.read()
        if stored_digest == _short_digest(code).encode():
            os.utime(path)  # so that it counts as used
            return code
    code = make()
    with suppress(OSError), replacing(path, 0o600) as new_file:
        new_file.writelines([_short_digest(code).encode(), code])
    return code


@cache
def cache_folder() -> Path | None:
    """Return the first cache that can be written to, or None if there is none. Each kind of processor has its own."""
    tool_digests = [digest(Path(__file__).with_name(tool)) for tool in TOOLS]
    key = _short_digest(repr((processor(), tool_digests, binding.llvm_version_info)).encode())
    for parent in _cache_parents():
        folder = parent / f"bagvox-{key}"
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                _tidy(folder)
                return folder
    return None


def _cache_parents() -> Iterator[Path]:
    """Yield the folders in which a cache may be made, the best first."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if chosen:
        yield Path(chosen)

    yield Path(__file__).with_name("__pycache__")

    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    if user_cache.is_absolute():
        yield user_cache / "numba"

    with suppress(OSError):
        temporary = Path(tempfile.gettempdir(), f"bagvox-{os.getuid()}")
        temporary.mkdir(0o700, exist_ok=True)
        status = temporary.lstat()
        # What is kept there will be run, so nobody else may be able to write to it.
        if status.st_uid == os.getuid() and not status.st_mode & 0o077:
            yield temporary


def _tidy(in_use: Path) -> None:
    """In this cache and those beside it, remove what has long been unused, and any network that others can read."""
    for folder in in_use.parent.glob("bagvox-" + "[0-9a-f]" * DIGEST_LENGTH):
        with suppress(OSError):
            for file in folder.iterdir():
                status = file.lstat()
                is_exposed = file.name.startswith("network.") and status.st_mode & 0o044
                is_stale = time.time() - status.st_mtime > KEPT_DAYS * SECONDS_PER_DAY
                if is_exposed or is_stale:
                    file.unlink()
            if folder != in_use:
                folder.rmdir()  # which fails unless it is empty


def _short_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]
