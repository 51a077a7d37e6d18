"""Damages files that we wrote. Each must then be refused with a reason, or load and run safely.

`python -m tests.fuzz.bad_files 0 100000` tries so many, and `python -m tests.fuzz.bad_files 123` shows one.
"""

import contextlib
import copy
import functools
import importlib.util
import io
import json
import random
import signal
import zipfile

import fuzzing
import graph_defs
import nd4j_calls
import nd4j_files
import numpy as np
import onnx
import onnx_models
from cases import CASES
from google.protobuf import text_format
from models import define_double
from support import STORED, write_to_bytes

import nd4py as nd
from nd4py._io.onnx import model as onnx_importer
from nd4py._io.tensorflow import model as tensorflow_importer
from nd4py._io.tensorflow.proto import make_message
from nd4py._nd4j.op_table.lookup import ENTRIES
from nd4py._prims.opdef import OP_REGISTRY
from tests.fuzz.bad_calls import FLOATS, INTEGERS, attempt

REFUSALS = (nd.FormatError, nd.UnsupportedOpError, nd.GraphError, MemoryError)
ODD_JSON = [None, True, "", "x", [], {}, [[]], [0] * 40, 0.5, "nan", *INTEGERS]


@functools.cache
def serialize_case(case_number, form):
    """The file of a case's graph, or None if the case has none."""
    case, sd = CASES[case_number], nd.SameDiff()
    arrays = case.arrays(nd.float32 if nd.float32 in case.dtypes else case.dtypes[0])
    try:
        inputs = [
            sd.constant(f"x{place}", x)
            if place % 2
            else sd.placeholder(f"x{place}", x.dtype, x.shape)
            for place, x in enumerate(arrays)
        ]
        sd.set_outputs([y for y in case.run(*inputs) if isinstance(y, nd.SDVariable)])
        return write_to_bytes(sd.save if form == "ndg" else sd.to_onnx) if sd.outputs() else None
    except (nd.UnsupportedOpError, nd.GraphError):
        return None


@functools.cache
def tensorflow_graphs():
    makers = graph_defs.switch, graph_defs.frame, graph_defs.functions
    return [graph_defs.DENSE, *("".join(make()) for make in makers)]


def any_tensorflow_node(rng):
    """Any op that we import, on plausible inputs."""
    shape = rng.choice([(), (4,), (2, 2), (1, 4, 4, 2), (2, 2, 2, 2, 2)])
    constants = [0, 1, [1], [0, 1], [1, 1], [1, 2, 2, 1], [[0, 1], [1, 0]], 0.5, np.ones(shape)]
    nodes = [graph_defs.placeholder("x", *shape)]
    nodes += [graph_defs.const(name, rng.choice(constants)) for name in "abc"]
    inputs = rng.choices("xxabc", k=rng.choice([1, 1, 2, 2, 2, 3, 3, 4, 5]))
    op = rng.choice(sorted(onnx_importer.REGISTRY.list_built_in()))
    windows = {"padding": 's: "SAME"', "strides": "list { i: [1, 1, 1, 1] }"}
    windows |= {"ksize": "list { i: [1, 2, 2, 1] }"} if "Pool" in op else {}
    attributes = windows if "Pool" in op or "Conv" in op else {}
    return "".join([*nodes, graph_defs.node("y", op, *inputs, **attributes)])


def mutate_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, length = rng.randrange(len(data) + 1), rng.choice([1, 1, 1, 2, 8, 100])
        other = rng.randrange(len(data) + 1)
        replacements = [
            rng.randbytes(length),
            b"\xff" * length,
            b"",
            data[other : other + length],
            b"9" * 12,
        ]
        data[at : at + length] = rng.choice(replacements)
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.1 else data)


def places_in(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places_in(value)


def mutate_json(text, rng):
    index = json.loads(text)
    for _ in range(rng.choice([1, 1, 2])):
        places = list(
            places_in(index["nodes"] if index.get("nodes") and rng.random() < 0.7 else index)
        )
        (tree, key), (other, other_key) = rng.choices(places, k=2)
        if rng.random() < 0.1:
            del tree[key]
        elif key == "op":
            tree[key] = rng.choice(list(OP_REGISTRY))
        else:
            usual = INTEGERS if type(tree[key]) is int else ODD_JSON
            tree[key] = copy.deepcopy(rng.choice([*usual, rng.choice(ODD_JSON), other[other_key]]))
        if not isinstance(index.get("nodes"), list):
            break
    return json.dumps(index)


def mutate_archive(data, rng):
    """Its checksums stay right, so that the damage gets past them."""
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out, "w") as new:
        victim = rng.choice(old.namelist() + old.namelist()[:1] * 4 * len(old.namelist()))
        for name in old.namelist():
            spoil = mutate_json if name.endswith("json") and rng.random() < 0.95 else mutate_bytes
            new.writestr(name, spoil(old.read(name), rng) if name == victim else old.read(name))
    return out.getvalue()


