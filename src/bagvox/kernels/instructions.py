"""The vector instructions that stand for the operations of `lanes` in compiled code.

The vector type rests on numba's internals, which is why pyproject.toml bounds numba's version. A function here that
takes a `builder` writes LLVM instructions with it, and its other arguments are LLVM values.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from bagvox.kernels import lanes
from bagvox.kernels.lanes import LANES


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


# The types of operands, as numba sees them.
VECTOR = _LanesType()
OFFSET = types.intp
ARRAY = object()  # a C-ordered float32 array of any shape, which becomes a pointer to its start

# The types of values, as LLVM sees them.
INT32 = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTS = ir.VectorType(INT32, LANES)

EXPONENT_BIAS = 127  # of a float32
MANTISSA_BITS = 23


@cache
def define_lanes() -> None:
    """Teach numba the vector type and its operations, once in a process."""
    register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))
    _define(operator.add, [VECTOR] * 2, VECTOR, lambda builder, a, b: builder.fadd(a, b))
    _define(operator.sub, [VECTOR] * 2, VECTOR, lambda builder, a, b: builder.fsub(a, b))
    _define(operator.mul, [VECTOR] * 2, VECTOR, lambda builder, a, b: builder.fmul(a, b))
    _define(lanes.load, [ARRAY, OFFSET], VECTOR, _load)
    _define(lanes.store, [ARRAY, OFFSET, VECTOR], types.none, _store)
    _define(lanes.transpose, [ARRAY, OFFSET, ARRAY], types.none, _transpose)
    _define(lanes.prefetch, [ARRAY, OFFSET], types.none, _prefetch)
    _define(lanes.splat, [types.float32], VECTOR, _splat)
    _define(lanes.splat_at, [ARRAY, OFFSET], VECTOR, _splat_at)
    _define(lanes.fma, [VECTOR] * 3, VECTOR, _intrinsic("fmuladd"))
    _define(lanes.where_less, [VECTOR] * 4, VECTOR, _where_less)
    _define(lanes.minimum, [VECTOR] * 2, VECTOR, lambda builder, a, b: _where_less(builder, a, b, a, b))
    _define(lanes.maximum, [VECTOR] * 2, VECTOR, lambda builder, a, b: _where_less(builder, b, a, a, b))
    _define(lanes.highest, [VECTOR], types.float32, _highest)
    _define(lanes.root, [VECTOR], VECTOR, _intrinsic("sqrt"))
    _define(lanes.rounded, [VECTOR], VECTOR, _intrinsic("rint"))
    _define(lanes.power_of_two, [VECTOR], VECTOR, _power_of_two)


def _define(function: Callable[..., Any], operands: list[Any], result: Any, emit: Callable[..., Any]) -> None:
    """Give a function its meaning in kernels. `emit(builder, *operands)` writes its instructions."""

    def result_type(*given_types: Any) -> Any:
        fits = all(_fits(given, operand) for given, operand in zip(given_types, operands, strict=True))
        return result if fits else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        converted = []
        for value, given, operand in zip(values, signature.args, operands, strict=True):
            if operand is ARRAY:
                converted.append(context.make_array(given)(context, builder, value).data)
            else:
                converted.append(context.cast(builder, value, given, operand))
        emitted = emit(builder, *converted)
        return context.get_dummy_value() if result == types.none else emitted

    # Numba reads the signature of the function that types a call, so that must name each operand.
    typers: dict[int, Callable[..., Any]] = {
        1: lambda a: result_type(a),
        2: lambda a, b: result_type(a, b),
        3: lambda a, b, c: result_type(a, b, c),
        4: lambda a, b, c, d: result_type(a, b, c, d),
    }
    type_callable(function)(lambda context: typers[len(operands)])
    patterns = {ARRAY: types.Array, VECTOR: VECTOR}
    lower_builtin(function, *(patterns.get(operand, types.Number) for operand in operands))(lower)


def _fits(given: Any, operand: Any) -> bool:
    """Say whether a value of the given type can be this operand. Any kind of number can stand for another."""
    if operand is ARRAY:
        return bool(getattr(given, "dtype", None) == types.float32 and given.layout == "C")
    if operand == VECTOR:
        return bool(given == VECTOR)
    return bool(given != VECTOR)


def _intrinsic(name: str) -> Callable[..., Any]:
    """Return an `emit` for one of LLVM's own functions from vectors to a vector."""

    def emit(builder: Any, *vectors: Any) -> Any:
        prototype = ir.FunctionType(FLOATS, [FLOATS] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, prototype, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, vectors)

    return emit


def _vector_pointer(builder: Any, array: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(array, [offset]), FLOATS.as_pointer())


def _load(builder: Any, array: Any, offset: Any) -> Any:
    return builder.load(_vector_pointer(builder, array, offset), align=4)


def _store(builder: Any, array: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, _vector_pointer(builder, array, offset), align=4)


def _transpose(builder: Any, source: Any, step: Any, target: Any) -> None:
    """Transpose by four perfect shuffles of the 256 values."""
    half = LANES // 2
    # Given two vectors, these masks interleave their first halves and their second halves.
    first_halves = [lane // 2 + lane % 2 * LANES for lane in range(LANES)]
    second_halves = [half + lane for lane in first_halves]

    rows = [_load(builder, source, builder.mul(step, step.type(row))) for row in range(LANES)]
    for _ in range(4):
        shuffled = []
        for upper, lower in zip(rows[:half], rows[half:], strict=True):
            shuffled.append(builder.shuffle_vector(upper, lower, ir.Constant(INTS, first_halves)))
            shuffled.append(builder.shuffle_vector(upper, lower, ir.Constant(INTS, second_halves)))
        rows = shuffled
    for number, row in enumerate(rows):
        _store(builder, target, step.type(number * LANES), row)


def _prefetch(builder: Any, array: Any, offset: Any) -> None:
    pointer = builder.bitcast(builder.gep(array, [offset]), cgutils.voidptr_t)
    prototype = ir.FunctionType(ir.VoidType(), [pointer.type, INT32, INT32, INT32])
    function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], prototype)
    builder.call(function, [pointer, INT32(0), INT32(3), INT32(1)])  # to read, to keep, as data


def _splat(builder: Any, number: Any) -> Any:
    in_first_lane = builder.insert_element(ir.Constant(FLOATS, None), number, INT32(0))
    return builder.shuffle_vector(in_first_lane, in_first_lane, ir.Constant(INTS, None))


def _splat_at(builder: Any, array: Any, offset: Any) -> Any:
    return _splat(builder, builder.load(builder.gep(array, [offset])))


def _where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _highest(builder: Any, vector: Any) -> Any:
    """Each lane takes the higher of itself and a partner, four times over, until all of them hold the highest."""
    for distance in (8, 4, 2, 1):
        partners = ir.Constant(INTS, [lane ^ distance for lane in range(LANES)])
        other = builder.shuffle_vector(vector, vector, partners)
        vector = _where_less(builder, other, vector, vector, other)
    return builder.extract_element(vector, INT32(0))


def _power_of_two(builder: Any, exponents: Any) -> Any:
    """Write each whole number into the exponent's bits of a float32."""
    biased = builder.add(builder.fptosi(exponents, INTS), ir.Constant(INTS, [EXPONENT_BIAS] * LANES))
    return builder.bitcast(builder.shl(biased, ir.Constant(INTS, [MANTISSA_BITS] * LANES)), FLOATS)
