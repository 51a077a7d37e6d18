"""Functions whose derivatives the user gives."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from types import MethodType
from typing import Any

from nd4py._core.arrays.lib import NDArray, Operand, as_operand
from nd4py._core.errors import GraphError
from nd4py._core.plans.lib import flatten, unflatten
from nd4py._ir.subgraph import Gradients, HigherOrderOp, Pullback, SubgraphTrace
from nd4py._ir.trace_stack import open_trace
from nd4py._ir.variable import is_inexact, is_weak
from nd4py._prims.asserts import assert_shape
from nd4py._prims.opdef import Array, Attrs, TensorSpec, get_spec
from nd4py._prims.symbolic_shapes import is_traced
from nd4py._transforms.autodiff.forward import push_op
from nd4py._transforms.autodiff.tape import linearize_op, materialize_grad, transpose
from nd4py._transforms.functionalize.scopes import (
    PureScope,
    Scope,
    call_rule,
    get_values,
    transformation,
)
from nd4py._transforms.pytree import Argnums, as_numbers, as_places, check_function, flatten_like

Function = Callable[..., Any]


class _CustomCall(HigherOrderOp):
    """One call of such a function. Its inputs are the arrays and variables among the arguments."""

    def __init__(self, owner: _Custom, args: tuple[Any, ...]) -> None:
        super().__init__(owner.__name__)
        self.owner, self.args = owner, args
        self.static = sorted(as_places(self.name, owner._nondiff, len(args)))
        others = tuple(x for place, x in enumerate(args) if place not in self.static)
        leaves, self.structure = flatten(others)
        self.leaves = get_values(leaves)
        self.places = [place for place, x in enumerate(self.leaves) if isinstance(x, Operand)]
        self.weak = [is_weak(self.leaves[place]) for place in self.places]
        self.result_structure: Any = None

    def replace_inputs(self, inputs: Sequence[Any], others: Sequence[Any] | None = None) -> Any:
        """Return the arguments that have derivatives, with these values for the op's inputs."""
        leaves = list(self.leaves if others is None else others)
        for place, x in zip(self.places, inputs, strict=True):
            leaves[place] = x
        return unflatten(self.structure, leaves)

    def list_arguments(self, inputs: Sequence[Any]) -> list[Any]:
        """Return all arguments."""
        rest = iter(self.replace_inputs(inputs))
        return [x if place in self.static else next(rest) for place, x in enumerate(self.args)]

    def flatten_result(self, what: str, result: Any) -> list[Any]:
        """Return the arrays of a result."""
        self.result_structure = self.result_structure or flatten(result)[1]
        leaves = flatten_like(
            self.name, what, result, self.result_structure, "the function's result"
        )
        return get_values([as_operand(x, f"{self.name}: {what}") for x in leaves])

    def run(self, function: Function, inputs: Sequence[Any]) -> Any:
        """Return what the user's function gives for these inputs, as graphs' values. It must not write to them."""
        with Scope(self.name) as outer:
            arguments = self.list_arguments(list(map(outer.mode.wrap, inputs)))
            with PureScope(self.name):
                leaves, structure = flatten(function(*arguments))
                return unflatten(structure, get_values(leaves))

    def check_pair(self, what: str, result: Any) -> Any:
        """Return a rule's result, which must be a pair."""
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"{self.name}: {what} must return a pair, got {result!r}")
        return result

    def decompose(self, inputs: Sequence[Any], attrs: Attrs) -> Any:
        return tuple(self.flatten_result("the result", self.run(self.owner.__wrapped__, inputs)))

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[TensorSpec]:
        body = SubgraphTrace()
        specs = list(map(get_spec, inputs))
        with open_trace(body):
            own = [
                body.add_parameter(*spec, weak=weak)
                for spec, weak in zip(specs, self.weak, strict=True)
            ]
            results = list(map(body.lift, self.decompose(own, attrs)))
        if body.rng_keys or not all(isinstance(x, NDArray) for x, _ in body.captured.values()):
            raise GraphError(
                f"{self.name}: must get each traced value as an argument, got one by closure or by a sample"
            )
        return [(x.dtype, x._dims) for x in results]

    def linearize(self, inputs: list[Any], needs: list[bool]) -> tuple[list[Any], Pullback]:
        if not self.owner._rules:
            raise TypeError(f"{self.name}: needs {self.owner._definer} before it is differentiated")
        return self.owner._linearize(self, inputs, needs)


linearize_op.register(_CustomCall, _CustomCall.linearize)


@push_op.register(_CustomCall)
def _push_custom(
    call: _CustomCall, inputs: list[Any], tangents: Gradients
) -> tuple[list[Any], Gradients]:
    if isinstance(call.owner, custom_jvp) and call.owner._rules:
        return call.owner._push(call, inputs, list(map(materialize_grad, tangents, inputs)))
    return push_op.dispatch(HigherOrderOp)(call, inputs, tangents)


