"""Short vectors as values inside numba kernels.

numba vectorises a loop over columns afresh for every matrix entry, and keeps its sums in memory.
A :class:`Lanes` value is an LLVM vector instead: it stays in registers, and LLVM lowers it for
whatever processor it finds. It supports ``+``, ``-``, ``*`` (also by a scalar) and ``abs``.

Functions learn the vector's type from ``like``, a tuple of as many scalars as there are lanes.
Arrays are flat and contiguous, and no index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from torch import Tensor

_INT32 = ir.IntType(32)


def flat_rows(matrix: Tensor) -> tuple[np.ndarray, int]:
    """A flat view of a CPU matrix's memory and the step between rows. Scattered rows are copied."""
    values = matrix.detach()
    if values.ndim == 2 and values.stride(1) == 1 and not values.is_contiguous():
        span = (len(values) - 1) * values.stride(0) + values.shape[1]
        return values.as_strided((span,), (1,)).numpy(), values.stride(0)
    return values.contiguous().numpy().reshape(-1), values.shape[-1]


class Lanes(types.Type):
    """The numba type of ``count`` floating-point numbers."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


@intrinsic
def zeros(typing: Any, like: Any) -> Any:
    """A vector of zeros."""
    result = Lanes(like.dtype, like.count)
    return result(like), lambda context, *_: context.get_value_type(result)(None)


@intrinsic
def load(typing: Any, array: Any, start: Any, like: Any) -> Any:
    """``array[start : start + len(like)]``, from an array of the vector's own dtype."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, vector = _address(context, builder, array, arguments, like.count)
        return builder.load(address, align=4, typ=vector)

    return Lanes(array.dtype, like.count)(array, types.int64, like), generate


@intrinsic
def store(typing: Any, array: Any, start: Any, values: Any) -> Any:
    """The reverse of :func:`load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, _ = _address(context, builder, array, arguments, values.count)
        builder.store(arguments[2], address, align=4)

    return types.void(array, types.int64, values), generate


@intrinsic
def load_part(typing: Any, array: Any, start: Any, count: Any, like: Any) -> Any:
    """Up to ``count`` values from ``start``, converted to the vector's dtype; then zeros."""
    result = Lanes(like.dtype, like.count)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, vector = _address(context, builder, array, arguments, like.count)
        operands = address, _INT32(4), _mask(builder, arguments[2], like.count), vector(None)
        values = _call(builder, "masked.load", vector, vector, operands, ".p0")
        return _convert(builder, values, context.get_value_type(result))

    return result(array, types.int64, types.int32, like), generate


@intrinsic
def store_part(typing: Any, array: Any, start: Any, count: Any, values: Any) -> Any:
    """The reverse of :func:`load_part`: nothing past ``count`` values is written."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, vector = _address(context, builder, array, arguments, values.count)
        mask = _mask(builder, arguments[2], values.count)
        operands = _convert(builder, arguments[3], vector), address, _INT32(4), mask
        _call(builder, "masked.store", vector, ir.VoidType(), operands, ".p0")

    return types.void(array, types.int64, types.int32, values), generate


@intrinsic
def total(typing: Any, values: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0].type
        operands = vector.element(0), arguments[0]
        return _call(
            builder, "vector.reduce.fadd", vector, vector.element, operands, flags=["reassoc"]
        )

    return values.dtype(values), generate


@intrinsic
def sign(typing: Any, values: Any) -> Any:
    """-1, 0 or 1 in each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0].type
        above, below = (
            builder.uitofp(builder.fcmp_ordered(test, arguments[0], vector(None)), vector)
            for test in "><"
        )
        return builder.fsub(above, below)

    return values(values), generate


@intrinsic
def _magnitude(typing: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fabs", arguments[0].type, arguments[0].type, arguments)

    return values(values), generate


@overload(abs)
def _abs(values: Any) -> Any:
    def compute(values: Any) -> Any:
        return _magnitude(values)

    return compute if isinstance(values, Lanes) else None


def _define(instruction: str, *operators: Callable[..., Any]) -> None:
    @intrinsic
    def combine(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            second = arguments[1]
            if not isinstance(right, Lanes):
                second = _repeat(builder, second, left.count)
            return getattr(builder, instruction)(arguments[0], second, flags=["contract"])

        return left(left, right if isinstance(right, Lanes) else left.dtype), generate

    def choose(left: Any, right: Any) -> Any:
        def compute(left: Any, right: Any) -> Any:
            return combine(left, right)

        return compute if isinstance(left, Lanes) else None

    for function in operators:
        overload(function)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)


def _address(context: Any, builder: Any, kind: Any, arguments: Any, count: int) -> Any:
    array, start = arguments[:2]
    vector = ir.VectorType(context.get_value_type(kind.dtype), count)
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, vector.as_pointer()), vector


def _repeat(builder: Any, scalar: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _INT32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INT32, count)(None))


def _mask(builder: Any, used: Any, count: int) -> Any:
    places = ir.VectorType(_INT32, count)(list(range(count)))
    return builder.icmp_signed("<", places, _repeat(builder, used, count))


def _convert(builder: Any, values: Any, vector: Any) -> Any:
    if values.type == vector:
        return values
    return (builder.fpext if vector.element == ir.DoubleType() else builder.fptrunc)(values, vector)


def _call(
    builder: Any, name: str, vector: Any, result: Any, operands: Any, end: str = "", flags: Any = ()
) -> Any:
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}{end}"
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, operands, fastmath=flags)
