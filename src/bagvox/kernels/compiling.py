"""From a kernel's Python to machine code, through numba. This is imported only when something has to be compiled."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba.core import types
from numba.extending import register_jitable

from bagvox.kernels.caching import target_machine
from bagvox.kernels.helpers import HELPERS, Helper
from bagvox.kernels.instructions import define_lanes

OPTIONS = {"error_model": "numpy", "_nrt": False}  # the second leaves out numba's memory manager

_registered: set[Helper] = set()


def machine_code(function: Callable[..., Any], signature: tuple[Any, ...], entry: str) -> bytes:
    """Return an object file in which the function, compiled for a `calling.Signature`, has the name `entry`.

    NUMBA_DISABLE_JIT is passed over, since it is for debugging the user's own functions. With the kernels as plain
    Python, a run would take days.
    """
    was_disabled = numba.config.DISABLE_JIT
    numba.config.DISABLE_JIT = False
    try:
        define_lanes()
        _register_new_helpers()
        return _compile(function, signature, entry)
    finally:
        numba.config.DISABLE_JIT = was_disabled


def _register_new_helpers() -> None:
    """Tell numba of the helpers in the modules that were imported since the last kernel was compiled."""
    for helper in HELPERS - _registered:
        register_jitable(forceinline=helper.is_inline, **OPTIONS)(helper.function)
        _registered.add(helper)


def _compile(function: Callable[..., Any], signature: tuple[Any, ...], entry: str) -> bytes:
    argument_types = tuple(_numba_type(signature))
    compiled = numba.njit(argument_types, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    module = binding.parse_assembly(compiled.inspect_llvm(argument_types))
    module.get_function(compiled.overloads[argument_types].fndesc.mangled_name).name = entry
    # Without numba to supply one of its own functions, LLVM would end the process that loads the code.
    needed = [symbol.name for symbol in module.functions if symbol.is_declaration]
    assert not any(name.startswith(("NRT", "numba", "Py")) for name in needed), f"{function.__name__} needs {needed}"
    return bytes(target_machine().emit_object(module))


def _numba_type(kind: Any) -> Any:
    """Translate a `calling.Signature`, or one of its items."""
    if kind is int:
        return types.int64
    if kind is float:
        return types.float64
    if isinstance(kind, str):
        return types.Array(dtype=numba.from_dtype(np.dtype(kind[0])), ndim=int(kind[1:]), layout="C")
    tuple_class, *items = kind
    return numba.types.BaseTuple.from_types([_numba_type(item) for item in items], tuple_class)
