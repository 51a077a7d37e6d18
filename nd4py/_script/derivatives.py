"""Compiled code as an op, and the derivatives of such ops, which are compiled code again.

Reverse mode comes last in any chain: the derivative of a gradient is the gradient of a derivative in forward mode.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, address_of, asarray
from nd4py._core.lazy_imports import import_module
from nd4py._core.scripts.lib import CompiledStep, TapeOwner
from nd4py._ir.graph import Node, get_aval
from nd4py._ir.subgraph import Gradients, Pullback
from nd4py._ir.trace_stack import suspend_traces
from nd4py._ir.variable import is_inexact
from nd4py._prims.asserts import assert_shape
from nd4py._prims.opdef import AbstractValue, Array, Attrs, TensorSpec, get_spec
from nd4py._script.autodiff.unit import Unit
from nd4py._script.executable import DerivedCode
from nd4py._script.semantics.types import encode_type
from nd4py._transforms.autodiff.forward import push_op
from nd4py._transforms.autodiff.tape import linearize_op, materialize_grad
from nd4py._transforms.control_flow.ops import ControlFlowOp, LoweredControlFlow

Needs = tuple[bool, ...]
_NEED = "a tangent must have shape"


def _compile_unit(unit: Unit) -> CompiledStep:
    inputs = [encode_type(x.type, []) for x in unit.inputs]
    results = [encode_type(x, []) for x in unit.results]
    code = DerivedCode(unit.functions, unit.kept)
    return CompiledStep(
        unit.name, code, inputs, unit.count_words("arguments"), results, unit.written
    )


def _expand(values: Iterable[Any], flags: Sequence[bool]) -> list[Any]:
    rest = iter(values)
    return [next(rest) if flag else None for flag in flags]


class CompiledOp(ControlFlowOp):
    """An op that is a `CompiledStep` in a plan. It is compiled when it is first needed."""

    bodies = ()

    def make_step(self) -> CompiledStep:
        """Return the step."""
        raise NotImplementedError

    @functools.cached_property
    def step(self) -> CompiledStep:
        with suspend_traces():
            return self.make_step()

    def make_key(self) -> Hashable:
        return self

    def lower(self, known: list[AbstractValue]) -> LoweredControlFlow:
        def prune(node: Node, _used: set[int]) -> None:
            node.opdef = self.step  # type: ignore[assignment]

        return LoweredControlFlow(self.name, self.infer(known, ()), [], prune)


class DifferentiableOp(CompiledOp):
    """A script, or a derivative of one in forward mode."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._derived: dict[tuple[type, Needs], Any] = {}

    def make_unit(self) -> Unit:
        """Return new IR for the op."""
        raise NotImplementedError

    def make_step(self) -> CompiledStep:
        return _compile_unit(self.make_unit())

    def derive(self, kind: type, needs: Sequence[bool]) -> Any:
        """Return a derivative of one of the classes below, by some of the inputs."""
        key = kind, tuple(needs)
        if key not in self._derived:
            self._derived[key] = kind(self, key[1])
        return self._derived[key]


class _Tangents(DifferentiableOp):
    """Takes the tangents of the needed inputs after the inputs, and gives those of the inexact outputs after them."""

    def __init__(self, base: DifferentiableOp, needs: Needs) -> None:
        super().__init__(f"the derivative of {base.name}")
        self.base, self.needs = base, needs

    def make_unit(self) -> Unit:
        forward = import_module("nd4py._script.autodiff.tangents")
        return forward.derive_tangents(self.base.make_unit(), self.needs)  # type: ignore[no-any-return]

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[TensorSpec]:
        specs = self.base.infer(list(inputs)[: len(self.needs)], attrs)
        return [*specs, *(spec for spec in specs if spec[0].kind in "fc")]


class _Gradient(CompiledOp):
    """Takes the adjoints of the inexact outputs after the inputs. Its first outputs are those of the needed inputs."""

    def __init__(self, base: DifferentiableOp, needs: Needs) -> None:
        super().__init__(f"the gradient of {base.name}")
        self.base, self.needs = base, needs
        with suspend_traces():
            self.unit = import_module("nd4py._script.autodiff.gradient").derive_gradient(
                base.make_unit(), needs
            )

    def make_step(self) -> CompiledStep:
        return _compile_unit(self.unit)

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[TensorSpec]:
        specs = list(map(get_spec, inputs))
        return [
            *itertools.compress(specs, self.needs),
            *(specs[place] for place in self.unit.written),
        ]

    def pull_back(self, inputs: Sequence[Any], seeds: Sequence[Any]) -> Gradients:
        """Return the adjoint of each input, or None for one that is not needed."""
        return _expand(self([*inputs, *seeds]), self.needs)


