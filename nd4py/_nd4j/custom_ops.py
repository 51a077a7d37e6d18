"""Ops from outside: another extension's kernel, or a subclass of `DynamicCustomOp`."""

from __future__ import annotations

import inspect
import keyword
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from nd4py._core.arrays.lib import REQUIRED, NDArray, PythonKernel, as_operand
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import ShapeError, UnsupportedOpError
from nd4py._core.runtime.lib import Kernel
from nd4py._ir.trace_stack import suspend_traces
from nd4py._nd4j.constructors import ConstructorSignature, add_properties, construct
from nd4py._prims.opdef import OP_REGISTRY, Array, OpDef, as_tuple, get_public_shape, make_function
from nd4py._prims.signatures import Parameter, make_signature
from nd4py._prims.validation import check_integer
from nd4py._transforms.functionalize.scopes import call_rule

_KINDS = {bool: "bool", int: "int", float: "float", str: "str", tuple: "ints", DataType: "dtype"}


class PickleSpec(NamedTuple):
    """Tells one registration from another, and for an op in Python has the arguments of `register_python_op`."""

    token: bytes
    arguments: tuple[Any, ...] = ()


def get_include() -> str:
    """Return the folder of `nd4py.h`, for an extension's `include_dirs`.

    >>> import pathlib
    >>> pathlib.Path(nd.get_include(), "nd4py.h").exists()
    True
    """
    return os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def is_users_op(name: str) -> bool:
    """Return whether `register_op` gave an op this name."""
    return name in OP_REGISTRY and not OP_REGISTRY[name].is_built_in


def _make_parameters(
    name: str, inputs: Sequence[str], settings: Mapping[str, Any]
) -> list[Parameter]:
    if not isinstance(inputs, list | tuple) or not inputs or not isinstance(settings, Mapping):
        raise TypeError(
            f"{name}: needs a list of input names and a dict of settings, got {inputs!r} and {settings!r}"
        )
    names = [*inputs, *settings]
    for one in (*(name.split(".") if isinstance(name, str) else [name]), *names):
        if not isinstance(one, str) or not one.isidentifier() or keyword.iskeyword(one):
            raise ValueError(f"register_op: each name must be a Python identifier, got {one!r}")
    if len({*names, "out", "sd"}) < len(names) + 2:
        raise ValueError(f"{name}: the parameters must be distinct, and not out or sd, got {names}")
    parameters = [Parameter(one, "input", False, (), REQUIRED) for one in inputs]
    for one, value in settings.items():
        kind, default = (value, REQUIRED) if isinstance(value, type) else (type(value), value)
        if kind not in _KINDS:
            raise TypeError(
                f"{name}: the setting {one} must be a bool, an int, a float, a str, a tuple of integers or a "
                f"DataType, or one of these types, got {value!r}"
            )
        parameters.append(Parameter(one, _KINDS[kind], False, (), default))
    return parameters


def _wrap_gradient_rule(name: str, rule: Callable[..., Any] | None) -> Callable[..., Any]:
    def gradients(grad: Any, out: Any, *inputs: Array, **settings: Any) -> list[Array | None]:
        if rule is None:
            raise UnsupportedOpError(
                f"{name}: has no gradient; register one, or use nd.stop_gradient"
            )
        found = call_rule(name, rule, grad, out, *inputs, **settings)
        found = found if isinstance(found, list | tuple) else [found]
        if len(found) != len(inputs):
            raise ValueError(
                f"{name}: the gradient must have one value for each of {len(inputs)} inputs, got {len(found)}"
            )
        results = [None if g is None else as_operand(g, f"{name}: the gradient") for g in found]
        for place, (g, x) in enumerate(zip(results, inputs, strict=True)):
            pairs = () if g is None else zip(reversed(x._dims), reversed(g._dims), strict=False)
            most = max(value.ndim for value in (x, *as_tuple(out)))  # it may be as x was broadcast
            if g is not None and (
                not x.ndim <= g.ndim <= most or any(a > 1 and 0 <= b != a for a, b in pairs)
            ):
                raise ShapeError(
                    f"{name}: the gradient of input {place} must have shape {get_public_shape(x)}, "
                    f"got {get_public_shape(g)}"
                )
        return results

    return gradients


def _make_stub(name: str, parameters: list[Parameter], doc: str | None) -> Callable[..., Any]:
    """Return a function that has only the op's name, signature and docstring, as ours have."""

    def body() -> None: ...

    body.__name__, body.__qualname__ = name.rpartition(".")[2], name
    body.__doc__ = doc
    body.__signature__ = make_signature(parameters, by_keyword=True)  # type: ignore[attr-defined]
    return body


