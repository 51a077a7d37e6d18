"""Writes SavedModels without TensorFlow, as dicts of files."""

import struct

import numpy as np
from google.protobuf import text_format
from graph_defs import FLOAT, calls, const, dims, function, node, placeholder, tensor

from nd4py._io.tensorflow.proto import make_message

GRAPH, INDEX = "saved_model.pb", "variables/variables.index"
DATA = "variables/variables.data-00000-of-00001"
SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"
W, B, SCALE = np.float32([[1, 2], [3, 4]]), np.float32([10, 20]), np.float32(2)


def crc32c(data):
    state = 0xFFFFFFFF
    for byte in data:
        state ^= byte
        for _ in range(8):
            state = state >> 1 ^ 0x82F63B78 * (state & 1)
    return state ^ 0xFFFFFFFF


def masked_crc(data):
    crc = crc32c(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def block(pairs):
    data, last = b"", b""
    for key, value in pairs:
        shared = next((n for n in range(len(last), 0, -1) if key[:n] == last[:n]), 0)
        data += b"".join(map(varint, (shared, len(key) - shared, len(value))))
        data, last = data + key[shared:] + value, key
    return data + struct.pack("<II", 0, 1)


def table(entries, spoil=bytes):
    """Two entries go into each block. `spoil` changes a block before its checksum is taken."""
    data, handles, pairs = bytearray(), [], sorted(entries.items())

    def append(content):
        content = spoil(content + b"\0")
        handle = varint(len(data)) + varint(max(len(content) - 1, 0))
        data.extend(content + struct.pack("<I", masked_crc(content)))
        return handle

    for at in range(0, len(pairs), 2):
        handles.append((pairs[at : at + 2][-1][0], append(block(pairs[at : at + 2]))))
    footer = append(block([])) + append(block(handles))
    return bytes(data) + footer.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)


def parse(kind, text):
    return text_format.Parse(text, make_message(kind))


class Model:
    """A SavedModel's messages, which a test may change before it asks for the files."""

    def __init__(self, text, tensors):
        self.message = parse(
            "SavedModel", f"saved_model_schema_version: 1 meta_graphs {{ {text} }}"
        )
        self.entries, self.data = {b"": parse("BundleHeader", "shard_count: 1")}, b""
        for key, x in tensors.items():
            place = f"offset: {len(self.data)} size: {x.nbytes} checksum: {masked_crc(x.tobytes())}"
            self.entries[key] = parse(
                "BundleEntry", f"dtype: DT_FLOAT shape {{ {dims(*x.shape)} }} {place}"
            )
            self.data += x.tobytes()

    def files(self, spoil=bytes):
        entries = {key: x.SerializeToString() for key, x in self.entries.items()}
        return {
            GRAPH: self.message.SerializeToString(),
            INDEX: table(entries, spoil),
            DATA: self.data,
        }


def write(folder, files):
    (folder / "variables").mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def variable(name, *sizes, op="VarHandleOp"):
    return node(name, op, dtype=FLOAT, shape=f"shape {{ {dims(*sizes)} }}")


def restore(prefix, keys, parts, output=""):
    texts = [
        tensor("STRING", [len(x)], f"string_val: {x}".replace("'", '"')) for x in (keys, parts)
    ]
    return (
        node("keys", "Const", value=texts[0]),
        node("parts", "Const", value=texts[1]),
        node("saved", "RestoreV2", prefix, f"keys{output}", f"parts{output}"),
    )


def signature(name, inputs, outputs):
    shape = f"dtype: DT_FLOAT tensor_shape {{ {dims(-1, 2)} }}"
    entries = [
        f'{field} {{ key: "{key}" value {{ name: "{x}" {shape} }} }}'
        for field, tensors in (("inputs", inputs), ("outputs", outputs))
        for key, x in tensors.items()
    ]
    return f'signature_def {{ key: "{name}" value {{ {" ".join(entries)} }} }}'


def children(**numbers):
    return " ".join(f'children {{ node_id: {n} local_name: "{x}" }}' for x, n in numbers.items())


