"""The part of an op object that concerns names, settings and its place in a graph."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from nd4py._core.errors import GraphError, UnsupportedOpError
from nd4py._core.lazy_imports import import_module
from nd4py._graph.editing import rename_outputs
from nd4py._graph.gradients import accumulate_gradient, add_node_gradients
from nd4py._io.importer.mappings import (
    PropertyMapping,
    System,
    get_adapters,
    get_property_mappings,
    read_settings,
)
from nd4py._io.importer.node import ForeignNode
from nd4py._prims.opdef import ImportMapping, OpDef

# ND4J's names for our parameters.
SYNONYMS = {"loss_reduce": "reduce", "data_type": "dtype", "input": "data", "dimension": "axis"}
_FIELDS = ("dimensions", "extra_args", "scalar_value")


class DifferentialFunction:
    """A node of a graph, as ND4J presents it. `DynamicCustomOp` is its only kind.

    >>> x = nd.SameDiff().placeholder("x", nd.float32, (None,))
    >>> op = nd.ops.UniqueWithCounts(x)
    >>> op.arg_names(), op.output_variables_names()
    (['x'], ['unique_with_counts', 'unique_with_counts:1', 'unique_with_counts:2'])
    """

    def __init__(self) -> None:
        self.same_diff: Any = None
        self.own_name = os.urandom(16).hex()
        self.own_name_set_with_default = True
        # ND4J's fields for its older kinds of op. None of ours reads them.
        self.dimensions: list[int] | None = None
        self.extra_args: list[Any] | None = None
        self.scalar_value: Any = None
        self._variables: list[Any] = []
        self._output_variables: tuple[Any, ...] = ()

    def op_name(self) -> str | None:
        """Return the op's name in the table."""
        raise NotImplementedError

    def _get_opdef(self) -> OpDef:
        raise NotImplementedError

    def _get_node(self) -> Any:
        """Return the op's node in a SameDiff graph."""
        output = self.output_variable()
        if self.same_diff is None:
            raise GraphError(
                f"{self}: needs a SameDiff graph, got variables that nd.grad or nd.jit traces"
            )
        return output._node

    def _connect(self) -> None:
        """Add the op to its graph, or bring its node up to date."""
        raise NotImplementedError

    def _list_places(self) -> Sequence[int]:
        """Return the place of each of `args()` among the node's inputs."""
        raise NotImplementedError

    def _set_instance_id(self) -> None:
        if self.same_diff is not None:
            self.own_name = self._output_variables[0].name
            self.same_diff._op_names.add(self.own_name)

    def args(self) -> list[Any]:
        """Return the input variables."""
        return list(self._variables)

    def arg_names(self) -> list[str]:
        """Return the names of the input variables."""
        return [x.name for x in self._variables]

    def arg(self, index: int = 0) -> Any:
        """Return one input variable."""
        if not 0 <= index < len(self._variables):
            raise IndexError(
                f"{self}: has {len(self._variables)} input variables, got index {index}"
            )
        return self._variables[index]

    def larg(self) -> Any:
        """Return the first input variable."""
        return self.arg(0)

    def rarg(self) -> Any:
        """Return the second of exactly two input variables."""
        if len(self._variables) != 2:
            raise GraphError(
                f"{self}: rarg needs exactly 2 input variables, got {len(self._variables)}"
            )
        return self.arg(1)

    def replace_arg(self, index: int, variable: Any) -> None:
        """Feed input `index` from another variable, and infer the graph again from here."""
        self._get_node()
        before = self.arg(index)
        self._variables[index] = self.same_diff.get_variable(variable)
        try:
            self._connect()
        except BaseException:
            self._variables[index] = before
            raise

    def output_variables(self, base_name: str | None = None) -> list[Any]:
        """Return the output variables. The first `base_name` names them `base`, `base:1`, ..."""
        if not self._output_variables:
            if self.same_diff is None and not self._variables:
                raise GraphError(
                    f"{self}: has output variables only in a graph; run an op on arrays with nd.execute"
                )
            self._connect()
        if base_name is not None and self.own_name_set_with_default:
            self._get_node()
            rename_outputs(self.same_diff, self._output_variables, base_name)
            self.own_name_set_with_default = False
            self._set_instance_id()
        return list(self._output_variables)

    def outputs(self) -> list[Any]:
        """Return the output variables."""
        return self.output_variables()

    def output_variable(self) -> Any:
        """Return the first output variable."""
        return self.output_variables()[0]

    def output_variables_names(self) -> list[str]:
        """Return the names of the output variables."""
        return [x.name for x in self.output_variables()]

    def do_diff(self, grads: Sequence[Any]) -> list[Any]:
        """Build a gradient variable for each input, from one (or None) for each output.

        An input that has no gradient, such as an index, gets zeros.
        """
        node = self._get_node()
        found = add_node_gradients(self.same_diff, node, grads)
        return [found[place] for place in self._list_places()]

    def diff(self, grads: Sequence[Any]) -> list[Any]:
        """Add what `do_diff` builds to each input's gradient so far, and return the sums."""
        pairs = zip(self._variables, self.do_diff(grads), strict=True)
        return [accumulate_gradient(self.same_diff, x, grad) for x, grad in pairs]

    def _list_foreign_names(self, foreign: ImportMapping | None, system: str) -> list[str]:
        if foreign is None:
            raise UnsupportedOpError(f"{self}: has no {system} op of its own")
        return list(foreign.names)

    def tensorflow_names(self) -> list[str]:
        """Return the names of the TensorFlow ops that this op stands for."""
        return self._list_foreign_names(self._get_opdef().tf, "TensorFlow")

    def tensorflow_name(self) -> str:
        """Return the first of `tensorflow_names`."""
        return self.tensorflow_names()[0]

    def onnx_names(self) -> list[str]:
        """Return the names of the ONNX ops that this op stands for."""
        return self._list_foreign_names(self._get_opdef().onnx, "ONNX")

    def onnx_name(self) -> str:
        """Return the first of `onnx_names`."""
        return self.onnx_names()[0]

    def _read_by_foreign_op(self, read: Any) -> dict[str, dict[str, Any]]:
        return (
            {}
            if self.op_name() is None
            else read(self._get_opdef(), "onnx") | read(self._get_opdef(), "tensorflow")
        )

    def mappings_for_function(self) -> dict[str, dict[str, PropertyMapping]]:
        """Return, for each foreign op, the attribute or the input that holds each of our settings."""
        found = self._read_by_foreign_op(get_property_mappings)
        for name, mappings in (
            get_property_mappings(self._get_opdef(), "onnx").items() if found else ()
        ):
            for setting, mapping in mappings.items():  # both systems may have the name
                own = found[name].get(setting, mapping)
                found[name][setting] = own._replace(onnx_attr_name=mapping.onnx_attr_name)
        return found

    def attribute_adapters_for_function(self) -> dict[str, dict[str, Any]]:
        """Return, for each foreign op, the functions that turn its values into our settings."""
        return self._read_by_foreign_op(get_adapters)

    def _init_from(self, system: System, node: Any, attributes: Any) -> None:
        if not isinstance(node, ForeignNode):
            module = "onnx.model" if system == "onnx" else "tensorflow.attributes"
            node = import_module(f"nd4py._io.{module}").read_node(node, attributes)
        mappings = self.mappings_for_function().get(node.op_type, {})
        adapters = self.attribute_adapters_for_function().get(node.op_type, {})
        self.set_properties_for_function(read_settings(node, mappings, adapters, system))

    def init_from_tensorflow(
        self, node: Any, sd: Any = None, attributes: Any = None, graph: Any = None
    ) -> None:
        """Take the settings from a `NodeDef` or an `nd.ForeignNode`, by the mappings and the adapters.

        The importer also passes the graph being built, the node's attributes by name, and the model.
        """
        self._init_from("tensorflow", node, attributes)

    def init_from_onnx(
        self, node: Any, sd: Any = None, attributes: Any = None, graph: Any = None
    ) -> None:
        """As `init_from_tensorflow`, for a `NodeProto`."""
        self._init_from("onnx", node, attributes)

    def is_config_properties(self) -> bool:
        """Return whether the settings live in a nested object; they never do."""
        return False

    def config_field_name(self) -> str | None:
        """Return the field of that nested object: None."""
        return None

    def properties_for_function(self) -> dict[str, Any]:
        """Return the op's settings by name."""
        raise NotImplementedError

    def _set_properties(self, properties: Mapping[str, Any]) -> None:
        raise NotImplementedError

    def _list_property_names(self) -> list[str]:
        raise NotImplementedError

    def set_properties_for_function(self, properties: Mapping[str, Any]) -> None:
        """Change settings by name. An unknown name only warns."""
        known = {}
        for name, value in properties.items():
            try:
                known[self._check_property(name)] = value
            except ValueError as error:
                warnings.warn(str(error), stacklevel=2)
        if known and known != self.properties_for_function():
            self._set_properties(known)

    def _check_property(self, name: str) -> str:
        names = self._list_property_names()
        if SYNONYMS.get(name, name) not in names:
            raise ValueError(f"{self}: has the settings {names}, got {name!r}")
        return SYNONYMS.get(name, name)

    def get_value(self, name: str) -> Any:
        """Return one setting, or the field `dimensions`, `extra_args` or `scalar_value`."""
        if name in _FIELDS:
            return getattr(self, name)
        return self.properties_for_function()[self._check_property(name)]

    def set_value_for(self, name: str, value: Any) -> None:
        """Change what `get_value` reads. An enum may be given by its member's name."""
        if name not in _FIELDS:
            self._set_properties({self._check_property(name): value})
        elif name == "dimensions" and isinstance(value, int):
            self.dimensions = [value]
        else:
            setattr(self, name, value)
