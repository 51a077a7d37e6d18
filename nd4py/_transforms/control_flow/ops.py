"""Branches and loops as ops: their types and shapes, and their steps in a plan."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from nd4py._compiler.cache import eager_plans
from nd4py._compiler.compile import compile_op
from nd4py._compiler.control import Body, PrunedControl
from nd4py._compiler.lower import LoweringTrace
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._core.plans.lib import make_signature_key
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py._ir.graph import UNKNOWN, Node, get_aval, make_symbol, toposort
from nd4py._ir.subgraph import HigherOrderOp, Subgraph
from nd4py._prims.opdef import AbstractValue, Attrs, Dims, TensorSpec, get_spec, to_public_dims


def _check_alike(name: str, need: str, first: TensorSpec, second: TensorSpec) -> None:
    if first[0] is not second[0] or len(first[1]) != len(second[1]):
        kind = ShapeError if first[0] is second[0] else DataTypeError
        shown = (f"{dtype} of shape {to_public_dims(dims)}" for dtype, dims in (first, second))
        raise kind(f"{name}: {need} type and number of axes, got {' and then '.join(shown)}")


def _check_flag(name: str, known: Sequence[AbstractValue]) -> None:
    if not known or get_spec(known[0]) != (DataType.BOOL, ()):
        raise DataTypeError(
            f"{name}: input 0 must be one bool, got {list(map(get_spec, known[:1]))}"
        )


def widen_specs(
    name: str, start: list[TensorSpec], specs: list[TensorSpec], results: list[TensorSpec]
) -> list[TensorSpec]:
    """Return the specs of a loop's carried values, with a new symbol for each size that changes."""
    found = []
    for (_, first), spec, result in zip(start, specs, results, strict=True):
        _check_alike(name, "each carried value must keep its", spec, result)
        sizes = zip(first, spec[1], result[1], strict=True)
        found.append((spec[0], tuple(make_symbol() if a == b != c else b for a, b, c in sizes)))
    return found


class LoweredBody:
    """A body, lowered for given inputs. `sources` has a feed for each of them, or a constant."""

    def __init__(self, body: Subgraph, known: Sequence[AbstractValue]) -> None:
        self.graph = graph = LoweringTrace()
        self.sources = [
            graph.feed(*x) if isinstance(x, tuple) else graph.constant(x) for x in known
        ]
        graph.prefer_size_sources(
            reversed(graph.feeds)
        )  # a fixed input is cheap to keep for its sizes
        self.results = [graph.lift(x, "a body") for x in body(self.sources)]
        self.specs = [(x.dtype, x._dims) for x in self.results]

    def reads(self, wanted: Iterable[int]) -> set[int]:
        """Return the places of the feeds that those results need, for their values or sizes."""
        results = [self.results[place] for place in wanted]
        used = {*results, *(x for node in toposort(results) for x in node.inputs)}
        used.update(self.graph.find_size_sources(used))
        return {place for place, x in enumerate(self.sources) if x in used and x._constant is None}

    def select(self, feeds: list[int], results: list[int]) -> Body:
        """Return the part from and to the values at those places."""
        return Body(
            self.graph, [self.sources[n] for n in feeds], [self.results[n] for n in results]
        )


class LoweredControlFlow(HigherOrderOp):
    """A branch or a loop in a lowered graph. `prune(node, used)` gives the node its final form."""

    def __init__(
        self,
        name: str,
        specs: list[TensorSpec],
        lowered_bodies: list[LoweredBody],
        prune: Callable[[Node, set[int]], None],
    ) -> None:
        super().__init__(name)
        self.specs, self.lowered_bodies, self.prune = specs, lowered_bodies, prune

    def close(self) -> None:
        """Let go of the bodies' constants."""
        for lowered in self.lowered_bodies:
            lowered.graph._close()

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[TensorSpec]:
        return self.specs


def _forget_inner_symbols(dims: Dims, inputs: Sequence[AbstractValue]) -> Dims:
    """Forget the symbols that mean something only inside a body."""
    symbols = {size for x in inputs for size in get_spec(x)[1]} if min(dims, default=0) < 0 else ()
    return tuple(size if size >= 0 or size in symbols else UNKNOWN for size in dims)


def _rewrite(node: Node, step: Any, inputs: list[int], outputs: list[int]) -> None:
    node.opdef, node.inputs = step, [node.inputs[place] for place in inputs]
    node.outputs = tuple(node.outputs[place] for place in outputs)


class ControlFlowOp(HigherOrderOp):
    """A branch or a loop."""

    bodies: tuple[Subgraph, ...]

    def lower(self, known: list[AbstractValue]) -> LoweredControlFlow:
        """Return the op for these inputs in a lowered graph."""
        raise NotImplementedError

    def get_options(self) -> dict[str, Any]:
        """Return the constructor's arguments after the name and the bodies."""
        return {}

    def make_key(self) -> Hashable:
        return self.name, *self.get_options().values(), *(body.make_key() for body in self.bodies)

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[TensorSpec]:
        step = self.lower(list(inputs))
        step.close()
        return step.specs

    def decompose(self, inputs: Sequence[Any], attrs: Attrs) -> Any:
        """Only a lowered graph expands a branch or a loop."""
        step = self.lower(list(map(get_aval, inputs)))
        return inputs[0]._graph.add_control_flow(step, list(inputs))

    def compute(self, inputs: list[Any], attrs: Attrs) -> Any:
        key = self.make_key(), make_signature_key(inputs, self.name)[0]
        return tuple(
            eager_plans.fetch(key, compile_op, self, map(get_spec, inputs), ()).run(inputs)
        )


