"""Damages files that we wrote. Each must then be refused with a reason, or load and run safely.

`python -m tests.fuzz.bad_files 0 100000` tries so many, and `python -m tests.fuzz.bad_files 123` shows one.
"""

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


def make_damaged_file(seed):
    """Return a kind of file, and such a file."""
    rng = random.Random(seed)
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
        sd.fit([feeds])


READERS = {
    "npy": nd.load,
    "npz": lambda file: dict(nd.load(file)),
    "safetensors": nd.load_safetensors,
    "ndg": nd.SameDiff.load,
    "onnx": nd.import_onnx,
    "tensorflow": nd.import_tensorflow,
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
