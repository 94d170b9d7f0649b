"""Sixteen-lane vectors and raw pointers for Numba kernels.

``Floats`` and ``Ints`` (unsigned, 32 bits) take Python's operators, with scalars broadcast, and
comparisons give a ``Mask``. Everything lowers to generic LLVM vector instructions, so the same
source becomes AVX-512, AVX2 or NEON. Pointers skip Numba's negative-index and reference-count
code, which would otherwise cost as much as the arithmetic.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from torchtopics.core.ops.stamp import STAMP

LANES = 16
_I32 = ir.IntType(32)

inline: Callable[..., Any] = njit(forceinline=True, error_model="numpy", _nrt=False, no_cpython_wrapper=True)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile for threads, with the machine code cached on disk if any folder for that can be written.

    Numba notices a change only in the kernel's own file. So the name that it caches by has our stamp.
    """
    function.__qualname__ += f"_{STAMP}"
    options = {"nogil": True, "error_model": "numpy", "_nrt": False}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # Numba's "no locator available"
        return njit(**options)(function)


def unrolled(width: int) -> tuple[int, ...]:
    """A kernel argument whose type holds a small width, so that loops over it are unrolled."""
    return (0,) * (width // LANES) if width <= 8 * LANES else ()


@inline
def known_width(unroll: tuple[int, ...], width: int) -> int:
    return len(unroll) * LANES if len(unroll) else width


class Vector(types.Type):
    def __init__(self, name: str, scalar: Any) -> None:
        self.scalar = scalar
        super().__init__(name)


Floats = Vector("Floats", types.float32)
Ints = Vector("Ints", types.uint32)
Mask = Vector("Mask", types.boolean)


def _llvm(vector: Vector) -> Any:
    element = {"Floats": ir.FloatType(), "Ints": _I32, "Mask": ir.IntType(1)}[vector.name]
    return ir.VectorType(element, LANES)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, _llvm(vector))


def _shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(_llvm(Ints), order))


def _broadcast(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    scalar = context.cast(builder, value, given, vector.scalar)
    first = builder.insert_element(ir.Constant(_llvm(vector), None), scalar, _I32(0))
    return _shuffle(builder, first, first, [0] * LANES)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _vector_among(*given: Any) -> Any:
    return next((each for each in given if isinstance(each, Vector)), None)


def _define(name: str, on_floats: str, on_ints: str) -> None:
    """Give vectors the operator ``name``, as the named LLVM instruction or comparison."""
    compares = not on_ints.isidentifier() and bool(on_ints)

    def typer(left: Any, right: Any) -> Any:
        vector = _vector_among(left, right)
        return Mask if vector and compares else vector

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _vector_among(*signature.args)
        pairs = zip(args, signature.args, strict=True)
        left, right = (_broadcast(context, builder, *pair, vector) for pair in pairs)
        if compares:
            compare = builder.fcmp_ordered if vector == Floats else builder.icmp_unsigned
            return compare(on_ints, left, right)
        if vector == Floats:
            return getattr(builder, on_floats)(left, right, flags=["contract"])
        return getattr(builder, on_ints)(left, right)

    function = getattr(operator, name)
    type_callable(function)(lambda context: typer)
    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *operands)(lower)


for _operator in [
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and_", "", "and_"),
    ("or_", "", "or_"),
    ("xor", "", "xor"),
    ("lshift", "", "shl"),
    ("rshift", "", "lshr"),
    ("eq", "==", "=="),
    ("lt", "<", "<"),
    ("le", "<=", "<="),
    ("gt", ">", ">"),
    ("ge", ">=", ">="),
]:
    _define(*_operator)


