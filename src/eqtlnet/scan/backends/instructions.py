"""Vector code that Numba's loops cannot express, written as LLVM instructions.

The byte product multiplies a *strip* of 6 variants by a *panel* of 64 scores, and keeps its sums in
registers. It is built once for each instruction set that this processor has.

Each ``@intrinsic`` is a function that kernels can call. Its arguments here are Numba's types, and
its ``generate`` emits the code through an llvmlite builder. Arrays are passed as addresses.
"""

from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic

from eqtlnet.scan.backends.rounding import MAX_DOSAGE_BYTE

STRIP_VARIANTS = 6
PANEL_SCORES = 64
DONORS_PER_LANE = 4  # one instruction sums the products of four bytes into each 32-bit lane
FLOAT_BYTES = 4

_I32 = ir.IntType(32)
_I64 = ir.IntType(64)
_F32 = ir.FloatType()


@dataclass(frozen=True)
class InstructionSet:
    """A family of vector instructions that can multiply bytes.

    Attributes
    ----------
    name
        LLVM's name for the processor feature.
    n_lanes
        The 32-bit sums in one register.
    n_registers
        The registers of sums that each variant of a strip has at a time.
    max_dosage_byte
        The largest rounded dosage whose products cannot overflow.
    """

    name: str
    n_lanes: int
    n_registers: int
    max_dosage_byte: int


# The fastest comes first.
_INSTRUCTION_SETS = (
    InstructionSet("avx512vnni", n_lanes=16, n_registers=4, max_dosage_byte=MAX_DOSAGE_BYTE),
    InstructionSet("avxvnni", n_lanes=8, n_registers=2, max_dosage_byte=MAX_DOSAGE_BYTE),
    # AVX2 sums two products in 16 bits, where 2·128·127 just fits.
    InstructionSet("avx2", n_lanes=8, n_registers=2, max_dosage_byte=128),
)


def _supported_instruction_sets() -> tuple[InstructionSet, ...]:
    """Return the instruction sets of the processor that Numba compiles for."""
    features = config.CPU_FEATURES
    if features is None:
        features = codegen.get_host_cpu_features()
    flags = features.split(",")
    return tuple(isa for isa in _INSTRUCTION_SETS if f"+{isa.name}" in flags)


SUPPORTED_ISAS = _supported_instruction_sets()


def _call(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    """Emit a call to one of LLVM's built-in functions."""
    signature = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _broadcast(builder: Any, value: Any, n_lanes: int) -> Any:
    """Emit a vector that has one value in every lane."""
    undefined = ir.Constant(ir.VectorType(value.type, n_lanes), ir.Undefined)
    in_first_lane = builder.insert_element(undefined, value, _I32(0))
    all_zeros = ir.Constant(ir.VectorType(_I32, n_lanes), None)
    return builder.shuffle_vector(in_first_lane, undefined, all_zeros)


def _pointer(builder: Any, address: Any, offset: Any, pointee_type: Any) -> Any:
    """Emit a typed pointer to ``offset`` bytes past an address."""
    if isinstance(offset, int):
        offset = _I64(offset)
    return builder.inttoptr(builder.add(address, offset), pointee_type.as_pointer())


def _multiply_add(builder: Any, isa: InstructionSet, sums: Any, dosages: Any, scores: Any) -> Any:
    """Emit ``sums`` plus, in each lane, the dot product of four dosage and four score bytes."""
    if isa.name != "avx2":
        name = f"llvm.x86.avx512.vpdpbusd.{32 * isa.n_lanes}"
        return _call(builder, name, sums.type, sums, dosages, scores)
    byte_vector = ir.VectorType(ir.IntType(8), 32)
    word_vector = ir.VectorType(ir.IntType(16), 16)
    dosage_bytes = builder.bitcast(dosages, byte_vector)
    score_bytes = builder.bitcast(scores, byte_vector)
    pair_sums = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", word_vector, dosage_bytes, score_bytes)
    unit_weights = word_vector([1] * 16)
    quad_sums = _call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, pair_sums, unit_weights)
    return builder.add(sums, quad_sums)


