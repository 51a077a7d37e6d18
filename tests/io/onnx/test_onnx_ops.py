"""Each ONNX op that the manual lists: at every op set, in every type, and near the ends of each range."""

import math
import re

import ml_dtypes
import numpy as np
import pytest
from support import read_page

import nd4py as nd

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")
from onnx.reference import ReferenceEvaluator  # noqa: E402
from onnx_models import run_onnxruntime  # noqa: E402
from onnx_samples import SAMPLES, Sample, SampleInput, make_model  # noqa: E402

PAGE = read_page("importing.md")
REGISTRY = PAGE.partition("### ONNX: ")[2].partition("Not supported")[0]
LISTED = [name for row in re.findall(r"\| \w \| (.*) \|", REGISTRY) for name in row.split(", ")]
OPS = [name for name in LISTED if onnx.defs.has(name)]
DRAWS = ("Bernoulli", "Multinomial", "Random")
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (32, 64, 8, 16)]
TYPES = {
    f"tensor({name})": np.dtype({"float": "f", "bfloat16": ml_dtypes.bfloat16}.get(name, name))
    for name in ["float", "double", "float16", "bfloat16", "bool", *INTEGERS]
}
BF16 = TYPES["tensor(bfloat16)"]


def find_types(schema):
    """The types that the sample's data may have, the most usual first."""
    inputs = getattr(SAMPLES[schema.name], "inputs", ())
    places = [
        own for own, x in zip(schema.inputs, inputs, strict=False) if isinstance(x, SampleInput)
    ]
    found = [dtype for name, dtype in TYPES.items() if all(name in own.types for own in places)]
    return found if places else found[:1]


def run_ours(model, arrays):
    sd = nd.import_onnx(model)
    return [np.asarray(y) for y in sd.output({name: arrays[name] for name in sd.inputs()}).values()]


def run_theirs(model, arrays):
    """onnxruntime knows the older op sets, and ONNX's own evaluator the newest."""
    try:
        return run_onnxruntime(model.SerializeToString(), arrays)
    except Exception as error:
        if not re.search("NOT_IMPLEMENTED|[Oo]pset|deprecated", str(error)):
            raise
    return ReferenceEvaluator(model).run(None, {x.name: arrays[x.name] for x in model.graph.input})


def test_every_listed_op_has_a_sample():
    assert set(LISTED) == set(SAMPLES)


@pytest.mark.parametrize("name", OPS)
def test_every_op_set(name):
    wanted = {}
    for opset in range(7, onnx.defs.onnx_opset_version() + 1):
        if not onnx.defs.has(name, opset):
            continue
        schema = onnx.defs.get_schema(name, opset)
        nodes, arrays = SAMPLES[name].build(schema, find_types(schema)[0])
        model = make_model(nodes, arrays, opset)
        if schema.since_version not in wanted:
            # Neither runs an op that was withdrawn, nor the newest versions of these.
            is_gone = (schema.deprecated or name.startswith(("Multinomial", "Optional"))) and wanted
            wanted[schema.since_version] = (
                wanted[max(wanted)] if is_gone else run_theirs(model, arrays)
            )
        for got, want in zip(run_ours(model, arrays), wanted[schema.since_version], strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape), opset
            if not name.startswith(DRAWS):
                np.testing.assert_allclose(got, want, 1e-4, 1e-5, err_msg=f"op set {opset}")


@pytest.mark.parametrize("name", OPS)
def test_every_type_gives_the_declared_type_and_the_rounded_values(name):
    versions = (v for v in range(7, onnx.defs.onnx_opset_version() + 1) if onnx.defs.has(name, v))
    schemas = {opset: onnx.defs.get_schema(name, opset) for opset in versions}
    cases = {dtype: (schema, v) for v, schema in schemas.items() for dtype in find_types(schema)}
    for dtype, (schema, opset) in cases.items():
        nodes, arrays = SAMPLES[name].build(schema, dtype)
        model = make_model(nodes, arrays, opset)
        found = run_ours(model, arrays)
        declared = onnx.shape_inference.infer_shapes(model).graph.output
        for got, value in zip(found, declared, strict=True):
            assert value.type.tensor_type.elem_type in (
                0,
                onnx.helper.np_dtype_to_tensor_dtype(got.dtype),
            )
        if dtype in (np.float16, BF16) and not name.startswith(DRAWS):
            wide = {k: x.astype("d") if x.dtype == dtype else x for k, x in arrays.items()}
            for got, want in zip(
                found, run_ours(make_model(nodes, wide, opset), wide), strict=True
            ):
                steps = 4 if name == "Softmax" else 1  # which rounds where ONNX's definition does
                error = steps * float(ml_dtypes.finfo(dtype).eps)
                np.testing.assert_allclose(got.astype("d"), want, error, 1e-5, err_msg=str(dtype))


