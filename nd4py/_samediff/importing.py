"""Importing models. The importers themselves are loaded on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from nd4py._core.lazy_imports import import_lock
from nd4py._io.importer.node import ForeignNode
from nd4py._samediff.samediff import SameDiff

Shapes = Mapping[str, Sequence[int | None]]
Converters = Mapping[str, Callable[[ForeignNode], Any]]


def _check_flag(caller: str, trainable: Any) -> bool:
    """A list of names would be true, and train every weight."""
    if isinstance(trainable, Iterable) or callable(trainable):
        raise TypeError(
            f"{caller}: trainable must be True or False, got {trainable!r:.60}; "
            "sd.convert_to_variable chooses weights by name"
        )
    return bool(trainable)


def import_onnx(
    source: Any,
    *,
    input_shapes: Shapes | None = None,
    trainable: bool = False,
    ops: Converters | None = None,
) -> SameDiff:
    """Return the graph of an ONNX model, from a path, bytes, a binary file or a `ModelProto`.

    Its variables have the model's tensor names. `input_shapes` fixes sizes that the model leaves open,
    or opens fixed ones. With `trainable`, the arrays of floats are variables rather than constants, except
    for normalisation statistics. `ops` has a function of a `ForeignNode` for each op type, or
    `domain::type`, that you convert yourself.

    >>> import onnx.parser
    >>> model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["": 17]>
    ...     square (float[N] x) => (float[N] y) { y = Mul(x, x) }''')
    >>> nd.import_onnx(model).output({"x": [3.0]})
    {'y': NDArray([9.], dtype=float32)}
    """
    with import_lock:
        from nd4py._io.onnx.model import import_model

    graph = SameDiff()
    import_model(graph, source, input_shapes, _check_flag("import_onnx", trainable), ops)
    return graph


def import_tensorflow(
    source: Any,
    *,
    signature: str | None = None,
    input_shapes: Shapes | None = None,
    trainable: bool = False,
    ops: Converters | None = None,
) -> SameDiff:
    """Return the graph of a SavedModel's folder, or of a frozen `GraphDef` as a path, bytes, a file or a message.

    `signature` names a SavedModel's signature or one of its `tf.function`s; the default is
    "serving_default", or the only one. The inputs and outputs get its names. With `trainable`, the
    variables train that the file marks as trainable. A frozen graph has the tensor names "node" and
    "node:1". The other arguments are those of `import_onnx`. A `PlaceholderWithDefault` is its default,
    unless `input_shapes` names it.

    >>> text = b'''node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    ...            node { name: "y" op: "Mul" input: "x" input: "x" }'''
    >>> nd.import_tensorflow(text, input_shapes={"x": [None]}).output({"x": [3.0]})
    {'y': NDArray([9.], dtype=float32)}
    """
    with import_lock:
        from nd4py._io.tensorflow.reading import import_model

    graph = SameDiff()
    flag = _check_flag("import_tensorflow", trainable)
    import_model(graph, source, signature, input_shapes, flag, ops)
    return graph


def import_nd4j(source: Any, *, input_shapes: Shapes | None = None) -> SameDiff:
    """Return the graph that ND4J's `SameDiff.save` wrote, from a path, bytes or a binary file.

    It has the file's variables, losses, training configuration and updater state, so `fit` goes on where
    ND4J stopped. Its outputs are the predictions. `input_shapes` is as in `import_onnx`.

    >>> nd.import_nd4j(b"")
    Traceback (most recent call last):
    nd4py.FormatError: import_nd4j: the data must be a FlatBuffers file that SameDiff.save wrote, got an empty file
    """
    with import_lock:
        from nd4py._nd4j.importer.flat_graph import read_graph
        from nd4py._nd4j.importer.model import import_model
        from nd4py._samediff.nd4j_training import StoredTraining

    graph, file = SameDiff(), read_graph(source)
    training = StoredTraining(file)
    import_model(graph, file, input_shapes, training.labels)
    training.restore(graph)
    return graph
