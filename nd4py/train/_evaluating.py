"""Passes over data that change nothing: inference, evaluation and validation."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.errors import GraphError
from nd4py.ops._record import as_tuple
from nd4py.samediff import SDVariable
from nd4py.samediff._feeds import fed_arrays
from nd4py.samediff._listing import GraphOp
from nd4py.samediff._queries import Query
from nd4py.train._batches import Batch, Batches
from nd4py.train._config import name_of
from nd4py.train._evaluator import Evaluator
from nd4py.train._listeners import At, Audience
from nd4py.train._step import total

if TYPE_CHECKING:
    from nd4py._model import SameDiff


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
            if not (3 <= len(parts) <= 5 and all(isinstance(x, Evaluator) for x in _listed(value))):
                raise TypeError(
                    f"{caller}: needs evaluations such as nd.train.Evaluation() by output, or by "
                    f"(output, labels, mask), got {value!r} by {key!r}"
                )
            self.outputs.append(sd.get_variable(parts[0]))
            pairs = zip(parts[1:3], defaults, strict=True)
            self.names.append([default if x is None else name_of(x) for x, default in pairs])
        self.unfed = {name for names in self.names for name in names if name} - set(sd.inputs())

    def afresh(self) -> dict[Any, Any]:
        """Go on with empty evaluations of the same settings, and return them."""
        self.wanted = {
            key: value._fresh() if isinstance(value, Evaluator) else [x._fresh() for x in value]
            for key, value in self.wanted.items()
        }
        return self.wanted

    def add(self, batch: Batch, values: Mapping[str, NDArray]) -> None:
        """Evaluate the outputs of a batch."""
        for output, names, value in zip(
            self.outputs, self.names, self.wanted.values(), strict=True
        ):
            names[0] = names[0] or self._unused(output, batch)
            if missing := [name for name in names if name and name not in batch]:
                raise GraphError(
                    f"{self.caller}: needs {missing} to evaluate {output.name!r}, got only {list(batch)}"
                )
            labels, mask = (batch[name] if name else None for name in names)
            for evaluation in _listed(value):
                evaluation.eval(labels, values[output.name], mask)

    def _unused(self, output: SDVariable, batch: Batch) -> str:
        used = {x.name for x in Query([output], (), ()).fed}
        others = [name for name, x in batch.items() if name not in used and x.ndim]
        if len(others) != 1:
            raise GraphError(
                f"{self.caller}: needs the name of the labels of {output.name!r}, or one array that "
                f"it does not depend on, got {others}"
            )
        return others[0]


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def replay(audience: Audience, at: At, query: Query, feeds: list[NDArray]) -> None:
    """Run a query's forward pass op by op, for the listeners alone: no result comes from it."""
    values: dict[SDVariable, Any] = dict(zip(query.fed, feeds, strict=True))
    rng = copy.copy(audience.sd.rng)  # the plan is about to draw the same keys
    for x in query.leaves:
        if x._role == "key":
            values[x] = rng._next_key()
        elif x not in values:
            values[x] = asarray(query.training if x._constant is None else x._constant, copy=True)
    for node in query.nodes:
        op, inputs = GraphOp(audience.sd, node), [values[x] for x in node.inputs]
        audience.tell("pre_op_execution", at, op, inputs)
        outputs = list(as_tuple(node.record.apply(inputs, node.attrs)))
        audience.tell("op_execution", at, op, outputs)
        values.update(zip(node.outputs, outputs, strict=True))


def infer(
    audience: Audience, caller: str, given: Any, names: Sequence[Any], training: bool = False
) -> dict[str, NDArray]:
    """Compute the named variables for one batch, and tell the listeners."""
    sd, at = audience.sd, audience.at()
    query, batch = sd._query(caller, given, [*names, *audience.required], (), training)
    audience.tell("iteration_start", at, batch)
    if audience.watches_ops:
        feeds = fed_arrays(caller, batch, query.fed)
        if all(isinstance(x, NDArray) for x in feeds):  # traced ones would record each op twice
            replay(audience, at, query, feeds)
    values = query.run(caller, batch)[0]
    audience.show(at, values)
    audience.tell("iteration_done", at, batch, None)
    return {x.name: values[x.name] for x in map(sd.get_variable, names)}


def evaluate(
    audience: Audience, data: Batches, evaluations: Evaluations, losses: Sequence[SDVariable] = ()
) -> float:
    """Fill the evaluations in a pass over the data, and return the mean loss."""
    audience.tell("operation_start", audience.phase)
    loss_sum, examples = 0.0, 0
    drawn = audience.sd.rng.state
    try:
        for batch, size in data.after():
            fed = {name: x for name, x in batch.items() if name not in evaluations.unfed}
            values = infer(audience, data.caller, fed, [*evaluations.outputs, *losses])
            evaluations.add(batch, values)
            loss_sum += size * float(total([values[x.name] for x in losses]))
            examples += size
    finally:  # so that looking at a model does not change how it trains
        audience.sd.rng.state = drawn
    audience.tell("operation_end", audience.phase)
    return loss_sum / examples
