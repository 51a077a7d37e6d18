"""Gives element-wise functions and reductions the keywords and the methods of NumPy's ufuncs.

The engine passes a call here only if the op's own parameters do not fit it, so plain calls cost no more.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, cast

from nd4py._core.arrays.lib import OpFunction, asarray, write_outputs
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import DataTypeError
from nd4py._core.kernels.lib import Elementwise
from nd4py._ops.cumulative import prod
from nd4py._ops.elementwise import bitwise, clipping, rounding, special, trigonometry
from nd4py._prims import arithmetic, exponentials, logic, reductions, shape
from nd4py._prims import complex as complex_ops
from nd4py._prims.dtypes import Casting, check_cast, check_castable
from nd4py._prims.opdef import Array, Function, as_tuple, get_opdef
from nd4py._prims.validation import check_mask
from nd4py._routines import ufunc_methods
from nd4py._routines.error_state import check_result, is_checking
from nd4py._routines.masked_reductions import reduce_masked


def make_keyword(name: str, default: Any, annotation: str) -> inspect.Parameter:
    """Return a keyword-only parameter."""
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


_WHERE, _INITIAL = make_keyword("where", True, "ArrayLike"), make_keyword("initial", None, "Any")
_UFUNC_KEYWORDS = (
    _WHERE,
    make_keyword("dtype", None, "Any"),
    make_keyword("casting", "same_kind", "str"),
)


class _UfuncType(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return callable(instance) and "nin" in getattr(instance, "__dict__", ())


class ufunc(metaclass=_UfuncType):
    """The type of the element-wise functions, for `isinstance`.

    >>> isinstance(nd.add, nd.ufunc), nd.add.nin, nd.add.identity
    (True, 2, 0)
    """


def _compute_in_type(name: str, compute: Any, inputs: Any, dtype: Any, casting: Casting) -> Any:
    dtype = as_data_type(dtype, f"{name}: dtype")
    if dtype is DataType.BOOL and as_tuple(result := compute(*inputs))[0].dtype is dtype:
        return result  # for a comparison, `dtype` is that of the result alone
    checked = (check_castable(name, "an input", x, dtype, casting) for x in inputs)
    result = compute(*(shape.cast(x, dtype) for x in checked))
    if (found := as_tuple(result)[0].dtype) is not dtype:
        raise DataTypeError(
            f"{name}: dtype must be a type that it gives, as {found} is, got {dtype}"
        )
    return result


def _store(name: str, result: Array, out: Any, mask: Array | None, casting: Casting) -> Array:
    if hasattr(out, "_dims") and out.dtype is not result.dtype:
        check_cast(name, "the result", result.dtype, out.dtype, casting)
        result = shape.cast(result, out.dtype)
    if mask is not None:
        result = logic.where(mask, result, asarray(0, result.dtype) if out is None else out)
    return result if out is None else write_outputs(name, result, out, broadcasts=True)


def _call_ufunc(
    compute: Any,
    name: str,
    nin: int,
    nout: int,
    checks: bool,
    /,
    *arguments: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: Casting = "same_kind",
    **others: Any,
) -> Any:
    if unknown := others.keys() - {"order", "subok"}:  # these two change no value
        raise TypeError(
            f"{name}: takes the keywords out, where, dtype and casting, got {min(unknown)!r}"
        )
    inputs, targets = arguments[:nin], arguments[nin:]
    if targets and out is not None:
        raise TypeError(f"{name}: got out twice, by position and by name")
    targets = targets or (tuple(out) if isinstance(out, tuple | list) else (out,))
    if len(inputs) < nin or len(targets) > nout:
        raise TypeError(
            f"{name}: takes {nin} inputs and at most {nout} outputs, got {len(inputs)} and {len(targets)}"
        )
    mask = None if where is True else check_mask(name, where)
    if mask is not None:  # what is left out must cause neither an error nor a NaN in a gradient
        inputs = tuple(
            x if type(x) in (int, float, complex) else logic.where(mask, x, True) for x in inputs
        )
    result = (
        _compute_in_type(name, compute, inputs, dtype, casting)
        if dtype is not None
        else compute(*inputs)
    )
    if checks:
        kept = result if mask is None else logic.where(mask, result, True)
        check_result(name, get_opdef(compute).prepare(inputs), kept, True)
    targets += (None,) * (nout - len(targets))
    pairs = zip(as_tuple(result), targets, strict=True)
    stored = tuple(_store(name, x, target, mask, casting) for x, target in pairs)
    return stored if nout > 1 else stored[0]


def add_ufunc_methods(function: Any, nin: int, nout: int = 1) -> None:
    """Give an element-wise function NumPy's attributes and methods."""
    identity = ufunc_methods.IDENTITIES.get(function.__name__)
    vars(function).update(nin=nin, nout=nout, nargs=nin + nout, identity=identity)
    for name in ("reduce", "accumulate", "reduceat", "outer", "at"):
        vars(function)[name] = getattr(ufunc_methods, name).__get__(function)