def run(name, *inputs, opset=23, dtype=None, **named):
    """Return the first output, which must be the same with known and with open sizes."""
    inputs = [np.array(x, dtype) if isinstance(x, list) else x for x in inputs]
    nodes, arrays = Sample(*inputs, **named).build(onnx.defs.get_schema(name, opset), None)
    fixed, free = (
        run_ours(make_model(nodes, arrays, opset, open_sizes=flag), arrays)[0]
        for flag in (False, True)
    )
    assert dtype is None or fixed.dtype == free.dtype == dtype
    np.testing.assert_allclose(fixed.astype("d"), free.astype("d"), 1e-6)
    return fixed


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32, np.float64])
def test_norms_of_numbers_whose_squares_leave_the_range(dtype):
    info = ml_dtypes.finfo(dtype)
    for unit in (2.0 ** (info.maxexp - 4), 2.0 ** (info.minexp + 1)):
        x = [[[3 * unit, -4 * unit]]]
        for name, named in (
            ("ReduceL2", {}),
            ("ReduceL2", {"opset": 11}),
            ("GlobalLpPool", {}),
            *[("LpPool", {"kernel_shape": [2]})] * (dtype is not np.float64),
        ):
            assert float(run(name, x, dtype=dtype, **named).item()) == pytest.approx(
                5 * unit, 1e-14, 0
            )
        got = run("LpNormalization", x, dtype=dtype).astype("d")
        np.testing.assert_allclose(got.ravel(), [0.6, -0.8], float(info.eps))


NORMS = {
    "LayerNormalization": lambda x, **t: run("LayerNormalization", x, [1] * 4, **t),
    "InstanceNormalization": lambda x, **t: run("InstanceNormalization", x, [1], [0], **t),
    "GroupNormalization": lambda x, **t: run("GroupNormalization", x, [1], [0], num_groups=1, **t),
    "GroupNormalization-18": lambda x, **t: run("GroupNormalization", x, [1], [0], num_groups=1, opset=18, **t),
    "MeanVarianceNormalization": lambda x, **t: run("MeanVarianceNormalization", x, axes=[2], **t),
    "BatchNormalization": lambda x, **t: run("BatchNormalization", x, [1], [0], [0], [1], training_mode=1, **t),
}  # fmt: skip


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32, np.float64])
def test_normalising_a_large_mean_or_a_large_spread(name, dtype):
    info, steps = ml_dtypes.finfo(dtype), np.array([[[0.0, 1, 2, 4]]])
    for x in (2.0**info.nmant + steps, 2.0 ** (info.maxexp - 3) * steps):
        got = NORMS[name](x.tolist(), dtype=dtype).astype("d")
        np.testing.assert_allclose(got, (steps - 1.75) / steps.std(), max(float(info.eps), 1e-5))


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32, np.float64])
def test_rms_norm_of_large_numbers(dtype):
    unit = 2.0 ** (ml_dtypes.finfo(dtype).maxexp - 4)
    got = run("RMSNormalization", [[unit, 7 * unit]], [5, 5], dtype=dtype)
    np.testing.assert_allclose(got.astype("d"), [[1, 7]], 1e-6)


@pytest.mark.parametrize("name", ["ReduceMean", "GlobalAveragePool", "AveragePool"])
def test_the_mean_of_the_largest_bfloat16_numbers(name):
    assert float(run(name, [[[2.0**127] * 4]], dtype=BF16, kernel_shape=[4]).item()) == 2.0**127


LONG, ZEROS = 70_000, np.zeros(70_000, np.int64)


