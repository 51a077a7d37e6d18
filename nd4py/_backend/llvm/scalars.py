"""Arithmetic on scalars, with the results of the engine's loops. No operand gives an undefined value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nd4py._backend.elementwise import find_op
from nd4py._backend.ir.nodes import BOOL, INT64
from nd4py._backend.llvm.writer import PARTS, Writer, format_constant, format_type
from nd4py._core.dtypes import DataType
from nd4py._core.kernels.lib import cast_loop

_INTEGER = {"add": "add", "subtract": "sub", "multiply": "mul", "bitwise_xor": "xor"}
_INTEGER |= {"bitwise_and": "and", "logical_and": "and", "bitwise_or": "or", "logical_or": "or"}
_FLOAT = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_ORDERINGS = {"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"}
_CLASSES = {"isnan": "uno", "isinf": "oeq", "isfinite": "one"}
_UNIFORM = "inttoptr (i64 1 to ptr)"  # as in _core/runtime/lib.pxd
_POWER = """define internal i64 @power(i64 %x, i64 %y) nounwind {
entry:
  br label %step
step:
  %base = phi i64 [%x, %entry], [%square, %step]
  %bits = phi i64 [%y, %entry], [%rest, %step]
  %before = phi i64 [1, %entry], [%after, %step]
  %odd = trunc i64 %bits to i1
  %factor = select i1 %odd, i64 %base, i64 1
  %after = mul i64 %before, %factor
  %square = mul i64 %base, %base
  %rest = lshr i64 %bits, 1
  %done = icmp eq i64 %rest, 0
  br i1 %done, label %end, label %step
end:
  ret i64 %after
}"""


def select(w: Writer, kind: Any, condition: str, x: str, y: str) -> str:
    """Return one of two values."""
    if kind in PARTS:  # LLVM would not make vector code of a choice between pairs
        pairs = zip(w.split(kind, x), w.split(kind, y), strict=True)
        return w.join(kind, *(select(w, PARTS[kind], condition, *pair) for pair in pairs))
    return w.emit(f"select i1 {condition}, {format_type(kind)} {x}, {format_type(kind)} {y}")


def _call_intrinsic(w: Writer, name: str, dtype: DataType, *args: str) -> str:
    t, suffix = format_type(dtype), f"{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.width}"
    return w.call(t, f"llvm.{name}.{suffix}", *(f"{t} {x}" for x in args))


def _divide_integers(w: Writer, name: str, dtype: DataType, x: str, y: str) -> str:
    """Round towards minus infinity. A division by zero gives 0."""
    t, is_quotient = format_type(dtype), name == "floor_divide"
    is_zero = w.emit(f"icmp eq {t} {y}, 0")
    if dtype.kind == "u":
        result = w.emit(
            f"{'udiv' if is_quotient else 'urem'} {t} {x}, {select(w, dtype, is_zero, '1', y)}"
        )
        return select(w, dtype, is_zero, "0", result)
    if y.isdigit() and int(y).bit_count() == 1:
        return w.emit(
            f"ashr {t} {x}, {int(y).bit_length() - 1}"
            if is_quotient
            else f"and {t} {x}, {int(y) - 1}"
        )
    would_trap = w.emit(f"icmp ule {t} {w.emit(f'add {t} {y}, 1')}, 1")  # 0 and -1
    divisor = select(w, dtype, would_trap, "1", y)
    rest = w.emit(f"srem {t} {x}, {divisor}")
    differs = w.emit(f"icmp slt {t} {w.emit(f'xor {t} {rest}, {y}')}, 0")
    adjusts = w.emit(f"and i1 {differs}, {w.emit(f'icmp ne {t} {rest}, 0')}")
    if not is_quotient:
        return w.emit(f"add {t} {rest}, {select(w, dtype, adjusts, y, '0')}")
    quotient = w.emit(
        f"sub {t} {w.emit(f'sdiv {t} {x}, {divisor}')}, {w.emit(f'zext i1 {adjusts} to {t}')}"
    )
    return select(w, dtype, would_trap, w.emit(f"mul {t} {x}, {y}"), quotient)


def _apply_to_integers(w: Writer, name: str, dtype: DataType, x: str, y: str = "") -> str:
    t, sign, bits = format_type(dtype), "s" if dtype.kind == "i" else "u", 8 * dtype.width
    if name in _INTEGER:
        return w.emit(f"{_INTEGER[name]} {t} {x}, {y}")
    if name in _ORDERINGS:
        return w.emit(f"icmp {sign}{_ORDERINGS[name]} {t} {x}, {y}")
    match name:
        case "equal" | "not_equal":
            return w.emit(f"icmp {'eq' if name == 'equal' else 'ne'} {t} {x}, {y}")
        case "logical_not" | "bitwise_invert":
            return w.emit(f"xor {t} {x}, -1")
        case "negative":
            return w.emit(f"sub {t} 0, {x}")
        case "abs":
            return (
                x
                if sign == "u"
                else _call_intrinsic(w, "smax", dtype, x, w.emit(f"sub {t} 0, {x}"))
            )
        case "distance":
            return _call_intrinsic(
                w, "smax", dtype, _call_intrinsic(w, "ssub.sat", dtype, y, x), "0"
            )
        case "maximum" | "minimum":
            return _call_intrinsic(w, sign + name[:3], dtype, x, y)
        case "bitwise_right_shift" if sign == "s":
            return w.emit(f"ashr {t} {x}, {_call_intrinsic(w, 'umin', dtype, y, str(bits - 1))}")
        case "bitwise_left_shift" | "bitwise_right_shift":
            shifted = w.emit(f"{'shl' if 'left' in name else 'lshr'} {t} {x}, {y}")
            return select(w, dtype, w.emit(f"icmp ult {t} {y}, {bits}"), shifted, "0")
        case "pow":
            w.module.parts["power"] = _POWER
            wide = (f"i64 {cast(w, z, dtype, INT64)}" for z in (x, y))
            return cast(w, w.call("i64", "power", *wide), INT64, dtype)
    return _divide_integers(w, name, dtype, x, y)


def _apply_to_floats(
    w: Writer, name: str, dtype: DataType, x: str, y: str = "", flags: str = ""
) -> str:
    t = format_type(dtype)
    if name in _FLOAT:
        return w.emit(f"{_FLOAT[name]} {flags} {t} {x}, {y}")
    if name in _ORDERINGS:
        return w.emit(f"fcmp o{_ORDERINGS[name]} {t} {x}, {y}")
    if name in _CLASSES:
        size = _call_intrinsic(w, "fabs", dtype, x)
        return w.emit(f"fcmp {_CLASSES[name]} {t} {size}, {format_constant(float('inf'), dtype)}")
    match name:
        case "equal" | "not_equal":
            return w.emit(f"fcmp {'oeq' if name == 'equal' else 'une'} {t} {x}, {y}")
        case "negative":
            return w.emit(f"fneg {t} {x}")
        case "maximum" | "minimum" if flags:
            return _call_intrinsic(w, name, dtype, x, y)
        case "maximum" | "minimum":
            wins = w.emit(f"fcmp {'ogt' if name == 'maximum' else 'olt'} {t} {x}, {y}")
            return select(
                w, dtype, w.emit(f"fcmp uno {t} {x}, {x}"), x, select(w, dtype, wins, x, y)
            )
    return _call_intrinsic(w, "fabs" if name == "abs" else name, dtype, x)


def _apply_to_complex(
    w: Writer, name: str, dtype: DataType, args: Sequence[str], flags: str
) -> str:
    def compute(function: str, *operands: str) -> str:
        return apply(w, function, PARTS[dtype], operands, flags)

    parts = [w.split(dtype, x) for x in args]
    if name in ("real", "imag"):
        return parts[0][name == "imag"]
    if name == "conj":
        return w.join(dtype, parts[0][0], compute("negative", parts[0][1]))
    if name == "multiply":
        (a, b), (c, d) = parts
        real = compute("subtract", compute(name, a, c), compute(name, b, d))
        return w.join(dtype, real, compute("add", compute(name, a, d), compute(name, b, c)))
    real, imag = (compute(name, *operands) for operands in zip(*parts, strict=True))
    if name in ("equal", "not_equal"):
        return w.emit(f"{'and' if name == 'equal' else 'or'} i1 {real}, {imag}")
    return w.join(dtype, real, imag)


def apply(w: Writer, name: str, dtype: Any, args: Sequence[str], flags: str = "") -> str:
    """Return a function of operands of which the last has this type. A reduction's `flags` allow reordering."""
    if name == "where":
        return select(w, dtype, *args)
    if name == "complex":
        return w.join(DataType.COMPLEX128, *args)
    if dtype in PARTS:
        return _apply_to_complex(w, name, dtype, args, flags)
    if dtype.kind == "f":
        return _apply_to_floats(w, name, dtype, *args[:2], flags=flags)  # type: ignore[misc]
    return _apply_to_integers(w, name, dtype, *args)


