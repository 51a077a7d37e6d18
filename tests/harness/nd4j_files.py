"""Writes files as ND4J does: SameDiff graphs, and the arrays of Nd4j.write."""

import json
import struct

import flatbuffers
import numpy as np

CODES = {"bool": 1, "float16": 3, "float32": 5, "float64": 6, "int8": 7, "int16": 8, "int32": 9}
CODES |= {"int64": 10, "uint8": 11, "uint16": 12, "uint32": 13, "uint64": 14, "bfloat16": 17}
# For each type, its name and its bit in the shape information.
TYPES = {
    "bool": ("BOOL", 19), "float16": ("HALF", 12), "bfloat16": ("BFLOAT16", 11),
    "float32": ("FLOAT", 13), "float64": ("DOUBLE", 14), "int8": ("BYTE", 15),
    "int16": ("SHORT", 16), "int32": ("INT", 17), "int64": ("LONG", 18), "uint8": ("UBYTE", 15),
    "uint16": ("UINT16", 16), "uint32": ("UINT32", 17), "uint64": ("UINT64", 18),
}  # fmt: skip
FAMILIES = {
    "FLOAT": 0, "SAME": 1, "BOOL": 2, "STRICT": 3, "REDUCE_FLOAT": 5, "REDUCE_SAME": 6,
    "REDUCE_LONG": 7, "REDUCE_BOOL": 8, "INDEX": 9, "SCALAR": 10, "SCALAR_BOOL": 11, "PAIRWISE": 14,
    "PAIRWISE_BOOL": 15, "REDUCE_3": 16, "STATS": 17, "RANDOM": 20, "CUSTOM": 21, "LOGIC": 119,
}  # fmt: skip
VARIABLE, CONSTANT, ARRAY, PLACEHOLDER = range(4)