class _Pass(CompiledOp):
    """One of the two passes of an eager gradient. Only the types and ranks of its outputs are known."""

    def __init__(self, unit: Unit) -> None:
        super().__init__(unit.name)
        self.unit = unit

    def make_step(self) -> CompiledStep:
        return _compile_unit(self.unit)

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[TensorSpec]:
        return [(x.dtype, (-1,) * getattr(x, "rank", 0)) for x in self.unit.list_outputs()]


class _Passes:
    """The forward pass of an eager gradient keeps its tape for the backward one, which uses it up."""

    def __init__(self, base: DifferentiableOp, needs: Needs) -> None:
        with suspend_traces():
            units = import_module("nd4py._script.autodiff.gradient").derive_passes(
                base.make_unit(), needs
            )
        self.forward, self.backward = map(_Pass, units)


def _list_seeds(outputs: Sequence[Array], grads: Sequence[Array | None]) -> list[Array]:
    return [
        materialize_grad(grad, x) for x, grad in zip(outputs, grads, strict=True) if is_inexact(x)
    ]


@linearize_op.register(DifferentiableOp)
def _linearize(
    op: DifferentiableOp, inputs: list[Any], needs: list[bool]
) -> tuple[list[Any], Pullback]:
    tapes = [TapeOwner()] if all(type(x) is NDArray for x in inputs) else []
    if tapes:
        passes, addresses = op.derive(_Passes, needs), list(map(address_of, inputs))
        record, *outputs = passes.forward([*inputs, asarray(tapes[0].handle)])
    else:
        outputs = op(inputs)

    def pullback(grads: Sequence[Array | None]) -> Gradients:
        seeds, tape = _list_seeds(outputs, grads), tapes.pop() if tapes else None
        # The tape points into the inputs, and a borrowed one moves when the user writes to its lender.
        is_intact = tape and addresses == list(map(address_of, inputs))
        if tape and is_intact and all(type(x) is NDArray for x in seeds):
            return _expand(passes.backward([asarray(tape.handle), record, *seeds]), needs)
        return op.derive(_Gradient, needs).pull_back(inputs, seeds)  # type: ignore[no-any-return]

    return outputs, pullback


@linearize_op.register(_Gradient)
def _linearize_gradient(
    op: _Gradient, inputs: list[Any], needs: list[bool]
) -> tuple[list[Any], Pullback]:
    """With `g = J(x)' seeds`, the product `v . g` is `seeds . (J(x) v)`, which takes forward mode."""
    outputs, count = op(inputs), len(op.needs)
    primals, seeds = inputs[:count], inputs[count:]

    def pullback(grads: Sequence[Array | None]) -> Gradients:
        directions = _list_seeds(outputs[: sum(op.needs)], grads[: sum(op.needs)])
        tangents, given = op.base.derive(_Tangents, op.needs), [*primals, *directions]
        found: Gradients = [None] * count
        if any(needs[:count]):
            gradient = tangents.derive(_Gradient, [*needs[:count], *[False] * len(directions)])
            found = gradient.pull_back(
                given, [*(materialize_grad(None, x) for x in seeds), *seeds]
            )[:count]
        pushed = tangents(given)[-len(seeds) :] if any(needs[count:]) else None
        if not pushed:
            return [*found, *[None] * len(seeds)]
        return [
            *found,
            *(assert_shape(x, seed, op.name, _NEED) for x, seed in zip(pushed, seeds, strict=True)),
        ]

    return outputs, pullback


@push_op.register(DifferentiableOp)
def _push(
    op: DifferentiableOp, inputs: list[Any], tangents: Gradients
) -> tuple[list[Any], Gradients]:
    derivative = op.derive(_Tangents, [x is not None for x in tangents])
    found = derivative([*inputs, *(x for x in tangents if x is not None)])
    count = len(op.infer(map(get_aval, inputs), ()))
    outputs = found[:count]
    return outputs, [
        x if x is None else assert_shape(x, like, op.name, _NEED)
        for x, like in zip(
            _expand(found[count:], list(map(is_inexact, outputs))), outputs, strict=True
        )
    ]


@push_op.register(_Gradient)
def _push_gradient(
    op: _Gradient, inputs: list[Any], tangents: Gradients
) -> tuple[list[Any], Gradients]:
    """The gradient of `seeds . (J(x) dx) + dseeds . f(x)` by x is the tangent of `J(x)' seeds`."""
    outputs, count = op(inputs), len(op.needs)
    derivative = op.base.derive(_Tangents, [x is not None for x in tangents[:count]])
    directions, seeds = [x for x in tangents[:count] if x is not None], inputs[count:]
    gradient = derivative.derive(_Gradient, [*op.needs, *[False] * len(directions)])
    own = [*map(materialize_grad, tangents[count:], seeds), *seeds]
    found = gradient([*inputs[:count], *directions, *own])[: sum(op.needs)]
    return outputs, [*found, *[None] * (len(outputs) - len(found))]
