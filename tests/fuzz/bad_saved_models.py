"""Damages SavedModels. Each must then be refused with a reason, or load and run safely.

`python -m tests.fuzz.bad_saved_models 0 20000` tries so many, and with one seed it shows that one.
`SAVED_MODELS` may name further folders to damage, separated as in `PATH`.
"""

import contextlib
import copy
import functools
import os
import pathlib
import random
import signal
import tempfile

import fuzzing
import saved_models
from google.protobuf import text_format
from google.protobuf.message import DecodeError
from graph_defs import node
from saved_models import DATA, GRAPH, INDEX

import nd4py as nd
from nd4py._io.tensorflow.model import REGISTRY, STRUCTURAL
from nd4py._io.tensorflow.proto import parse_message
from nd4py._io.tensorflow.saved_model.table import read_table
from tests.fuzz.bad_calls import attempt
from tests.fuzz.bad_files import REFUSALS, Endless, mutate_bytes, mutate_message, run, stop

RARE_KINDS = ["objects", "objects", "text", "missing"]
STATEFUL = ["VarHandleOp", "VariableV2", "Assign", "AssignVariableOp", "RestoreV2"]
OP_TYPES = sorted([*REGISTRY.list_built_in(), *STRUCTURAL, *STATEFUL * 20])


def read_model(folder):
    model = saved_models.Model("", {})
    model.message = parse_message("SavedModel", (folder / GRAPH).read_bytes(), "")
    model.data = (folder / DATA).read_bytes()
    model.entries = {
        key: parse_message("BundleEntry" if key else "BundleHeader", data, "")
        for key, data in read_table((folder / INDEX).read_bytes(), "").items()
    }
    return model


@functools.cache
def list_models():
    folders = filter(None, os.environ.get("SAVED_MODELS", "").split(os.pathsep))
    return [
        saved_models.version_1(),
        saved_models.version_2(),
        saved_models.version_2(signatures=False),
        saved_models.version_2(node("effect", "AssignAddVariableOp", "b", "read_b:value:0")),
        *(read_model(pathlib.Path(folder)) for folder in folders),
    ]


def make_damaged_model(seed):
    """Return a kind of damage, and the files. Most kinds keep the checksums right, to get past them."""
    rng = random.Random(seed)
    model = copy.deepcopy(rng.choice(list_models()))
    kind = rng.choice(["bytes", "block", "entry", "metadata", "graph"] * 3 + RARE_KINDS)
    meta = model.message.meta_graphs[0]
    objects = meta.object_graph_def
    if kind == "entry":
        mutate_message(rng.choice(list(model.entries.values())), rng, OP_TYPES)
    elif kind == "metadata":
        parts = [meta.saver_def, *meta.signature_def, *meta.collection_def, *objects.nodes]
        mutate_message(rng.choice(parts), rng, OP_TYPES)
    elif kind == "objects":
        with contextlib.suppress(DecodeError):
            objects.ParseFromString(mutate_bytes(objects.SerializeToString(), rng))
    elif kind == "graph":
        mutate_message(meta.graph_def, rng, OP_TYPES)
    files = model.files(
        lambda data: mutate_bytes(data, rng) if kind == "block" and rng.random() < 0.4 else data
    )
    victim = rng.choice([GRAPH, GRAPH, INDEX, DATA])
    if kind == "bytes":
        files[victim] = mutate_bytes(files[victim], rng)
    elif kind == "missing":
        files[victim] = files[rng.choice(list(files))]
        del files[rng.choice(list(files))]
    elif kind == "text":
        del files[GRAPH]
        text = text_format.MessageToString(model.message, as_one_line=True)
        files["saved_model.pbtxt"] = mutate_bytes(text.encode(), rng)
    return kind, files


def trial(seed):
    _, files = make_damaged_model(seed)
    with tempfile.TemporaryDirectory() as folder:
        try:
            source = saved_models.write(pathlib.Path(folder), files)
            sd = nd.import_tensorflow(source, trainable=seed % 2 == 1)
        except REFUSALS as error:
            return type(error).__name__
    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, 1)
    try:
        return "fails to run" if attempt(lambda: run(sd)) else "works"
    except Endless:
        return "is stopped"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


if __name__ == "__main__":
    fuzzing.main(trial, lambda seed: "{} {!r}".format(*make_damaged_model(seed)))
