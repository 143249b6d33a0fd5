"""Small and skinny matrix products for use inside numba kernels.

Sparse factors are thousands of blocks of a few rows, and Krylov blocks are 16 columns wide. BLAS
spends such products on dispatch and packing, and numba's own loops do not keep sums in
registers. So the register tile is written out here as LLVM vector code, which LLVM lowers for
whatever processor it finds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
# How many bytes ahead of its use streamed data should be fetched.
AHEAD = 12_288

_INDEX = ir.IntType(64)
_INT32 = ir.IntType(32)


@intrinsic
def as_matrix(typing: Any, values: Any, n_rows: Any, n_columns: Any) -> Any:
    """A matrix view of the start of a flat, contiguous array, which must outlive it."""
    matrix_type = types.Array(values.dtype, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flat = context.make_array(values)(context, builder, arguments[0])
        matrix = context.make_array(matrix_type)(context, builder)
        strides = [builder.mul(arguments[2], flat.itemsize), flat.itemsize]
        shape = list(arguments[1:])
        context.populate_array(
            matrix,
            data=flat.data,
            shape=shape,
            strides=strides,
            itemsize=flat.itemsize,
            meminfo=None,
        )
        return matrix._getvalue()

    return matrix_type(values, types.int64, types.int64), generate


@intrinsic
def prefetch(typing: Any, values: Any, ahead: Any) -> Any:
    """Fetch as much memory as the contiguous ``values`` hold, from ``ahead`` bytes past them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(values)(context, builder, arguments[0])
        line = _INDEX(512 // values.dtype.bitwidth)
        with cgutils.for_range_slice(builder, _INDEX(0), array.nitems, line) as (position, _):
            _prefetch(builder, builder.gep(array.data, [position]), arguments[1])
        return context.get_dummy_value()

    return types.void(values, types.int64), generate


@intrinsic
def multiply(
    typing: Any,
    out: Any,
    left: Any,
    right: Any,
    scale: Any,
    accumulate: Any,
    out_rows: Any,
    right_rows: Any,
    ahead: Any,
) -> Any:
    """``out[out_rows] = scale · left @ right[right_rows]``, or ``+=`` if ``accumulate``.

    The matrices share a dtype and do not overlap. ``left`` has any strides and sets the numbers
    of rows and terms; ``out`` sets the number of columns; the rows of ``out`` and ``right`` are
    contiguous. Each list of rows is a contiguous int32 array, or None for the leading rows.
    Meanwhile as much memory as ``left`` holds is fetched into the cache, from ``ahead`` bytes past
    its start: the caller knows what it will read next. Nothing is checked at run time.
    """
    lists = (out_rows, right_rows)
    if not all(m.ndim == 2 and m.dtype == out.dtype for m in (out, left, right)) or not all(
        rows == types.none or (rows.dtype == types.int32 and rows.layout == "C") for rows in lists
    ):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def view(position: int) -> Any:
            return context.make_array(signature.args[position])(
                context, builder, arguments[position]
            )

        def steps(array: Any) -> list[Any]:
            size = _INDEX(out.dtype.bitwidth // 8)
            return [
                builder.sdiv(step, size) for step in cgutils.unpack_tuple(builder, array.strides)
            ]

        c, a, b = view(0), view(1), view(2)
        listed = [rows != types.none for rows in lists]
        values = [
            *cgutils.unpack_tuple(builder, a.shape),
            builder.extract_value(c.shape, 1),
            *(c.data, steps(c)[0], a.data, *steps(a), b.data, steps(b)[0]),
            *arguments[3:5],
            *(view(5 + i).data if listed[i] else _INT32.as_pointer()(None) for i in (0, 1)),
            arguments[7],
        ]
        name = f"manifold_scatter_multiply_{out.dtype}_{listed[0]}_{listed[1]}"
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        function = cgutils.get_or_insert_function(builder.module, function_type, name)
        if function.is_declaration:
            features = context.codegen().magic_tuple()[2]
            _Product(function, out.dtype.bitwidth, features, *listed).emit()
        builder.call(function, values)
        return context.get_dummy_value()

    return types.void(out, left, right, out.dtype, types.boolean, *lists, types.int64), generate


class _Product:
    """Writes the body of one product function."""

    def __init__(
        self, function: Any, bits: int, features: str, out_listed: bool, right_listed: bool
    ) -> None:
        function.linkage = "linkonce_odr"
        function.attributes.add("noinline")
        function.attributes.add("optsize")  # unrolling the tiles further only slows compilation
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.n_rows, self.n_terms, self.n_columns = function.args[:3]
        self.out, self.out_step = function.args[3:5]
        self.left, self.left_row_step, self.left_term_step = function.args[5:8]
        self.right, self.right_step = function.args[8:10]
        self.scale, self.accumulate, out_rows, right_rows, self.ahead = function.args[10:]
        self.out_rows = out_rows if out_listed else None
        self.right_rows = right_rows if right_listed else None
        self.bits = bits
        # A tile's sums take half of the vector registers.
        self.tile_bits = 16 * 512 if "+avx512f" in features else 8 * 256

    def emit(self) -> None:
        def columns(lanes: int, column: Any) -> None:
            tallest = min(8, self.tile_bits // (lanes * self.bits))
            heights = sorted({tallest, min(tallest, 2), 1}, reverse=True)
            if lanes == LANES and tallest == 8:
                heights.insert(1, 4)
            self._cover(
                self.n_rows, heights, lambda rows, row: self._tile(row, rows, column, lanes)
            )

        self._cover(self.n_columns, [LANES, 8, 4, 1], columns)
        self.builder.ret_void()

    def _cover(self, total: Any, sizes: list[int], body: Callable[[int, Any], None]) -> None:
        """Cover ``range(total)`` by runs of the first size, then what is left by the next ones."""
        builder, start = self.builder, _INDEX(0)
        for size in sizes:
            stop = builder.sub(total, builder.urem(builder.sub(total, start), _INDEX(size)))
            with cgutils.for_range_slice(builder, start, stop, _INDEX(size)) as (position, _):
                body(size, position)
            start = stop

    def _tile(self, first_row: Any, n_rows: int, column: Any, lanes: int) -> None:
        builder = self.builder
        vector = ir.VectorType(self.scale.type, lanes)
        alignment = self.bits // 8
        rows = [builder.add(first_row, _INDEX(row)) for row in range(n_rows)]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        starts = [builder.gep(self.left, [builder.mul(row, self.left_row_step)]) for row in rows]

        def address(matrix: Any, step: Any, listed: Any, row: Any) -> Any:
            if listed is not None:
                row = builder.sext(builder.load(builder.gep(listed, [row])), _INDEX)
            first = builder.gep(matrix, [builder.add(builder.mul(row, step), column)])
            return builder.bitcast(first, vector.as_pointer())

        def scaled(factor: Any, values: Any) -> Any:
            one = builder.insert_element(vector(None), factor, _INT32(0))
            repeated = builder.shuffle_vector(one, one, ir.VectorType(_INT32, lanes)(None))
            return builder.fmul(repeated, values, flags=["contract"])

        with cgutils.for_range(builder, self.n_terms) as term:
            if n_rows > 1:
                done = builder.mul(term.index, _INDEX(n_rows))
                position = builder.add(builder.mul(first_row, self.n_terms), done)
                _prefetch(builder, builder.gep(self.left, [position]), self.ahead)
            source = address(self.right, self.right_step, self.right_rows, term.index)
            values = builder.load(source, align=alignment, typ=vector)
            offset = builder.mul(term.index, self.left_term_step)
            for start, total in zip(starts, sums, strict=True):
                product = scaled(builder.load(builder.gep(start, [offset])), values)
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)

        with builder.if_else(self.accumulate) as branches:
            for branch, adds in zip(branches, (True, False), strict=True):
                with branch:
                    for row, total in zip(rows, sums, strict=True):
                        target = address(self.out, self.out_step, self.out_rows, row)
                        result = scaled(self.scale, builder.load(total))
                        if adds:
                            before = builder.load(target, align=alignment, typ=vector)
                            result = builder.fadd(before, result, flags=["contract"])
                        builder.store(result, target, align=alignment)


def _prefetch(builder: Any, address: Any, ahead: Any) -> None:
    byte = ir.IntType(8).as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [byte, _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    read, keep_close, data = _INT32(0), _INT32(3), _INT32(1)
    target = builder.gep(builder.bitcast(address, byte), [ahead])
    builder.call(function, [target, read, keep_close, data])
