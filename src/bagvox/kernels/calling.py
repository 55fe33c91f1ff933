"""Calling kernels. Their machine code is loaded without numba, whose start-up takes longer than most steps' work.

So a kernel cannot make arrays or raise errors. It takes C-ordered arrays, numbers and tuples of those, and returns a
float or nothing.
"""

import ctypes
import functools
import inspect
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import binding

from bagvox.files import digest
from bagvox.kernels.caching import kept_code, target_machine

Function = TypeVar("Function", bound=Callable[..., Any])

ENTRY = "entry"  # the name of a kernel in its machine code
HELPERS: dict[Callable[..., Any], bool] = {}  # and whether each is compiled into its callers
_LOADING = threading.Lock()


def kernel(function: Function) -> Function:
    """Compile on first use for the types that it is given, and keep the code on disk if there is a place for it."""
    loaded: dict[tuple[Any, ...], Callable[..., int]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> float:
        words, result, error = list[Any](), ctypes.c_double(), ctypes.c_void_p()
        if (kinds := _flatten(arguments, words)) not in loaded:
            with _LOADING:
                loaded[kinds] = loaded.get(kinds) or _load(function, kinds, words)
        if loaded[kinds](ctypes.byref(result), ctypes.byref(error), *words) > 0:
            raise RuntimeError(f"the kernel {function.__name__} failed")
        return result.value

    return cast(Function, call)


def helper(function: Function) -> Function:
    """A function that kernels call."""
    HELPERS[function] = False
    return function


def inline(function: Function) -> Function:
    """A helper that is compiled into its callers."""
    HELPERS[function] = True
    return function


def _flatten(values: Sequence[Any], words: list[Any]) -> tuple[Any, ...]:
    """Add the values to `words` as numba's functions take them, and return their types."""
    kinds: list[Any] = []
    for value in values:
        if isinstance(value, np.ndarray):
            if not value.flags.c_contiguous:
                raise TypeError("kernels take arrays in C order")
            owners = 0, 0
            words += (*owners, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
            kinds.append(f"{value.dtype.char}{value.ndim}")
        elif isinstance(value, tuple):
            kinds.append(_flatten(value, words))
        else:
            words.append(float(value) if isinstance(value, float | np.floating) else int(value))
            kinds.append(type(words[-1]).__name__)
    return tuple(kinds)


def _load(function: Callable[..., Any], kinds: tuple[Any, ...], words: list[Any]) -> Callable[..., int]:
    def compiled() -> bytes:
        from bagvox.kernels.compiling import machine_code

        return machine_code(function, kinds)

    code = kept_code(f"kernel{function.__name__}", (digest(Path(inspect.getfile(function))), kinds), compiled)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    types = (ctypes.c_double if isinstance(word, float) else ctypes.c_int64 for word in words)
    entry = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, *types)(engine.get_function_address(ENTRY))
    vars(entry)["engine"] = engine  # which owns the code's memory
    return entry