def _truncate(w: Writer, x: str, source: DataType, target: DataType) -> str:
    """A value out of range gives what the processor makes of it, as in NumPy."""
    s, is_narrow = format_type(source), target.width < 4 or target is DataType.INT32
    wide = DataType.INT32 if is_narrow else INT64
    result = w.emit(f"fptosi {s} {x} to {format_type(wide)}")
    if target is DataType.UINT64:
        is_large = w.emit(f"fcmp oge {s} {x}, {format_constant(2.0**63, source)}")
        result = select(w, wide, is_large, w.emit(f"fptoui {s} {x} to i64"), result)
    return cast(w, w.emit(f"freeze {format_type(wide)} {result}"), wide, target)


def cast(w: Writer, x: str, source: DataType, target: DataType) -> str:
    """Convert as `astype` does. Neither type is a 16-bit float."""
    s, t = format_type(source), format_type(target)
    if s == t:
        return x
    if target is BOOL:
        return apply(w, "not_equal", source, [x, format_constant(0, source)])
    if target in PARTS:
        part, own = PARTS[target], PARTS.get(source, source)
        fields = w.split(source, x) if source in PARTS else [x, format_constant(0, source)]
        return w.join(target, *(cast(w, field, own, part) for field in fields))
    grows = source is BOOL or target.width > source.width
    if source.kind == "f":
        if target.kind != "f":
            return _truncate(w, x, source, target)
        instruction = "fpext" if grows else "fptrunc"
    elif target.kind == "f":
        instruction = "sitofp" if source.kind == "i" else "uitofp"
    else:
        instruction = "trunc" if not grows else "sext" if source.kind == "i" else "zext"
    return w.emit(f"{instruction} {s} {x} to {t}")


def call_loop(
    w: Writer, key: tuple[Any, ...], count: str, addresses: Sequence[str], is_uniform: bool
) -> None:
    """Run one of the engine's loops. The result's address comes first; a second operand may be uniform."""
    name, *dtypes = key
    symbol = ".".join(["loop", name, *(x.value for x in dtypes)])
    if symbol not in w.module.imports:
        kernel: Any = None if name == "astype" else find_op(name).kernel
        w.module.imports[symbol] = kernel.find_loop(dtypes)[0] if kernel else cast_loop(*dtypes)
    last = _UNIFORM if is_uniform and len(addresses) == 3 else "null"
    pointers = [*addresses, *["null"] * (3 - len(addresses)), last][:4]
    args = (f"ptr {x}" for x in pointers)
    w.call("void", symbol, f"i64 {count}", *args, attributes="willreturn memory(argmem: readwrite)")
