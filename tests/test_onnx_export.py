"""Every op that can be exported gives its own values in onnxruntime, and after an import."""

import io

import numpy as np
import pytest
from cases import CASES
from support import assert_close

import nd4py as nd

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")


def exported(sd, *outputs):
    file = io.BytesIO()
    sd.to_onnx(file, *outputs)
    onnx.checker.check_model(file.getvalue(), full_check=True)
    return file.getvalue()


def in_onnxruntime(model, feeds):
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model, options)
    return session.run(None, {x.name: np.array(feeds[x.name], order="C") for x in session.get_inputs()})


def check(function, inputs, known_sizes=False, roundings=64, runtime=True):
    sd, feeds = nd.SameDiff(), {f"x{place}": x for place, x in enumerate(inputs)}
    results = function(
        *(sd.placeholder(name, x.dtype, x.shape if known_sizes else [None] * x.ndim) for name, x in feeds.items())
    )
    want = function(*inputs)
    pairs = {x: y for x, y in zip(results, want, strict=True) if isinstance(x, nd.SDVariable)}
    if not pairs:
        return
    model = exported(sd, *pairs)
    again = nd.import_onnx(model)
    found = again.output({name: feeds[name] for name in again.inputs()}).values()
    for got in (found, in_onnxruntime(model, feeds)) if runtime else (found,):
        for x, y in zip(got, pairs.values(), strict=True):
            assert_close(nd.asarray(x), y, roundings)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_row(case):
    for dtype in {nd.float32, nd.int64} & set(case.dtypes):
        inputs = case.arrays(dtype)
        try:
            check(case.run, inputs, case.call.needs_sizes, max(64, case.row.roundings), runtime=all(x.size for x in inputs))
        except nd.UnsupportedOpError as error:
            if not str(error).startswith("to_onnx"): raise
            open("/tmp/w/unsup.txt","a").write("".join(k+"\n" for k in error.ops))
