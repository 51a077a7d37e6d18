"""Arrays, gradients and compiled graphs for the CPU, after ND4J and SameDiff."""

# fmt: off
# Arrays, data types and settings
from nd4py._core.arrays.lib import NDArray, _array_from_pickle, asarray, from_dlpack
from nd4py._core.constructors import array, ascontiguousarray, copy, frombuffer
from nd4py._core.cpu import get_num_threads, set_num_threads, show_config
from nd4py._core.descriptor import LongShapeDescriptor
from nd4py._core.dtypes import DataType
from nd4py._core.errors import (
    AxisError, DataTypeError, FormatError, GraphError, ScriptError, ShapeError, UnsupportedOpError,
)
from nd4py._core.printing import get_printoptions, printoptions, set_printoptions

# Array functions
from nd4py._prims.arithmetic import (
    abs, add, cbrt, divide, floor_divide, maximum, minimum, multiply, negative, positive, pow,
    reciprocal, remainder, sign, sqrt, square, subtract,
)
from nd4py._prims.complex import conj, conjugate, imag, real
from nd4py._prims.creation import (
    arange, empty, empty_like, full, full_like, meshgrid, ones, ones_like, zeros, zeros_like,
)
from nd4py._prims.dtypes import (
    FloatInfo, IntegerInfo, astype, bfloat16, bool, can_cast, complex64, complex128, finfo, float16,
    float32, float64, iinfo, int8, int16, int32, int64, isdtype, issubdtype, promote_types,
    result_type, uint8, uint16, uint32, uint64,
)
from nd4py._prims.exponentials import exp, exp2, expm1, log, log1p, log2, log10
from nd4py._prims.gather_scatter import flatnonzero, take
from nd4py._prims.logic import (
    equal, greater, greater_equal, isfinite, isinf, isnan, less, less_equal, logical_and,
    logical_not, logical_or, logical_xor, not_equal,
)
from nd4py._prims.matmul import matmul
from nd4py._prims.opdef import LossReduce
from nd4py._prims.reductions import all, any, argmax, argmin, max, mean, min, sum
from nd4py._prims.reshape import broadcast_to, reshape
from nd4py._prims.shape import concat, expand_dims, squeeze, stop_gradient, transpose
from nd4py._ops.array_api import (
    __array_api_version__, __array_namespace_info__, e, inf, nan, newaxis, pi, size,
)
from nd4py._ops.creation import diag, diagonal, eye, identity, linspace, logspace, trace, tril, triu
from nd4py._ops.cumulative import cumprod, cumsum, cumulative_prod, cumulative_sum, diff, prod
from nd4py._ops.editing import delete, fill_diagonal, insert, put_along_axis
from nd4py._ops.einsum import einsum
from nd4py._ops.elementwise.aliases import (
    absolute, arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh, around, bitwise_not,
    fix, invert, left_shift, mod, power, right_shift, true_divide, amax, amin,
)
from nd4py._ops.elementwise.bitwise import (
    bitwise_and, bitwise_invert, bitwise_left_shift, bitwise_or, bitwise_right_shift,
    bitwise_rotate, bitwise_xor,
)
from nd4py._ops.elementwise.clipping import clip, fmax, fmin, isneginf, isposinf, nan_to_num
from nd4py._ops.elementwise.comparison import allclose, array_equal, isclose
from nd4py._ops.elementwise.rounding import (
    ceil, copysign, floor, fmod, nextafter, rint, round, signbit, trunc,
)
from nd4py._ops.elementwise.special import (
    betainc, digamma, erf, erfc, igamma, igammac, lgamma, logaddexp, polygamma, zeta,
)
from nd4py._ops.elementwise.trigonometry import (
    acos, acosh, angle, asin, asinh, atan, atan2, atanh, cos, cosh, hypot, sin, sinh, tan, tanh,
)
from nd4py._ops.joining import (
    append, array_split, column_stack, concatenate, dstack, hsplit, hstack, split, stack, vsplit,
    vstack,
)
from nd4py._ops.manipulation import (
    atleast_1d, atleast_2d, atleast_3d, broadcast_arrays, broadcast_shapes, flip, fliplr, flipud,
    matrix_transpose, moveaxis, ndim, permute_dims, ravel, rot90, shape, swapaxes, unstack,
)
from nd4py._ops.padding import repeat, roll, tile
from nd4py._ops.partition import dynamic_partition, dynamic_stitch, unique_with_counts
from nd4py._ops.products import (
    convolve, correlate, cross, dot, inner, kron, matvec, outer, tensordot, vdot, vecdot, vecmat,
)
from nd4py._ops.scatter import (
    bincount, one_hot, scatter_add, scatter_max, scatter_min, scatter_mul, segment_max,
    segment_mean, segment_min, segment_prod, segment_sum, take_along_axis,
)
from nd4py._ops.searching import (
    argwhere, count_nonzero, ix_, nonzero, ravel_multi_index, searchsorted, tril_indices,
    triu_indices, unravel_index, where,
)
from nd4py._ops.sets import (
    UniqueAllResult, UniqueCountsResult, UniqueInverseResult, isin, unique, unique_all,
    unique_counts, unique_inverse, unique_values,
)
from nd4py._ops.softmax import logsumexp
from nd4py._ops.sorting import TopKResult, argpartition, argsort, lexsort, partition, sort, top_k
from nd4py._ops.statistics.binning import digitize, histogram, histogram_bin_edges, interp
from nd4py._ops.statistics.moments import average, corrcoef, cov, ptp, std, var
from nd4py._ops.statistics.nan_functions import (
    nanargmax, nanargmin, nancumprod, nancumsum, nanmax, nanmean, nanmin, nanprod, nanstd, nansum,
    nanvar,
)
from nd4py._ops.statistics.quantiles import (
    median, nanmedian, nanpercentile, nanquantile, percentile, quantile,
)