class Branch(ControlFlowOp):
    """Input 0 is a bool, and chooses the body, false's or true's, that takes the other inputs."""

    def __init__(self, name: str, bodies: Sequence[Subgraph]) -> None:
        super().__init__(name)
        if_false, if_true = bodies
        self.bodies = if_false, if_true

    def forward_deps(self, flags: list[bool], outputs: int) -> list[bool]:
        pairs = zip(*(body.forward_deps(flags[1:]) for body in self.bodies), strict=True)
        return [flags[0] or a or b for a, b in pairs]

    def compute(self, inputs: list[Any], attrs: Attrs) -> Any:
        return tuple(self.bodies[bool(inputs[0])](inputs[1:]))

    def decompose(self, inputs: Sequence[Any], attrs: Attrs) -> Any:
        if inputs[0]._constant is None:
            return super().decompose(inputs, attrs)
        return self.compute([inputs[0]._constant, *inputs[1:]], attrs)

    def lower(self, known: list[AbstractValue]) -> LoweredControlFlow:
        _check_flag(self.name, known)
        lowered_bodies = [LoweredBody(body, known[1:]) for body in self.bodies]
        specs = []
        for place, (a, b) in enumerate(
            zip(lowered_bodies[1].specs, lowered_bodies[0].specs, strict=True)
        ):
            _check_alike(self.name, f"both branches must give result {place} the same", a, b)
            dims = tuple(m if m == n else UNKNOWN for m, n in zip(a[1], b[1], strict=True))
            specs.append((a[0], _forget_inner_symbols(dims, known)))

        def prune(node: Node, used: set[int]) -> None:
            results = sorted(used)
            feeds = sorted(lowered_bodies[0].reads(results) | lowered_bodies[1].reads(results))
            step = PrunedControl(self.name, [x.select(feeds, results) for x in lowered_bodies])
            _rewrite(node, step, [0, *(place + 1 for place in feeds)], results)

        return LoweredControlFlow(self.name, specs, lowered_bodies, prune)


class Loop(ControlFlowOp):
    """The inputs are `carried` values, `scanned` arrays and fixed values, which the body takes with a
    row for each array. The outputs are the carried values, and then stacks of its other results.

    The first scanned array gives the number of steps. Without one, the loop goes on while the
    first carried value is true.
    """

    def __init__(
        self, name: str, bodies: Sequence[Subgraph], carried: int, scanned: int, reverse: bool
    ) -> None:
        super().__init__(name)
        (body,) = bodies
        if min(carried, scanned) < 0 or carried + scanned > len(body.inputs):
            raise ValueError(
                f"{name}: has {len(body.inputs)} inputs, got {carried} carried and {scanned} scanned"
            )
        self.bodies = (body,)
        self.carried, self.scanned, self.reverse = carried, scanned, bool(reverse)

    def get_options(self) -> dict[str, Any]:
        return {"carried": self.carried, "scanned": self.scanned, "reverse": self.reverse}

    def split_inputs(self, inputs: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        """Return the carried, the scanned and the fixed ones."""
        first, second = self.carried, self.carried + self.scanned
        return list(inputs[:first]), list(inputs[first:second]), list(inputs[second:])

    def find_fixed_point(
        self, flags: Sequence[bool], differentiable_only: bool = False
    ) -> tuple[list[bool], list[bool]]:
        """Return the flags of the body's inputs and outputs, once they have gone round the loop."""
        flags = list(flags)
        while True:
            found = self.bodies[0].forward_deps(flags, differentiable_only)
            carried = [a or b for a, b in zip(flags[: self.carried], found, strict=False)]
            if carried == flags[: self.carried]:
                return flags, [*carried, *found[self.carried :]]
            flags[: self.carried] = carried

    def forward_deps(self, flags: list[bool], outputs: int) -> list[bool]:
        flags, found = self.find_fixed_point(flags)
        return [True] * outputs if not self.scanned and flags[0] else found

    def lower(self, known: list[AbstractValue]) -> LoweredControlFlow:
        carried, scanned, fixed = self.split_inputs(known)
        if not scanned:
            _check_flag(self.name, carried)
        if not all(get_spec(x)[1] for x in scanned):
            raise ShapeError(f"{self.name}: each scanned array needs an axis, got shape ()")
        start = specs = list(map(get_spec, carried))
        rows = [(dtype, dims[1:]) for dtype, dims in map(get_spec, scanned)]
        while True:
            lowered = LoweredBody(self.bodies[0], [*specs, *rows, *fixed])
            before, specs = (
                specs,
                widen_specs(self.name, start, specs, lowered.specs[: self.carried]),
            )
            if specs == before:
                break
            lowered.graph._close()
        length = get_spec(scanned[0])[1][0] if scanned else UNKNOWN
        stacks = [(dtype, (length, *dims)) for dtype, dims in lowered.specs[self.carried :]]
        if any(len(dims) > RANK_LIMIT for _, dims in stacks):
            raise ShapeError(
                f"{self.name}: an array has at most {RANK_LIMIT} dimensions, got one more"
            )
        specs = [(dtype, _forget_inner_symbols(dims, known)) for dtype, dims in (*specs, *stacks)]
        return LoweredControlFlow(
            self.name, specs, [lowered], lambda node, used: self._prune(lowered, node, used)
        )

    def _prune(self, lowered: LoweredBody, node: Node, used: set[int]) -> None:
        carried, driver = set(range(self.carried)), self.carried if self.scanned else 0
        while True:
            feeds = lowered.reads(used) | {driver} | (used & carried)
            if feeds & carried <= used:
                break
            used = used | (feeds & carried)
        scanned = feeds.intersection(range(self.carried, self.carried + self.scanned))
        body = lowered.select(sorted(feeds), sorted(used))
        step = PrunedControl(self.name, [body], len(feeds & carried), len(scanned), self.reverse)
        _rewrite(node, step, sorted(feeds), sorted(used))