def version_2(*more, signatures=True):
    """`y = (x @ w + b) * scale` and `product = x @ w`. The nodes `more` join that function."""
    keys = [f"{path}{SUFFIX}" for path in ("w", "layer/b", "scale")]
    forward = function(
        "forward",
        "xwbs",
        ["y:z:0", "product:product:0"],
        *(node(f"read_{x}", "ReadVariableOp", x, dtype=FLOAT) for x in "wbs"),
        node("product", "MatMul", "x", "read_w:value:0"),
        node("sum", "AddV2", "product:product:0", "read_b:value:0"),
        node("y", "Mul", "sum:z:0", "read_s:value:0"),
        *more,
    )
    controls = 'control_ret { key: "effect" value: "effect" }' * bool(more)
    loader = function(
        "load",
        "pwbs",
        ["p"],
        *restore("p", keys, [""] * 3, ":output:0"),
        *(
            node(f"set_{x}", "AssignVariableOp", x, f"saved:tensors:{n}")
            for n, x in enumerate("wbs")
        ),
    )
    handles = "w", "Variable", "Variable_1"
    graph = [
        *map(lambda name, x: variable(name, *x.shape), handles, (W, B, SCALE)),
        placeholder("serving_default_x", -1, 2),
        node(
            "call", "StatefulPartitionedCall", "serving_default_x", *handles, **calls(f="forward")
        ),
        node("prefix", "Placeholder", dtype="type: DT_STRING"),
        node("restore", "StatefulPartitionedCall", "prefix", *handles, **calls(f="load")),
        f"library {{ {forward[:-1]} {controls} }} {loader} }}",
    ]
    spec = (
        f'values {{ tensor_spec_value {{ name: "x" shape {{ {dims(-1, 2)} }} dtype: DT_FLOAT }} }}'
    )
    objects = [
        children(w=1, layer=2, scale=3, __call__=4),
        'variable { trainable: true name: "w" }',
        children(b=5),
        'variable { trainable: true name: "Variable" }',
        'function { concrete_functions: "forward" }',
        'variable { name: "Variable" }',
    ]
    inputs = {"x": "serving_default_x:0"}
    text = f"""meta_info_def {{ tags: "serve" }} graph_def {{ {"".join(graph)} }}
        saver_def {{ restore_op_name: "restore" }}
        {signature("serving_default", inputs, {"y": "call:0"}) * signatures}
        {signature("linear", inputs, {"x": "call:1"}) * signatures}
        object_graph_def {{
            {" ".join(f"nodes {{ {x} }}" for x in objects)}
            concrete_functions {{ key: "forward" value {{
                bound_inputs: [1, 5, 3]
                canonicalized_input_signature {{ tuple_value {{ {spec} }} }}
                output_signature {{ list_value {{ {spec} {spec} }} }}
            }} }}
        }}"""
    return Model(text, dict(zip(map(str.encode, keys), (W, B, SCALE), strict=True)))


def version_1(main_op="nothing"):
    """`y = x @ w + b`, where `w` is partitioned into its rows, and `x` is computed unless it is fed."""
    graph = [
        node("text", "Placeholder", dtype="type: DT_STRING"),
        node("parsed", "StringToNumber", "text"),
        *(variable(f"w/part_{n}", 1, 2) for n in range(2)),
        *(node(f"row_{n}", "ReadVariableOp", f"w/part_{n}", dtype=FLOAT) for n in range(2)),
        variable("b", 2, op="VariableV2"),
        const("axis", 0),
        node("w", "ConcatV2", "row_0", "row_1", "axis"),
        node("product", "MatMul", "parsed", "w"),
        node("add", "Add", "product", "b"),
        *restore("text", ["w", "w", "b"], ["2 2 0,1:-", "2 2 1,1:0,2", ""]),
        *(node(f"set_{n}", "AssignVariableOp", f"w/part_{n}", f"saved:{n}") for n in range(2)),
        node("set_b", "Assign", "b", "saved:2"),
        node("restore", "NoOp", "^set_0", "^set_1", "^set_b"),
        const("zeros", [0.0, 0.0]),
        node("reset", "Assign", "b", "zeros"),
        node("nothing", "NoOp"),
    ]
    text = f"""meta_info_def {{ tags: "serve" }} graph_def {{ {"".join(graph)} }}
        saver_def {{ restore_op_name: "restore" }}
        collection_def {{ key: "trainable_variables" value {{ bytes_list {{ value: "\\n\\003b:0" }} }} }}
        collection_def {{ key: "saved_model_main_op" value {{ node_list {{ value: "{main_op}" }} }} }}
        {signature("predict", {"x": "parsed:0"}, {"y": "add:0"})}"""
    rows = {b"\0w\0\1\1\2%c\x81\x80\x7f" % (0x80 + n): W[n : n + 1] for n in range(2)}
    model = Model(text, {b"b": B, **rows})
    slices = (f"slices {{ extent {{ start: {n} length: 1 }} extent {{ }} }}" for n in range(2))
    model.entries[b"w"] = parse(
        "BundleEntry", f"dtype: DT_FLOAT shape {{ {dims(2, 2)} }} {' '.join(slices)}"
    )
    return model