class _Custom:
    __name__: str
    __wrapped__: Function
    _definer: str

    def __init__(self, fun: Function, nondiff_argnums: Argnums = ()) -> None:
        self.__name__ = type(self).__name__
        check_function(self.__name__, "fun", fun)
        self._nondiff = as_numbers(self.__name__, "nondiff_argnums", nondiff_argnums)
        self._rules: tuple[Function, ...] = ()
        functools.update_wrapper(self, fun, updated=())

    def __get__(self, instance: Any, _owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not any(map(is_traced, flatten((args, kwargs))[0])):
            return self.__wrapped__(*args, **kwargs)
        return self._apply(args, kwargs)

    @transformation
    def _apply(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = _CustomCall(self, self._bind_by_position(args, kwargs))
        results = call([call.leaves[place] for place in call.places])
        return unflatten(call.result_structure, results)

    def _bind_by_position(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = inspect.signature(self.__wrapped__).bind(*args, **kwargs)
        except ValueError:
            return args
        bound.apply_defaults()
        if kwargs.keys() & bound.kwargs.keys():
            raise TypeError(
                f"{self.__name__}: the rules take arguments by position, got {list(kwargs)}"
            )
        return bound.args

    def _linearize(
        self, call: _CustomCall, inputs: list[Any], needs: list[bool]
    ) -> tuple[list[Any], Pullback]:
        raise NotImplementedError


class custom_vjp(_Custom):
    """A function with a gradient of its own, which `defvjp` gives. `nondiff_argnums` have none.

    >>> clipped = nd.custom_vjp(lambda x: x)
    >>> clipped.defvjp(lambda x: (x, None), lambda _, grad: (nd.clip(grad, -1, 1),))
    >>> nd.grad(lambda x: 5 * clipped(x))(2.0)
    NDArray(1.)
    """

    __module__ = "nd4py"
    _definer = "defvjp"

    def defvjp(self, fwd: Function, bwd: Function) -> None:
        """`fwd(*args)` returns the result and any residuals. `bwd(*nondiff, residuals, grad)` returns
        a tuple with a gradient, or None, for each other argument.
        """
        check_function("defvjp", "fwd", fwd)
        check_function("defvjp", "bwd", bwd)
        self._rules = fwd, bwd

    def _linearize(
        self, call: _CustomCall, inputs: list[Any], needs: list[bool]
    ) -> tuple[list[Any], Pullback]:
        forward, backward = self._rules
        result, residuals = call.check_pair("fwd", call.run(forward, inputs))
        outputs = call.flatten_result("fwd's result", result)

        def pullback(grads: Sequence[Array | None]) -> Gradients:
            given = unflatten(call.result_structure, map(materialize_grad, grads, outputs))
            rule = functools.partial(backward, *(call.args[place] for place in call.static))
            found = call_rule(call.name, rule, residuals, given)
            arguments = call.replace_inputs(inputs)
            if not isinstance(found, tuple | list) or len(found) != len(arguments):
                raise TypeError(
                    f"{call.name}: bwd must return a tuple of {len(arguments)} gradients, got {found!r}"
                )
            leaves: list[Any] = []
            for part, (own, structure) in zip(found, map(flatten, arguments), strict=True):
                what = "a gradient from bwd"
                leaves += (
                    [None] * len(own)
                    if part is None
                    else flatten_like(call.name, what, part, structure, "its argument")
                )
            return [
                _check_derivative(call.name, "a gradient from bwd", leaves[place], x)
                if needed
                else None
                for place, x, needed in zip(call.places, inputs, needs, strict=True)
            ]

        return outputs, pullback


def _check_derivative(name: str, what: str, value: Any, like: Array) -> Array | None:
    if value is None:
        return None
    return assert_shape(
        as_operand(value, f"{name}: {what}", like.dtype), like, name, f"{what} must have shape"
    )


class custom_jvp(_Custom):
    """A function with a directional derivative of its own, which `defjvp` gives; gradients follow from it.

    >>> soft = nd.custom_jvp(lambda x: nd.log(1 + nd.exp(x)))
    >>> _ = soft.defjvp(lambda xs, dxs: (soft(*xs), dxs[0] / (1 + nd.exp(-xs[0]))))
    >>> nd.grad(soft)(1000.0)
    NDArray(1.)
    """

    __module__ = "nd4py"
    _definer = "defjvp"

    def defjvp(self, jvp: Function) -> Function:
        """`jvp(*nondiff, primals, tangents)` returns the result and its tangent, which must be linear
        in `tangents`. This method serves as a decorator.
        """
        check_function("defjvp", "jvp", jvp)
        self._rules = (jvp,)
        return jvp

    def _push(
        self, call: _CustomCall, inputs: list[Any], tangents: list[Any]
    ) -> tuple[list[Any], Gradients]:
        rule = functools.partial(self._rules[0], *(call.args[place] for place in call.static))
        zeros = [0.0] * len(call.leaves)
        found = call_rule(
            call.name, rule, call.replace_inputs(inputs), call.replace_inputs(tangents, zeros)
        )
        result, tangent = call.check_pair("the jvp rule", found)
        outputs = call.flatten_result("the jvp rule's result", result)
        pairs = zip(call.flatten_result("the jvp rule's tangent", tangent), outputs, strict=True)
        return outputs, [
            _check_derivative(call.name, "the jvp rule's tangent", x, out)
            if is_inexact(out)
            else None
            for x, out in pairs
        ]

    def _linearize(
        self, call: _CustomCall, inputs: list[Any], needs: list[bool]
    ) -> tuple[list[Any], Pullback]:
        outputs: list[Any] = []

        def push_forward(tangents: Any) -> Gradients:
            outputs[:], found = self._push(call, inputs, tangents)
            return found

        pullback = transpose(push_forward, inputs, needs)
        return outputs, pullback
