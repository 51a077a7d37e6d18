"""Saved graphs: a zip archive of `graph.json` and .npy files. docs/reference/ndg-format.md describes it."""

from __future__ import annotations

import json
import zipfile
from typing import IO, TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError, GraphError, UnsupportedOpError
from nd4py._graph.builder import register_variable
from nd4py._graph.model_info import ModelInfo
from nd4py._io.files import (
    CONTENT_ERRORS,
    File,
    describe,
    describe_content_error,
    get_name,
    get_path,
    open_input,
    open_replacement,
)
from nd4py._io.ndg.nodes import Json, Reader, Writer, check_json, encode_number
from nd4py._io.npy import write_array
from nd4py._io.npz import SIGNATURES, read_member, report_damage
from nd4py._ir.graph import toposort
from nd4py._ir.trace_stack import SourceLocation
from nd4py._ir.variable import SDVariable, VariableType
from nd4py._prims.reshape import broadcast_to

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


FORMAT, VERSION = "nd4py graph", 1
_INDEX = "graph.json"
_LONGEST_INDEX = 1 << 29  # bytes, for about five million nodes
_SPECIAL = {"training": (DataType.BOOL, ()), "key": (DataType.UINT64, (4,))}


class _Arrays:
    """The arrays of a file that is being written. Each is stored once, and what is broadcast stays so."""

    def __init__(self) -> None:
        self.members: dict[str, NDArray] = {}
        self._entries: dict[int, Json] = {}

    def store(self, x: NDArray) -> Json:
        if id(x) not in self._entries:
            name = f"arrays/{len(self.members)}.npy"
            self.members[name] = x[
                (..., *(slice(None) if step else slice(1) for step in x.strides))
            ]
            self._entries[id(x)] = {"file": name, "shape": list(x.shape)}
        return self._entries[id(x)]

    def state(self, value: Any) -> Json:
        """Return training state, in which a dict is wrapped so that no key is taken for an array."""
        if isinstance(value, dict):
            return {"dict": {key: self.state(part) for key, part in value.items()}}
        if isinstance(value, list | tuple):
            return list(map(self.state, value))
        if isinstance(value, float) and isinstance(encode_number(value), str):
            return {"float": encode_number(value)}
        return {"array": self.store(value)} if isinstance(value, NDArray) else value


def _get_kind(x: SDVariable) -> str:
    return x._role or x.variable_type.name.lower()


def _describe_model(graph: SameDiff, writer: Writer) -> Json:
    info = graph._model_info.translate(writer.numbers)
    defaults = filter(graph._model_info.has_default, graph._model_info.inputs)
    return {
        "inputs": list(info.inputs),
        "defaults": [[writer.numbers[x], writer.shape(x)] for x in defaults],
        "size_names": list(info.size_names.items()),
        "folded": list(info.folded),
        "metadata": info.metadata,
    }


def _open_sizes(reader: Reader, defaults: Json) -> None:
    for number, shape in defaults:
        x, dims = reader.value(number), reader.read_dims(shape)
        if x._value is None or any(0 <= a != b for a, b in zip(dims, x._dims, strict=True)):
            raise ValueError(f"a default must be a stored variable of shape {shape}, got {x!r}")
        x._dims = dims


def _read_model(reader: Reader, entry: Json) -> ModelInfo:
    names = {
        reader.value(number): [n and check_json(n, str, "a name") for n in own]
        for number, own in entry["size_names"]
    }
    inputs, folded = (dict.fromkeys(map(reader.value, entry[key])) for key in ("inputs", "folded"))
    return ModelInfo(inputs, names, folded, check_json(entry["metadata"], dict, "metadata"))


def _describe(graph: SameDiff, arrays: _Arrays, with_state: bool) -> Json:
    writer = Writer(arrays.store)
    leaves = [x for x in graph.variables() if x._node is None]
    sources = [
        {"kind": _get_kind(x), **entry}
        for x, entry in zip(leaves, writer.write_sources(leaves), strict=True)
    ]
    nodes = writer.write_nodes(toposort(node.outputs[0] for node in graph._nodes))
    numbers = writer.numbers
    return {
        "format": FORMAT,
        "version": VERSION,
        "sources": sources,
        "nodes": nodes,
        "names": {x.name: numbers[x] for x in graph.variables()},
        "weak": [numbers[x] for x in numbers if x._weak],
        "outputs": [numbers[x] for x in graph._outputs],
        "losses": [numbers[x] for x in graph._losses],
        "updates": [[numbers[x], numbers[y]] for x, y in graph._updates.items()],
        "gradients": [[numbers[x], numbers[y]] for x, y in graph._gradients.items()],
        "rng": None if graph._rng is None else graph._rng.state,
        "training": arrays.state(graph._training_state if with_state else {}),
        **({"model": _describe_model(graph, writer)} if any(graph._model_info) else {}),
    }


def _write(stream: IO[bytes], text: str, arrays: _Arrays) -> None:
    with zipfile.ZipFile(stream, "w") as archive:
        # A ZipInfo has a fixed date, so equal graphs give equal files.
        archive.writestr(zipfile.ZipInfo(_INDEX), text, zipfile.ZIP_DEFLATED)
        for name, array in arrays.members.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                write_array(member, array)


