"""Passes over data that change nothing: inference, evaluation and validation."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.errors import GraphError
from nd4py._graph.feeds import collect_feeds
from nd4py._graph.function import GraphFunction, find_function
from nd4py._ir.variable import SDVariable
from nd4py._nd4j.graph_op import GraphOp
from nd4py._prims.opdef import as_tuple
from nd4py.train._batches import Batch, Batches, make_batches
from nd4py.train._config import get_name
from nd4py.train._evaluator import Evaluator
from nd4py.train._listeners import At, CallbackList, Phase
from nd4py.train._step import sum_all

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


class Evaluations:
    """Evaluations by what they judge: an output, or a tuple of it, its labels and perhaps a mask."""

    def __init__(self, sd: SameDiff, caller: str, wanted: Mapping[Any, Any] | None) -> None:
        if not isinstance(wanted, Mapping | None):
            raise TypeError(f"{caller}: evaluations must be a dict by output, got {wanted!r}")
        self.sd, self.caller, self.wanted = sd, caller, dict(wanted or {})
        self.outputs: list[SDVariable] = []
        self.names: list[list[str | None]] = []  # of each one's labels and mask
        config = sd.get_training_config()
        mappings: list[Any] = [
            getattr(config, f"data_set_{x}_mapping", ()) for x in ("label", "label_mask")
        ]
        defaults = [names[0] if len(names) == 1 else None for names in mappings]
        for key, value in self.wanted.items():
            parts: list[Any] = [*as_tuple(key), None, None]
            if not (
                3 <= len(parts) <= 5 and all(isinstance(x, Evaluator) for x in _as_list(value))
            ):
                raise TypeError(
                    f"{caller}: needs evaluations such as nd.train.Evaluation() by output, or by "
                    f"(output, labels, mask), got {value!r} by {key!r}"
                )
            self.outputs.append(sd.get_variable(parts[0]))
            pairs = zip(parts[1:3], defaults, strict=True)
            self.names.append([default if x is None else get_name(x) for x, default in pairs])
        self.unfed = {name for names in self.names for name in names if name} - set(sd.inputs())

    def restart(self) -> dict[Any, Any]:
        """Go on with empty evaluations of the same settings, and return them."""
        self.wanted = {
            key: value._make_empty()
            if isinstance(value, Evaluator)
            else [x._make_empty() for x in value]
            for key, value in self.wanted.items()
        }
        return self.wanted

    def add(self, batch: Batch, values: Mapping[str, NDArray]) -> None:
        """Evaluate the outputs of a batch."""
        for output, names, value in zip(
            self.outputs, self.names, self.wanted.values(), strict=True
        ):
            names[0] = names[0] or self._list_unused(output, batch)
            if missing := [name for name in names if name and name not in batch]:
                raise GraphError(
                    f"{self.caller}: needs {missing} to evaluate {output.name!r}, got only {list(batch)}"
                )
            labels, mask = (batch[name] if name else None for name in names)
            for evaluation in _as_list(value):
                evaluation.eval(labels, values[output.name], mask)

    def _list_unused(self, output: SDVariable, batch: Batch) -> str:
        used = {x.name for x in GraphFunction([output], (), ()).fed}
        others = [name for name, x in batch.items() if name not in used and x.ndim]
        if len(others) != 1:
            raise GraphError(
                f"{self.caller}: needs the name of the labels of {output.name!r}, or one array that "
                f"it does not depend on, got {others}"
            )
        return others[0]


def _as_list(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def run_op_by_op(
    callbacks: CallbackList, at: At, function: GraphFunction, feeds: list[NDArray]
) -> None:
    """Run a graph function's forward pass op by op, for the listeners alone: no result comes from it."""
    values: dict[SDVariable, Any] = dict(zip(function.fed, feeds, strict=True))
    rng = copy.copy(callbacks.sd.rng)  # the plan is about to draw the same keys
    for x in function.leaves:
        if x._role == "key":
            values[x] = rng._next_key()
        elif x not in values:
            values[x] = asarray(
                function.training if x._constant is None else x._constant, copy=True
            )
    for node in function.nodes:
        op, inputs = GraphOp(callbacks.sd, node), [values[x] for x in node.inputs]
        callbacks.tell("pre_op_execution", at, op, inputs)
        outputs = list(as_tuple(node.opdef.apply(inputs, node.attrs)))
        callbacks.tell("op_execution", at, op, outputs)
        values.update(zip(node.outputs, outputs, strict=True))


def infer(
    callbacks: CallbackList, caller: str, given: Any, names: Sequence[Any], training: bool = False
) -> dict[str, NDArray]:
    """Compute the named variables for one batch, and tell the listeners."""
    sd, at = callbacks.sd, callbacks.at()
    function, batch = find_function(sd, caller, given, [*names, *callbacks.required], (), training)
    callbacks.tell("iteration_start", at, batch)
    if callbacks.watches_ops:
        feeds = collect_feeds(caller, batch, function.fed)
        if all(isinstance(x, NDArray) for x in feeds):  # traced ones would record each op twice
            run_op_by_op(callbacks, at, function, feeds)
    values = function.run(caller, batch)[0]
    callbacks.show(at, values)
    callbacks.tell("iteration_done", at, batch, None)
    return {x.name: values[x.name] for x in map(sd.get_variable, names)}


def evaluate(
    callbacks: CallbackList,
    data: Batches,
    evaluations: Evaluations,
    losses: Sequence[SDVariable] = (),
) -> float:
    """Fill the evaluations in a pass over the data, and return the mean loss."""
    callbacks.tell("operation_start", callbacks.phase)
    loss_sum, examples = 0.0, 0
    drawn = callbacks.sd.rng.state
    try:
        for batch, size in data.iterate_from():
            fed = {name: x for name, x in batch.items() if name not in evaluations.unfed}
            values = infer(callbacks, data.caller, fed, [*evaluations.outputs, *losses])
            evaluations.add(batch, values)
            loss_sum += size * float(sum_all([values[x.name] for x in losses]))
            examples += size
    finally:  # so that looking at a model does not change how it trains
        callbacks.sd.rng.state = drawn
    callbacks.tell("operation_end", callbacks.phase)
    return loss_sum / examples


def evaluate_data(
    sd: SameDiff, caller: str, data: Any, wanted: Any, batch_size: int | None
) -> None:
    """Fill the `wanted` evaluations from a user's data, and tell the graph's listeners."""
    evaluations = Evaluations(sd, caller, wanted)
    batches = make_batches(sd, caller, data, batch_size, evaluations.unfed)
    evaluate(CallbackList(sd, sd._listeners, Phase.EVALUATION), batches, evaluations)


def output_with_listeners(
    sd: SameDiff, feeds: Any, names: list[Any], training: bool
) -> dict[str, NDArray]:
    """Do the work of `SameDiff.output` for a graph that has listeners."""
    callbacks = CallbackList(sd, sd._listeners, Phase.INFERENCE)
    callbacks.tell("operation_start", Phase.INFERENCE)
    values = infer(callbacks, "output", feeds, names, training)
    callbacks.tell("operation_end", Phase.INFERENCE)
    return values