def _emit_strip(
    builder: Any, isa: InstructionSet, strip: Any, n_donors: Any, panel: Any, out: Any
) -> None:
    """Emit `byte_products` for one instruction set, in as many passes as its registers need."""
    int_vector = ir.VectorType(_I32, isa.n_lanes)
    float_vector = ir.VectorType(_F32, isa.n_lanes)
    row_addresses = [
        builder.add(strip, builder.mul(n_donors, _I64(row))) for row in range(STRIP_VARIANTS)
    ]
    for first_column in range(0, PANEL_SCORES, isa.n_lanes * isa.n_registers):
        columns = [first_column + isa.n_lanes * register for register in range(isa.n_registers)]
        accumulators = {
            (row, column): cgutils.alloca_once_value(builder, int_vector(None))
            for row in range(STRIP_VARIANTS)
            for column in columns
        }
        donor_loop = cgutils.for_range_slice(builder, _I64(0), n_donors, _I64(DONORS_PER_LANE))
        with donor_loop as (donor, _):
            panel_row = builder.add(panel, builder.mul(donor, _I64(PANEL_SCORES)))
            score_vectors = []
            for column in columns:
                pointer = _pointer(builder, panel_row, DONORS_PER_LANE * column, int_vector)
                score_vectors.append(builder.load(pointer, align=1))
            for row, row_address in enumerate(row_addresses):
                four_dosages = builder.load(_pointer(builder, row_address, donor, _I32), align=1)
                dosages = _broadcast(builder, four_dosages, isa.n_lanes)
                for column, scores in zip(columns, score_vectors, strict=True):
                    accumulator = accumulators[row, column]
                    sums = _multiply_add(builder, isa, builder.load(accumulator), dosages, scores)
                    builder.store(sums, accumulator)
        for (row, column), accumulator in accumulators.items():
            offset = FLOAT_BYTES * (row * PANEL_SCORES + column)
            pointer = _pointer(builder, out, offset, float_vector)
            builder.store(builder.sitofp(builder.load(accumulator), float_vector), pointer, align=4)


@intrinsic
def byte_products(_: Any, isa_index: Any, strip: Any, n_donors: Any, panel: Any, out: Any) -> Any:
    """Write a strip's products with a panel, with the instructions ``SUPPORTED_ISAS[isa_index]``.

    ``strip``, ``panel`` and ``out`` are the addresses of unsigned bytes (STRIP_VARIANTS, donors),
    signed bytes (donors / DONORS_PER_LANE, PANEL_SCORES, DONORS_PER_LANE) and float32s
    (STRIP_VARIANTS, PANEL_SCORES).
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Emit a branch for each instruction set."""
        chosen_index, *operands = arguments
        for index, isa in enumerate(SUPPORTED_ISAS):
            with builder.if_then(builder.icmp_signed("==", chosen_index, _I64(index))):
                _emit_strip(builder, isa, *operands)
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, types.int64, types.int64, types.int64), generate


def _load_absolute(builder: Any, address: Any) -> Any:
    """Emit the absolute values of the PANEL_SCORES float32s at an address."""
    float_vector = ir.VectorType(_F32, PANEL_SCORES)
    values = builder.load(_pointer(builder, address, 0, float_vector), align=4)
    return _call(builder, f"llvm.fabs.v{PANEL_SCORES}f32", float_vector, values)


def _load_bounds(builder: Any, address: Any, scale: Any, shift: Any) -> Any:
    """Emit |value|·scale + shift, for the PANEL_SCORES float32s at an address."""
    absolute = _load_absolute(builder, address)
    scaled = builder.fmul(absolute, _broadcast(builder, scale, PANEL_SCORES))
    return builder.fadd(scaled, _broadcast(builder, shift, PANEL_SCORES))


@intrinsic
def bits_reaching_limit(_: Any, products: Any, limit: Any) -> Any:
    """Return a bit for each of a panel's float32 products: whether |product| ≥ ``limit``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Emit one vector comparison, and read its lanes as an integer."""
        products, limit = arguments
        absolute = _load_absolute(builder, products)
        limits = _broadcast(builder, limit, PANEL_SCORES)
        return builder.bitcast(builder.fcmp_ordered(">=", absolute, limits), _I64)

    return types.uint64(types.int64, types.float32), generate


@intrinsic
def update_maxima(_: Any, products: Any, scale: Any, shift: Any, maxima: Any) -> Any:
    """Raise each of a panel's float32 ``maxima`` to |product|·scale + shift, if that is larger."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Emit one vector maximum, and store it."""
        products, scale, shift, maxima = arguments
        bounds = _load_bounds(builder, products, scale, shift)
        pointer = _pointer(builder, maxima, 0, bounds.type)
        current = builder.load(pointer, align=4)
        is_larger = builder.fcmp_ordered(">", bounds, current)
        builder.store(builder.select(is_larger, bounds, current), pointer, align=4)
        return context.get_dummy_value()

    return types.void(types.int64, types.float32, types.float32, types.int64), generate


@intrinsic
def bits_reaching_maxima(_: Any, products: Any, scale: Any, shift: Any, maxima: Any) -> Any:
    """Return a bit per product of a panel: whether |product|·scale + shift reaches its maximum."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Emit one vector comparison, and read its lanes as an integer."""
        products, scale, shift, maxima = arguments
        bounds = _load_bounds(builder, products, scale, shift)
        current = builder.load(_pointer(builder, maxima, 0, bounds.type), align=4)
        return builder.bitcast(builder.fcmp_ordered(">=", bounds, current), _I64)

    return types.uint64(types.int64, types.float32, types.float32, types.int64), generate
