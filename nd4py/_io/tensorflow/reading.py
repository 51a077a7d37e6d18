"""Imports whichever kind of TensorFlow model a source holds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nd4py._core.errors import GraphError
from nd4py._io.importer.registry import Converter
from nd4py._io.tensorflow.model import import_graph_def
from nd4py._io.tensorflow.proto import read_model_file
from nd4py._io.tensorflow.saved_model.model import import_saved_model

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


def import_model(
    graph: SameDiff,
    source: Any,
    signature: str | None,
    input_shapes: Any,
    trainable: bool,
    ops: Mapping[str, Converter] | None,
) -> None:
    """Fill `graph` with the model in `source`."""
    if not isinstance(signature, str | None):
        raise TypeError(
            f"import_tensorflow: signature must be a name, got {type(signature).__name__}"
        )
    file = read_model_file(source)
    if file.is_saved_model:
        import_saved_model(graph, file, signature, input_shapes, trainable, ops)
    elif signature is None:
        import_graph_def(graph, file, input_shapes, trainable, ops)
    else:
        raise GraphError(
            f"{file.what} is a GraphDef, which has no signatures, got signature={signature!r}"
        )