# These modules also give arrays their methods, or serve the modules above.
from nd4py._routines.assignment import copyto, flatiter, place, put, putmask
from nd4py._routines.error_state import errstate, geterr, geterrcall, seterr, seterrcall
from nd4py._routines.selection import (
    choose, compress, extract, intersect1d, piecewise, select, setdiff1d, setxor1d, sort_complex,
    trim_zeros, union1d,
)
from nd4py._routines.ufuncs import ufunc
from nd4py._ir.variable import SDVariable, VariableType
from nd4py._compiler.cache import release_memory
from nd4py._io.text import fromfile, fromstring, genfromtxt, loadtxt, savetxt

# These register ops by name, keywords, and the protocols of other libraries.
from nd4py._ops.elementwise import activations as _activations
from nd4py._routines import keywords as _keywords
from nd4py._routines.omitted import OMITTED as _OMITTED
from nd4py._interop import dask as _dask, numpy as _numpy, threadpoolctl as _threadpoolctl
from nd4py._core.publishing import publish as _publish
from nd4py._ops import argument_names as _names

_names.accept_numpy_names(globals(), _names.TOP_LEVEL_NAMES)

# Each of these modules is imported when one of its names is first used.
_DEFERRED = {
    "_ops.quantization": "dequantize quantize quantized_matmul",
    # NumPy's further routines
    "_routines.arrangement": """
        asarray_chkfinite asfortranarray block diagflat dsplit fromiter geomspace packbits
        require resize rollaxis unpackbits vander""",
    "_routines.calculus": "ediff1d gradient trapezoid unwrap",
    "_routines.elementwise": """
        bitwise_count deg2rad degrees divmod fabs float_power frexp gcd heaviside lcm ldexp
        logaddexp2 modf rad2deg radians spacing""",
    "_routines.formatting": """
        array2string array_repr array_str base_repr binary_repr format_float_positional
        format_float_scientific""",
    "_routines.grids": """
        c_ diag_indices diag_indices_from fromfunction index_exp indices mask_indices mgrid
        ndenumerate ndindex ogrid r_ s_ tri tril_indices_from triu_indices_from""",
    "_routines.histograms": "histogram2d histogramdd",
    "_routines.mapping": "apply_along_axis apply_over_axes vectorize",
    "_routines.padding": "pad",
    "_routines.polynomials": """
        poly poly1d polyadd polyder polydiv polyfit polyint polymul polysub polyval roots""",
    "_routines.predicates": """
        array_equiv iscomplex iscomplexobj isfortran isreal isrealobj isscalar iterable
        may_share_memory real_if_close shares_memory""",
    "_routines.scalar_types": """
        False_ True_ asanyarray bool_ byte cdouble common_type complexfloating csingle double
        dtype euler_gamma floating generic half inexact int_ intc integer intp little_endian
        long longlong min_scalar_type ndarray number short signedinteger single ubyte uint uintc
        uintp ulong ulonglong unsignedinteger ushort""",
    "_routines.windows": "bartlett blackman hamming hanning i0 kaiser sinc",
    # Transformations and graphs
    "_compiler.execution_plan": "ExecutionPlan",
    "_transforms.autodiff.api": "grad jvp linearize value_and_grad vjp",
    "_transforms.autodiff.custom": "custom_jvp custom_vjp",
    "_transforms.control_flow.api": "cond fori_loop scan switch while_loop",
    "_transforms.jacobian": "hessian jacfwd jacobian jacrev",
    "_transforms.checkpoint": "checkpoint",
    "_transforms.jit.api": "jit",
    "_transforms.pytree": "tree_flatten tree_leaves tree_map tree_unflatten",
    "_transforms.vmap.api": "vmap",
    "_script.api": "_script_from_pickle script",
    "_samediff.importing": "import_nd4j import_onnx import_tensorflow",
    "_samediff.samediff": "SameDiff",
    # Files
    "_io.arrays": "load save savez savez_compressed",
    "_io.importer.node": "ForeignNode",
    "_io.nd4j_arrays": "load_nd4j save_nd4j",
    "_io.safetensors": "load_safetensors save_safetensors",
    # ND4J's op objects, and users' ops
    "_nd4j.custom_ops": "OpInput get_include register_op",
    "_nd4j.dynamic_custom_op": "DynamicCustomOp",
    "_nd4j.execute": "execute",
    "_nd4j.pickling": "_op_from_pickle",
}

__version__ = "0.1.0"
__all__ = _publish(
    globals(),
    "distributed", "fft", "image", "lib", "linalg", "loss", "nn", "ops", "random", "testing",
    "train", deferred=_DEFERRED, omitted=_OMITTED,
)
