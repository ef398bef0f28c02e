"""What a map's loops need beyond `numerics/sums/lanes.py`, for vectors of 16 float32 numbers.

As there, nothing is bounds-checked, and numba's cache does not notice edits to this file.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from kernelscope.numerics.sums.lanes import Lanes

LANES = 16
BLOCK_SIDE = 4  # a square block of a grid fills one vector

_intrinsic: Callable[[Any], Any] = intrinsic
_FLOATS = Lanes(types.float32)
_INT32 = ir.IntType(32)
_BLOCK_ROW = ir.VectorType(ir.FloatType(), BLOCK_SIDE)


def _holds_floats(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _chosen(builder: Any, first: Any, second: Any, places: range) -> Any:
    """The lanes at `places` of two vectors laid end to end."""
    mask = ir.Constant(ir.VectorType(_INT32, len(places)), list(places))
    return builder.shuffle_vector(first, second, mask)


@_intrinsic
def load_pairs(_typing: Any, pairs: Any, indices: Any, offset: Any) -> Any:
    """The two columns of `pairs[indices[offset : offset + LANES]]`. The indices are unsigned.

    A pair is read as one 64-bit word. That beats the processors' own gather instructions.
    """
    result = types.UniTuple(_FLOATS, 2)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.DoubleType()
        words = builder.bitcast(_data(context, builder, pairs, values[0]), word.as_pointer())
        start = context.cast(builder, values[2], offset, types.intp)
        listed = builder.gep(_data(context, builder, indices, values[1]), [start])
        gathered = ir.Constant(ir.VectorType(word, LANES), ir.Undefined)
        for lane in range(LANES):
            index = builder.load(builder.gep(listed, [_INT32(lane)]))
            index = context.cast(builder, index, indices.dtype, types.uintp)
            pair = builder.load(builder.gep(words, [index]), align=4)
            gathered = builder.insert_element(gathered, pair, _INT32(lane))
        both = builder.bitcast(gathered, ir.VectorType(ir.FloatType(), 2 * LANES))
        columns = [_chosen(builder, both, both, range(first, 2 * LANES, 2)) for first in (0, 1)]
        return context.make_tuple(builder, result, columns)

    fits = _holds_floats(pairs) and indices.layout == "C"
    return (result(pairs, indices, offset), generate) if fits else None


def _block_rows(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Pointers to a block's rows, from the first three arguments: a grid, a row and a column."""
    grid = context.make_array(signature.args[0])(context, builder, values[0])
    width = builder.extract_value(grid.shape, 1)
    row, column = (context.cast(builder, values[k], signature.args[k], types.intp) for k in (1, 2))
    start = builder.gep(grid.data, [builder.add(builder.mul(row, width), column)])
    starts = [builder.gep(start, [builder.mul(width, width.type(k))]) for k in range(BLOCK_SIDE)]
    return [builder.bitcast(start, _BLOCK_ROW.as_pointer()) for start in starts]


@_intrinsic
def load_block(_typing: Any, grid: Any, row: Any, column: Any) -> Any:
    """`grid[row : row + 4, column : column + 4]`, row by row."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _block_rows(context, builder, signature, values)
        rows = [builder.load(address, typ=_BLOCK_ROW, align=4) for address in addresses]
        upper = _chosen(builder, rows[0], rows[1], range(LANES // 2))
        lower = _chosen(builder, rows[2], rows[3], range(LANES // 2))
        return _chosen(builder, upper, lower, range(LANES))

    return (_FLOATS(grid, row, column), generate) if _holds_floats(grid) else None


@_intrinsic
def add_into_block(_typing: Any, grid: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Add a vector to the block that `load_block` reads."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for k, address in enumerate(_block_rows(context, builder, signature, values)):
            places = range(k * BLOCK_SIDE, (k + 1) * BLOCK_SIDE)
            terms = _chosen(builder, values[3], values[3], places)
            before = builder.load(address, typ=_BLOCK_ROW, align=4)
            builder.store(builder.fadd(before, terms), address, align=4)
        return context.get_dummy_value()

    return (types.none(grid, row, column, lanes), generate) if _holds_floats(grid) else None


@_intrinsic
def lane_sum(_typing: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        (vector,) = values
        count = lanes.count
        while count > 1:
            lower = _chosen(builder, vector, vector, range(count // 2))
            upper = _chosen(builder, vector, vector, range(count // 2, count))
            vector = builder.fadd(lower, upper)
            count //= 2
        return builder.extract_element(vector, _INT32(0))

    return lanes.dtype(lanes), generate


@_intrinsic
def binary_parts(_typing: Any, lanes: Any) -> Any:
    """Positive numbers as m 2^e with 1 <= m < 2. Gives m and e."""
    result = types.UniTuple(_FLOATS, 2)
    mantissa_bits = 23
    bias = 127

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        floats = values[0].type
        integers = ir.VectorType(_INT32, LANES)
        shift = ir.Constant(integers, [mantissa_bits] * LANES)
        bits = builder.bitcast(values[0], integers)
        exponent = builder.sub(builder.lshr(bits, shift), ir.Constant(integers, [bias] * LANES))
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), floats)
        return context.make_tuple(builder, result, [mantissa, builder.sitofp(exponent, floats)])

    return (result(lanes), generate) if lanes == _FLOATS else None
