"""The content of a SameDiff file as plain objects. The numbers of the fields are those of ND4J's schemas."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

from nd4py._core.arrays.lib import NDArray, asarray, wrap_bytes
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, FormatError
from nd4py._io.files import is_nd4j_graph
from nd4py._io.importer.source import make_format_error, read_source
from nd4py._io.nd4j_arrays import Layout
from nd4py._nd4j.importer.flat_tables import FlatFile, FlatTable
from nd4py._nd4j.op_table.legacy import FAMILY_NAMES
from nd4py._nd4j.op_table.registry import Arguments

_VARIABLE, _CONSTANT, _ARRAY, _PLACEHOLDER, _SEQUENCE = range(5)
_TEXT_CODES = (50, 51, 52)
_CUSTOM, _LOGIC = 21, 119


class FlatVariable(NamedTuple):
    """A variable. Its `dtype` is None for text or a sequence, and its `shape` for a placeholder that states none."""

    name: str
    dtype: DataType | None
    shape: list[int] | None
    array: NDArray | None
    is_trainable: bool
    is_placeholder: bool
    controls: list[str]


class FlatNode(NamedTuple):
    """An op. A legacy op has a `family` and a `number`, and a custom op only its `op_name`."""

    name: str
    op_name: str
    family: str
    number: int
    inputs: list[str]
    outputs: list[str]
    arguments: Arguments
    axes: list[int]
    scalar: NDArray | None
    properties: dict[str, list[Any]]
    controls: list[str]


class FlatGraph(NamedTuple):
    """A whole file. `updater_state` has each variable's arrays under ND4J's keys."""

    what: str
    variables: dict[str, FlatVariable]
    nodes: list[FlatNode]
    losses: list[str]
    training_config: str
    updater_state: dict[str, dict[str, NDArray | None]]


def _decode_type(code: int, what: str) -> DataType | None:
    if code in _TEXT_CODES:
        return None
    with contextlib.suppress(DataTypeError):
        if not (dtype := DataType.from_int(code)).is_complex:
            return dtype
    raise FormatError(f"{what} must have a type of numbers, bools or text, got the code {code}")


def _read_array(table: FlatTable | None, what: str) -> NDArray | None:
    """Return the array, or None if there is none or it holds text."""
    dtype = None if table is None else _decode_type(table.read_number(2, "Int8"), what)
    if table is None or dtype is None:
        return None
    layout, data = Layout(table.read_numbers(0, "Int64"), what), table.read_bytes(1)
    length = len(data) // dtype.width
    flat = wrap_bytes(
        what,
        bytearray(data[: length * dtype.width]),
        dtype,
        (length,),
        False,
        bool(table.read_number(3, "Int8")),
    )
    return asarray(layout.arrange(flat), order="C")


def _read_id(table: FlatTable | None) -> tuple[int, int]:
    return (
        (0, 0) if table is None else (table.read_number(0, "Int32"), table.read_number(1, "Int32"))
    )


def _read_variable(table: FlatTable, placeholders: set[str], what: str) -> FlatVariable:
    name, kind = table.read_text(1), table.read_number(6, "Int8")
    what = f"{what}: the variable {name!r}"
    if not name or not _VARIABLE <= kind <= _SEQUENCE:
        raise FormatError(f"{what} must have a name and a kind from 0 to 4, got the kind {kind}")
    if kind == _SEQUENCE:
        return FlatVariable(name, None, None, None, False, False, [])
    array = None if kind == _ARRAY else _read_array(table.read_table(4), what)
    code = table.read_number(2, "Int8")
    return FlatVariable(
        name,
        _decode_type(code, what) if array is None else array.dtype,
        None if table.find(3) is None else table.read_numbers(3, "Int64"),
        array,
        kind == _VARIABLE,
        kind == _PLACEHOLDER or name in placeholders,
        table.read_texts(7),
    )


def _read_property(table: FlatTable) -> list[Any]:
    kinds = (1, "Int32"), (2, "Int64"), (3, "Float64"), (5, "Bool")
    return [*(x for kind in kinds for x in table.read_numbers(*kind)), *table.read_texts(6)]


def _read_node(table: FlatTable, names: dict[tuple[int, int], str], what: str) -> FlatNode:
    name, code, own_id = (
        table.read_text(1),
        table.read_number(2, "Int8"),
        table.read_number(0, "Int32"),
    )
    what = f"{what}: the node {name!r}"
    sources = list(map(_read_id, table.read_tables(6))) or [
        (n, 0) for n in table.read_numbers(5, "Int32")
    ]
    if missing := [source for source in sources if source not in names]:
        raise FormatError(
            f"{what} must have a variable for each input, got none for the id {missing[0]}"
        )
    outputs = table.read_texts(15)
    if not outputs:  # the oldest files link them by the id alone
        while (own_id, len(outputs)) in names:
            outputs.append(names[own_id, len(outputs)])
    types = [_decode_type(n, what) for n in table.read_numbers(22, "Int8")]
    return FlatNode(
        name,
        table.read_text(16),
        "" if code in (_CUSTOM, _LOGIC) else FAMILY_NAMES.get(code, f"OpType {code}"),
        table.read_number(3, "Int64"),
        [names[source] for source in sources],
        outputs,
        {
            "i": table.read_numbers(9, "Int64"),
            "t": table.read_numbers(8, "Float64"),
            "b": table.read_numbers(10, "Bool"),
            "d": [dtype for dtype in types if dtype is not None],
        },
        table.read_numbers(11, "Int32"),
        _read_array(table.read_table(18), what),
        {x.read_text(0): _read_property(x) for x in table.read_tables(4)},
        [*table.read_texts(19), *table.read_texts(20)],
    )


def _read_state(table: FlatTable, what: str) -> dict[str, NDArray | None]:
    arrays = (_read_array(x, f"{what}: the updater's state") for x in table.read_tables(2))
    return dict(zip(table.read_texts(1), arrays, strict=False))


def read_graph(source: Any) -> FlatGraph:
    """Return the content of a path, a binary file or bytes."""
    data, what = read_source(source, "import_nd4j")
    if not is_nd4j_graph(data[:64]):
        raise make_format_error(what, "a FlatBuffers file that SameDiff.save wrote", data)
    root = FlatTable(FlatFile(data, what), 0)
    placeholders, variables, names = set(root.read_texts(5)), {}, {}
    for table in root.read_tables(1):
        variable, own_id = _read_variable(table, placeholders, what), _read_id(table.read_table(0))
        if variable.name in variables or own_id in names:
            raise FormatError(
                f"{what} must give each variable its own name and id, got those of {variable.name!r} twice"
            )
        variables[variable.name], names[own_id] = variable, variable.name
    if root.find(1) is None:
        raise FormatError(f"{what} must have a list of variables, got none")
    return FlatGraph(
        what,
        variables,
        [_read_node(table, names, what) for table in root.read_tables(2)],
        root.read_texts(6),
        root.read_text(7),
        {table.read_text(0): _read_state(table, what) for table in root.read_tables(8)},
    )
