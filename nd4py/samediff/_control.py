"""Branches and loops as ops: their types and shapes, and their steps in a plan."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._core.plans.lib import Control, Plan, exact_signature
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py.ops._record import Attrs, Dims, Known, Spec, shown_dims, spec_of
from nd4py.samediff._bodies import Subgraph
from nd4py.samediff._constructs import Construct
from nd4py.samediff._graph import UNKNOWN, Node, ancestors, known_of, new_symbol
from nd4py.samediff._lowering import Lowering
from nd4py.samediff._plan_cache import PlanCache
from nd4py.samediff._planning import make_plan
from nd4py.samediff._traces import untraced

_eager_plans: PlanCache[Plan] = PlanCache()


def _check_alike(name: str, need: str, first: Spec, second: Spec) -> None:
    if first[0] is not second[0] or len(first[1]) != len(second[1]):
        kind = ShapeError if first[0] is second[0] else DataTypeError
        shown = (f"{dtype} of shape {shown_dims(dims)}" for dtype, dims in (first, second))
        raise kind(f"{name}: {need} type and number of axes, got {' and then '.join(shown)}")


def _check_flag(name: str, known: Sequence[Known]) -> None:
    if not known or spec_of(known[0]) != (DataType.BOOL, ()):
        raise DataTypeError(
            f"{name}: input 0 must be one bool, got {list(map(spec_of, known[:1]))}"
        )


def widened(name: str, start: list[Spec], specs: list[Spec], results: list[Spec]) -> list[Spec]:
    """Return the specs of a loop's carried values, with a new symbol for each size that changes."""
    found = []
    for (_, first), spec, result in zip(start, specs, results, strict=True):
        _check_alike(name, "each carried value must keep its", spec, result)
        sizes = zip(first, spec[1], result[1], strict=True)
        found.append((spec[0], tuple(new_symbol() if a == b != c else b for a, b, c in sizes)))
    return found


class Inside:
    """A body, lowered for given inputs. `sources` has a feed for each of them, or a constant."""

    def __init__(self, body: Subgraph, known: Sequence[Known]) -> None:
        self.graph = graph = Lowering()
        self.sources = [
            graph.feed(*x) if isinstance(x, tuple) else graph.constant(x) for x in known
        ]
        graph.prefer_origins(reversed(graph.feeds))  # a fixed input is cheap to keep for its sizes
        self.results = [graph.adopt(x, "a body") for x in body(self.sources)]
        self.specs = [(x.dtype, x._dims) for x in self.results]

    def reads(self, wanted: Iterable[int]) -> set[int]:
        """Return the places of the feeds that those results need, for their values or sizes."""
        results = [self.results[place] for place in wanted]
        used = {*results, *(x for node in ancestors(results) for x in node.inputs)}
        used.update(self.graph.origins_of(used))
        return {place for place, x in enumerate(self.sources) if x in used and x._constant is None}

    def plan(self, feeds: list[int], results: list[int]) -> Plan:
        """Return the plan from and to the values at those places."""
        self.graph.feeds = [self.sources[place] for place in feeds]
        return make_plan(self.graph, [self.results[place] for place in results])


class Step(Construct):
    """A branch or a loop in a lowered graph. `prune(node, used)` gives the node its final form."""

    def __init__(
        self,
        name: str,
        specs: list[Spec],
        insides: list[Inside],
        prune: Callable[[Node, set[int]], None],
    ) -> None:
        super().__init__(name)
        self.specs, self.insides, self.prune = specs, insides, prune

    def close(self) -> None:
        """Let go of the bodies' constants."""
        for inside in self.insides:
            inside.graph._close()

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[Spec]:
        return self.specs


def _outside(dims: Dims, inputs: Sequence[Known]) -> Dims:
    """Forget the symbols that mean something only inside a body."""
    symbols = {size for x in inputs for size in spec_of(x)[1]} if min(dims, default=0) < 0 else ()
    return tuple(size if size >= 0 or size in symbols else UNKNOWN for size in dims)


def _rewrite(node: Node, step: Any, inputs: list[int], outputs: list[int]) -> None:
    node.record, node.inputs = step, [node.inputs[place] for place in inputs]
    node.outputs = tuple(node.outputs[place] for place in outputs)


class Flow(Construct):
    """A branch or a loop. `rules` has their gradients, which are built of branches and loops."""

    bodies: tuple[Subgraph, ...]
    rules: Any

    def lowered(self, known: list[Known]) -> Step:
        """Return the op for these inputs in a lowered graph."""
        raise NotImplementedError

    def settings_by_name(self) -> dict[str, Any]:
        """Return the constructor's arguments after the name and the bodies."""
        return {}

    def key(self) -> Hashable:
        return self.name, *self.settings_by_name().values(), *(body.key() for body in self.bodies)

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[Spec]:
        step = self.lowered(list(inputs))
        step.close()
        return step.specs

    def expand(self, inputs: Sequence[Any], attrs: Attrs) -> Any:
        """Only a lowered graph expands a branch or a loop."""
        step = self.lowered(list(map(known_of, inputs)))
        return inputs[0]._graph.add_step(step, list(inputs))

    def compute(self, inputs: list[Any], attrs: Attrs) -> Any:
        key = self.key(), exact_signature(inputs, self.name)[0]
        plan = _eager_plans.get(key)
        if plan is None:
            graph = Lowering()
            with untraced():
                results = self([graph.feed(x.dtype, x.shape) for x in inputs])
                plan = _eager_plans.put(key, make_plan(graph, results))
        return tuple(plan.run(inputs))

    def linearise(self, inputs: list[Any], needs: list[bool]) -> Any:
        return self.rules[type(self)](self, inputs, needs)


