"""Vector code that Numba's loops cannot express, written as LLVM instructions.

The byte product keeps a strip of 6 variants by up to 64 scores in registers. It is built once for
each instruction set that this processor has.
"""

from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic

STRIP = 6  # variants
PANEL = 64  # scores
DEPTH = 4  # donors that one instruction sums

_I32, _I64, _F32 = ir.IntType(32), ir.IntType(64), ir.FloatType()


@dataclass(frozen=True)
class InstructionSet:
    """``vectors`` registers of ``lanes`` sums per variant; dosages run from 0 to ``levels``."""

    name: str
    lanes: int
    vectors: int
    levels: int


def _supported() -> tuple[InstructionSet, ...]:
    features = config.CPU_FEATURES
    features = (codegen.get_host_cpu_features() if features is None else features).split(",")
    known = (
        InstructionSet("avx512vnni", 16, 4, 254),
        InstructionSet("avxvnni", 8, 2, 254),
        InstructionSet("avx2", 8, 2, 128),  # it sums two products in 16 bits: 2·128·127 just fits
    )
    return tuple(each for each in known if f"+{each.name}" in features)


SUPPORTED = _supported()


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _splat(builder: Any, value: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    first = builder.insert_element(empty, value, _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, count), None))


def _at(builder: Any, address: Any, offset: Any, kind: Any) -> Any:
    offset = _I64(offset) if isinstance(offset, int) else offset
    return builder.inttoptr(builder.add(address, offset), kind.as_pointer())


def _multiply_add(builder: Any, isa: InstructionSet, total: Any, dosages: Any, scores: Any) -> Any:
    if isa.name != "avx2":
        name = f"llvm.x86.avx512.vpdpbusd.{32 * isa.lanes}"
        return _call(builder, name, total.type, total, dosages, scores)
    octets, words = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(16), 16)
    operands = builder.bitcast(dosages, octets), builder.bitcast(scores, octets)
    pairs = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", words, *operands)
    quads = _call(builder, "llvm.x86.avx2.pmadd.wd", total.type, pairs, words([1] * 16))
    return builder.add(total, quads)


def _emit_strip(
    builder: Any, isa: InstructionSet, x: Any, width: Any, panel: Any, out: Any
) -> None:
    sums, floats = ir.VectorType(_I32, isa.lanes), ir.VectorType(_F32, isa.lanes)
    rows = [builder.add(x, builder.mul(width, _I64(row))) for row in range(STRIP)]
    for first in range(0, PANEL, isa.lanes * isa.vectors):
        columns = [first + isa.lanes * vector for vector in range(isa.vectors)]
        totals = {
            (row, column): cgutils.alloca_once_value(builder, sums(None))
            for row in range(STRIP)
            for column in columns
        }
        with cgutils.for_range_slice(builder, _I64(0), width, _I64(DEPTH)) as (donor, _):
            level = builder.add(panel, builder.mul(donor, _I64(PANEL)))
            scores = [builder.load(_at(builder, level, DEPTH * c, sums), align=1) for c in columns]
            for row in range(STRIP):
                four = builder.load(_at(builder, rows[row], donor, _I32), align=1)
                dosages = _splat(builder, four, isa.lanes)
                for column, score in zip(columns, scores, strict=True):
                    total = builder.load(totals[row, column])
                    builder.store(
                        _multiply_add(builder, isa, total, dosages, score), totals[row, column]
                    )
        for (row, column), total in totals.items():
            place = _at(builder, out, 4 * (row * PANEL + column), floats)
            builder.store(builder.sitofp(builder.load(total), floats), place, align=4)


@intrinsic
def byte_products(_: Any, isa: Any, x: Any, width: Any, panel: Any, out: Any) -> Any:
    """Write a strip's products with a panel as float32 (STRIP, PANEL), using ``SUPPORTED[isa]``.

    ``x``, ``panel`` and ``out`` are addresses. ``x`` has rows of ``width`` unsigned bytes, and
    ``panel`` is signed bytes (width / DEPTH, PANEL, DEPTH).
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for number, each in enumerate(SUPPORTED):
            with builder.if_then(builder.icmp_signed("==", arguments[0], _I64(number))):
                _emit_strip(builder, each, *arguments[1:])
        return context.get_dummy_value()

    return types.void(*[types.int64] * 5), generate


def _magnitudes(builder: Any, address: Any) -> Any:
    floats = ir.VectorType(_F32, PANEL)
    values = builder.load(_at(builder, address, 0, floats), align=4)
    return _call(builder, f"llvm.fabs.v{PANEL}f32", floats, values)


def _bounds(builder: Any, address: Any, scale: Any, shift: Any) -> Any:
    scaled = builder.fmul(_magnitudes(builder, address), _splat(builder, scale, PANEL))
    return builder.fadd(scaled, _splat(builder, shift, PANEL))


@intrinsic
def reaching_bits(_: Any, products: Any, limit: Any) -> Any:
    """Return a bit for each of PANEL float32s at an address: whether |value| ≥ ``limit``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, limits = _magnitudes(builder, arguments[0]), _splat(builder, arguments[1], PANEL)
        return builder.bitcast(builder.fcmp_ordered(">=", values, limits), _I64)

    return types.uint64(types.int64, types.float32), generate


@intrinsic
def raise_peaks(_: Any, products: Any, scale: Any, shift: Any, peaks: Any) -> Any:
    """Raise PANEL float32 ``peaks`` to |product|·scale + shift."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = _bounds(builder, *arguments[:3])
        place = _at(builder, arguments[3], 0, values.type)
        held = builder.load(place, align=4)
        builder.store(
            builder.select(builder.fcmp_ordered(">", values, held), values, held), place, align=4
        )
        return context.get_dummy_value()

    return types.void(types.int64, types.float32, types.float32, types.int64), generate


@intrinsic
def peak_bits(_: Any, products: Any, scale: Any, shift: Any, peaks: Any) -> Any:
    """Return a bit for each of PANEL products: whether |product|·scale + shift reaches its peak."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = _bounds(builder, *arguments[:3])
        held = builder.load(_at(builder, arguments[3], 0, values.type), align=4)
        return builder.bitcast(builder.fcmp_ordered(">=", values, held), _I64)

    return types.uint64(types.int64, types.float32, types.float32, types.int64), generate