def register_op(
    name: str,
    kernel: Any,
    /,
    inputs: Sequence[str],
    settings: Mapping[str, Any] | None = None,
    *,
    gradient: Callable[..., Any] | None = None,
    doc: str | None = None,
    replace: bool = False,
) -> Callable[..., Any]:
    """Make an op of what `make_kernel` gave a Cython extension, and return its function.

    `inputs` names the arrays. `settings` maps each other parameter to its default, or to its type if
    it has none. `gradient(grad, out, *inputs, **settings)` gives a gradient, or None, for each input.
    With `replace`, the name may be that of an op registered before, as when a notebook's cell runs
    again. docs/guides/c-api.md has a whole example, and the way to do the same in Python.

    >>> nd.register_op("twice", print, ["x"])
    Traceback (most recent call last):
    TypeError: register_op: kernel must come from make_kernel, got builtin_function_or_method
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(
            f"register_op: kernel must come from make_kernel, got {type(kernel).__name__}"
        )
    parameters = _make_parameters(name, inputs, {} if settings is None else settings)
    if gradient is not None and not callable(gradient):
        raise TypeError(
            f"{name}: gradient must be a function or None, got {type(gradient).__name__}"
        )
    if name in OP_REGISTRY and not (replace and is_users_op(name)):
        hint = "; pass replace=True to take its place" * is_users_op(name)
        raise ValueError(f"register_op: an op named {name!r} is registered already{hint}")
    body, before = _make_stub(name, parameters, doc), OP_REGISTRY.pop(name, None)
    try:
        opdef = OpDef(
            body, kernel, name=name, grad=_wrap_gradient_rule(name, gradient), parameters=parameters
        )
    except BaseException:
        OP_REGISTRY.update({name: before} if before else {})
        raise
    opdef.is_built_in, opdef.pickle_spec = False, PickleSpec(os.urandom(16))
    return make_function(opdef)  # type: ignore[no-any-return]


class OpInput:
    """What a shape rule in Python knows of an input.

    `shape` has None for a size that a graph does not know yet. `values` is a copy of the array, if the
    op has `reads_values` and the values are known; else it is None.
    """

    __module__ = "nd4py"
    __slots__ = ("dtype", "shape", "values")

    def __init__(self, given: Any) -> None:
        self.values: NDArray | None = given if isinstance(given, NDArray) else None
        self.dtype: DataType = given[0] if self.values is None else given.dtype
        dims = given[1] if self.values is None else given.shape
        self.shape: tuple[Any, ...] = tuple(None if size < 0 else size for size in dims)

    def __repr__(self) -> str:
        return f"<OpInput {self.dtype} {self.shape}>"


def _wrap_shape_rule(name: str, rule: Callable[..., Any], outputs: int) -> Callable[..., Any]:
    def spec(pair: Any) -> tuple[DataType, tuple[int, ...]]:
        if not (
            isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[1], list | tuple)
        ):
            raise TypeError(
                f"{name}: infer must give (dtype, shape) for each of {outputs} outputs, got {pair!r}"
            )
        dims = (
            -1 if size is None else check_integer(name, "each size that infer gives", size, 0)
            for size in pair[1]
        )
        return as_data_type(pair[0], f"{name}: the type that infer gives"), tuple(dims)

    def infer(*inputs: Any, **settings: Any) -> Any:
        found = rule(*map(OpInput, inputs), **settings)
        return (
            spec(found)
            if outputs == 1 or not isinstance(found, list | tuple)
            else list(map(spec, found))
        )

    return infer


def register_python_op(
    name: str,
    rules: tuple[Any, Any, Any],
    inputs: Sequence[str],
    settings: Mapping[str, Any],
    outputs: int,
    reads_values: bool,
    doc: str | None,
    replace: bool,
) -> Callable[..., Any]:
    """Register the op whose `rules` are the functions infer, compute and gradient."""
    infer, body, gradient = rules

    def compute(*arrays: NDArray, **given: Any) -> Any:
        with suspend_traces():
            return body(*arrays, **given)

    kernel = PythonKernel(_wrap_shape_rule(name, infer, outputs), compute, outputs, reads_values)
    function = register_op(
        name, kernel, inputs, settings, gradient=gradient, doc=doc, replace=replace
    )
    arguments = rules, inputs, settings, outputs, reads_values, doc
    OP_REGISTRY[name].pickle_spec = OP_REGISTRY[name].pickle_spec._replace(arguments=arguments)
    return function


def register_class(kind: Any, name: str, outputs: int, reads_values: bool, replace: bool) -> None:
    """Register the op that a user's subclass of `DynamicCustomOp` defines."""
    if not all(callable(getattr(kind, method, None)) for method in ("infer", "compute")):
        raise TypeError(
            f"{kind.__name__}: needs the static methods infer and compute, got {sorted(vars(kind))}"
        )
    parameters = inspect.signature(kind.compute).parameters.values()
    inputs = [
        p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD and p.default is p.empty
    ]
    settings = {
        p.name: p.default
        for p in parameters
        if p.kind is p.KEYWORD_ONLY and p.default is not p.empty
    }
    if "self" in inputs or len(inputs) + len(settings) < len(parameters):
        raise TypeError(
            f"{kind.__name__}: compute must be a static method that takes its inputs, and then after * its "
            f"settings with their defaults, got compute{inspect.signature(kind.compute)}"
        )
    outputs = check_integer(kind.__name__, "outputs", outputs, 1)
    if taken := settings.keys() & {"function", "infer", "compute", "gradient"}:
        raise ValueError(
            f"{kind.__name__}: a setting must not have a method's name, got {min(taken)}"
        )

    rules = kind.infer, kind.compute, getattr(kind, "gradient", None)
    function = register_python_op(
        name, rules, inputs, settings, outputs, reads_values, kind.__doc__, replace
    )
    kind._op_name, kind.function, OP_REGISTRY[name].op_class = name, staticmethod(function), kind
    if "__init__" not in vars(kind):
        kind.__init__, kind.__signature__ = construct, ConstructorSignature()
    add_properties(kind)
