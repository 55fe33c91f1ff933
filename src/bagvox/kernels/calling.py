"""Calling kernels. Their machine code is loaded without numba, whose start-up takes longer than most steps' work.

So a kernel cannot make arrays or raise errors. It takes C-ordered arrays, numbers, and plain or named tuples of those,
and returns a float or nothing.
"""

import ctypes
import functools
import inspect
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np
from llvmlite import binding

from bagvox.files import digest
from bagvox.kernels.caching import kept_code, target_machine

# The type of a tuple of arguments: its class, followed by the type of each item. A number's type is `int` or `float`,
# and an array's is NumPy's letter for its items with its number of axes, such as "f2".
Signature = tuple[Any, ...]

ENTRY = "entry"  # the name of a kernel in its machine code
_LOADING = threading.Lock()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function on first use for the types that it is given, and keep the code on disk if there is a place."""
    entries: dict[Signature, Callable[..., int]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> float:
        words: list[int | float] = []
        signature = _flatten(arguments, words)
        if signature not in entries:
            with _LOADING:
                if signature not in entries:  # another thread may have loaded it meanwhile
                    entries[signature] = _load(function, signature, words)
        result = ctypes.c_double()
        error = ctypes.c_void_p()
        status = entries[signature](ctypes.byref(result), ctypes.byref(error), *words)
        if status > 0:
            raise RuntimeError(f"the kernel {function.__name__} failed")
        return result.value

    return cast(Function, call)


def _flatten(values: tuple[Any, ...], words: list[int | float]) -> Signature:
    """Add the values to `words`, the machine words that numba's functions take, and return their types."""
    signature: list[Any] = [type(values)]
    for value in values:
        if isinstance(value, np.ndarray):
            if not value.flags.c_contiguous:
                raise TypeError("kernels take arrays in C order")
            # The two zeros stand for the owners of the memory, which only numba's memory manager needs.
            words += (0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
            signature.append(f"{value.dtype.char}{value.ndim}")
        elif isinstance(value, tuple):
            signature.append(_flatten(value, words))
        elif isinstance(value, float | np.floating):
            words.append(float(value))
            signature.append(float)
        else:
            words.append(int(value))
            signature.append(int)
    return tuple(signature)


def _load(function: Callable[..., Any], signature: Signature, words: list[int | float]) -> Callable[..., int]:
    """Load a kernel's machine code as a C function, which takes places for the result and an error, then the words."""

    def compile_kernel() -> bytes:
        from bagvox.kernels.compiling import machine_code  # which loads numba

        return machine_code(function, signature, ENTRY)

    source_digest = digest(Path(inspect.getfile(function)))
    code = kept_code(f"kernel{function.__name__}", (source_digest, signature), compile_kernel)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()

    word_types = [ctypes.c_double if isinstance(word, float) else ctypes.c_int64 for word in words]
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, *word_types)
    entry = prototype(engine.get_function_address(ENTRY))
    vars(entry)["engine"] = engine  # the engine owns the code's memory, so it must live as long
    return entry
