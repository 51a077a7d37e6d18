"""Running a `SameDiff` graph, and differentiating it."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.errors import DataTypeError, GraphError
from nd4py.ops._shapes import filled_like
from nd4py.samediff import _control_flow
from nd4py.samediff._building import Name, own_name, unpacked
from nd4py.samediff._editing import Editing
from nd4py.samediff._graph import SDVariable, ancestors, is_continuous, no_attribute
from nd4py.samediff._inspection import ExecutionPlan
from nd4py.samediff._listing import GraphOp, summary
from nd4py.samediff._objective import find_losses
from nd4py.samediff._queries import Query
from nd4py.samediff._tape import input_gradients

Feeds = Mapping[Any, Any] | None


class NamedGraph(Editing):
    """The part of `SameDiff` that needs neither files nor training."""

    _found_losses: tuple[int, list[SDVariable]] = 0, []  # by `find_losses`, among so many nodes

    def ops(self) -> list[GraphOp]:
        """Return an object for each op, in an order in which they can run."""
        return [GraphOp(self, node) for node in ancestors(node.outputs[0] for node in self._nodes)]

    def get_ops_in_scope(self, scope: str) -> list[GraphOp]:
        """Return the ops whose first outputs are in that name scope."""
        inside = set(self.get_variables_in_scope(scope))
        return [op for op in self.ops() if op.output_variable() in inside]

    def summary(self) -> str:
        """Return tables of the variables and the ops, as text."""
        return summary(self)

    def set_outputs(self, *names: Any) -> None:
        """Say which variables are the graph's results."""
        self._outputs = list(dict.fromkeys(map(self.get_variable, unpacked(names))))

    def outputs(self) -> list[str]:
        """Return the names that `set_outputs` got, or else those of the ops' outputs that nothing uses."""
        return [x.name for x in self._outputs or self._final()]

    def if_cond(
        self,
        cond: Callable[..., Any],
        true_body: Callable[..., Any],
        false_body: Callable[..., Any],
    ) -> Any:
        """ND4J's form of `nd.cond`: each function takes the graph."""
        return _control_flow.cond(cond(self), lambda: true_body(self), lambda: false_body(self))

    def while_loop(
        self, loop_vars: Sequence[Any], cond: Callable[..., Any], body: Callable[..., Any]
    ) -> Any:
        """ND4J's form of `nd.while_loop`: both functions take the graph and a list of the variables."""
        return _control_flow.while_loop(
            lambda x: cond(self, x), lambda x: body(self, x), list(loop_vars)
        )

    def set_loss_variables(self, *names: Any) -> None:
        """Choose the variables whose elements, all summed, `calculate_gradients` differentiates."""
        losses = list(dict.fromkeys(map(self.get_variable, unpacked(names))))
        for loss in losses:
            if not loss.dtype.is_fp_type:
                raise DataTypeError(f"set_loss_variables: a loss must be floats, got {loss!r}")
        if list(map(id, losses)) != list(map(id, self._losses)):
            self._losses = losses
            self._changed()

    def add_loss_variable(self, name: Name) -> None:
        """Add one variable to the losses."""
        self.set_loss_variables([*self._losses, name])

    def get_loss_variables(self) -> list[str]:
        """Return the names of the losses that were marked."""
        return [loss.name for loss in self._losses]

    def output(
        self, placeholders: Feeds, *names: Any, training: bool = False
    ) -> dict[str, NDArray]:
        """Compute the named variables, by default those of `set_outputs`, with `sd.training` as given.

        Only the placeholders that they depend on need a value. A value may be traced, as under `nd.grad`.
        """
        wanted = unpacked(names)
        query, given = self._query("output", placeholders, wanted or self._outputs, (), training)
        return self._as_asked(query.run("output", given)[0], wanted)

    def output_single(self, placeholders: Feeds, name: Name) -> NDArray:
        """Compute one variable."""
        return next(iter(self.output(placeholders, name).values()))

    def output_all(self, placeholders: Feeds) -> dict[str, NDArray]:
        """Compute every variable."""
        return self.output(placeholders, [x for x in self.variables() if x._role != "key"])

    def output_batches(self, batches: Iterable[Feeds], *names: Any) -> Iterator[dict[str, NDArray]]:
        """Yield the `output` for each dict of placeholders."""
        chosen = unpacked(names)
        return (self.output(batch, chosen) for batch in batches)

    def plan(self, placeholders: Feeds, *names: Any, training: bool = False) -> ExecutionPlan:
        """Return the plan that `output` runs for these arguments, to print or to profile."""
        query, given = self._query(
            "plan", placeholders, unpacked(names) or self._outputs, (), training
        )
        (plan, _), arrays = query.planned("plan", given)
        return ExecutionPlan(plan, arrays)

    def calculate_gradients(
        self, placeholders: Feeds, *names: Any, training: bool = False
    ) -> dict[str, NDArray]:
        """Compute the gradient of the losses by each named variable that has one.

        With no loss marked, the results of all `nd.loss` functions in the graph serve.
        """
        wanted = unpacked(names)
        query, given = self._query("calculate_gradients", placeholders, (), wanted, training)
        return self._as_asked(query.run("calculate_gradients", given)[1], wanted)

    def calculate_gradients_and_outputs(
        self, placeholders: Feeds, outputs: Any, gradients: Any, *, training: bool = False
    ) -> tuple[dict[str, NDArray], dict[str, NDArray]]:
        """Compute the gradients by the variables `gradients`, and the variables `outputs`, in one plan."""
        name = "calculate_gradients_and_outputs"
        outputs, gradients = unpacked((outputs,)), unpacked((gradients,))
        query, given = self._query(name, placeholders, outputs, gradients, training)
        values, slopes = query.run(name, given)
        return self._as_asked(slopes, gradients), self._as_asked(values, outputs)

    def create_grad_function(self, *names: Any) -> None:
        """Add the losses' gradients to the graph as `<name>-grad`, by default for all trainable variables."""
        sources = list(map(self.get_variable, unpacked(names))) or self._trainable()
        self._losses = losses = self._objective()  # a later loss would outdate the new nodes
        nodes, varied = ancestors(losses), set(filter(is_continuous, sources))
        for node in nodes:
            if not varied.isdisjoint(node.inputs):
                varied.update(filter(is_continuous, node.outputs))
        totals: dict[SDVariable, Any] = {
            x: filled_like(x, 1, x.dtype) for x in losses if x in varied
        }
        for node in reversed(nodes):
            needs = [x in varied for x in node.inputs]
            if any(needs) and any(x in totals for x in node.outputs):
                found = input_gradients(node, [totals.get(x) for x in node.outputs], needs)
                for x, grad in zip(node.inputs, found, strict=True):
                    if grad is not None:
                        totals[x] = totals[x] + grad if x in totals else grad
        for x in filter(totals.__contains__, dict.fromkeys(sources)):
            self._forget_gradient(x)
            total = self._adopt(totals[x], "create_grad_function")
            self._name_constants([total])
            self._accumulate_gradient(x, total)

    def grad(self, name: Name) -> SDVariable | None:
        """Return the variable for the losses' gradient by `name`, adding it if need be; None if there is none."""
        variable = self.get_variable(name)
        if variable not in self._gradients:
            self.create_grad_function(variable)
        return self._gradients.get(variable)

    def _as_asked(self, found: dict[str, NDArray], names: list[Name]) -> dict[str, NDArray]:
        """Return results under the names that asked for them, which may end in ":0"."""
        if all(map(found.__contains__, names)):
            return found
        pairs = ((name, self.get_variable(name).name) for name in names)
        return {n if isinstance(n, str) else own: found[own] for n, own in pairs if own in found}

    def _final(self) -> list[SDVariable]:
        used = {*self._updates.values(), *(x for node in self._nodes for x in node.inputs)}
        return [x for node in self._nodes for x in node.outputs if x not in used]

    def _objective(self) -> list[SDVariable]:
        if self._losses:
            return self._losses
        if self._found_losses[0] != len(self._nodes):
            self._found_losses = len(self._nodes), find_losses(self._nodes, self._trainable())
        if not self._found_losses[1]:
            raise GraphError(
                "a gradient needs a loss, got a graph with none: make one with nd.loss, or choose "
                "one with mark_as_loss or set_loss_variables"
            )
        return self._found_losses[1]

    def _query(
        self,
        caller: str,
        placeholders: Feeds,
        outputs: Sequence[Name],
        sources: Sequence[Name],
        training: bool,
    ) -> tuple[Query, dict[str, Any]]:
        if not isinstance(placeholders, Mapping | None):
            raise TypeError(
                f"{caller}: placeholders must be a dict, got {type(placeholders).__name__}"
            )
        if not outputs and not sources:
            raise GraphError(f"{caller}: needs the name of at least one variable, got none")
        given: dict[str, Any] = {}
        for fed, value in (placeholders or {}).items():
            given[self._placeholder_name(caller, fed, given)] = value
        parts = (
            tuple(map(self.get_variable, outputs)),
            tuple(map(self.get_variable, sources)),
            tuple(self._objective() if sources else ()),
        )
        key = bool(training), *(tuple(map(id, part)) for part in parts)
        return self._queries.get(key) or self._queries.put(
            key, Query(*parts, bool(training))
        ), given

    def _placeholder_name(self, caller: str, key: Name, fed: Container[str] = ()) -> str:
        known = self._variables
        found = known.get(own_name(key, known)) if isinstance(key, str) else self.get_variable(key)
        if found is None or not self._takes_feed(caller, found):
            raise GraphError(
                f"{caller}: can feed only the placeholders {self.inputs()}, got {key!r}"
            )
        if found.name in fed:
            raise GraphError(f"{caller}: placeholder {found.name!r} needs one value, got two")
        return found.name

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise no_attribute(type(self).__name__, name)

    def __repr__(self) -> str:
        return f"<SameDiff of {len(self._variables)} variables and {len(self._nodes)} ops>"
