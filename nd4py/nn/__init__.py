"""The parts of neural networks. docs/guides/nn.md is their manual."""

from nd4py._core.publishing import publish as _publish
from nd4py._ops.elementwise.activations import (
    celu, elu, gelu, hard_sigmoid, hard_swish, hard_tanh, leaky_relu, log_sigmoid, mish, relu6,
    selu, silu, softsign,
)  # fmt: skip
from nd4py._ops.softmax import log_softmax, softmax
from nd4py._prims.activations import relu, sigmoid, softplus
from nd4py.nn import _batching
from nd4py.nn._attention import dot_product_attention, multi_head_attention
from nd4py.nn._blocks import batch_to_space, depth_to_space, space_to_batch, space_to_depth
from nd4py.nn._convolutions import (
    conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d,
)  # fmt: skip
from nd4py.nn._dropout import dropout
from nd4py.nn._layers import cosine_similarity, crelu, embedding, glu, linear, prelu, rational_tanh
from nd4py.nn._norms import batch_norm, group_norm, layer_norm, local_response_norm, rms_norm
from nd4py.nn._patches import col2im, dilation2d, im2col
from nd4py.nn._pooling import avg_pool1d, avg_pool2d, avg_pool3d, max_pool1d, max_pool2d, max_pool3d
from nd4py.nn._recurrent import gru, gru_cell, lstm, lstm_cell
from nd4py.nn._resizing import (
    adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d, global_avg_pool, resize,
)  # fmt: skip
from nd4py.nn._sequences import reverse_sequence, sru, sru_cell

__all__ = _publish(globals())
