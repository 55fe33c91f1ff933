"""What every entry point shares: one BLAS thread, messages on stderr, and errors as one line."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from bagvox import __version__
from bagvox.errors import BagvoxError

ERROR_PREFIX = "ERROR: "
STOPPING = (signal.SIGINT, signal.SIGTERM)  # the signals that ask a program to stop
YOUNG_OBJECTS = 100_000  # between collections. At Python's 700, a program with long lists spends half its time in them


def say(message: str) -> None:
    """Tell the user something on stderr, which leaves stdout for results."""
    print(message, file=sys.stderr, flush=True)


def versions() -> dict[str, str]:
    """Return the versions of bagvox, of Python, and of the libraries that its figures depend on."""
    from importlib import metadata

    libraries = {name: metadata.version(name) for name in ("numpy", "scipy", "numba", "soundfile", "av", "onnxruntime")}
    return {"bagvox": __version__, "python": sys.version.split()[0], **libraries}


def cores() -> int:
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def shown(path: Path) -> str:
    """Write a path as the user would type it from the working directory."""
    path = path.absolute()
    with suppress(ValueError, FileNotFoundError):  # it lies elsewhere, or the working directory is gone
        path = path.relative_to(Path.cwd())
    return str(path)


@contextmanager
def program() -> Iterator[None]:
    """Wrap a program's body. Enter this before importing numpy, which reads the thread count once.

    Parallelism comes from jobs. A single thread in each also fixes the order of every sum.
    """
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    gc.set_threshold(YOUNG_OBJECTS, 50, 100)
    for number in STOPPING:
        signal.signal(number, _stop)
    try:
        yield
    except BagvoxError as error:
        _fail(str(error), error.exit_status)
    except MemoryError:
        _fail("there is not enough memory")
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os._exit(128 + signal.SIGPIPE)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}")
    except Exception as error:  # a fault of ours must not end in Python's status 1, which means "reject"
        sys.excepthook(type(error), error, error.__traceback__)
        _fail(repr(error))
    finally:
        gc.freeze()  # spares the last collection


@contextmanager
def guarded_exit() -> Iterator[None]:
    """End the process with the status that the body gives to `sys.exit`, and with that of an error in any other case.

    Status 1 means "reject". But libraries such as OpenBLAS call C's `exit(1)` when memory runs out, and no Python
    code runs after that. So C's `exit` is made to end with our status, and we end without it.
    """
    import ctypes

    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(BagvoxError.exit_status), None)
    try:
        yield
    except SystemExit as ending:
        os._exit(int(ending.code or 0))


def _fail(message: str, status: int = BagvoxError.exit_status) -> NoReturn:
    say(f"{ERROR_PREFIX}{message}")
    sys.exit(status)


def _stop(received: int, _: object) -> None:
    """Handle a signal by unwinding, and ignore any more of them.

    Ctrl-C reaches a process twice, once from its parent. The second must not cut the cleaning up short.
    """
    for number in STOPPING:
        signal.signal(number, lambda *_: None)
    sys.exit(128 + received)