def save_graph(graph: SameDiff, file: File, with_state: bool) -> None:
    """Write the graph. A file at the path is replaced only by a whole new one."""
    path, arrays = get_path(file, "save", "write"), _Arrays()
    text = json.dumps(_describe(graph, arrays, with_state), allow_nan=False)
    if len(text) > _LONGEST_INDEX:
        raise GraphError(
            f"save: the graph's description must take at most {_LONGEST_INDEX} bytes, got {len(text)}"
        )
    if path is None:
        _write(file, text, arrays)  # type: ignore[arg-type]
        return
    with open_replacement(path) as stream:
        _write(stream, text, arrays)


class _Loader:
    def __init__(self, archive: zipfile.ZipFile, what: str) -> None:
        self.archive, self.what = archive, what
        self.arrays: dict[str, NDArray] = {}

    def get_index(self) -> Json:
        names = self.archive.namelist()
        if _INDEX not in names:
            raise FormatError(
                f"{self.what} must be a saved graph, with {_INDEX}, got a zip archive of {names[:3]}"
            )
        if (size := self.archive.getinfo(_INDEX).file_size) > _LONGEST_INDEX:
            raise FormatError(
                f"{self.what} must have a {_INDEX} of at most {_LONGEST_INDEX} bytes, got {size}"
            )
        with report_damage(self.what):
            index = json.loads(self.archive.read(_INDEX))
        if not isinstance(index, dict) or index.get("format") != FORMAT:
            raise FormatError(f"{self.what} must be a saved graph, got a {_INDEX} of another kind")
        version = index.get("version")
        if type(version) is not int or not 1 <= version <= VERSION:
            raise FormatError(
                f"{self.what} must have a format version up to {VERSION}, got {version!r}; a newer nd4py may read it"
            )
        return index

    def fetch(self, entry: Json) -> NDArray:
        name, shape = entry["file"], tuple(entry["shape"])
        if name not in self.arrays:
            self.arrays[name] = read_member(self.archive, name, f"{self.what}, member {name!r},")
        array: Any = self.arrays[name]
        return array if array.shape == shape else broadcast_to(array, shape)  # type: ignore[return-value]

    def read_copy(self, entry: Json) -> NDArray:
        """Return an array that may be changed."""
        array = self.fetch(entry)
        del self.arrays[entry["file"]]
        return array if array.flags.writeable else asarray(array, copy=True)

    def state(self, value: Json) -> Any:
        if not isinstance(value, dict):
            return list(map(self.state, value)) if isinstance(value, list) else value
        if "dict" in value:
            return {key: self.state(part) for key, part in value["dict"].items()}
        return self.read_copy(value["array"]) if "array" in value else float(value["float"])

    def read_source(self, graph: SameDiff, reader: Reader, entry: Json) -> None:
        kind = entry["kind"]
        stored = kind in ("variable", "frozen")
        x = reader.read_source(entry)
        if (x._constant is None) != (kind in ("placeholder", *_SPECIAL)) or (
            _SPECIAL.get(kind, (x.dtype, x._dims)) != (x.dtype, x._dims)
        ):
            raise ValueError(f"a source of the kind {kind!r} cannot be {x!r}")
        if stored:
            x._value, x._constant = self.read_copy(entry["array"]), None
        x._role = kind if kind in ("frozen", "literal", *_SPECIAL) else ""
        graph._training = x if kind == "training" else graph._training

    def fill(self, graph: SameDiff, with_state: bool) -> None:
        index, reader = self.get_index(), Reader(graph, self.fetch)
        for entry in index["sources"]:
            self.read_source(graph, reader, entry)
        if "model" in index:
            _open_sizes(reader, index["model"]["defaults"])
        for entry in index["nodes"]:
            node = reader.read_node(entry)
            node.location = SourceLocation(node.location.file, node.location.line, node.outputs[0])
            graph._nodes.append(node)
        if sorted(index["names"].values()) != list(range(len(reader.values))):
            raise ValueError("each value must have one name")
        for name, number in index["names"].items():
            register_variable(graph, reader.value(number), name)
        for number in index["weak"]:
            reader.value(number)._weak = True
        graph.set_outputs(list(map(reader.value, index["outputs"])))
        graph.set_loss_variables(list(map(reader.value, index["losses"])))
        for x, y in index["updates"]:
            if (
                reader.value(x).variable_type is not VariableType.VARIABLE
                or reader.value(x).dtype is not reader.value(y).dtype
            ):
                raise ValueError("an update must be of a stored variable, and in its type")
            graph._updates[reader.value(x)] = reader.value(y)
        graph._gradients = {reader.value(x): reader.value(y) for x, y in index["gradients"]}
        if "model" in index:
            graph._model_info = _read_model(reader, index["model"])
        if index["rng"] is not None:
            graph.rng.state = index["rng"]
        if with_state:
            graph._training_state = check_json(self.state(index["training"]), dict, "training")


def load_graph(graph: SameDiff, file: File, with_state: bool) -> None:
    """Fill an empty graph from a file."""
    with open_input(file, "load") as stream:
        what, start = f"load: {get_name(stream)}", stream.tell()
        head = stream.read(64)
        if not head.startswith(SIGNATURES):
            raise FormatError(f"{what} must be a saved graph, got {describe(head)}")
        stream.seek(start)
        with report_damage(what):
            archive = zipfile.ZipFile(stream)
        try:
            with archive:
                _Loader(archive, what).fill(graph, with_state)
        except FormatError:
            raise
        except UnsupportedOpError as error:
            raise UnsupportedOpError(f"{what} {error}") from None
        except CONTENT_ERRORS as error:
            cause = describe_content_error(error)
            raise FormatError(f"{what} is damaged: {cause}") from error
