"""Sample arrays for the rows of from-nd4j.md, and the results that NumPy's own spelling does not give."""

import colorsys

import numpy as np
from cases import nd4j as cases_nd4j
from scipy import linalg, special, stats

import nd4py as nd

uniform = np.random.default_rng(0).uniform
x, y, steps = uniform(0.1, 0.9, (2, 3)), uniform(0.1, 0.9, (2, 3)), uniform(-1, 1, (4, 2, 3))
u, v, ids = np.array([2.0, 3, 3]), np.array([1.0, -2, 4]), np.array([0, 0, 1])
a = np.array([[2, 0.5, -0.25], [0.5, 1, 0.125], [-0.25, 0.125, 3]])
images, filters = uniform(0, 1, (2, 3, 4, 4)), uniform(-1, 1, (3, 3, 2, 2))
pixels, blocks = images.transpose(0, 2, 3, 1), images.reshape(2, 3, 2, 2, 2, 2)
w3, w4 = uniform(-1, 1, (9, 3)), uniform(-1, 1, (12, 3))
SAMPLES = {
    "x": x,
    "y": y,
    "u": u,
    "v": v,
    "a": a,
    "ids": ids,
    "steps": steps,
    "w3": w3,
    "w4": w4,
    "images": images,
    "pixels": pixels,
    "filters": filters,
    "i": np.int32([5, -2]),
    "j": np.int32([1, 3]),
    "order": np.array([2, 0, 1]),
    "places": np.array([[1, 2], [0, 1]]),
    "lengths": np.array([2, 3]),
    "mask": np.array([[True, True, False], [False, False, False]]),
    "flag": np.array(True),
    "boxes": np.array([[0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3]]),
}
LUMA = [0.299, 0.587, 0.114]
YIQ = np.array(
    [LUMA, [0.59590059, -0.27455667, -0.32134392], [0.21153661, -0.52273617, 0.31119955]]
)
YUV = np.array(
    [LUMA, [-0.14714119, -0.28886916, 0.43601035], [0.61497538, -0.51496512, -0.10001026]]
)


def attention(queries, keys):
    """With a head for each feature, and the keys as values."""
    return (special.softmax(queries[:, None] * keys, 1) * keys).sum(1)


def gru(x, h):
    reset, update = np.split(special.expit((x + h) @ w3[:6].T), 2, 1)
    h = update * h + (1 - update) * np.tanh((x + reset * h) @ w3[6:].T)
    return h, h


def lstm(x, state):
    admit, forget, candidate, emit = np.split((x + state[0]) @ w4.T, 4, 1)
    c = special.expit(forget) * state[1] + special.expit(admit) * np.tanh(candidate)
    h = special.expit(emit) * np.tanh(c)
    return h, (h, c)


def unroll(cell, state):
    outputs = []
    for step in steps:
        h, state = cell(step, state)
        outputs.append(h)
    return np.stack(outputs), state