def make_ufunc(compute: Function) -> Function:
    """Return an element-wise composition with the keywords and the methods of a ufunc."""
    name, signature = compute.__name__, inspect.signature(compute)
    nin, nout = len(signature.parameters), signature.return_annotation.count("Array")

    @functools.wraps(compute)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) == nin and not keywords:
            return compute(*arguments)
        return _call_ufunc(compute, name, nin, nout, False, *arguments, **keywords)

    out = make_keyword("out", None, "Any")
    parameters = [*signature.parameters.values(), out, *_UFUNC_KEYWORDS]
    vars(call)["__signature__"] = signature.replace(parameters=parameters)
    add_ufunc_methods(call, nin, nout)
    return cast("Function", call)


def _call_op_as_ufunc(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    opdef, checks = get_opdef(function), is_checking()
    return _call_ufunc(
        function, opdef.name, len(opdef.parameters), 1, checks, *arguments, **keywords
    )


def _call_reduction(function: Any, x: Any, /, *arguments: Any, **keywords: Any) -> Any:
    opdef = get_opdef(function)
    order = [*(p.name for p in opdef.attributes[:-1]), "out", "keepdims"]
    order += [p.name for p in reversed(opdef.extra_keywords)]
    given = dict(zip(order, arguments, strict=False))
    if len(arguments) > len(order) or keywords.keys() - order or keywords.keys() & given:
        wrong = [repr(key) for key in keywords if key in given or key not in order]
        shown = wrong[0] if wrong else f"{len(arguments) + 1} by position"
        raise TypeError(
            f"{opdef.name}: takes the arguments x, {', '.join(order)} once each, got {shown}"
        )
    given |= keywords
    if opdef.name not in ("sum", "prod", "mean") or not is_checking():
        return reduce_masked(function, x, **given)
    out = given.pop("out", None)
    result = reduce_masked(function, x, **given)
    inputs = [logic.where(check_mask(opdef.name, given.get("where", True)), x, False)]
    if given.get("initial") is not None:
        inputs.append(asarray(given["initial"]))
    check_result(opdef.name, inputs, result, False)
    return result if out is None else write_outputs(opdef.name, result, out)


def _extend_ops(reducing: dict[Callable[..., Any], tuple[inspect.Parameter, ...]]) -> None:
    for function, keywords in reducing.items():
        get_opdef(function).extend(_call_reduction, keywords)
    modules = (
        arithmetic,
        bitwise,
        clipping,
        complex_ops,
        exponentials,
        logic,
        rounding,
        special,
        trigonometry,
    )
    for function in {
        x for module in modules for x in vars(module).values() if type(x) is OpFunction
    }:
        opdef = get_opdef(function)
        is_plain = not (opdef.attributes or opdef.internal) and len(opdef.parameters) <= 2
        if isinstance(opdef.kernel, Elementwise) and is_plain:
            opdef.extend(_call_op_as_ufunc, _UFUNC_KEYWORDS)
            add_ufunc_methods(function, len(opdef.parameters))


_extend_ops(
    dict.fromkeys((reductions.sum, prod, reductions.max, reductions.min), (_WHERE, _INITIAL))
    | dict.fromkeys((reductions.mean, reductions.any, reductions.all), (_WHERE,))
)
