"""Random numbers. Each draw takes the next key of its generator, as a plain call does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from nd4py._backend.ir.nodes import FLOAT64
from nd4py._core.errors import ScriptError
from nd4py._script.semantics import library
from nd4py._script.semantics.flow import Context
from nd4py._script.semantics.numbers import to_real
from nd4py._script.semantics.values import Number, Source, Value, is_number

_UNIFORM, _NORMAL = range(2)  # as in _core/scripts/plan_calls.pxi
_PLAIN = dict.fromkeys(("rand", "random", "random_sample", "uniform"), _UNIFORM)
_PLAIN |= dict.fromkeys(("randn", "standard_normal", "normal"), _NORMAL)


def _reseed(generator: Any, seed: Any = None) -> None:
    """Compiled code holds the address of the counter, which must therefore stay."""
    if hasattr(generator, "_seed_source"):  # it stands for one of NumPy's
        generator._seed_source(seed)
        return
    counter = generator._keys
    generator.seed(seed)
    counter.copy_from(generator._keys)
    generator._keys = counter


def _draw_float(t: Context, source: Source, name: str, args: Sequence[Value]) -> Value:
    b = t.b
    if args:
        first, second = (to_real(t, x, f"{name}: a parameter") for x in args)
        scale = b.apply("subtract", second, first) if name == "uniform" else second
        if name == "normal" or not source.type.is_legacy:
            what = "high - low" if name == "uniform" else "scale"
            b.check(
                b.apply("greater_equal", scale, 0.0),
                ValueError,
                f"{name}: {what} must not be negative",
            )
    (x,) = b.read_words(b.call("draw", [source.counter, b.const(_PLAIN[name])]), [FLOAT64])
    x = b.apply("add", b.apply("multiply", x, scale), first) if args else x
    return Number(x, source.type.is_legacy)


def call_method(
    t: Context, source: Source, name: str, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    """Call a method of a generator."""
    if (
        not hasattr(library.make_generator(source.type.is_legacy), name)
        or "state" in name
        or name == "spawn"
    ):
        raise ScriptError(f"a script cannot call {name} of a random generator; do so outside")
    if name == "seed":
        return library.call_eagerly_with(t, name, _reseed, [source, *args, *keywords.values()])
    has_numbers = len(args) == 2 and all(is_number(x) for x in args)
    if (
        name in _PLAIN
        and not keywords
        and (not args or (has_numbers and name in ("uniform", "normal")))
    ):
        return _draw_float(t, source, name, args)
    return library.call_method(t, source, name, args, keywords)
