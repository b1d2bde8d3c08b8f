"""64-byte vectors for numba kernels. LLVM lowers them to whatever the CPU has: AVX-512, AVX2 or NEON.

Vectors take Python's operators, with a scalar on the right broadcast. Indices are flat and unchecked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_I8, _I32 = ir.IntType(8), ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int | None = None) -> None:
        self.dtype, self.lanes = dtype, lanes or 512 // dtype.bitwidth
        super().__init__(f"Vector({dtype}, {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def aligned_zeros(size: int, dtype: Any) -> Any:
    """A vector that straddles two cache lines costs twice as much to load."""
    n_bytes = size * np.dtype(dtype).itemsize
    raw = np.zeros(n_bytes + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:n_bytes].view(dtype)


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_I32, lanes)(None))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    return _repeat(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    suffix = f"v{result.count}{result.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name.format(suffix)), arguments)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, arguments, vector), align=1)

    return Vector(array.dtype)(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments, arguments[2].type), align=1)

    return (types.void(array, index, vector), generate) if vector.dtype == array.dtype else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Begin to bring an element into the cache. It need not exist."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, _I8)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, index), generate


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        result = context.get_value_type(signature.return_type)(ir.Undefined)
        for lane in map(_I32, range(indices.lanes)):
            value = builder.load(builder.gep(data, [builder.extract_element(arguments[1], lane)]))
            result = builder.insert_element(result, value, lane)
        return result

    return Vector(array.dtype, indices.lanes)(array, indices), generate


@intrinsic
def look_up(_: Any, table: Any, first: Any, indices: Any) -> Any:
    """For each of 64 bytes under 16, that entry of the 16 bytes of `table` from `first` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def lanes(low: Any, high: Any, numbers: Any) -> Any:
            return builder.shuffle_vector(low, high, ir.VectorType(_I32, len(numbers))(list(numbers)))

        entries = builder.load(_address(context, builder, signature, arguments, ir.VectorType(_I8, 16)), align=1)
        if "+avx2" in context.codegen().magic_tuple()[2].split(","):
            twice = lanes(entries, entries, range(32))
            halves = (lanes(arguments[2], arguments[2], range(at, at + 32)) for at in (0, 32))
            low, high = (_call(builder, "llvm.x86.avx2.pshuf.b", twice.type, twice, half) for half in halves)
            return lanes(low, high, range(64))
        quarters = [entries.type(ir.Undefined)] * 4  # LLVM knows this pattern as NEON's and SSSE3's one instruction
        for lane in range(64):
            entry = builder.extract_element(entries, builder.extract_element(arguments[2], _I32(lane)))
            quarters[lane // 16] = builder.insert_element(quarters[lane // 16], entry, _I32(lane % 16))
        return lanes(lanes(quarters[0], quarters[1], range(32)), lanes(quarters[2], quarters[3], range(32)), range(64))

    return indices(table, first, indices), generate


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, arguments[0], signature.return_type.lanes)

    return Vector(scalar)(scalar), generate


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(arguments[0], arguments[1], _as_vector(context, builder, arguments[2], other, chosen))

    return chosen(mask, chosen, other), generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, fused or not as the CPU likes: only for products that are exact."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factor = _as_vector(context, builder, arguments[1], b, a)
        return _call(builder, "llvm.fmuladd.{}", factor.type, arguments[0], factor, arguments[2])

    return a(a, b, c), generate


@intrinsic
def popcount(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "llvm.ctpop.{}", arguments[0].type, arguments[0])

    return vector(vector), generate


@intrinsic
def saturating_add(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "llvm.uadd.sat.{}", arguments[0].type, *arguments)

    return a(a, a), generate


@intrinsic
def lane_bits(_: Any, mask: Any) -> Any:
    """A comparison's result as an integer, with a bit per lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic
def within(_: Any, value: Any, limit: Any) -> Any:
    """`0 <= value < limit` in one comparison, for a limit that is not negative."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.icmp_unsigned("<", arguments[0], _as_vector(context, builder, arguments[1], limit, value))

    return Vector(types.boolean, value.lanes)(value, limit), generate


@intrinsic(prefer_literal=True)
def swap_lanes(_: Any, vector: Any, pattern: Any) -> Any:
    """Lane `i` takes lane `i ^ pattern`, for a constant pattern."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        order = ir.VectorType(_I32, vector.lanes)([lane ^ pattern.literal_value for lane in range(vector.lanes)])
        return builder.shuffle_vector(arguments[0], arguments[0], order)

    return vector(vector, pattern), generate


def _conversion(instruction: str, dtype: Any) -> Any:
    @intrinsic
    def convert(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(arguments[0], context.get_value_type(signature.return_type))

        return Vector(dtype)(vector), generate

    return convert


float_bits = _conversion("bitcast", types.int32)
bits_float = _conversion("bitcast", types.float32)
truncate = _conversion("fptosi", types.int32)


def _define(operation: Any, emit: Callable[[Any, Any, Any, Any], Any], compares: bool = False) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(builder, left.dtype, arguments[0], _as_vector(context, builder, arguments[1], right, left))

        return (Vector(types.boolean, left.lanes) if compares else left)(left, right), generate

    @overload(operation, strict=False)
    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if isinstance(left, Vector) else None


def _arithmetic(name: str) -> Callable[[Any, Any, Any, Any], Any]:
    return lambda builder, dtype, a, b: getattr(builder, f"f{name}" if isinstance(dtype, types.Float) else name)(a, b)


def _comparison(sign: str) -> Callable[[Any, Any, Any, Any], Any]:
    return lambda builder, dtype, a, b: (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(sign, a, b)


for _operation, _name in {"add": "add", "sub": "sub", "mul": "mul", "and_": "and_", "or_": "or_"}.items():
    _define(getattr(operator, _operation), _arithmetic(_name))
for _operation, _name in {"xor": "xor", "lshift": "shl", "rshift": "lshr"}.items():
    _define(getattr(operator, _operation), _arithmetic(_name))
for _operation, _name in {"lt": "<", "le": "<=", "eq": "==", "ge": ">="}.items():
    _define(getattr(operator, _operation), _comparison(_name), compares=True)