def fields_in(message):
    for field, value in message.ListFields():
        yield message, field.name
        if field.message_type is not None:
            parts = value.values() if hasattr(value, "values") else value
            for part in [value] if hasattr(value, "ListFields") else parts:
                yield from fields_in(part) if hasattr(part, "ListFields") else ()


def mutate_message(message, rng, op_types):
    for _ in range(rng.choice([1, 1, 2, 3])):
        fields = list(fields_in(message))
        if not fields:
            break
        owner, name = rng.choice(fields)
        value = getattr(owner, name)
        listed = hasattr(value, "append")
        place = rng.randrange(len(value)) if listed else None
        old = value[place] if listed else value
        texts = [getattr(x, "name", "") for x, _ in fields]
        pools = {
            int: INTEGERS,
            bool: [not old],
            float: FLOATS,
            str: op_types if "op" in name else texts,
        }
        new = rng.choice(pools.get(type(old), [None]))
        new = mutate_bytes(old, rng) if isinstance(old, bytes) else new
        try:
            if listed and rng.random() < 0.1:
                value.append(old)
            elif new is None or rng.random() < 0.1:
                value.pop(place) if listed else owner.ClearField(name)
            elif listed:
                value[place] = new
            else:
                setattr(owner, name, new)
        except (ValueError, TypeError):  # the field cannot hold it
            pass
    return message.SerializeToString()


def mutate_field(value, rng, texts):
    """Return another value for a field of a FlatBuffers table."""
    if isinstance(value, str):
        return (
            mutate_json(value, rng)
            if value.startswith("{") and '"@class"' in value
            else rng.choice(texts)
        )
    if isinstance(value, list):
        return rng.choices(value, k=rng.randrange(len(value) + 2)) if value else value
    if not isinstance(value, np.ndarray | np.generic):
        return None
    pool = (
        FLOATS
        if value.dtype.kind == "f"
        else [*range(-2, 60), *(n for n in INTEGERS * 3 if abs(n) < 2**63)]
    )
    items = np.ravel(value).tolist()
    at = rng.randrange(len(items) + value.ndim)
    items[at : at + 1] = rng.choices(pool, k=rng.choice([0, 1, 1, 1, 2]) if value.ndim else 1)
    found = np.array([np.array(n).astype(value.dtype) for n in items], value.dtype)
    return found if value.ndim else found[0]


def damage_nd4j_graph(rng):
    makers = (
        nd4j_files.make_nested_loops,
        nd4j_files.make_nested_branches,
        nd4j_files.make_tensor_array,
    )
    if rng.random() < 0.6:
        graph, _ = rng.choice(nd4j_calls.CALLS).make_graph(open_sizes=rng.random() < 0.3)
    elif rng.random() < 0.5:
        graph = rng.choice(makers)()
    else:
        graph = nd4j_files.make_classifier()
        graph.state = {"w": {"M": np.ones((3, 2)), "V": np.ones((3, 2))}}
    if rng.random() < 0.3:
        data = bytearray(graph.to_bytes())
        for _ in range(rng.choice([0, 1, 4])):  # keeps the offsets of all other bytes
            data[rng.randrange(len(data))] = rng.randrange(256)
        return mutate_bytes(data, rng) if rng.random() < 0.4 else bytes(data)
    root, texts = (
        graph.describe(),
        [*graph.ids, *rng.sample(sorted(ENTRIES), 8), "merge", "exit", ""],
    )
    for _ in range(rng.choice([1, 1, 2, 3])):
        places = [
            (tree, key)
            for tree, key in places_in(root[2] if root[2] and rng.random() < 0.5 else root)
            if isinstance(tree, dict)
        ]
        tree, key = rng.choice(places)
        tree[key] = mutate_field(tree[key], rng, texts)
    return nd4j_files.write_root(root)


