"""Finds what converts a foreign op: a user's function or class, a function of ours, or an op's definition."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import nd4py.loss  # noqa: F401 (registers ops that have import mappings)
from nd4py._core.arrays.lib import Operand
from nd4py._core.errors import FormatError, UnsupportedOpError
from nd4py._io.importer.mappings import (
    System,
    get_adapters,
    get_import_mapping,
    get_property_mappings,
    list_data_inputs,
    read_settings,
)
from nd4py._io.importer.node import ForeignNode
from nd4py._prims.opdef import OP_REGISTRY, OpDef

Converter = Callable[[Any], Any]  # from a node to its output, or a sequence of them


def _apply(opdef: OpDef, node: ForeignNode, mappings: Any, settings: Mapping[str, Any]) -> Any:
    inputs = list_data_inputs(node, mappings)
    opdef.check_count(len(inputs))
    return opdef.apply(inputs, tuple(settings.get(p.name, p.default) for p in opdef.attributes))


def is_users_mistake(error: Exception) -> bool:
    """Return whether an error is that of a user's converter, and so says nothing of the model."""
    return "_of_converter" in vars(error)


@contextlib.contextmanager
def _run_user_code(what: str, node: ForeignNode) -> Iterator[None]:
    try:
        yield
    except (FormatError, UnsupportedOpError):  # with these a converter speaks of the model
        raise
    except Exception as error:
        if not is_users_mistake(error):
            vars(error)["_of_converter"] = True
            error.add_note(f"raised in your {what}, for the node {node.name!r}")
        raise


class UsersConverter:
    """A function from `ops`, whose results are checked."""

    def __init__(self, function: Converter, system: System) -> None:
        self.function, self.system = function, system

    def __call__(self, node: ForeignNode) -> list[Any]:
        what = f"converter of {node.op_type}"
        with _run_user_code(what, node):
            found = self.function(node)
            results = list(found) if isinstance(found, list | tuple) else [found]
            start = f"import_{self.system}: the {what} must return"
            for x in results:
                is_input = x is not None and any(x is y for y in node.inputs)
                if not isinstance(x, Operand) and not is_input:
                    raise TypeError(f"{start} variables or NDArrays, got {type(x).__name__}")
            # A GraphDef shows only those outputs that other nodes use.
            is_more = len(results) > node.output_count and self.system == "onnx"
            if is_more or 0 < len(results) < node.output_count:
                raise ValueError(
                    f"{start} one result for each output, {node.output_count} in all, got {len(results)}"
                )
            return results


class ConverterRegistry:
    """The ops of one system that can be imported."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.converters: dict[str, Converter] = {}

    def converts(self, *names: str) -> Callable[[Converter], Converter]:
        """Register the decorated function for these ops, which need more than an op's definition can say."""

        def register(converter: Converter) -> Converter:
            self.converters.update(dict.fromkeys(names, converter))
            return converter

        return register

    @functools.cached_property
    def opdefs(self) -> dict[str, OpDef]:
        """Our ops by the foreign names that they declare."""
        pairs = (
            (get_import_mapping(opdef, self.system), opdef)
            for opdef in OP_REGISTRY.values()
            if opdef.is_built_in
        )
        return {name: opdef for foreign, opdef in pairs if foreign for name in foreign.names}

    def convert_by_mapping(self, node: ForeignNode, **settings: Any) -> Any:
        """Convert a node as its op's definition says, except for the settings that are given."""
        opdef = self.opdefs[node.op_type]
        mappings = get_property_mappings(opdef, self.system)[node.op_type]
        wanted = {name: mapping for name, mapping in mappings.items() if name not in settings}
        adapters = get_adapters(opdef, self.system).get(node.op_type, {})
        return _apply(
            opdef, node, mappings, read_settings(node, wanted, adapters, self.system) | settings
        )

    def list_built_in(self) -> dict[str, Converter]:
        """Return the converters that need no user."""
        return dict.fromkeys(self.opdefs, self.convert_by_mapping) | self.converters

    def add_user_converters(
        self, ops: Mapping[str, Converter] | None, graph: Any, source: Any
    ) -> dict[str, Converter]:
        """Return all converters for one import. Those of users take the place of ours."""
        if not isinstance(ops, Mapping | None) or not all(map(callable, (ops or {}).values())):
            raise TypeError(
                f"import_{self.system}: ops must be a dict of functions by op type, got {ops!r}"
            )
        found = self.list_built_in()
        for kind in [x.op_class for x in OP_REGISTRY.values() if x.op_class and not x.is_built_in]:
            convert = functools.partial(self._convert_by_class, kind, graph, source)
            found.update(dict.fromkeys(self._get_names(kind), convert))
        return found | {key: UsersConverter(f, self.system) for key, f in (ops or {}).items()}

    def _get_names(self, kind: Any) -> list[str]:
        """A class may give its name as ND4J's do, by either method."""
        op = kind._make_empty()
        with contextlib.suppress(UnsupportedOpError):
            return list(getattr(op, f"{self.system}_names")())
        with contextlib.suppress(UnsupportedOpError):
            return [getattr(op, f"{self.system}_name")()]
        return []

    def _convert_by_class(self, kind: Any, graph: Any, source: Any, node: ForeignNode) -> Any:
        op = kind._make_empty()
        method = f"init_from_{self.system}"
        is_own = not getattr(kind, method).__module__.startswith("nd4py.")
        with (
            _run_user_code(f"{kind.__name__}.{method}", node)
            if is_own
            else contextlib.nullcontext()
        ):
            getattr(op, method)(node, graph, _TrackedAttributes(node), source)
        mappings = op.mappings_for_function().get(node.op_type, {})
        return _apply(op._get_opdef(), node, mappings, op.properties_for_function())


class _TrackedAttributes(Mapping[str, Any]):
    """A node's attributes. Looking one up counts as honouring it."""

    def __init__(self, node: ForeignNode) -> None:
        self._node = node

    def __getitem__(self, name: str) -> Any:
        return self._node.attribute(name, self._node._attributes[name])

    def __iter__(self) -> Any:
        return iter(self._node._attributes)

    def __len__(self) -> int:
        return len(self._node._attributes)