def _primitive(signature: Callable[..., Any]) -> Callable[..., Any]:
    """Make an intrinsic of ``emit(context, builder, signature, *values)``.

    ``signature`` maps the argument types to the result type.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def typed(*given: Any) -> Any:
            return signature(*given)(*given), lambda c, b, s, args: emit(c, b, s, *args)

        by_arity = [
            lambda typing: typed(),
            lambda typing, a: typed(a),
            lambda typing, a, b: typed(a, b),
            lambda typing, a, b, c: typed(a, b, c),
        ]
        return intrinsic(by_arity[signature.__code__.co_argcount])

    return decorate


@_primitive(lambda memory, offset: types.CPointer(memory.dtype))
def pointer(context: Any, builder: Any, signature: Any, memory: Any, offset: Any) -> Any:
    """The address ``offset`` elements into a C-contiguous array, or past a pointer."""
    if isinstance(signature.args[0], types.Array):
        memory = context.make_array(signature.args[0])(context, builder, memory).data
    return builder.gep(memory, [context.cast(builder, offset, signature.args[1], types.intp)])


@_primitive(lambda address, offset: Floats if address.dtype == types.float32 else Ints)
def load(context: Any, builder: Any, signature: Any, address: Any, offset: Any) -> Any:
    vector = _llvm(signature.return_type)
    return builder.load(builder.bitcast(builder.gep(address, [offset]), vector.as_pointer()), align=4)


@_primitive(lambda address, offset, vector: types.void)
def store(context: Any, builder: Any, signature: Any, address: Any, offset: Any, value: Any) -> Any:
    target = builder.bitcast(builder.gep(address, [offset]), value.type.as_pointer())
    builder.store(value, target, align=4)
    return context.get_dummy_value()


@_primitive(lambda address, offset: types.void)
def prefetch(context: Any, builder: Any, signature: Any, address: Any, offset: Any) -> Any:
    target = builder.bitcast(builder.gep(address, [offset]), cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), target, _I32(0), _I32(3), _I32(1))
    return context.get_dummy_value()


@_primitive(lambda address, indices: Floats)
def gather(context: Any, builder: Any, signature: Any, address: Any, indices: Any) -> Any:
    """``address[indices[lane]]`` in each lane; ``indices`` points at 16 integers."""
    result = ir.Constant(_llvm(Floats), None)
    for lane in range(LANES):
        index = builder.load(builder.gep(indices, [_I32(lane)]))
        result = builder.insert_element(result, builder.load(builder.gep(address, [index])), _I32(lane))
    return result


@_primitive(lambda value: Floats)
def floats(context: Any, builder: Any, signature: Any, value: Any) -> Any:
    """A scalar in every lane, or signed ``Ints`` converted by value."""
    if signature.args[0] == Ints:
        return builder.sitofp(value, _llvm(Floats))
    return _broadcast(context, builder, value, signature.args[0], Floats)


@_primitive(lambda value: Ints)
def ints(context: Any, builder: Any, signature: Any, value: Any) -> Any:
    return _broadcast(context, builder, value, signature.args[0], Ints)


@_primitive(lambda: Ints)
def lane_numbers(context: Any, builder: Any, signature: Any) -> Any:
    return ir.Constant(_llvm(Ints), list(range(LANES)))


@_primitive(lambda vector: Ints if vector == Floats else Floats)
def reinterpret(context: Any, builder: Any, signature: Any, vector: Any) -> Any:
    """The same bits as the other vector type."""
    return builder.bitcast(vector, _llvm(signature.return_type))


@_primitive(lambda mask, yes, no: _vector_among(yes, no))
def where(context: Any, builder: Any, signature: Any, mask: Any, yes: Any, no: Any) -> Any:
    yes = _broadcast(context, builder, yes, signature.args[1], signature.return_type)
    no = _broadcast(context, builder, no, signature.args[2], signature.return_type)
    return builder.select(mask, yes, no)


@_primitive(lambda vector: Floats)
def sqrt(context: Any, builder: Any, signature: Any, vector: Any) -> Any:
    return _call(builder, "llvm.sqrt.v16f32", vector.type, vector)


@_primitive(lambda vector, index: vector.scalar)
def lane(context: Any, builder: Any, signature: Any, vector: Any, index: Any) -> Any:
    return builder.extract_element(vector, index)


@_primitive(lambda mask: types.int64)
def bits(context: Any, builder: Any, signature: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 in the lowest bit."""
    return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(64))


@_primitive(lambda word: types.int64)
def lowest_bit(context: Any, builder: Any, signature: Any, word: Any) -> Any:
    return builder.cttz(word, ir.IntType(1)(0))


@_primitive(lambda word: types.int64)
def highest_bit(context: Any, builder: Any, signature: Any, word: Any) -> Any:
    return builder.sub(word.type(63), builder.ctlz(word, ir.IntType(1)(0)))


@_primitive(lambda address: types.UniTuple(Floats, LANES))
def load_columns(context: Any, builder: Any, signature: Any, address: Any) -> Any:
    """The columns of the 16 by 16 matrix at ``address``."""
    matrix = builder.bitcast(address, _llvm(Floats).as_pointer())
    rows = [builder.load(builder.gep(matrix, [_I32(row)]), align=4) for row in range(LANES)]
    for size in 8, 4, 2, 1:  # swap the off-diagonal blocks of each size
        upper = [LANES + i - size if i & size else i for i in range(LANES)]
        lower = [LANES + i if i & size else i + size for i in range(LANES)]
        rows = [
            _shuffle(builder, rows[i & ~size], rows[i | size], lower if i & size else upper)
            for i in range(LANES)
        ]
    return context.make_tuple(builder, signature.return_type, rows)


@_primitive(lambda vector: Floats)
def prefix_sum(context: Any, builder: Any, signature: Any, vector: Any) -> Any:
    zero = ir.Constant(vector.type, None)
    for shift in 1, 2, 4, 8:
        order = list(range(LANES - shift, 2 * LANES - shift))
        vector = builder.fadd(vector, _shuffle(builder, zero, vector, order))
    return vector


@_primitive(lambda vector: types.float32)
def lane_sum(context: Any, builder: Any, signature: Any, vector: Any) -> Any:
    for shift in 8, 4, 2, 1:
        order = [(index + shift) % LANES for index in range(LANES)]
        vector = builder.fadd(vector, _shuffle(builder, vector, vector, order))
    return builder.extract_element(vector, _I32(0))


@_primitive(lambda vector: types.int64)
def lane_max(context: Any, builder: Any, signature: Any, vector: Any) -> Any:
    """Of ``Ints``."""
    return builder.zext(_call(builder, "llvm.vector.reduce.umax.v16i32", _I32, vector), ir.IntType(64))
