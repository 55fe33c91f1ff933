"""From a kernel's Python to machine code, through numba.

The vector type rests on numba's internals, which is why pyproject.toml bounds numba's version.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

from bagvox.kernels import lanes
from bagvox.kernels.caching import target_machine
from bagvox.kernels.calling import ENTRY, HELPERS
from bagvox.kernels.lanes import LANES

OPTIONS = {"error_model": "numpy", "_nrt": False}  # the second leaves out numba's memory manager
FLOATS, INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)

_registered: set[Callable[..., Any]] = set()


def machine_code(function: Callable[..., Any], kinds: tuple[Any, ...]) -> bytes:
    """An object file, for arguments of the types that `calling` names.

    NUMBA_DISABLE_JIT is for debugging the user's own functions. As plain Python, a run would take days.
    """
    disabled = numba.config.DISABLE_JIT
    numba.config.DISABLE_JIT = False
    try:
        return _compile(function, kinds)
    finally:
        numba.config.DISABLE_JIT = disabled


def _compile(function: Callable[..., Any], kinds: tuple[Any, ...]) -> bytes:
    for helper in HELPERS.keys() - _registered:
        register_jitable(forceinline=HELPERS[helper], **OPTIONS)(helper)
        _registered.add(helper)
    signature = tuple(map(_type, kinds))
    compiled = numba.njit(signature, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    module = binding.parse_assembly(compiled.inspect_llvm(signature))
    module.get_function(compiled.overloads[signature].fndesc.mangled_name).name = ENTRY
    # Without numba to supply one of its own functions, LLVM would end the process that loads the code.
    needed = [each.name for each in module.functions if each.is_declaration]
    assert not any(name.startswith(("NRT", "numba", "Py")) for name in needed), f"{function.__name__} needs {needed}"
    return bytes(target_machine().emit_object(module))


def _type(kind: Any) -> Any:
    if isinstance(kind, tuple):
        return numba.types.Tuple(list(map(_type, kind)))
    if kind in ("int", "float"):
        return types.int64 if kind == "int" else types.float64
    return types.Array(numba.from_dtype(np.dtype(kind[0])), int(kind[1:]), "C")


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


VECTOR = _LanesType()
FLAT = object()  # as an operand: a float32 array of any shape, which becomes a pointer to its start
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def _define(function: Callable[..., Any], result: Any, operands: list[Any], emit: Callable[..., Any]) -> None:
    """Give a function its meaning in kernels. `emit(builder, *operands)` writes its instructions."""
    patterns = [{FLAT: types.Array, VECTOR: VECTOR}.get(kind, types.Number) for kind in operands]

    def typed(*given: Any) -> Any:
        pairs = zip(given, operands, strict=True)
        fits = (
            getattr(own, "dtype", None) == types.float32 and own.layout == "C"
            if kind is FLAT
            else (own == VECTOR) == (kind == VECTOR)
            for own, kind in pairs
        )
        return result if all(fits) else None

    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cast = (
            context.make_array(own)(context, builder, value).data
            if kind is FLAT
            else context.cast(builder, value, own, kind)
            for value, own, kind in zip(values, signature.args, operands, strict=True)
        )
        emitted = emit(builder, *cast)
        return context.get_dummy_value() if result == types.none else emitted

    typers: list[Callable[..., Any]] = [  # numba reads their signatures
        lambda a: typed(a),
        lambda a, b: typed(a, b),
        lambda a, b, c: typed(a, b, c),
        lambda a, b, c, d: typed(a, b, c, d),
    ]
    type_callable(function)(lambda context: typers[len(operands) - 1])
    lower_builtin(function, *patterns)(lowered)


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), operands)


def _place(builder: Any, start: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(start, [offset]), FLOATS.as_pointer())


def _transpose(builder: Any, source: Any, step: Any, target: Any) -> None:
    """Four perfect shuffles of the 256 values."""
    rows = [builder.load(_place(builder, source, builder.mul(step, step.type(n))), align=4) for n in range(LANES)]
    halves = [ir.Constant(INTS, [start + n // 2 + n % 2 * LANES for n in range(LANES)]) for start in (0, LANES // 2)]
    for _ in range(4):
        rows = [
            builder.shuffle_vector(rows[n], rows[n + LANES // 2], half) for n in range(LANES // 2) for half in halves
        ]
    for n, row in enumerate(rows):
        builder.store(row, _place(builder, target, step.type(n * LANES)), align=4)


def _prefetch(builder: Any, start: Any, offset: Any) -> None:
    pointer = builder.bitcast(builder.gep(start, [offset]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, *[ir.IntType(32)] * 3])
    function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
    builder.call(function, [pointer, *map(ir.IntType(32), (0, 3, 1))])  # to read, to keep, as data


def _splat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.Constant(FLOATS, None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(INTS, None))


def _where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _highest(builder: Any, a: Any) -> Any:
    for distance in (8, 4, 2, 1):
        other = builder.shuffle_vector(a, a, ir.Constant(INTS, [lane ^ distance for lane in range(LANES)]))
        a = _where_less(builder, other, a, a, other)
    return builder.extract_element(a, ir.IntType(32)(0))


def _power_of_two(builder: Any, whole: Any) -> Any:
    biased = builder.add(builder.fptosi(whole, INTS), ir.Constant(INTS, [127] * LANES))
    return builder.bitcast(builder.shl(biased, ir.Constant(INTS, [23] * LANES)), FLOATS)


_define(operator.add, VECTOR, [VECTOR] * 2, lambda builder, a, b: builder.fadd(a, b))
_define(operator.sub, VECTOR, [VECTOR] * 2, lambda builder, a, b: builder.fsub(a, b))
_define(operator.mul, VECTOR, [VECTOR] * 2, lambda builder, a, b: builder.fmul(a, b))
_define(lanes.load, VECTOR, [FLAT, types.intp], lambda builder, *at: builder.load(_place(builder, *at), align=4))
_define(
    lanes.store,
    types.none,
    [FLAT, types.intp, VECTOR],
    lambda builder, start, offset, value: builder.store(value, _place(builder, start, offset), align=4),
)
_define(lanes.transpose, types.none, [FLAT, types.intp, FLAT], _transpose)
_define(lanes.prefetch, types.none, [FLAT, types.intp], _prefetch)
_define(lanes.splat, VECTOR, [types.float32], _splat)
_define(
    lanes.splat_at,
    VECTOR,
    [FLAT, types.intp],
    lambda builder, start, offset: _splat(builder, builder.load(builder.gep(start, [offset]))),
)
_define(lanes.fma, VECTOR, [VECTOR] * 3, lambda builder, *abc: _call(builder, f"fmuladd.v{LANES}f32", FLOATS, *abc))
_define(lanes.where_less, VECTOR, [VECTOR] * 4, _where_less)
_define(lanes.minimum, VECTOR, [VECTOR] * 2, lambda builder, a, b: _where_less(builder, a, b, a, b))
_define(lanes.maximum, VECTOR, [VECTOR] * 2, lambda builder, a, b: _where_less(builder, b, a, a, b))
_define(lanes.root, VECTOR, [VECTOR], lambda builder, a: _call(builder, f"sqrt.v{LANES}f32", FLOATS, a))
_define(lanes.highest, types.float32, [VECTOR], _highest)
_define(lanes.rounded, VECTOR, [VECTOR], lambda builder, a: _call(builder, f"rint.v{LANES}f32", FLOATS, a))
_define(lanes.power_of_two, VECTOR, [VECTOR], _power_of_two)