class Branch(Flow):
    """Input 0 is a bool, and chooses the body, false's or true's, that takes the other inputs."""

    def __init__(self, name: str, bodies: Sequence[Subgraph]) -> None:
        super().__init__(name)
        if_false, if_true = bodies
        self.bodies = if_false, if_true

    def reached(self, flags: list[bool], outputs: int) -> list[bool]:
        pairs = zip(*(body.reached(flags[1:]) for body in self.bodies), strict=True)
        return [flags[0] or a or b for a, b in pairs]

    def compute(self, inputs: list[Any], attrs: Attrs) -> Any:
        return tuple(self.bodies[bool(inputs[0])](inputs[1:]))

    def expand(self, inputs: Sequence[Any], attrs: Attrs) -> Any:
        if inputs[0]._constant is None:
            return super().expand(inputs, attrs)
        return self.compute([inputs[0]._constant, *inputs[1:]], attrs)

    def lowered(self, known: list[Known]) -> Step:
        _check_flag(self.name, known)
        insides = [Inside(body, known[1:]) for body in self.bodies]
        specs = []
        for place, (a, b) in enumerate(zip(insides[1].specs, insides[0].specs, strict=True)):
            _check_alike(self.name, f"both branches must give result {place} the same", a, b)
            dims = tuple(m if m == n else UNKNOWN for m, n in zip(a[1], b[1], strict=True))
            specs.append((a[0], _outside(dims, known)))

        def prune(node: Node, used: set[int]) -> None:
            results = sorted(used)
            feeds = sorted(insides[0].reads(results) | insides[1].reads(results))
            step = Control(self.name, tuple(inside.plan(feeds, results) for inside in insides))
            _rewrite(node, step, [0, *(place + 1 for place in feeds)], results)

        return Step(self.name, specs, insides, prune)


class Loop(Flow):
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

    def settings_by_name(self) -> dict[str, Any]:
        return {"carried": self.carried, "scanned": self.scanned, "reverse": self.reverse}

    def parts(self, inputs: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        """Return the carried, the scanned and the fixed ones."""
        first, second = self.carried, self.carried + self.scanned
        return list(inputs[:first]), list(inputs[first:second]), list(inputs[second:])

    def spread(
        self, flags: Sequence[bool], smoothly: bool = False
    ) -> tuple[list[bool], list[bool]]:
        """Return the flags of the body's inputs and outputs, once they have gone round the loop."""
        flags = list(flags)
        while True:
            found = self.bodies[0].reached(flags, smoothly)
            carried = [a or b for a, b in zip(flags[: self.carried], found, strict=False)]
            if carried == flags[: self.carried]:
                return flags, [*carried, *found[self.carried :]]
            flags[: self.carried] = carried

    def reached(self, flags: list[bool], outputs: int) -> list[bool]:
        flags, found = self.spread(flags)
        return [True] * outputs if not self.scanned and flags[0] else found

    def lowered(self, known: list[Known]) -> Step:
        carried, scanned, fixed = self.parts(known)
        if not scanned:
            _check_flag(self.name, carried)
        if not all(spec_of(x)[1] for x in scanned):
            raise ShapeError(f"{self.name}: each scanned array needs an axis, got shape ()")
        start = specs = list(map(spec_of, carried))
        rows = [(dtype, dims[1:]) for dtype, dims in map(spec_of, scanned)]
        while True:
            inside = Inside(self.bodies[0], [*specs, *rows, *fixed])
            before, specs = specs, widened(self.name, start, specs, inside.specs[: self.carried])
            if specs == before:
                break
            inside.graph._close()
        length = spec_of(scanned[0])[1][0] if scanned else UNKNOWN
        stacks = [(dtype, (length, *dims)) for dtype, dims in inside.specs[self.carried :]]
        if any(len(dims) > RANK_LIMIT for _, dims in stacks):
            raise ShapeError(
                f"{self.name}: an array has at most {RANK_LIMIT} dimensions, got one more"
            )
        specs = [(dtype, _outside(dims, known)) for dtype, dims in (*specs, *stacks)]
        return Step(self.name, specs, [inside], lambda node, used: self._prune(inside, node, used))

    def _prune(self, inside: Inside, node: Node, used: set[int]) -> None:
        carried, driver = set(range(self.carried)), self.carried if self.scanned else 0
        while True:
            feeds = inside.reads(used) | {driver} | (used & carried)
            if feeds & carried <= used:
                break
            used = used | (feeds & carried)
        scanned = feeds.intersection(range(self.carried, self.carried + self.scanned))
        body = inside.plan(sorted(feeds), sorted(used))
        step = Control(self.name, (body,), len(feeds & carried), len(scanned), self.reverse)
        _rewrite(node, step, sorted(feeds), sorted(used))