def damage_nd4j_array(rng):
    x = np.arange(6).astype(rng.choice(["?", "u1", "i2", "i8", "f2", "f4"]))
    x = rng.choice([x, x[:0], x[0, ...], x.reshape(2, 3).T, x.reshape(1, 6), x.reshape(1, 2, 3)])
    mode = rng.choice(["JAVACPP", "LONG_SHAPE", "MIXED_DATA_TYPES"])
    if rng.random() < 0.5:
        return mutate_bytes(nd4j_files.write_array(x, mode), rng)
    info = mutate_field(np.array(nd4j_files.describe_layout(x)), rng, [])
    return nd4j_files.write_buffer(info, mode) + nd4j_files.write_buffer(x, mode) * (
        rng.random() < 0.9
    )


def make_damaged_file(seed):
    """Return a kind of file, and such a file."""
    rng = random.Random(seed)
    if seed % 5 == 4:
        return (
            ("nd4j", damage_nd4j_graph(rng))
            if seed % 15 < 14
            else ("nd4j_array", damage_nd4j_array(rng))
        )
    kind = rng.choice(["npy", "npz", "safetensors", *["ndg", "onnx", "tensorflow"] * 3])
    if kind == "safetensors" and not importlib.util.find_spec("safetensors"):
        kind = "npy"
    x = (
        nd.arange(6)
        .astype(rng.choice(list(nd.DataType)[:13]))
        .reshape(rng.choice([(6,), (2, 3)]))
        .T
    )
    if kind == "npy":
        return kind, mutate_bytes(write_to_bytes(nd.save, x), rng)
    if kind == "safetensors":
        return kind, mutate_bytes(write_to_bytes(nd.save_safetensors, {"x": x}), rng)
    if kind == "npz":
        data = write_to_bytes(rng.choice([nd.savez, nd.savez_compressed]), x, x)
        return kind, rng.choice([mutate_bytes, mutate_archive])(data, rng)
    if kind == "tensorflow":
        text = rng.choice(tensorflow_graphs()) if rng.random() < 0.4 else any_tensorflow_node(rng)
        message, op_types = (
            text_format.Parse(text, make_message("Graph")),
            tensorflow_importer.REGISTRY,
        )
        if rng.random() < 0.3:
            return kind, rng.choice([message.SerializeToString(), mutate_bytes(text.encode(), rng)])
    else:
        data = serialize_case(rng.randrange(len(CASES)), kind) if rng.random() < 0.85 else None
        if kind == "ndg":
            spoil = mutate_archive if rng.random() < 0.9 else mutate_bytes
            return kind, spoil(data or (STORED / "format_1.ndg").read_bytes(), rng)
        text = rng.choice([onnx_models.LOOP, onnx_models.HEADS])
        message = onnx.load_from_string(data) if data else onnx_models.parse_model(text)
        op_types = onnx_importer.REGISTRY
    if rng.random() < 0.2:
        return kind, mutate_bytes(message.SerializeToString(), rng)
    return kind, mutate_message(message, rng, sorted(op_types.list_built_in()))


class Endless(BaseException):
    """A damaged loop may rightly never end, but a signal must stop it."""


def stop(*_):
    raise Endless


def run(sd):
    feeds = {}
    for name in sd.inputs():
        x = sd.get_variable(name)
        shape = [2 if size is None else size for size in x.shape]
        if np.prod(shape, dtype=float) > 1e5:
            return
        feeds[name] = nd.ones(shape, x.dtype)
    sd.summary()
    sd.output(feeds)
    if sd.get_training_config() is not None:
        with contextlib.suppress(FloatingPointError):  # damaged weights may rightly diverge
            sd.fit([feeds])


READERS = {
    "npy": nd.load,
    "npz": lambda file: dict(nd.load(file)),
    "safetensors": nd.load_safetensors,
    "ndg": nd.SameDiff.load,
    "onnx": nd.import_onnx,
    "tensorflow": nd.import_tensorflow,
    "nd4j": nd.import_nd4j,
    "nd4j_array": nd.load_nd4j,
}


def trial(seed):
    define_double()  # not on import, where other tests would see the op
    kind, data = make_damaged_file(seed)
    try:
        content = READERS[kind](io.BytesIO(data))
    except REFUSALS as error:
        return f"{kind} {type(error).__name__}"
    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, 1)
    try:
        failed = isinstance(content, nd.SameDiff) and attempt(lambda: run(content))
    except Endless:
        return f"{kind} is stopped"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return f"{kind} {'fails to run' if failed else 'works'}"


if __name__ == "__main__":
    fuzzing.main(trial, lambda seed: "{} {!r}".format(*make_damaged_file(seed)))