EXPECTED = {
    "On the graph itself": {
        "batch_mmul": lambda: np.stack([x @ a, y @ a]),
        "dot": lambda: (x * y).sum(1),
        "dynamic_partition": lambda: (v[:2], v[2:]),
        "dynamic_stitch": lambda: v[[1, 2, 0]],
        "gather": lambda: x[:, [0, 0, 1]],
        "gather_nd": lambda: ([x[1, 2], x[0, 1]]),
        "invert_permutation": lambda: ([1, 2, 0]),
        "merge": lambda: x,
        "norm1": lambda: abs(x).sum(1),
        "norm2": lambda: (x * x).sum(1) ** 0.5,
        "normmax": lambda: abs(x).max(1),
        "one_hot": lambda: ([[1, 0], [1, 0], [0, 1]]),
        "reverse_sequence": lambda: ([x[0, [1, 0, 2]], x[1, ::-1]]),
        "scatter_add": lambda: ([6, 1, 4]),
        "scatter_div": lambda: ([1 / 6, -2 / 3, 4]),
        "scatter_max": lambda: ([3, 3, 4]),
        "scatter_min": lambda: ([1, -2, 4]),
        "scatter_mul": lambda: ([6, -6, 4]),
        "scatter_sub": lambda: ([-4, -5, 4]),
        "scatter_update": lambda: ([3, 3, 2]),
        "segment_max": lambda: ([1, 4]),
        "segment_mean": lambda: ([-0.5, 4]),
        "segment_min": lambda: ([-2, 4]),
        "segment_prod": lambda: ([-2, 4]),
        "segment_sum": lambda: ([-1, 4]),
        "sequence_mask": lambda: ([[1, 1, 0, 0], [1, 1, 1, 0]]),
        "switch_op": lambda: np.exp(x),
        "unsorted_segment_max": lambda: ([4, 1, -np.inf]),
        "unsorted_segment_mean": lambda: ([1, 1, 0]),
        "unsorted_segment_min": lambda: ([-2, 1, np.inf]),
        "unsorted_segment_prod": lambda: ([-8, 1, 1]),
        "unsorted_segment_sqrt_n": lambda: ([-(0.5**0.5), 4, 0]),
        "unsorted_segment_sum": lambda: ([2, 1, 0]),
    },
    "math": {
        "bit_shift_rotl": lambda: ([20, -5]),
        "bit_shift_rotr": lambda: ([2**30 + 1, -(2**30) - 1]),
        "clip_by_avg_norm": lambda: x * 0.6 / np.linalg.norm(x),
        "clip_by_norm": lambda: x * 0.1 / np.linalg.norm(x),
        "confusion_matrix": lambda: ([[1, 0, 1], [0, 1, 0], [0, 0, 0]]),
        "cosine_distance": lambda: 1 - 8 / (22 * 21) ** 0.5,
        "cosine_similarity": lambda: 8 / (22 * 21) ** 0.5,
        "embedding_lookup": lambda: x[[0, 0, 1]],
        "entropy": lambda: special.entr(x).sum(),
        "erf": lambda: special.erf(x),
        "erfc": lambda: special.erfc(x),
        "euclidean_distance": lambda: 27**0.5,
        "first_index": lambda: ([0, -1]),
        "hamming_distance": lambda: 1,
        "is_max": lambda: ([0, 0, 1]),
        "is_non_decreasing": lambda: True,
        "is_strictly_increasing": lambda: False,
        "jaccard_distance": lambda: 1 / 3,
        "last_index": lambda: ([1, -1]),
        "list_diff": lambda: ([2], [0]),
        "log_entropy": lambda: np.log(special.entr(x).sum()),
        "log_sum_exp": lambda: special.logsumexp(x, 1),
        "manhattan_distance": lambda: 7,
        "normalize_moments": lambda: ([0.75, 0, 1.5], [0.4375, 0.5, -0.25]),
        "rational_tanh": lambda: cases_nd4j.rational_tanh(v),
        "rectified_tanh": lambda: np.tanh([1, 0, 4]),
        "set_diag": lambda: a + np.diag(v - a.diagonal()),
        "shannon_entropy": lambda: special.entr(x).sum() / np.log(2),
        "standardize": lambda: stats.zscore(x, 1),
        "zero_fraction": lambda: 2 / 3,
    },
    "nn": {
        "batch_norm": lambda: (x - v) / np.sqrt(u + 1e-5) * u + v,
        "crelu": lambda: ([1, 0, 4, 0, 2, 0]),
        "dot_product_attention": lambda: y @ special.softmax(y.T @ x / 2**0.5, 0),
        "elu": lambda: ([1, np.expm1(-2), 4]),
        "gelu": lambda: v * special.expit(1.702 * v),
        "hard_sigmoid": lambda: ([0.7, 0.1, 1]),
        "hard_tanh": lambda: ([1, -1, 1]),
        "hard_tanh_derivative": lambda: ([1, 1, 0]),
        "layer_norm": lambda: (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5) * u + v,
        "leaky_relu": lambda: ([1, -0.2, 4]),
        "leaky_relu_derivative": lambda: ([1, 0.1, 1]),
        "log_sigmoid": lambda: special.log_expit(v),
        "log_softmax": lambda: special.log_softmax(x, 1),
        "multi_head_dot_product_attention": lambda: attention(x @ a.T, y @ a.T) @ a.T,
        "precise_gelu": lambda: v / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (v + 0.044715 * v**3))),
        "prelu": lambda: -x * u,
        "relu": lambda: ([1, 0, 4]),
        "relu6": lambda: ([2, 0, 6]),
        "relu_layer": lambda: np.maximum(x @ a + v, 0),
        "selu": lambda: 1.0507009873554805 * np.array([1, 1.6732632423543772 * np.expm1(-2), 4]),
        "sigmoid": lambda: special.expit(v),
        "sigmoid_derivative": lambda: y / (2 + 2 * np.cosh(x)),
        "softmax": lambda: special.softmax(x, 1),
        "softmax_derivative": lambda: special.softmax(v) * (u - special.softmax(v) @ u),
        "softplus": lambda: np.logaddexp(v, 0),
        "softsign": lambda: ([1 / 2, -2 / 3, 4 / 5]),
        "softsign_derivative": lambda: ([1 / 4, 1 / 9, 1 / 25]),
        "swish": lambda: v * special.expit(v),
    },
    "cnn": {
        "avg_pooling2d": lambda: blocks.mean((3, 5)),
        "avg_pooling3d": lambda: blocks[:, :2].mean((1, 3, 5))[None, :, None],
        "batch_to_space": lambda: np.stack(pixels, 1).reshape(1, 8, 4, 3),
        "col2im": lambda: images,
        "conv1d": lambda: np.einsum("ncwj,ocj->now", blocks[:, :, 0, 0], filters[:, :, 0]),
        "conv2d": lambda: np.einsum("nchiwj,ocij->nohw", blocks, filters),
        "conv3d": lambda: np.einsum("nchiwj,ocij->nohw", blocks, filters)[:, :, None],
        "deconv2d": lambda: np.einsum("nchw,coij->nohiwj", images, filters).reshape(2, 3, 8, 8),
        "deconv3d": lambda: np.einsum("nchw,coij->nohiwj", images, filters).reshape(2, 3, 1, 8, 8),
        "depth_to_space": lambda: images.swapaxes(1, 2).reshape(2, 1, 12, 4),
        "depthwise_conv2d": lambda: np.einsum("nchiwj,cij->nchw", blocks, filters[:, 0]),
        "dilation2d": lambda: (blocks + filters[0, :, None, :, None]).max((3, 5)),
        "extract_image_patches": lambda: blocks.transpose(0, 2, 4, 3, 5, 1).reshape(2, 2, 2, 12),
        "im2col": lambda: blocks.transpose(0, 1, 3, 5, 2, 4),
        "local_response_normalization": lambda: (
            images / np.sqrt(1 + 0.1 * (images**2).sum(1, keepdims=True))
        ),
        "max_pool_with_argmax": lambda: (
            images.max((2, 3), keepdims=True),
            images.reshape(2, 3, 1, 1, 16).argmax(-1),
        ),
        "max_pooling2d": lambda: blocks.max((3, 5)),
        "max_pooling3d": lambda: blocks[:, :2].max((1, 3, 5))[None, :, None],
        "separable_conv2d": lambda: np.einsum("nchiwj,cij,oc->nohw", blocks, filters[:, 0], a),
        "space_to_batch": lambda: blocks.transpose(3, 5, 0, 2, 4, 1).reshape(8, 2, 2, 3),
        "space_to_depth": lambda: blocks.transpose(0, 3, 5, 1, 2, 4).reshape(2, 12, 2, 2),
        "upsampling2d": lambda: images.repeat(2, 2).repeat(2, 3),
        "upsampling3d": lambda: images.repeat(2, 1).repeat(2, 2).repeat(2, 3)[None],
    },
    "rnn": {
        "gru": lambda: unroll(gru, y),
        "gru_cell": lambda: gru(x, y)[0],
        "lstm_cell": lambda: lstm(x, (y, y))[1],
        "lstm_layer": lambda: unroll(lstm, (y, y)),
        "lstmblock": lambda: unroll(lstm, (y, y)),
        "sru": lambda: cases_nd4j.sru(steps, y, w3, np.zeros(6)),
        "sru_cell": lambda: cases_nd4j.sru_cell(x, y, w3, np.zeros(6)),
    },
    "loss": {
        "absolute_difference": lambda: abs(x - y).mean(),
        "cosine_distance": lambda: 1 - (x * y).sum(1).mean(),
        "hinge_loss": lambda: np.where(y > 0.5, 1 - x, 1 + x).mean(),
        "huber_loss": lambda: special.huber(0.1, x - y).mean(),
        "l2_loss": lambda: 10.5,
        "log_loss": lambda: -(y * np.log(x) + (1 - y) * np.log1p(-x)).mean(),
        "log_poisson": lambda: (np.exp(x) - x * y).mean(),
        "mean_pairwise_squared_error": lambda: 4 * (x - y).var(1, ddof=1).mean(),
        "mean_squared_error": lambda: ((x - y) ** 2).mean(),
        "sigmoid_cross_entropy": lambda: (np.logaddexp(x, 0) - x * y).mean(),
        "softmax_cross_entropy": lambda: -(y * special.log_softmax(x, 1)).sum(1).mean(),
        "sparse_softmax_cross_entropy": lambda: -special.log_softmax(a, 1)[range(3), ids],
        "weighted_cross_entropy_with_logits": lambda: (
            2 * y * np.logaddexp(-x, 0) + (1 - y) * np.logaddexp(x, 0)
        ),
    },
    "random": {
        "bernoulli": lambda: stats.bernoulli(0.25),
        "binomial": lambda: stats.binom(10, 0.25),
        "exponential": lambda: stats.expon(scale=0.25),
        "log_normal": lambda: stats.lognorm(0.25, scale=np.e),
        "normal": lambda: stats.norm(1, 0.5),
        "normal_truncated": lambda: stats.truncnorm(-2, 2, 1, 0.5),
        "uniform": lambda: stats.uniform(1, 2),
    },
    "linalg": {
        "lstsq": lambda: np.linalg.pinv(x.T) @ v,
        "lu": lambda: linalg.lu(a),
        "matrix_band_part": lambda: a * [[1, 1, 0], [0, 1, 1], [0, 0, 1]],
        "tri": lambda: np.tri(2, 3, 1),
        "triangular_solve": lambda: np.linalg.solve(np.tril(a), v),
    },
    "bitwise": {
        "bit_rotl": lambda: ([10, -9]),
        "bit_rotr": lambda: ([2 - 2**31, -(2**29) - 1]),
        "bits_hamming_distance": lambda: 32,
        "left_shift_cyclic": lambda: ([10, -9]),
        "right_shift_cyclic": lambda: ([2 - 2**31, -(2**29) - 1]),
    },
    "image": {
        "adjust_contrast": lambda: 2 * pixels - pixels.mean((1, 2), keepdims=True),
        "adjust_hue": lambda: np.roll(pixels, 1, -1),
        "adjust_saturation": lambda: (pixels + pixels.max(-1, keepdims=True)) / 2,
        "crop_and_resize": lambda: pixels[:1, ::3, ::3],
        "extract_image_patches": lambda: blocks.transpose(0, 2, 4, 3, 5, 1).reshape(2, 2, 2, 12),
        "hsv_to_rgb": lambda: ([colorsys.hsv_to_rgb(*pixel) for pixel in x]),
        "image_resize": lambda: blocks.mean((3, 5)).transpose(0, 2, 3, 1),
        "non_max_suppression": lambda: ([2, 0]),
        "rgb_to_hsv": lambda: ([colorsys.rgb_to_hsv(*pixel) for pixel in x]),
        "rgb_to_yiq": lambda: x @ YIQ.T,
        "rgb_to_yuv": lambda: x @ YUV.T,
        "yiq_to_rgb": lambda: x @ np.linalg.inv(YIQ).T,
        "yuv_to_rgb": lambda: x @ np.linalg.inv(YUV).T,
    },
    "SDVariable": {
        "name": lambda: "w",
        "data_type": lambda: nd.float64,
        "get_shape": lambda: ((None, 2)),
        "VariableType": lambda: nd.VariableType.VARIABLE,
    },
    "SameDiff": {
        "has_variable": lambda: True,
        "if_cond": lambda: 3,
        "while_loop": lambda: 16,
        "tensor_array": lambda: ([[1, 0], [1, 1]]),
        "define_function": lambda: 5,
    },
    "Training": {
        "iteration_count": lambda: 1,
        "epoch_count": lambda: 1,
    },
}
