"""Explicit SIMD for compiled loops: 64 bytes of numbers as one value.

numba does not vectorise `exp`, and its automatic vectoriser keeps partial results in
memory. LLVM maps these vectors to whatever registers the processor has. Lanes support
`+ - * /` with each other and with scalars. Loads and stores take an offset into a
C-contiguous array and are not bounds-checked, so arrays are padded to whole vectors.

numba's cache does not notice edits to this file: delete the `__pycache__` folders after one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

VECTOR_BYTES = 64
FLOAT64_LANES = VECTOR_BYTES // 8

# An intrinsic returns its signature and a code generator, or None for types that it rejects.
# It is called without its typing context, which mypy cannot know.
_intrinsic: Callable[[Any], Any] = intrinsic
_FLAGS = ("contract", "nsz")

# Polynomials for 2^r on |r| <= 1/2, highest power first. Relative error 1e-7 and 4e-16.
_EXP2_MINIMAX = (0.001326472707, 0.009671512649, 0.05550733744, 0.2402224209, 0.6931469776, 1.0)
_EXP2_TAYLOR = tuple(math.log(2) ** n / math.factorial(n) for n in range(12, -1, -1))


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, signature: Any, values: Any, count: int) -> Any:
    """A pointer to `count` items, from the first two arguments: an array and an offset."""
    array = signature.args[0]
    data = context.make_array(array)(context, builder, values[0]).data
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    vector = ir.VectorType(context.get_value_type(array.dtype), count)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer()), vector


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """A scalar copied into every lane; a vector unchanged."""
    if isinstance(kind, Lanes):
        return value
    blank = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), lanes.count), None)
    return builder.shuffle_vector(first, blank, zeros)


@_intrinsic
def lane_count(_typing: Any, array: Any) -> Any:
    """How many of the array's items one vector holds."""
    count = Lanes(array.dtype).count

    def generate(context: Any, _builder: Any, _signature: Any, _values: Any) -> Any:
        return context.get_constant(types.intp, count)

    return types.intp(array), generate


@_intrinsic
def filled(_typing: Any, array: Any, value: Any) -> Any:
    """A vector of the array's type with `value` in every lane."""
    lanes = Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[1], signature.args[1], lanes)

    return lanes(array, value), generate


@_intrinsic
def load(_typing: Any, array: Any, offset: Any) -> Any:
    lanes = Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, vector = _address(context, builder, signature, values, lanes.count)
        return builder.load(address, typ=vector, align=4)

    return (lanes(array, offset), generate) if array.layout == "C" else None