def describe_layout(x, strides=None, order=None, step=1):
    order = order or ("f" if x.flags.fnc else "c")
    strides = [n // x.itemsize for n in x.strides] if strides is None else strides
    extras = 1 << TYPES[x.dtype.name][1] | (x.dtype.kind == "u") << 23 | (not x.size) << 3
    return [x.ndim, *x.shape, *strides, extras, step, ord(order)]


def to_big_endian(x):
    return x.ravel("K").view(f"u{x.itemsize}").astype(f">u{x.itemsize}").tobytes()


def write_buffer(x, mode, name=None):
    first, last = (
        struct.pack(">H", len(s)) + s.encode() for s in (mode, name or TYPES[x.dtype.name][0])
    )
    length = struct.pack(">q" if mode in ("LONG_SHAPE", "MIXED_DATA_TYPES") else ">i", x.size)
    return first + length + last + to_big_endian(x)


def write_array(x, mode="MIXED_DATA_TYPES", **layout):
    info = describe_layout(x, **layout)
    if mode != "MIXED_DATA_TYPES":
        info[-3] = 0  # an offset, before there were types
    kind = np.int64 if mode in ("LONG_SHAPE", "MIXED_DATA_TYPES") else np.int32
    return write_buffer(np.array(info, kind), mode) + write_buffer(x, mode)


def _write(builder, value):
    """A dict is a table by the numbers of its fields, and a list a vector of tables or strings."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [_write(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    fields = {n: x for n, x in value.items() if x is not None}
    offsets = {n: _write(builder, x) for n, x in fields.items() if not isinstance(x, np.generic)}
    builder.StartObject(24)
    for number, x in fields.items():
        if number in offsets:
            builder.PrependUOffsetTRelativeSlot(number, offsets[number], 0)
        else:
            getattr(builder, f"Prepend{x.dtype.name.capitalize()}Slot")(number, x.item(), 0)
    return builder.EndObject()


def _flat_array(x):
    x = np.asarray(x)
    x = x if x.flags.forc else x.copy()
    data = np.frombuffer(to_big_endian(x), np.uint8)
    return {
        0: np.array(describe_layout(x)),
        1: data,
        2: np.int8(CODES[x.dtype.name]),
        3: np.int8(1),
    }


def _flat_property(name, value):
    values = np.atleast_1d(value)
    field = {"i": 2, "f": 3, "b": 5, "U": 6}[values.dtype.kind]
    return {0: name, field: values.tolist() if field == 6 else values}


class Graph:
    """Collects variables and nodes. Each method returns the names that it adds."""

    def __init__(self):
        self.ids, self.variables, self.nodes, self.inputs = {}, [], [], []
        self.losses, self.config, self.state = [], None, {}

    def _add(self, name, kind, dtype, own_id=None, shape=None, array=None):
        self.ids[name] = own_id or (len(self.ids) + 1, 0)
        code = np.int8(CODES[np.dtype(dtype).name])
        self.variables.append(
            {0: self._refer(name), 1: name, 2: code, 3: shape, 4: array, 6: np.int8(kind)}
        )
        return name

    def _refer(self, name):
        return dict(enumerate(map(np.int32, self.ids[name])))

    def placeholder(self, name, shape, dtype="float64"):
        return self._add(
            name, PLACEHOLDER, dtype, shape=None if shape is None else np.array(shape, np.int64)
        )

    def sequence(self, name):
        return self._add(name, 4, "float64")

    def var(self, name, value):
        return self._add(name, VARIABLE, np.asarray(value).dtype, array=_flat_array(value))

    def constant(self, name, value):
        return self._add(name, CONSTANT, np.asarray(value).dtype, array=_flat_array(value))

    def op(
        self,
        name,
        op,
        *inputs,
        types=("float64",),
        i=(),
        t=(),
        b=(),
        d=(),
        axes=(),
        scalar=None,
        **properties,
    ):
        """`op` is a custom op's name, or a legacy op's family and number. An input may be added later."""
        family, _, number = op.partition(" ") if " " in op else ("CUSTOM", "", 0)
        outputs, own_id = (
            [f"{name}:{n}" if n else name for n in range(len(types))],
            len(self.ids) + 1,
        )
        for place, (output, dtype) in enumerate(zip(outputs, types, strict=True)):
            self._add(output, ARRAY, dtype, (own_id, place))
        self.inputs.append(inputs)
        self.nodes.append(
            {
                0: np.int32(own_id), 1: name, 2: np.int8(FAMILIES[family]), 3: np.int64(number),
                4: [_flat_property(*pair) for pair in properties.items()],
                8: np.array(t, float), 9: np.array(i, np.int64), 10: np.array(b, bool),
                11: np.array(axes, np.int32), 15: outputs, 16: op if family == "CUSTOM" else "legacy",
                18: None if scalar is None else _flat_array(scalar),
                22: np.array([CODES[str(dtype)] for dtype in d], np.int8),
            }
        )  # fmt: skip
        return outputs[0] if len(outputs) == 1 else outputs

    def describe(self):
        """Return the root table."""
        nodes = [
            node | {6: list(map(self._refer, inputs))}
            for node, inputs in zip(self.nodes, self.inputs, strict=True)
        ]
        state = [
            {0: name, 1: list(arrays), 2: list(map(_flat_array, arrays.values()))}
            for name, arrays in self.state.items()
        ]
        config = self.config and json.dumps(self.config)
        return {1: self.variables, 2: nodes, 3: [], 5: [], 6: self.losses, 7: config, 8: state}

    def to_bytes(self):
        return write_root(self.describe())


def write_root(table):
    builder = flatbuffers.Builder()
    builder.Finish(_write(builder, table))
    return bytes(builder.Output())


def describe_class(name, **fields):
    return {"@class": f"org.nd4j.linalg.{name}", **fields}


def make_classifier(updater=None, **config):
    """A dense layer with a loss, as DL4J's examples have it."""
    graph, rng = Graph(), np.random.default_rng(0)
    graph.placeholder("in", (-1, 3))
    graph.placeholder("label", (-1, 2))
    graph.var("w", np.asfortranarray(rng.normal(size=(3, 2))))
    graph.op("mmul", "mmul", "in", "w", i=(0, 0, 0))
    graph.op("out", "STRICT 29", "mmul")
    graph.losses = [
        graph.op("loss", "mean_sqerr_loss", "out", graph.constant("one", 1.0), "label", i=[1])
    ]
    graph.config = {
        "updater": updater or describe_class("learning.config.Adam", learningRate=0.05),
        "regularization": [], "minimize": True, "dataSetFeatureMapping": ["in"],
        "dataSetLabelMapping": ["label"], "dataSetFeatureMaskMapping": None, "lossVariables": None,
        "iterationCount": 0, "epochCount": 0, "trainEvaluations": {}, **config,
    }  # fmt: skip
    return graph


def add_loop(graph, frame, starts, test, body):
    """Add the nodes of `SameDiff.whileLoop`, with its idle counter. `starts` has the type for each name."""
    types = [[dtype] for dtype in starts.values()]
    merged = []
    for n, start in enumerate(starts):
        entered = graph.op(f"{frame}/enter{n}", "enter", start, types=types[n], frameName=frame)
        merged.append(
            graph.op(f"{frame}/merge{n}", "merge", entered, f"{frame}/next{n}", types=types[n])
        )
    counter = f"{frame}/counted"
    graph.op(counter, "merge", graph.var(f"{frame}/counter", np.int32(0)), counter, types=["int32"])
    graph.op(f"{frame}/add", "SCALAR 0", counter, scalar=np.int32(1), types=["int32"])
    goes_on = test(*merged)
    pairs = [
        graph.op(f"{frame}/switch{n}", "switch", x, goes_on, types=types[n] * 2)
        for n, x in enumerate(merged)
    ]
    exits = [
        graph.op(f"{frame}/exit{n}", "exit", pair[0], types=types[n])
        for n, pair in enumerate(pairs)
    ]
    for n, x in enumerate(body(*(pair[1] for pair in pairs))):
        graph.op(f"{frame}/next{n}", "next_iteration", x, types=types[n])
    return exits


def make_nested_loops():
    """Three times, `x` is multiplied by `w` twice, and then 1 is added."""
    graph = Graph()
    x, w = graph.placeholder("x", (-1,)), graph.var("w", 1.5)

    def count_to(frame, limit):
        return lambda n, _: graph.op(
            f"{frame}/test", "SCALAR_BOOL 2", n, scalar=limit, types=["bool"]
        )

    def inner(n, x):
        return graph.op("m", "SCALAR 0", n, scalar=1.0), graph.op("times", "multiply", x, w)

    def outer(n, x):
        starts = {graph.constant("inner_start", 0.0): "float64", x: "float64"}
        _, y = add_loop(graph, "inner", starts, count_to("inner", 2.0), inner)
        return graph.op("n", "SCALAR 0", n, scalar=1.0), graph.op("plus", "SCALAR 0", y, scalar=1.0)

    starts = {graph.constant("start", 0.0): "float64", x: "float64"}
    graph.op("y", "identity", add_loop(graph, "outer", starts, count_to("outer", 3.0), outer)[1])
    return graph


def make_nested_branches():
    """`y` is `x * x` if `x > 2`, 7 if only `x > 0`, and otherwise `-x`, as `SameDiff.ifCond` writes it."""
    graph, pair = Graph(), ["float64"] * 2
    x = graph.placeholder("x", ())
    no, yes = graph.op(
        "outer",
        "switch",
        x,
        graph.op("p", "SCALAR_BOOL 1", x, scalar=0.0, types=["bool"]),
        types=pair,
    )
    large = graph.op("q", "SCALAR_BOOL 1", yes, scalar=2.0, types=["bool"])
    squared = graph.op("square", "SAME 12", graph.op("inner", "switch", yes, large, types=pair)[1])
    inner = graph.op("merged", "merge", squared, graph.constant("seven", 7.0))
    graph.op("y", "merge", inner, graph.op("neg", "SAME 3", no))
    return graph


def make_tensor_array():
    """A loop writes `n * x` at the place `n` for 3 steps, and `y` stacks the rows."""
    graph = Graph()
    x = graph.placeholder("x", [2])
    handle, flow = graph.op(
        "list", "create_list", graph.constant("size", 3), types=["bool", "float32"]
    )

    def write(n, flow):
        row = graph.op("row", "multiply", x, n)
        written = graph.op("write", "tensorarraywritev3", handle, n, row, flow, types=["float32"])
        return graph.op("n", "SCALAR 0", n, scalar=1, types=["int64"]), written

    def test(n, _):
        return graph.op("test", "less", n, "size", types=["bool"])

    _, last = add_loop(
        graph, "loop", {graph.constant("zero", 0): "int64", flow: "float32"}, test, write
    )
    graph.op("y", "gather_list", handle, graph.constant("all", [-1]), last)
    return graph
