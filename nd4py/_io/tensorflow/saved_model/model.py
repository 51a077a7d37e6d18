"""Importing a SavedModel. The handle of a variable is converted to the variable's array itself."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.errors import FormatError, UnsupportedOpError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.importer.registry import Converter
from nd4py._io.importer.statistics import find_source
from nd4py._io.tensorflow.model import Model
from nd4py._io.tensorflow.node_defs import VARIABLES, Definition, Definitions
from nd4py._io.tensorflow.operands import read_type
from nd4py._io.tensorflow.proto import ModelFile
from nd4py._io.tensorflow.saved_model.bundle import Bundle
from nd4py._io.tensorflow.saved_model.objects import ObjectGraph
from nd4py._io.tensorflow.saved_model.pruning import Pruned, prune
from nd4py._io.tensorflow.saved_model.signatures import choose_signature
from nd4py._io.tensorflow.saved_model.variables import find_variables
from nd4py._ir.graph import toposort
from nd4py._ir.variable import SDVariable

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff

_ASSIGNMENTS = ("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")


def _take_part(whole: NDArray, part: str) -> NDArray:
    """Return a slice that is written as in `4 2 0,2:-`: a shape, then each axis's start and length."""
    *sizes, extents = part.split(" ")
    found = [re.fullmatch(r"-|([0-9]+),([0-9]+)", text) for text in extents.split(":")]
    if sizes != list(map(str, whole.shape)) or not all(found):
        raise FormatError(f"needs a slice of a tensor of shape {whole.shape}, got {part!r:.60}")
    key = [slice(int(x[1]), int(x[1]) + int(x[2])) if x and x[1] else slice(None) for x in found]
    return whole[tuple(key)]


class SavedModel(Model):
    """The import of one signature. If it `trains`, so do the variables that the file says are trainable."""

    def __init__(
        self,
        graph: SameDiff,
        file: ModelFile,
        pruned: Pruned,
        input_shapes: Any,
        ops: Mapping[str, Converter] | None,
        trains: bool,
    ) -> None:
        super().__init__(
            graph, file.message, pruned.nodes, pruned.library, input_shapes, ops, trains
        )
        self.path, self.variables = file.path, pruned.variables
        self.converters = {
            **dict.fromkeys(VARIABLES, self._add_variable),
            **dict.fromkeys(_ASSIGNMENTS, self._note_assignment),
            **self.converters,
        }
        self._loaded: dict[SDVariable, list[ForeignNode]] = {}  # with the nodes that assign each
        self._keys: set[Any] = set()

    @functools.cached_property
    def bundle(self) -> Bundle:
        """The checkpoint, which a model without variables need not have."""
        return Bundle(self.path, self.what)

    def _add_variable(self, node: ForeignNode) -> Any:
        node._ignore("container", "shared_name", "debug_name", "allowed_devices")
        dtype, shape = read_type(node, "dtype"), node.attribute("shape", None)
        variable = None if self._calling else self.variables.get(node.name)
        if variable is None:
            raise UnsupportedOpError(
                "a variable must get its value from the checkpoint, got one that an initializer sets"
            )
        if variable.saved in self._keys:
            raise FormatError(f"needs a tensor of its own, got {variable.saved.key!r} again")
        self._keys.add(variable.saved)
        array = self.bundle.read(variable.saved.key)
        if variable.saved.part:
            array = asarray(_take_part(array, variable.saved.part), copy=True)
        fits = shape is None or (
            len(shape) == array.ndim
            and all(n in (-1, own) for n, own in zip(shape, array.shape, strict=True))
        )
        if array.dtype is not dtype or not fits:
            raise FormatError(
                f"needs {dtype} of shape {shape} from the checkpoint, got {array.dtype} of shape {array.shape}"
            )
        x = self.constant(node.name, array)
        if self.trains and variable.trainable and dtype.is_fp_type:
            # From the start, so that no branch is decided by its present value.
            x._value, x._constant = array, None
        self._loaded[x] = []
        return x

    def _note_assignment(self, node: ForeignNode) -> Any:
        """Keras advances the seed of a recurrent layer's dropout even when it draws nothing."""
        node._ignore("dtype", "validate_shape")
        target = find_source(node.inputs[0])
        if not isinstance(target, SDVariable) or target not in self._loaded:
            raise UnsupportedOpError("a model must not change its variables, got one that does")
        self._loaded[target].append(node)
        return []

    def _is_input(self, node: Definition) -> bool:
        self.used.add(node.name)  # a signature keeps the inputs that it ignores
        return super()._is_input(node)

    def name_outputs(self, node: Definition, outputs: list[Any]) -> list[Any]:
        """Give the outputs of a node their names, which a variable has already."""
        return outputs if node.op_type in VARIABLES else super().name_outputs(node, outputs)

    def finish(self, outputs: Sequence[str]) -> None:
        """Refuse the assignments that could change a result, and leave out what no output needs."""
        graph = self.graph
        ends = [graph.get_variable(name) for name in outputs if graph.has_variable(name)]
        read = {*graph._model_info.folded, *(x for node in toposort(ends) for x in node.inputs)}
        for x in filter(read.__contains__, self._loaded):
            for node in self._loaded[x]:
                reason = f"the outputs must not depend on state that changes, got {x.name!r}"
                self.refuse(node.op_type, node.name, reason)
        self.names &= {*graph.inputs(), *outputs, *(x.name for x in read)}
        super().finish(outputs)
        graph.convert_to_constant(
            [x for x in self._loaded if x in read and x in self.statistics and x._value is not None]
        )


def _choose_meta_graph(file: ModelFile) -> Any:
    """TensorFlow 1 may store further graphs, for training or for other devices."""

    def rank(meta: Any) -> tuple[bool, int]:
        return "serve" not in meta.meta_info_def.tags, len(meta.meta_info_def.tags)

    return min(file.message.meta_graphs, key=rank)


def import_saved_model(
    graph: SameDiff,
    file: ModelFile,
    signature: str | None,
    input_shapes: Any,
    trainable: bool,
    ops: Mapping[str, Converter] | None,
) -> None:
    """Fill `graph` with one signature of a SavedModel."""
    meta = _choose_meta_graph(file)
    nodes = Definitions(meta.graph_def.node, file.what)
    library = {function.signature.name: function for function in meta.graph_def.library.function}
    objects = ObjectGraph(meta.object_graph_def, file.what)
    variables = find_variables(meta, nodes, library, objects)
    chosen = choose_signature(signature, meta, nodes, library, objects, variables)
    pruned = prune(nodes, library, chosen, variables)
    file = file._replace(message=meta.graph_def)
    model = SavedModel(graph, file, pruned, input_shapes, ops, trainable)
    model.convert_graph(pruned.outputs)
    if trainable and not variables:  # it was frozen before it was saved
        model.make_constants_trainable()