@_intrinsic
def item(_typing: Any, array: Any, offset: Any) -> Any:
    """One item by its flat offset, without numba's test for negative indices."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        position = context.cast(builder, values[1], signature.args[1], types.intp)
        return builder.load(builder.gep(data, [position]))

    return (array.dtype(array, offset), generate) if array.layout == "C" else None


@_intrinsic
def prefetch(_typing: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache line at an offset, which may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        byte_pointer = ir.IntType(8).as_pointer()
        flag = ir.IntType(32)
        address, _ = _address(context, builder, signature, values, count=1)
        address = builder.bitcast(address, byte_pointer)
        kind = ir.FunctionType(ir.VoidType(), [byte_pointer, flag, flag, flag])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, flag(0), flag(2), flag(1)])  # to read, into level 2, data
        return context.get_dummy_value()

    return types.none(array, offset), generate


@_intrinsic
def add_into(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Add a vector to the array, widening float32 lanes for a float64 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, vector = _address(context, builder, signature, values, lanes.count)
        terms = values[2] if lanes.dtype == array.dtype else builder.fpext(values[2], vector)
        before = builder.load(address, typ=vector, align=4)
        builder.store(builder.fadd(before, terms, flags=_FLAGS), address, align=4)
        return context.get_dummy_value()

    return (types.none(array, offset, lanes), generate) if array.layout == "C" else None


@_intrinsic
def store(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, _ = _address(context, builder, signature, values, lanes.count)
        builder.store(values[2], address, align=4)
        return context.get_dummy_value()

    fits = array.layout == "C" and array.dtype == lanes.dtype
    return (types.none(array, offset, lanes), generate) if fits else None


@_intrinsic
def lane_sum(_typing: Any, lanes: Any) -> Any:
    """The sum over the lanes, by halving."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        (total,) = values
        index = ir.IntType(32)
        while (half := total.type.count // 2) > 0:
            indices = ir.VectorType(index, half)
            low = builder.shuffle_vector(total, total, indices(list(range(half))))
            high = builder.shuffle_vector(total, total, indices(list(range(half, 2 * half))))
            total = builder.fadd(low, high)
        return builder.extract_element(total, index(0))

    return lanes.dtype(lanes), generate


@_intrinsic
def clamped(_typing: Any, lanes: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        result = values[0]
        for limit, kind, inside in ((values[1], low, ">"), (values[2], high, "<")):
            bound = _spread(context, builder, limit, kind, lanes)
            result = builder.select(builder.fcmp_ordered(inside, result, bound), result, bound)
        return result

    return lanes(lanes, low, high), generate


@_intrinsic
def square_root(_typing: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        name = f"llvm.sqrt.v{lanes.count}f{lanes.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return lanes(lanes), generate


@_intrinsic
def as_real(_typing: Any, lanes: Any) -> Any:
    """int32 lanes as float32; float lanes unchanged."""
    real = Lanes(types.float32) if lanes.dtype == types.int32 else lanes

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        if real == lanes:
            return values[0]
        return builder.sitofp(values[0], context.get_value_type(real))

    return real(lanes), generate


@_intrinsic
def half_to_the(_typing: Any, lanes: Any) -> Any:
    """2^-t for t >= 0. Tiny results become zero, as subnormals are slow on many processors."""
    single = lanes.dtype == types.float32
    mantissa_bits = 23 if single else 52
    bias = 127 if single else 1023
    cutoff = 64.0 if single else 960.0
    polynomial = _EXP2_MINIMAX if single else _EXP2_TAYLOR

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        (t,) = values
        integers = ir.VectorType(ir.IntType(lanes.dtype.bitwidth), lanes.count)

        def constant(number: float, kind: Any = t.type) -> Any:
            return ir.Constant(kind, [kind.element(number)] * lanes.count)

        magic = constant(1.5 * 2**mantissa_bits + bias)
        rounded = builder.fsub(magic, t)  # its last bits hold bias - round(t)
        fraction = builder.fsub(builder.fsub(magic, rounded), t)
        highest, *lower = polynomial
        power = constant(highest)
        for coefficient in lower:
            product = builder.fmul(power, fraction, flags=_FLAGS)
            power = builder.fadd(product, constant(coefficient), flags=_FLAGS)
        rounded_bits = builder.bitcast(rounded, integers)
        exponent = builder.shl(rounded_bits, constant(mantissa_bits, integers))
        result = builder.fmul(power, builder.bitcast(exponent, t.type))
        in_range = builder.fcmp_ordered("<", t, constant(cutoff))
        return builder.select(in_range, result, constant(0))

    return lanes(lanes), generate


def _define_arithmetic(operators: tuple[Any, ...], instruction: str) -> None:
    """Make Python's `operators` on lanes emit the LLVM `instruction`."""

    @_intrinsic
    def apply(_typing: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, Lanes) else right

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            a = _spread(context, builder, values[0], signature.args[0], lanes)
            b = _spread(context, builder, values[1], signature.args[1], lanes)
            if isinstance(lanes.dtype, types.Integer):
                return getattr(builder, instruction)(a, b)
            return getattr(builder, "f" + instruction)(a, b, flags=_FLAGS)

        return lanes(left, right), generate

    for symbol in operators:

        @overload(symbol)
        def _(left: Any, right: Any) -> Any:
            if isinstance(left, Lanes) or isinstance(right, Lanes):

                def call(left: Any, right: Any) -> Any:
                    return apply(left, right)

                return call
            return None


_define_arithmetic((operator.add, operator.iadd), "add")
_define_arithmetic((operator.sub, operator.isub), "sub")
_define_arithmetic((operator.mul, operator.imul), "mul")
_define_arithmetic((operator.truediv,), "div")