@pytest.mark.parametrize(
    ("name", "inputs", "named", "want"),
    [
        ("Mean", [[6e4], [6e4], [6e4]], {}, 6e4),
        ("Sum", [[6e4], [6e4], [-6e4]], {}, 6e4),
        ("ReduceLogSum", [[6e4] * 4], {}, math.log(24e4)),
        ("ReduceProd", [[2.0**15] * 40 + [2.0**-15] * 40], {}, 1),
        ("ReduceMean", [[3.0] * LONG], {}, 3),
        ("ReduceL1", [[-0.5] * LONG], {}, LONG / 2),
        ("Softmax", [[0.0] * 2**17], {}, 2**-17),
        ("Softmax", [[-18.0] * 2**20 + [0.0]], {}, 1 / (1 + 2**20 * math.exp(-18))),
        ("LogSoftmax", [[0.0] * LONG], {}, -math.log(LONG)),
        ("CumSum", [[0.5] * LONG, 0], {}, LONG / 2),
        ("Einsum", [[300.0], [300.0], [0.125]], {"equation": "i,i,i->i"}, 11250),
        ("ConvTranspose", [[[[300.0]]], [[[300.0]]], [-6e4]], {}, 3e4),
        ("ScatterElements", [[0.0], ZEROS, [0.5] * LONG], {"reduction": "add"}, LONG / 2),
        ("NegativeLogLikelihoodLoss", [[[-2.0]] * LONG, ZEROS, [1.0]], {}, 2),
        ("SoftmaxCrossEntropyLoss", [[[0.0, 0.0]] * LONG, ZEROS, [2.0, 1.0]], {}, math.log(2)),
        ("Attention", [[[[[300.0]]]], [[[[300.0], [300.0]]]], [[[[1.0], [3.0]]]]], {}, 2),
        ("RotaryEmbedding", [[[[[6e4, 6e4]]]], [[[2.0]]], [[[-1.5]]]], {}, 3e4),
        ("LRN", [[[[[3e4]]]]], {"size": 1, "alpha": 1.0, "beta": 0.5}, 1),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_float16_steps_neither_overflow_nor_stall(name, inputs, named, want):
    got = run(name, *inputs, dtype=np.float16, **named)
    assert float(got.ravel()[-1]) == pytest.approx(want, 1e-3)


@pytest.mark.parametrize(
    ("name", "dtype", "inputs", "named", "want"),
    [
        ("ReduceL2", "i4", [[3 * 10**8, 4 * 10**8]], {}, [5 * 10**8]),
        ("ReduceLogSum", "i4", [[2 * 10**9] * 2], {}, [22]),
        ("ReduceMean", "i8", [[2**62 + 1, 2**62 + 3, 2**62 + 6]], {}, [2**62 + 3]),
        ("ReduceMean", "u8", [[2**64 - 1, 2**64 - 3]], {}, [2**64 - 2]),
        ("ReduceMean", "i4", [[-3, -4]], {}, [-3]),
        ("Gemm", "i8", [[[2**60 + 1]], [[1]], [[1]]], {"alpha": 2.0, "beta": 3.0}, [[2**61 + 5]]),
        ("Gemm", "i4", [[[2**30]], [[4]]], {"alpha": 0.25}, [[2**30]]),
        ("Shrink", "u1", [[0, 1, 2, 200]], {"lambd": 1.5, "bias": 1.0}, [0, 0, 1, 199]),
        ("Shrink", "i8", [[2**60 + 3, -5]], {"bias": 1.0}, [2**60 + 2, -4]),
        ("Pow", "i8", [[3, -1, 2], [39, -3, -1]], {}, [3**39, -1, 0]),
        ("Pow", "i4", [[-1, 0], np.int64([2**32 + 1, 2**32])], {}, [-1, 0]),
        ("Pow", "f2", [[-1, -1], np.uint64([2**63 + 1, 2**63])], {}, [-1, 1]),
        ("Pow", "f8", [[-1, -2], np.int64([2**53 + 1, 3])], {}, [-1, -8]),
        ("Pow", "f4", [[-1], np.float64([2**24 + 1])], {}, [-1]),
    ],
)
def test_integers_stay_exact(name, dtype, inputs, named, want):
    assert run(name, *inputs, dtype=dtype, **named).tolist() == want


def test_a_reduction_over_no_axes_still_takes_its_other_steps():
    for name, want in (("ReduceL1", 3), ("ReduceL2", 3), ("ReduceSumSquare", 9), ("ReduceSum", -3)):
        assert run(name, [-3], dtype="f", noop_with_empty_axes=1).tolist() == [want]


@pytest.mark.parametrize("start", [-9, -5, -4, -2, -1, 0, 2, 9])
@pytest.mark.parametrize("fed", [("x0",), ("x0", "x1", "x4")])
def test_slices_as_onnxruntime_does(start, fed):
    for end, step in ((-99, -1), (-3, -2), (0, -1), (99, 2)):
        sample = Sample(np.float32([5, 6, 7, 8]), [start], [end], [0], [step])
        nodes, arrays = sample.build(onnx.defs.get_schema("Slice", 13), None)
        model = make_model(nodes, arrays, 13, fed, open_sizes=len(fed) == 1)
        assert run_ours(model, arrays)[0].tolist() == run_theirs(model, arrays)[0].tolist()


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_a_box_without_width_or_height_has_no_samples(mode):
    boxes = [[1, 1, 1, 3], [1, 2, 3, 1], [1.5, 1.5, 2.5, 2.5]]
    got = run(
        "RoiAlign", np.ones((1, 1, 4, 4), "f"), boxes, np.int64([0, 0, 0]), dtype="f", mode=mode
    )
    assert (got.ravel() > 0).tolist() == [False, False, True]


@pytest.mark.parametrize("opset", [10, 13, 19])
@pytest.mark.parametrize("fed", [("x0",), ("x0", "x1", "x2", "x3")])
def test_nearest_resizing_picks_the_pixels_of_onnxruntime(opset, fed):
    rng, schema = np.random.default_rng(opset), onnx.defs.get_schema("Resize", opset)
    kinds = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    kinds += ["half_pixel_symmetric"] * (opset >= 19)
    for trial in range(120):
        x = np.arange(rng.integers(5, 50), dtype="fi"[trial % 2])
        target = {"scales": np.float32([rng.choice([0.2, 0.3, 0.5, 0.6, 1.02, 1.1, 1.7, 2, 3])])}
        sample = Sample(
            x,
            **{"sizes": [rng.integers(1, 90)]} if opset > 10 and trial % 3 else target,
            coordinate_transformation_mode=rng.choice(kinds),
            nearest_mode=rng.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
        )
        nodes, arrays = sample.build(schema, None)
        model = make_model(nodes, arrays, opset, fed, open_sizes=len(fed) == 1 and trial % 4 == 0)
        assert run_ours(model, arrays)[0].tolist() == run_theirs(model, arrays)[0].tolist(), (
            sample.named
        )
