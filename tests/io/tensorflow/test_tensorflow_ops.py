"""Imported ops against TensorFlow itself, with known sizes and with open ones. Every argument is fed."""

import numpy as np
import pytest
from support import import_peer

import nd4py as nd

pytestmark = pytest.mark.peer
tf = import_peer("tensorflow")
R = tf.raw_ops
rng = np.random.default_rng(6)


def f(*shape):
    return rng.normal(size=shape).astype(np.float32)


def p(*shape):
    return rng.uniform(0.05, 0.95, shape).astype(np.float32)


def i(values, dtype=np.int32):
    return np.array(values, dtype)


def n(*shape, low=-9, high=9, dtype=np.int32):
    return rng.integers(low, high, shape).astype(dtype)


def c(*shape):
    return (f(*shape) + 1j * f(*shape)).astype(np.complex64)


def each(function, *choices):
    return lambda *xs: [function(*xs, choice) for choice in choices]


M, L = tf.math, tf.linalg
W, W3, DEPTHWISE = f(3, 2, 4, 6), f(2, 2, 3, 2, 3), f(2, 3, 4, 2)
IMAGES, BOXES = f(2, 7, 6, 4), np.sort(p(30, 2, 2), 1).reshape(30, 4)
ALIGNS = ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")
BANDS = [(k, align) for k in (0, 1, -2, (-1, 2), (1, 2), (-2, -1)) for align in ALIGNS]
FILTERS = ("bilinear", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic")
PLACINGS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
REDUCTIONS = (tf.reduce_sum, tf.reduce_prod, tf.reduce_max, tf.reduce_min, tf.reduce_mean)
SORTED = (M.segment_sum, M.segment_prod, M.segment_max, M.segment_min, M.segment_mean)
UNSORTED = [
    getattr(M, f"unsorted_segment_{kind}") for kind in ("sum", "prod", "max", "min", "sqrt_n")
]
SCATTERS = [
    getattr(tf, f"tensor_scatter_nd_{kind}") for kind in ("update", "add", "sub", "min", "max")
]
LSTM = {"w": f(7, 16), "wci": f(4), "wcf": f(4), "wco": f(4), "b": f(16)}


def reduced(x, axis):
    return [op(x, axis, keep) for op in REDUCTIONS for keep in (False, True)]


def resized(x, size):
    ops = R.ResizeBilinear, R.ResizeBicubic, R.ResizeNearestNeighbor
    areas = [R.ResizeArea(images=x, size=size, **placing) for placing in PLACINGS[:2]]
    return [op(images=x, size=size, **placing) for op in ops for placing in PLACINGS] + areas


def banded(x, band):
    k, align = band
    part = L.diag_part(x, k=k, padding_value=7, align=align)
    if None in x.shape:  # TensorFlow infers one axis too few for a band
        part = tf.compat.v1.placeholder_with_default(part, None)
    full = L.diag(part, k=k, padding_value=3, align=align)
    oblong = L.diag(part, k=k, num_rows=tf.shape(x)[1], num_cols=tf.shape(x)[2], align=align)
    return part, full, L.set_diag(x, -part, k=k, align=align), oblong


def dilated(x):
    w = tf.constant(f(3, 3, 4, 2))
    return tf.nn.atrous_conv2d(x, w, 2, "SAME"), tf.nn.dilation2d(
        x, w[..., 0], [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 2, 1]
    )


CASES = {
    "integer division": (
        lambda a, b: [
            op(x=a, y=b)
            for op in (R.Div, R.FloorDiv, R.TruncateDiv, R.Mod, R.FloorMod, R.TruncateMod)
        ],
        n(4, 5),
        i([-3, 2, 5, -1, 4]),
    ),
    "float division": (
        lambda a, b: [
            op(x=a, y=b)
            for op in (R.Div, R.FloorDiv, R.TruncateDiv, R.Mod, R.FloorMod, R.TruncateMod)
        ],
        f(4, 5),
        f(5),
    ),
    "zeros win": (
        lambda a, b: [op(x=a, y=b) for op in (R.DivNoNan, R.MulNoNan, R.Xdivy, R.Xlogy, R.Xlog1py)],
        i([0, 0, 2, np.inf, 3], np.float32),
        i([0, -1, 0, 0, 2], np.float32),
    ),
    "unary integers": (
        lambda x: [
            op(x)
            for op in (tf.abs, tf.sign, tf.square, tf.round, tf.nn.relu, tf.nn.relu6, tf.negative)
        ],
        n(9),
    ),
    "unary floats": (
        lambda x: [
            op(x)
            for op in (
                tf.nn.gelu,
                tf.nn.silu,
                tf.nn.elu,
                tf.nn.selu,
                tf.nn.leaky_relu,
                M.rsqrt,
                tf.round,
                M.erfc,
                M.digamma,
                M.lgamma,
                tf.sign,
            )
        ],
        i([-2.5, -0.5, 0, 1.5, 30, np.nan, -3], np.float32),
    ),
    "special": (
        lambda a, x: [
            M.igamma(a, x),
            M.igammac(a, x),
            M.zeta(a + 1, x),
            M.betainc(a, a * 2, x),
            M.polygamma(tf.round(a * 3), x),
        ],
        p(6),
        p(6),
    ),
    "shifts": (
        lambda a, b: [R.LeftShift(x=a, y=b), R.RightShift(x=a, y=b), R.PopulationCount(x=a)],
        n(5),
        i([-1, 0, 3, 31, 40]),
    ),
    "casts": (
        lambda x, z: [
            *(tf.cast(x * 9, t) for t in (tf.int32, tf.bool, tf.half, tf.complex64)),
            tf.cast(z, tf.double),
            tf.bitcast(x, tf.uint8),
        ],
        f(5),
        c(3),
    ),
    "complex": (
        lambda z: [
            tf.abs(z),
            M.angle(z),
            tf.complex(M.imag(z), M.real(z)),
            L.adjoint(z) @ z,
            M.squared_difference(z, z * z),
        ],
        c(3, 2),
    ),
    "select": (
        lambda m, a: [
            R.Select(condition=m, x=a, y=-a),
            tf.where(m, a, 0.0),
            tf.where(a > 0),
            tf.clip_by_value(a, -0.5, 0.1),
        ],
        n(3) > 0,
        f(3, 3),
    ),
    "reductions": (each(reduced, None, 0, [-1, 1], []), f(2, 3, 4)),
    "integer reductions": (each(reduced, None, 1), n(3, 5, dtype=np.int64)),
    "small integer sums": (
        lambda x: [tf.reduce_sum(x), tf.cumsum(x), tf.reduce_prod(x)],
        i([100, 100, 3], np.int8),
    ),
    "empty reductions": (each(reduced, 0, 1), f(0, 3)),
    "computed axes": (
        lambda x, a, b: [reduced(x, a), reduced(x, [a, b]), tf.argmax(x, a), tf.cumsum(x, b)],
        f(2, 3, 4),
        i(-1),
        i(0),
    ),
    "scans": (
        lambda x: [
            op(x, -1, e, r)
            for op in (tf.cumsum, M.cumprod)
            for e in (False, True)
            for r in (False, True)
        ],
        f(2, 5),
    ),
    "top k": (
        lambda x, k: [
            M.top_k(x, k),
            M.top_k(x, 2),
            tf.argsort(x),
            tf.argmin(x, 1, tf.int32),
            R.NthElement(input=x, n=k, reverse=True),
        ],
        n(3, 8),
        i(3),
    ),
    "in top k": (lambda x, t: M.in_top_k(t, x, 2), f(5, 4), i([0, 3, 1, 7, 2])),
    "searching": (
        lambda a, v: [
            tf.searchsorted(a, v),
            tf.searchsorted(a, v, "right", tf.int64),
            R.Bucketize(input=v, boundaries=[-2, 0, 3]),
        ],
        np.sort(n(2, 6)),
        n(2, 4),
    ),
    "unique": (
        lambda x, y: [
            tf.unique_with_counts(x, tf.int64),
            R.UniqueV2(x=y, axis=[0]),
            R.ListDiff(x=x, y=y[0]),
        ],
        n(12, low=0, high=4),
        n(6, 2, low=0, high=2),
    ),
    "segments": (
        lambda x, ids: [
            [op(x, ids) for op in SORTED],
            tf.sparse.segment_sqrt_n(x, ids, ids),
            tf.sparse.segment_mean(x, ids, ids, 6),
        ],
        f(5, 2),
        i([0, 0, 3, 3, 4]),
    ),
    "unsorted segments": (
        lambda x, ids, k: [op(x, ids, k) for op in UNSORTED],
        f(2, 3, 2),
        i([[3, -1, 0], [0, 3, 1]]),
        i(5),
    ),
    "counts": (
        lambda x, w: [
            M.bincount(x),
            M.bincount(x, w, maxlength=3),
            M.bincount(x, axis=-1),
            M.bincount(x, axis=-1, binary_output=True),
            tf.histogram_fixed_width(w, [-1.0, 1.0], 4),
        ],
        n(2, 7, low=0),
        f(2, 7),
    ),
    "reshapes": (
        lambda x, s: [
            tf.reshape(x, [tf.shape(x)[0], -1]),
            tf.reshape(x, [-1, tf.shape(x)[2]]),
            tf.reshape(x, [s[0], s[1]]),
            tf.size(x),
            tf.rank(x),
            tf.shape_n([x, x[0]]),
        ],
        f(2, 3, 4),
        i([-1, 8]),
    ),
    "making": (
        lambda k, v: [
            tf.fill([k, 2], v),
            tf.range(k, -4, -2),
            tf.range(v, 5.0, 0.7),
            tf.eye(k),
            tf.linspace(v, 2.0, k),
            R.LinSpace(start=v, stop=2.0, num=k),
            tf.one_hot([1, -1, 5], k, v, axis=0),
            tf.sequence_mask([k, 1]),
        ],
        i(3),
        f(),
    ),
    "ragged range": (
        lambda a, b: R.RaggedRange(starts=a, limits=b, deltas=2),
        i([0, 5, 2]),
        i([5, 3, 9]),
    ),
    "joining": (
        lambda x, k: [
            tf.split(x, 2, -1),
            tf.split(x, [k, -1], 1),
            tf.unstack(x, 2),
            tf.stack([x, x], -2),
            tf.tile(x, [k, 1, 2]),
            tf.repeat(x, [k, 1], 0),
            tf.broadcast_to(x, [k, 2, 3, 4]),
        ],
        f(2, 3, 4),
        i(2),
    ),
    "padding": (
        lambda x, k: (
            [tf.pad(x, [[k, 0], [1, k]], mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")]
            + [tf.pad(x, [[1, 1], [0, 2]], constant_values=4)]
        ),
        f(3, 4),
        i(2),
    ),
    "reordering": (
        lambda x, k: [
            tf.roll(x, [k[0], -7], [0, -1]),
            tf.reverse(x, [0, -1]),
            tf.reverse_sequence(x, k, 0, 1),
            tf.transpose(x),
        ],
        f(4, 3, 2),
        i([3, 0, 4]),
    ),
    "blocks": (
        lambda x: [
            y := tf.space_to_batch(x, [2, 3], [[1, 0], [0, 3]]),
            tf.batch_to_space(y, [2, 3], [[0, 2], [1, 1]]),
            z := tf.nn.depth_to_space(x, 2),
            tf.nn.space_to_depth(z, 2),
        ],
        IMAGES,
    ),
    "slices": (
        lambda x, k: [
            x[k],
            x[:, k:],
            x[..., -k, None],
            x[k, None, ::-1, k],
            x[1, ..., k, :k],
            x[::-k, 5:-9:-1],
            tf.slice(x, [k, 0, 1], [1, -1, k]),
            tf.slice(x, [0, k, 0], [-1, k - 3, 2]),
        ],
        f(4, 3, 5),
        i(2),
    ),
    "slice update": (
        lambda x, v: R.TensorStridedSliceUpdate(
            input=x, begin=[1, 0], end=[3, 4], strides=[1, 2], value=v
        ),
        f(3, 4),
        f(2, 2),
    ),
    "gathers": (
        lambda x, k: [
            tf.gather(x, k, axis=-1),
            tf.gather(x, k, batch_dims=1),
            tf.gather(x, k, axis=2, batch_dims=1),
            tf.gather(x, k, axis=2, batch_dims=2),
            tf.gather_nd(x, tf.ensure_shape(k, [None, 3])),
            tf.boolean_mask(x, k > 0),
        ],
        f(2, 3, 4, 2),
        n(2, 3, low=0, high=2),
    ),
    "scatters": (
        lambda x, k, v: [
            [op(x, k[:, None], v) for op in SCATTERS],
            tf.scatter_nd(k[:, None], v, tf.shape(x)),
        ],
        f(4, 3),
        i([3, 0]),
        f(2, 3),
    ),
    "sparse": (
        lambda v, b: [
            tf.sparse.to_dense(s := tf.SparseTensor([[0, 1], [2, 0]], v, [3, 3]), 5),
            tf.sparse.sparse_dense_matmul(s, b, True, True),
        ],
        f(2),
        f(4, 3),
    ),
    "routing": (
        lambda x, k: tf.dynamic_stitch(
            tf.dynamic_partition(tf.range(5), k, 3), tf.dynamic_partition(x, k, 3)
        ),
        f(5, 2),
        i([2, 0, 2, 0, 0]),
    ),
    "products": (
        lambda a, b: [
            tf.matmul(a, b, True, True),
            tf.matmul(a[0], b[0], True, True),
            tf.einsum("bij,...ki->bjk", a, b[0]),
            tf.tensordot(a, b, [[1], [2]]),
        ],
        f(2, 3, 4),
        f(1, 5, 3),
    ),
    "widening product": (
        lambda a: tf.matmul(a, a, output_type=tf.int32),
        n(2, 3, 3, low=-99, high=99, dtype=np.int8),
    ),
    "solving": (
        lambda a, b: [
            L.solve(a, b, True),
            L.inv(a, True),
            L.det(a),
            L.slogdet(a),
            L.lu(a),
            L.triangular_solve(a, b, False, True),
            L.cholesky(a @ L.adjoint(a)),
            L.lstsq(b, a, fast=False),
            L.eigvalsh(a),
            L.svd(b, compute_uv=False),
            L.qr(b),
        ],
        f(2, 3, 3) + 3 * np.eye(3, dtype=np.float32),
        f(2, 3, 2),
    ),
    "bands": (each(banded, *BANDS), f(2, 4, 5)),
    "diagonals": (
        lambda x: [
            L.band_part(x, 1, -1),
            L.band_part(x, 0, 1),
            d := L.tensor_diag(x),
            L.tensor_diag_part(d),
            L.trace(x),
        ],
        f(3, 4),
    ),
    "fourier": (
        lambda x, z: [
            tf.signal.fft2d(z),
            tf.signal.ifft(z),
            tf.signal.rfft(x, [8]),
            tf.signal.rfft2d(x),
            tf.signal.irfft(z, [6]),
            tf.signal.stft(x, 4, 2),
        ],
        f(3, 10),
        c(2, 4),
    ),
    "convolutions": (
        lambda x: (
            [
                tf.nn.conv2d(x, W, s, pad)
                for s in (1, [2, 3])
                for pad in ("SAME", "VALID", [[0, 0], [1, 2], [0, 3], [0, 0]])
            ]
            + [tf.nn.conv2d(x, W, 1, "SAME", dilations=2)]
        ),
        IMAGES,
    ),
    "grouped": (
        lambda x: [
            tf.nn.conv2d(tf.ensure_shape(x, [None] * 3 + [4]), W[:, :, :2], 1, "SAME"),
            tf.nn.depthwise_conv2d(x, DEPTHWISE, [1, 2, 2, 1], "SAME"),
        ],
        IMAGES,
    ),
    "dilated": (dilated, IMAGES),
    "transposed": (
        lambda y: [
            tf.nn.conv2d_transpose(y, W, [tf.shape(y)[0], h, 6, 4], 2, "SAME") for h in (7, 8)
        ],
        f(2, 4, 3, 6),
    ),
    "volumes": (
        lambda x: [
            tf.nn.conv3d(x, W3, [1, 2, 1, 2, 1], "SAME"),
            tf.nn.avg_pool3d(x, 2, 2, "SAME"),
            tf.nn.max_pool3d(x, 2, 1, "VALID"),
            tf.extract_volume_patches(x, [1, 2, 1, 2, 1], [1] * 5, "SAME"),
        ],
        f(2, 3, 4, 5, 2),
    ),
    "pooling": (
        lambda x: (
            [
                op(x, [3, 2], 2, pad)
                for op in (tf.nn.avg_pool2d, tf.nn.max_pool2d)
                for pad in ("SAME", "VALID")
            ]
            + [
                tf.nn.max_pool_with_argmax(x, 3, 2, "SAME", include_batch_in_index=b)
                for b in (False, True)
            ]
        ),
        IMAGES,
    ),
    "patches": (
        each(
            lambda x, pad: tf.image.extract_patches(
                x, [1, 3, 2, 1], [1, 2, 3, 1], [1, 2, 1, 1], pad
            ),
            "SAME",
            "VALID",
        ),
        IMAGES,
    ),
    "norms": (
        lambda x, v: [
            tf.nn.lrn(x, 1, 2.0, 0.3, 0.6),
            tf.nn.bias_add(x[:, :4], v, "NCHW"),
            *(
                R.FusedBatchNormV3(
                    x=x,
                    scale=v,
                    offset=-v,
                    mean=v,
                    variance=v,
                    is_training=t,
                    exponential_avg_factor=0.3,
                )[:3]
                for t in (False, True)
            ),
        ],
        IMAGES,
        p(4),
    ),
    "losses": (
        lambda x, y, k: [
            R.SoftmaxCrossEntropyWithLogits(features=x, labels=y),
            R.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=k),
            tf.nn.l2_loss(x),
        ],
        f(3, 4),
        p(3, 4),
        i([0, 3, 1]),
    ),
    "cells": (
        lambda x, h: [
            op(
                seq_len_max=tf.constant(5, tf.int64),
                x=x,
                cs_prev=h,
                h_prev=-h,
                use_peephole=True,
                cell_clip=0.8,
                **LSTM,
            )
            for op in (R.BlockLSTM, R.BlockLSTMV2)
        ],
        f(5, 2, 3),
        f(2, 4),
    ),
    "fake quantisation": (
        lambda x, v: [
            R.FakeQuantWithMinMaxArgs(inputs=x, min=-1, max=0.7, num_bits=3, narrow_range=True),
            R.FakeQuantWithMinMaxVarsPerChannel(inputs=x, min=v - 0.6, max=v + 1),
        ],
        f(9, 4),
        p(4),
    ),
    "enlarging": (lambda x, k: resized(x, [k, 13]), IMAGES, i(14)),
    "shrinking": (
        lambda x: [resized(x, [3, 4]), resized(x, [1, 6])],
        n(1, 7, 6, 2, low=0, high=255, dtype=np.uint8),
    ),
    "filters": (
        lambda x: [
            tf.image.resize(x, size, method, antialias=True)
            for size in ([3, 4], [9, 11])
            for method in FILTERS
        ],
        IMAGES,
    ),
    "log sums": (
        each(lambda x, flag: M.cumulative_logsumexp(x, 1, flag, not flag), False, True),
        f(2, 4) * 50,
    ),
    "colours": (
        lambda x: [
            tf.image.adjust_hue(x, -0.3),
            tf.image.adjust_saturation(x, 1.7),
            tf.image.adjust_contrast(x, 0.4),
            tf.image.rgb_to_hsv(x),
            tf.image.hsv_to_rgb(x),
        ],
        p(2, 4, 3, 3),
    ),
    "crops": (
        lambda x, b, k: [
            tf.image.crop_and_resize(x, b, k, s, m, 9.0)
            for m in ("bilinear", "nearest")
            for s in ([3, 4], [1, 2])
        ],
        IMAGES,
        p(5, 4) * 1.4 - 0.2,
        n(5, low=0, high=2),
    ),
    "suppression": (
        lambda b, s: [
            tf.image.non_max_suppression(b, s, 9, 0.2, 0.3),
            tf.image.non_max_suppression_with_scores(b, s, 20, 0.4, 0.2, 0.3),
            R.NonMaxSuppressionV4(
                boxes=b,
                scores=s,
                max_output_size=25,
                iou_threshold=0.1,
                score_threshold=0.0,
                pad_to_max_output_size=True,
            ),
        ],
        BOXES,
        p(30),
    ),
    "drawing": (
        lambda x, b: [
            tf.image.draw_bounding_boxes(x, b, W[:, 0, :, 0]),
            R.DrawBoundingBoxes(images=x, boxes=b),
            R.DrawBoundingBoxes(images=tf.ensure_shape(x[..., :1], [None, None, None, 1]), boxes=b),
        ],
        IMAGES,
        BOXES[:24].reshape(2, 12, 4) * 1.5 - 0.25,
    ),
}


@pytest.mark.parametrize("known", [True, False], ids=["known", "open"])
@pytest.mark.parametrize("name", CASES)
def test_an_imported_op_matches_tensorflow(name, known):
    function, *arrays = CASES[name]
    with tf.Graph().as_default() as graph:
        inputs = [
            tf.compat.v1.placeholder(x.dtype, x.shape if known else [None] * x.ndim) for x in arrays
        ]
        outputs = [x.name for x in tf.nest.flatten(function(*inputs))]
        # With open sizes, attributes that have their defaults are left out too, as in a SavedModel.
        meta = tf.compat.v1.train.export_meta_graph(strip_default_attrs=not known)
    feeds = {x.name: array for x, array in zip(inputs, arrays, strict=True)}
    with tf.compat.v1.Session(graph=graph) as session:
        wanted = session.run(outputs, feeds)
    found = nd.import_tensorflow(meta.graph_def).output(feeds, outputs)
    for output, want in zip(outputs, wanted, strict=True):
        tolerance = (
            1e-5 * max(1, np.abs(want[np.isfinite(want)]).max(initial=0))
            if want.dtype.kind in "fc"
            else 0
        )
        np.testing.assert_allclose(
            np.asarray(found[output]), want, 0, min(tolerance, 1e-2), err_msg=output, strict=True
        )
