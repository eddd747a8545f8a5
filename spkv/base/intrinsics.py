"""The operations of `simd` in LLVM's terms. Only a process that compiles imports this."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import models, register_model

from spkv.base.simd import LANES

# Typed as Any because numba's own annotations mistake the arguments.
intrinsic: Any = extending.intrinsic
trailing_zeros: Any = numbers.trailing_zeros

_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(types.Type):
    pass


_vector = _VectorType(f"float32x{LANES}")


@register_model(_VectorType)
def _vector_model(manager: Any, numba_type: Any) -> Any:
    return models.PrimitiveModel(manager, numba_type, _FLOATS)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


def _call(name: str, result: Any, *leading: Any, flags: tuple[str, ...]) -> Callable[..., Any]:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        values = [*leading, *arguments]
        function_type = ir.FunctionType(result, [value.type for value in values])
        name_for_type = f"llvm.{name}.v{LANES}f32"
        function = cgutils.get_or_insert_function(builder.module, function_type, name_for_type)
        return builder.call(function, values, fastmath=flags)

    return generate


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_FLOATS)

    return (_vector(array, types.intp), generate) if array.dtype == types.float32 else None


@intrinsic
def store(_typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    signature = types.void(array, types.intp, _vector)
    return (signature, generate) if array.dtype == types.float32 else None


@intrinsic
def splat(_typing: Any, value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_FLOATS(ir.Undefined), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INTEGERS(None))

    return _vector(types.float32), generate


@intrinsic
def multiply_add(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    return _vector(_vector, _vector, _vector), _call("fmuladd", _FLOATS, flags=())


@intrinsic
def times(_typing: Any, a: Any, b: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.fmul(*arguments)

    return _vector(_vector, _vector), generate


@intrinsic
def maximum(_typing: Any, a: Any, b: Any) -> Any:
    return _vector(_vector, _vector), _call("maxnum", _FLOATS, flags=("nnan", "nsz"))


@intrinsic
def largest_lane(_typing: Any, vector: Any) -> Any:
    return types.float32(_vector), _call("vector.reduce.fmax", ir.FloatType(), flags=("nnan",))


@intrinsic
def sum_of_lanes(_typing: Any, vector: Any) -> Any:
    zero = ir.FloatType()(-0.0)
    return types.float32(_vector), _call("vector.reduce.fadd", zero.type, zero, flags=("reassoc",))


@intrinsic
def lanes_at_least(_typing: Any, a: Any, b: Any) -> Any:
    """A mask whose bit i says that lane i of `a` is no less than that of `b`."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered(">=", *arguments), ir.IntType(LANES))
        return builder.zext(mask, ir.IntType(64))

    return types.int64(_vector, _vector), generate


@intrinsic
def add_pair_products(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """With each lane of `a` and `b` two int16, and of `c` an int32: a₀b₀ + a₁b₁ + c.

    It needs AVX2. Where the CPU has VNNI, LLVM makes one instruction of the two.
    """

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        halves = ir.VectorType(ir.IntType(16), 2 * LANES)
        function_type = ir.FunctionType(_INTEGERS, [halves, halves])
        name = "llvm.x86.avx512.pmaddw.d.512" if LANES == 16 else "llvm.x86.avx2.pmadd.wd"
        function = cgutils.get_or_insert_function(builder.module, function_type, name)
        products = builder.call(function, [builder.bitcast(x, halves) for x in arguments[:2]])
        total = builder.add(products, builder.bitcast(arguments[2], _INTEGERS))
        return builder.bitcast(total, _FLOATS)

    return _vector(_vector, _vector, _vector), generate


@intrinsic
def round_pairs(_typing: Any, a: Any, b: Any) -> Any:
    """Each lane becomes two int16: the nearest to that of `a`, then to that of `b`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        nearest = _call("rint", _FLOATS, flags=())
        low, high = (
            builder.fptosi(nearest(context, builder, signature, [x]), _INTEGERS) for x in arguments
        )
        low = builder.and_(low, _INTEGERS([0xFFFF] * LANES))
        high = builder.shl(high, _INTEGERS([16] * LANES))
        return builder.bitcast(builder.or_(low, high), _FLOATS)

    return _vector(_vector, _vector), generate


@intrinsic
def to_floats(_typing: Any, integers: Any) -> Any:
    """Convert lanes that hold int32."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.sitofp(builder.bitcast(arguments[0], _INTEGERS), _FLOATS)

    return _vector(_vector), generate


@intrinsic
def count_ones(_typing: Any, mask: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate
