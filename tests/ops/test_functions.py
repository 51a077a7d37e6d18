"""What the rows of `cases/` do not show about the plain functions: errors, copies and edges."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from cases import FUNCTIONS
from support import ALL, FLOATS, INTEGERS, assert_close, assert_same

import nd4py as nd
from buildtools.namespaces import NAMESPACES, origins

M = nd.arange(6.0).reshape(2, 3)
# These take no array to compute with, so they have neither a gradient nor a row.
WITHOUT_OPERANDS = {
    "makes an array": "asarray array ascontiguousarray copy empty eye identity ones zeros random.default_rng",
    "draws numbers": " ".join(
        f"random.{name}" for name in dir(nd.random.RandomState) if name in nd.random.__all__
    ),
    "exchanges memory": "from_dlpack frombuffer load save savez savez_compressed",
    "exchanges weights": "load_safetensors save_safetensors",
    "initialises weights": " ".join(f"train.init.{name}" for name in nd.train.init.__all__),
    "tells of types": "can_cast finfo iinfo isdtype issubdtype promote_types result_type",
    "tells of sizes": "broadcast_shapes ndim shape size",
    "makes indices from sizes": "tril_indices triu_indices",
    "writes in place": "copyto fill_diagonal place put put_along_axis putmask",
    "is a setting": "get_num_threads set_num_threads get_printoptions set_printoptions printoptions "
    "errstate geterr geterrcall seterr seterrcall",
    "concerns the machine": "release_memory show_config",
    "takes a function or an op": "execute grad jit register_op script value_and_grad hessian jacobian jvp vjp vmap "
    "checkpoint jacfwd jacrev linearize",
    "deals in nested values": "tree_flatten tree_leaves tree_map tree_unflatten",
    "is control flow": "cond fori_loop scan switch while_loop",
    "runs on a cluster": " ".join(f"distributed.{name}" for name in nd.distributed.__all__),
    "reads a model": "import_nd4j import_onnx import_tensorflow",
    "reads or writes ND4J's arrays": "load_nd4j save_nd4j",
    "checks or builds": "get_include " + " ".join(f"testing.{name}" for name in nd.testing.__all__),
    # test_routines.py has these.
    "makes an array from sizes or Python values": """asarray_chkfinite asfortranarray bartlett blackman
        diag_indices diag_indices_from fromfunction fromiter hamming hanning indices mask_indices require
        tri tril_indices_from triu_indices_from lib.stride_tricks.as_strided""",
    "iterates": "ndenumerate ndindex",
    "reads or writes text": """array2string array_repr array_str base_repr binary_repr fromfile
        format_float_positional format_float_scientific fromstring genfromtxt loadtxt savetxt""",
    "answers with a Python value": """common_type iscomplexobj isfortran isrealobj isscalar iterable
        may_share_memory min_scalar_type shares_memory""",
    "takes its shape or type from values": "real_if_close roots trim_zeros",
}
PUBLIC = [
    value
    for namespace in NAMESPACES
    for _, value, _ in origins(namespace)
    if callable(value) and not isinstance(value, type | nd.DataType)
]


def test_every_function_is_an_op_or_has_a_row_or_a_reason():
    plain = {
        f"{f.__module__}.{f.__name__}"[len("nd4py.") :] for f in PUBLIC if not hasattr(f, "_opdef")
    }
    assert plain - set(FUNCTIONS) == set(" ".join(WITHOUT_OPERANDS.values()).split())


def test_functions_pickle_by_their_public_names():
    for function in PUBLIC:
        stored = pickle.dumps(function)
        assert b"._" not in stored
        assert pickle.loads(stored) is function


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: nd.zeros(1, device="cuda"),
            ValueError,
            "zeros: device must be 'cpu' or None, got 'cuda'",
        ),
        (
            lambda: M.__array_namespace__(api_version="1999.12"),
            ValueError,
            "api_version must be one of",
        ),
        (lambda: nd.isdtype(nd.int8, "whole"), ValueError, "isdtype: kind must be"),
        (lambda: nd.finfo(nd.int8), nd.DataTypeError, "finfo: type must be a float"),
        (lambda: nd.flip(M, 2), nd.AxisError, "flip: axis 2 is out of range for 2"),
        (lambda: nd.var(M, (0, -2)), nd.ShapeError, "var: axis must not repeat"),
        (lambda: nd.var(M, ddof=1, correction=1), ValueError, "var: takes ddof or correction"),
        (lambda: nd.linspace(0, 1, 2.5), TypeError, "linspace: num must be an integer, got 2.5"),
        (
            lambda: nd.moveaxis(M, (0, 1), 0),
            nd.ShapeError,
            "moveaxis: destination must have 2 axes",
        ),
        (
            lambda: nd.broadcast_arrays(M, M.T),
            nd.ShapeError,
            r"broadcast_arrays: .* \(2, 3\), \(3, 2\)",
        ),
        (lambda: nd.split(M, 2, 1), nd.ShapeError, "split: the number of sections must divide"),
        (lambda: nd.vstack([]), ValueError, "vstack: arrays must have at least one"),
        (
            lambda: nd.hstack([M], dtype=nd.int8),
            nd.DataTypeError,
            "hstack: each array must convert to int8 by the rule 'same_kind'",
        ),
        (lambda: nd.tile(M, -1), ValueError, "tile: reps must be at least 0, got -1"),
        (
            lambda: nd.repeat(M, [1, -2], 0),
            ValueError,
            "repeat: repeats must be at least 0, got -2",
        ),
        (
            lambda: nd.repeat(M, [1, 2], 1),
            nd.ShapeError,
            r"repeat: repeats must .* \(3,\), got \(2,\)",
        ),
        (lambda: nd.repeat(M, [2**62] * 3, 1), ValueError, "repeat: the sum of repeats must fit"),
        (
            lambda: nd.pad(M, [1, 2, 3]),
            nd.ShapeError,
            "pad: pad_width must be a number, a pair or 2",
        ),
        (lambda: nd.pad(M, -1), ValueError, "pad: pad_width must be at least 0"),
        (
            lambda: nd.pad(M[:0], 1, "edge"),
            nd.ShapeError,
            "pad: mode 'edge' needs axis 0 not empty",
        ),
        (lambda: nd.diag(M[None]), nd.ShapeError, "diag: x must have 1 to 2 dimensions"),
        (lambda: nd.dot(M, M), nd.ShapeError, "dot: axis 1 of the first shape must equal axis 0"),
        (lambda: nd.vecdot(M, M[:, :1]), nd.ShapeError, "vecdot: the vectors must be equally long"),
        (lambda: nd.cross(M.ravel(), M.ravel()), nd.ShapeError, "cross: each vector must have 3"),
        (lambda: nd.einsum("ij,ij", M), ValueError, "einsum: 'ij,ij' needs 2 operands, got 1"),
        (lambda: nd.einsum("i1", M), ValueError, "einsum: a term must be letters"),
        (lambda: nd.einsum("ij->k", M), ValueError, "einsum: the result must name labels"),
        (lambda: nd.einsum("i", M), nd.ShapeError, "einsum: operand 0 must have 1 dimensions"),
        (
            lambda: nd.einsum("ij,jk", M, M),
            nd.ShapeError,
            "labelled 'j' must be equal, got sizes 3 and 2",
        ),
        (lambda: nd.cumulative_sum(M), nd.ShapeError, "cumulative_sum: axis must be given"),
        (lambda: nd.partition(M, 3), ValueError, r"kth must be in \[-3, 3\), got 3"),
        (lambda: nd.top_k(M, 4), ValueError, "k must be from 0 to the axis's size"),
        (
            lambda: nd.take_along_axis(M, [[3], [0]]),
            IndexError,
            "take_along_axis: indices must be in",
        ),
        (
            lambda: nd.quantile(M, [0.5, 1.5]),
            ValueError,
            "quantile: q must be from 0 to 1, got 1.5",
        ),
        (
            lambda: nd.percentile(M, nd.nan),
            ValueError,
            "percentile: q must be from 0 to 100, got nan",
        ),
        (lambda: nd.nanargmax([nd.nan]), ValueError, "nanargmax: .* all NaN"),
        (
            lambda: nd.average([1, 2], weights=[1, -1]),
            ValueError,
            "average: weights must not add up to 0",
        ),
        (
            lambda: nd.average(M, weights=[1, 2, 3]),
            nd.ShapeError,
            "average: weights must have the shape",
        ),
        (lambda: nd.cov(M, fweights=[1, -1, 1]), ValueError, "cov: fweights must not be negative"),
        (lambda: nd.bincount([1, -1]), ValueError, "bincount: x must not be negative, got -1"),
        (lambda: nd.bincount([2**60]), (ValueError, MemoryError), r"^\w+: "),
        (
            lambda: nd.segment_sum([1], [2], 2),
            IndexError,
            r"segment_sum: segment_ids must be in \[0, 2\)",
        ),
        (lambda: nd.segment_sum(M, [0, 0, 0]), nd.ShapeError, "segment_sum: segment_ids must have"),
        (lambda: nd.one_hot([-1], 3), IndexError, r"one_hot: x must be in \[0, 3\), got -1"),
        (lambda: nd.histogram([0, nd.nan]), ValueError, "histogram: the range must be finite"),
        (lambda: nd.histogram(M, [2, 1]), ValueError, "histogram: bins must rise"),
        (
            lambda: nd.digitize(M, [1, 3, 2]),
            ValueError,
            "digitize: bins must only rise or only fall",
        ),
        (
            lambda: nd.interp(M, [], []),
            ValueError,
            "interp: the number of points must be at least 1",
        ),
        (
            lambda: nd.convolve([], [1]),
            ValueError,
            "convolve: needs two vectors that are not empty",
        ),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda x: nd.tile(x, 1),
        lambda x: nd.repeat(x, 1),
        lambda x: nd.roll(x, 0),
        lambda x: nd.pad(x, 0),
        lambda x: nd.sort(x),
        lambda x: nd.triu(x, -5),
        lambda x: x.flatten(),
        lambda x: x.at[:].add(0),
        lambda x: x[True],
    ],
)
def test_a_copy_is_a_copy_even_if_nothing_changes(call):
    x = M.copy()
    call(x)[...] = -1
    assert_same(x, M)


def test_views_write_through():
    x = nd.zeros((2, 2), nd.complex64)
    for view in (
        nd.flip(x),
        x.mT,
        x.ravel(),
        *nd.split(x, 1),
        nd.moveaxis(x, 0, 1),
        x.real,
        x.imag,
    ):
        view += 1
    assert x.tolist() == [[6 + 1j] * 2] * 2


def test_out_of_plain_functions():
    out = nd.zeros(3, nd.float32)
    assert nd.std(M, 0, out=out) is out
    assert M[0].cumsum(out=out).tolist() == [0, 1, 3]
    with pytest.raises(nd.ShapeError, match=r"einsum: out must have shape \(2,\), got \(3,\)"):
        nd.einsum("ij->i", M, out=out)


def test_limits_of_types():
    for dtype in FLOATS:
        ours, theirs = nd.finfo(dtype), ml_dtypes.finfo(dtype.dtype)
        for name in ("bits", "eps", "max", "min", "tiny", "smallest_subnormal", "nmant"):
            assert getattr(ours, name) == float(getattr(theirs, name))
    for dtype in INTEGERS:
        for name in ("bits", "max", "min"):
            assert getattr(nd.iinfo(dtype), name) == getattr(np.iinfo(dtype), name)


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_a_type_equals_numpys(dtype):
    assert dtype == dtype.dtype == dtype
    assert dtype == dtype.type
    assert dtype not in (None, object, np.dtype("U1"), *(t.dtype for t in ALL if t is not dtype))


def test_eye_and_identity():
    for k in (-5, -1, 0, 2, 2**80):
        assert_same(nd.eye(3, 4, k, nd.int8), np.eye(3, 4, min(k, 9), np.int8))
    assert_same(nd.identity(0), np.identity(0))


def test_linspace_at_its_limits():
    assert nd.linspace(-1e308, 1e308, 3).tolist() == [-1e308, 0, 1e308]
    assert_same(nd.linspace(0.1, 0.7, 13), np.linspace(0.1, 0.7, 13))
    assert_same(nd.linspace(-3, 3, 5, dtype=nd.int8), np.linspace(-3, 3, 5, dtype=np.int8))


def test_a_float32_running_sum_does_not_drift():
    for shape in ((10**6,), (10**6, 2)):
        last = nd.cumsum(nd.full(shape, 0.1, nd.float32), 0)[-1]
        assert (last == float(np.float32(0.1)) * 10**6).all()


def test_statistics_of_large_and_infinite_values():
    assert nd.var(nd.asarray([1e9 + 1, 1e9 + 3])) == 1
    assert nd.median([[1, nd.inf], [nd.inf, nd.inf], [-1.5e308, 1.5e308]], 1).tolist() == [
        nd.inf,
        nd.inf,
        0,
    ]
    assert nd.isnan(nd.median([1, nd.nan, 2]))
    assert nd.isnan(nd.nanmedian([nd.nan]))
    assert nd.logsumexp([[nd.inf, 0], [-nd.inf, -nd.inf]], 1).tolist() == [nd.inf, -nd.inf]
    assert nd.logsumexp([]) == -nd.inf
    assert nd.grad(nd.logsumexp)(nd.full(2, 1e20)).tolist() == [0.5, 0.5]


def test_histogram_and_interp_at_their_edges(rng):
    x, weights = np.array([np.nan, -np.inf, 0, 1, 2, 2, 3, np.inf]), rng.random(8)
    assert_close(
        nd.histogram(x, 2, (0, 2), weights=weights)[0],
        np.histogram(x, 2, (0, 2), weights=weights)[0],
    )
    for fp in ([1, 2, 4, 8], [np.inf, 1, np.inf, np.inf], [1, np.nan, 2, 1j]):
        for xp in ([0, 1, 2, 3], [-1, 2, 2, 5]):
            assert_same(nd.interp(x, xp, fp).real, np.interp(x, xp, fp).real)


def test_einsum_takes_lists_and_orders_a_long_chain():
    assert_same(
        nd.einsum(M, [0, ...], M, [1, ...], [1, 0, ...]), np.einsum("i...,j...->ji...", M, M)
    )
    wide = nd.broadcast_to(1.0, (10**6, 1))  # the wrong pair first would need 8 TB
    assert nd.einsum("ia,ja,jb->ib", wide, wide, wide)[0, 0] == 10**6


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_a_tap_that_is_not_finite_spoils_only_what_it_overlaps(mode):
    for name in ("convolve", "correlate"):
        for pair in (([1.0, 2, 3], [np.inf, 1]), ([1, 2, np.nan], [1.0, 2, 3, 4, 5])):
            assert_same(getattr(nd, name)(*pair, mode), getattr(np, name)(*pair, mode))


def test_diff_widens_for_a_python_number():
    x = np.array([0, 1, 1, 0], np.uint8)
    for settings in ({"prepend": 0, "append": -1}, {"prepend": 0, "n": 0}):
        assert_same(nd.diff(x, **settings), np.diff(x, **settings))


def test_unknown_sizes_change_no_value():
    x, weights = (nd.SameDiff().placeholder("x", nd.float64, (None, None)), [[0, 1.0], [0, 0]])
    assert nd.average(x, (1, 0), weights).eval({"x": [[1, 2], [3, 4]]}) == 2
    assert_same(nd.roll(x, 1 - 2**63, 1).eval({"x": M}), np.roll(np.asarray(M), (1 - 2**63) % 3, 1))


def test_quantiles_keep_tiny_values_and_the_precision_of_q():
    assert nd.median([5e-324] * 2) == 5e-324
    assert nd.percentile(nd.arange(101), np.float32([7, 29, 57]), method="lower").tolist() == [
        7,
        29,
        57,
    ]


def test_histograms_of_narrow_types_and_ranges():
    assert nd.histogram(np.int8([0]), np.int8([-100, 100]), density=True)[0] == 1 / 200
    with pytest.raises(ValueError, match="histogram: the range must be wide enough for 3 bins"):
        nd.histogram([1e16, 1e16 + 2], 3)


@pytest.mark.parametrize("order", "CFAK")
def test_orders_are_numpys(order):
    cube = np.arange(24).reshape(2, 3, 4)
    for theirs in (cube, cube.T, cube.transpose(1, 2, 0)[::-1], cube[0, :, 0]):
        x = nd.asarray(theirs)
        assert_same(x.ravel(order), theirs.ravel(order))
        assert np.shares_memory(x.ravel(order), theirs) == np.shares_memory(
            theirs.ravel(order), theirs
        )
        if order in "CF":
            assert_same(x.reshape(-1, 3, order=order), theirs.reshape(-1, 3, order=order))
    assert nd.zeros_like(cube.T, order=order).strides == np.zeros_like(cube.T, order=order).strides


def test_a_total_is_rebound_if_it_cannot_hold_the_result():
    total = nd.arange(3).sum()
    total /= 2
    total += M[0]
    assert total.tolist() == [1.5, 2.5, 3.5]


def test_a_traced_array_is_changed_in_place_and_a_named_variable_is_not():
    x = nd.asarray([nd.nan, 1])
    nd.jit(lambda x: nd.nan_to_num(x, copy=False))(x)
    assert (x.tolist(), nd.nan_to_num(x[0] + nd.nan, copy=False)) == ([0, 1], 0)
    with pytest.raises(nd.GraphError, match="never changes"):
        nd.nan_to_num(nd.SameDiff().var("x", M), copy=False)
