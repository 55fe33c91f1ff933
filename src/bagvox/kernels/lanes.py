"""Sixteen float32 lanes as one value in compiled kernels.

LLVM maps them onto whatever vector unit the processor has. No lane's arithmetic sees another's, so a
result does not depend on what shares its vector. This rests on numba's internals, which is why pyproject.toml
bounds numba's version.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from bagvox.arrays import Floats
from bagvox.kernels.caching import CPU_FEATURES, cache_folder

LANES = 16
WIDE_REGISTERS = "+avx512f" in CPU_FEATURES  # whether one register holds all the lanes

Lanes = Any  # exists only inside kernels
Function = TypeVar("Function", bound=Callable[..., Any])

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk if there is a place for it."""
    folder, users = cache_folder(), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder or "")  # which numba reads as it wraps the function
    try:
        return cast(Function, numba.njit(cache=bool(folder), error_model="numpy")(function))
    finally:
        numba.config.CACHE_DIR = users


def inline(function: Function) -> Function:
    """A helper for kernels, compiled into its callers."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def aligned(shape: tuple[int, ...]) -> Floats:
    """Float32 zeros that start on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + LANES, np.float32)
    start = -spare.ctypes.data % (4 * LANES) // 4
    return spare[start : start + size].reshape(shape)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _operation(count: int, emit: Callable[..., Any]) -> Any:
    """An operation on `count` vectors; `emit(builder, *operands)` writes its instructions."""

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return emit(builder, *operands)

    typed = (_lanes(*[_lanes] * count), generate)
    by_count: dict[int, Callable[..., Any]] = {
        1: lambda context, a: typed,
        2: lambda context, a, b: typed,
        3: lambda context, a, b, c: typed,
        4: lambda context, a, b, c, d: typed,
    }
    return intrinsic(by_count[count])


def _call(builder: Any, name: str, *operands: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(operands))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), operands)


def _where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _power_of_two(builder: Any, exponent: Any) -> Any:
    biased = builder.add(builder.fptosi(exponent, _INTS), ir.Constant(_INTS, [127] * LANES))
    return builder.bitcast(builder.shl(biased, ir.Constant(_INTS, [23] * LANES)), _FLOATS)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


def _is_flat(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _load(typing_context: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=4)

    return (_lanes(array, types.intp), generate) if _is_flat(array) else None


def _store(typing_context: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=4)

    return (types.void(array, types.intp, _lanes), generate) if _is_flat(array) else None


def _prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(_pointer(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, *[ir.IntType(32)] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        builder.call(function, [pointer, *map(ir.IntType(32), (0, 3, 1))])  # to read, to keep, as data

    return (types.void(array, types.intp), generate) if _is_flat(array) else None


def _splat(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(_FLOATS, None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.Constant(_INTS, None))

    return _lanes(types.float32), generate


def _overload(symbol: Callable[..., Any], instruction: str) -> None:
    operation = _operation(2, lambda builder, a, b: getattr(builder, instruction)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if a == b == _lanes else None)


_overload(operator.add, "fadd")
_overload(operator.sub, "fsub")
_overload(operator.mul, "fmul")

load = intrinsic(_load)  # load(array, offset), the offset counting floats from the array's start
store = intrinsic(_store)  # store(array, offset, lanes)
prefetch = intrinsic(_prefetch)  # prefetch(array, offset): a hint, harmless beyond the end
splat = intrinsic(_splat)  # splat(number): the number in every lane
fma = _operation(3, lambda builder, a, b, c: _call(builder, "fmuladd", a, b, c))  # a * b + c
where_less = _operation(4, _where_less)  # where_less(a, b, then, otherwise)
minimum = _operation(2, lambda builder, a, b: _where_less(builder, a, b, a, b))
maximum = _operation(2, lambda builder, a, b: _where_less(builder, b, a, a, b))
_round = _operation(1, lambda builder, a: _call(builder, "rint", a))
_exp2 = _operation(1, _power_of_two)


@inline
def exp(x: Lanes) -> Lanes:
    """e^x for x <= 0, to float32 accuracy. Results stop at e^-60, clear of the slow subnormal numbers."""
    x = maximum(x, splat(-60.0))
    doublings = _round(x * splat(1 / math.log(2)))
    rest = fma(doublings, splat(-math.log(2)), x)
    series = fma(rest, splat(1 / 720), splat(1 / 120))
    series = fma(rest, fma(rest, series, splat(1 / 24)), splat(1 / 6))
    series = fma(rest, fma(rest, series, splat(1 / 2)), splat(1.0))
    return fma(rest, series, splat(1.0)) * _exp2(doublings)
