"""Bad input raises the right error, which says what was expected and what came."""

import re

import numpy as np
import pytest
from support import assert_same

import nd4py as nd
from nd4py._prims.opdef import OP_REGISTRY, make_function

A = nd.ones((2, 3))
DEEP = nd.ones((1,) * 32)
LOOP = []
LOOP.append(LOOP)


def huge(*shape):
    return nd.broadcast_to(nd.asarray(1.0), shape)


def assign(key, value, dtype=nd.float64):
    nd.ones((2, 3), dtype)[key] = value


# In a message, * stands for any text.
# fmt: off
MISTAKES = {
    nd.ShapeError: [
        (lambda: A + A.T, "add: *broadcast*got (2, 3) and (3, 2)"),
        (lambda: nd.where(A, A[0, :2], 0), "where: *got (2, 3), (2,) and ()"),
        (lambda: A @ A, "matmul: columns of x1 must equal rows of x2, got shapes (2, 3) and (2, 3)"),
        (lambda: A @ 2, "matmul: *got shapes (2, 3) and ()"),
        (lambda: huge(2, 1, 1) @ huge(3, 1, 1), "matmul: the batch axes *(2, 1, 1) and (3, 1, 1)"),
        (lambda: A.reshape(4, -1), "reshape: shape *(2, 3), got (4, -1)"),
        (lambda: A.reshape(-1, -1), "reshape: shape may have one -1, got (-1, -1)"),
        (lambda: A.reshape(-2, -3), "reshape: shape *negative*(-2, -3)"),
        (lambda: A[:0].reshape(0, -1), "reshape: shape *got (0, -1)"),
        (lambda: A.reshape(2**63 - 1, 2**63 - 1, 6), "reshape: shape must hold"),
        (lambda: A.transpose(0), "transpose: axes *(2, 3)*got (0,)"),
        (lambda: A.transpose(0, -2), "transpose: *repeat*got (0, -2)"),
        (lambda: A.squeeze(0), "squeeze: axis 0 must have size 1, got shape (2, 3)"),
        (lambda: A.sum(2), "sum: axis 2 is out of range for 2 dimensions"),
        (lambda: A.sum(2**32), "sum: axis 4294967296 is out of range"),
        (lambda: A.sum(2**64), "sum: axis must fit 64 bits"),
        (lambda: A.mean((1, -1)), "mean: axis *repeat*(1, -1)"),
        (lambda: A[:0].max(), "max: axis 0 must not be empty, got shape (0, 3)"),
        (lambda: A[:0].argmin(0), "argmin: axis 0 must not be empty"),
        (lambda: A.take([0], -3), "take: axis -3 is out of range"),
        (lambda: nd.nn.softmax(A, 2), "softmax: axis 2 is out of range"),
        (lambda: nd.concat([A, A.T]), "concat: *axis 0, got (2, 3) and (3, 2)"),
        (lambda: nd.concat([A, A[0]]), "concat: *got (2, 3) and (3,)"),
        (lambda: nd.stack([A, A.T]), "stack: *(2, 3), got (3, 2)"),
        (lambda: nd.broadcast_to(A, (2, 1)), "broadcast_to: x *(2, 1), got (2, 3)"),
        (lambda: assign(0, [1, 2]), "assignment: *(3,), got (2,)"),
        (lambda: A[0].copy().__iadd__(A), "add: the left operand must have shape (2, 3), got (3,)"),
        (lambda: nd.zeros((2, -1)), "zeros: shape *negative*(2, -1)"),
        (lambda: nd.full(2, [1, 2, 3]), "full: *(2,), got (3,)"),
        (lambda: nd.asarray([[1, 2], [3]]), "asarray: *ragged*(2,)*got 1 items"),
        (lambda: nd.asarray([[1], 2]), "asarray: *ragged"),
        (lambda: nd.asarray([1, [2]]), "asarray: *ragged"),
        (lambda: nd.asarray([[], [1]]), "asarray: *ragged"),
        (lambda: nd.asarray([A, A.T]), "asarray: *ragged*(2, 3)*got shape (3, 2)"),
        (lambda: nd.LongShapeDescriptor.from_shape((-1,), nd.int8), "LongShapeDescriptor: *got shape (-1,)"),

        (lambda: nd.zeros((2**32, 2**32)), "zeros: *overflows"),
        (lambda: nd.empty(2**61), "empty: *overflows"),
        (lambda: nd.ones(2**64), "ones: shape must fit 64 bits"),
        (lambda: huge(2**40, 2**40), "broadcast_to: *overflows"),
        (lambda: huge(2**40, 1) + huge(2**40), "add: *overflows"),
        (lambda: huge(2**40, 1) @ huge(1, 2**40), "matmul: *overflows"),
        (lambda: nd.concat([huge(2**59)] * 32), "concat: *overflows"),

        (lambda: nd.zeros((1,) * 33), "zeros: *at most 32 dimensions, got 33"),
        (lambda: nd.zeros((1,) * 999), "zeros: shape *32 dimensions, got 999"),
        (lambda: nd.asarray(np.ones((1,) * 33)), "asarray: *at most 32 dimensions, got 33"),
        (lambda: nd.asarray([DEEP]), "asarray: *at most 32"),
        (lambda: nd.asarray(LOOP), "asarray: *at most 32"),
        (lambda: DEEP.reshape((1,) * 33), "reshape: *at most 32 dimensions, got 33"),
        (lambda: nd.expand_dims(DEEP), "expand_dims: *at most 32 dimensions, got 33"),
        (lambda: DEEP.take([[0]], 0), "take: *at most 32 dimensions, got 33"),
        (lambda: nd.stack([DEEP]), "*at most 32 dimensions, got 33"),
        (lambda: nd.meshgrid(*[1] * 33), "meshgrid: *at most 32 dimensions, got 33"),
    ],
    MemoryError: [
        (lambda: nd.empty(2**56), "empty: cannot allocate * bytes for a float64 array of shape (72057594037927936,)"),
        (lambda: nd.zeros(2**63 - 1, nd.int8), "zeros: cannot allocate"),
        (lambda: huge(2**56) + 1, "add: cannot allocate"),
        (lambda: huge(2**56).copy(), "copy: cannot allocate"),
        (lambda: huge(2**28, 1) @ huge(1, 2**28), "matmul: cannot allocate"),
        (lambda: huge(2**56) @ nd.broadcast_to(1, 2**56), "matmul: cannot allocate"),
        (lambda: nd.arange(2**56), "arange: cannot allocate"),
    ],
    nd.DataTypeError: [
        (lambda: nd.zeros(1, "float7"), "zeros: dtype must be one of bool, *got 'float7'"),
        (lambda: A.astype(None), "astype: dtype *got None"),
        (lambda: A.astype([1]), "astype: dtype *got [1]"),
        (lambda: A.sum(dtype=nd.bool), "sum: dtype *got bool"),
        (lambda: A.mean(dtype=nd.int8), "mean: dtype *got int8"),
        (lambda: (A * 1j).sum(dtype=nd.float64), "sum: dtype *complex128, got float64"),
        (lambda: A.take([0.0]), "take: indices must be integers, got float64"),
        (lambda: nd.ones(1, nd.int64) & nd.ones(1, nd.uint64), "bitwise_and: *int64 and uint64"),
        (lambda: nd.arange(2).__iadd__(0.5), "add: the left operand must be float64, got int64"),
        (lambda: assign(0, 1j), "assignment: *must be real, got 1j"),
        (lambda: assign(0, A[0] * 1j), "assignment: *imaginary"),
        (lambda: nd.asarray("12"), "asarray: *got '12'"),
        (lambda: nd.asarray(["1"]), "asarray: *got '1'"),
        (lambda: nd.asarray([1, None]), "asarray: *got None"),
        (lambda: nd.asarray({1}), "asarray: *got set"),
        (lambda: nd.add(A, "1"), "add: *got '1'"),
        (lambda: nd.asarray(np.array(["a"])), "asarray: *got dtype('<U1')"),
        (lambda: nd.asarray(np.array([None])), "asarray: *got dtype('O')"),
        (lambda: nd.asarray(np.zeros(1, "i4,i4")), "asarray: the data type must be"),
        (lambda: nd.asarray(np.datetime64("2020")), "asarray: the data type must be"),
    ],
    TypeError: [
        (lambda: nd.add(A), "add: needs the argument x2"),
        (lambda: nd.matmul(A, A, A, A), "matmul: takes at most 2 *got 4"),
        (lambda: A.sum(axes=0), "sum: takes *axis*got 'axes'"),
        (lambda: A.sum(0, axis=0), "sum: got axis twice"),
        (lambda: A.sum(1.0), "sum: axis must be an integer*got 1.0"),
        (lambda: A.sum(keepdims="no"), "sum: keepdims must be a bool, got 'no'"),
        (lambda: A.sum(keepdims=A), "sum: keepdims must be a bool, got"),
        (lambda: nd.loss.huber(A, A, delta=A), "huber: delta must be a float, got"),
        (lambda: nd.zeros(2.0), "zeros: shape must be an integer*got 2.0"),
        (lambda: nd.concat(1), "concat: arrays must be a list of arrays, got int"),
        (lambda: nd.stack(1), "stack: arrays must be a list of arrays, got int"),
        (lambda: nd.stack([A], None), "stack: axis must be an integer, got None"),
        (lambda: nd.exp(A, out=np.ones((2, 3))), "exp: out must be an NDArray, got ndarray"),
        (lambda: nd.NDArray([1.5]), "NDArray: shape must be an integer*1.5"),
        (lambda: float(A), "float: *0-d*(2, 3)"),
        (lambda: len(A.sum()), "len: *0-d"),
        (lambda: [1][A.sum()], "index: *integer*float64"),
        (lambda: nd.set_num_threads(1.5), "set_num_threads: count *got 1.5"),
    ],
    ValueError: [
        (lambda: nd.concat([]), "concat: arrays *at least one array, got 0"),
        (lambda: nd.stack([]), "stack: arrays *at least one array, got 0"),
        (lambda: nd.exp(A, out=[A, A]), "exp: needs 1 output arrays, got 2"),
        (lambda: nd.zeros(1, order="K"), "zeros: order *got 'K'"),
        (lambda: nd.zeros(1, order=A), "zeros: order *got"),
        (lambda: nd.LongShapeDescriptor.from_shape((), nd.int8, order=None), "LongShapeDescriptor: order *got None"),
        (lambda: nd.meshgrid(A, indexing="yx"), "meshgrid: indexing *'ij', 'xy', got 'yx'"),
        (lambda: nd.meshgrid(A, indexing=np.ones(2)), "meshgrid: indexing *'ij', 'xy', got"),
        (lambda: A.T.reshape(6, copy=False), "reshape: copy is False"),
        (lambda: nd.arange(3) ** -1, "pow: *negative, got -1"),
        (lambda: assign(0, np.nan, nd.int32), "assignment: *int32 must be finite, got nan"),
        (lambda: bool(A), "bool *one element, got shape (2, 3)"),
        (lambda: A[:0].item(), "item: *one element, got shape (0, 3)"),
        (lambda: A[::0], "*step cannot be zero"),
        (lambda: nd.set_num_threads(0), "set_num_threads: count *at least 1, got 0"),
    ],
    OverflowError: [
        (lambda: nd.asarray([128], nd.int8), "asarray: *fit int8, got 128"),
        (lambda: nd.asarray(2**64), "asarray: *fit int64, got 18446744073709551616"),
        (lambda: nd.asarray(10**5000), "asarray: *fit int64, got one of 16610 bits"),
        (lambda: A + 10**400, "add: *fit float64, got one of 1329 bits"),
        (lambda: assign(0, -1, nd.uint8), "assignment: *fit uint8, got -1"),
    ],
    IndexError: [
        (lambda: A[2], "index: *2"),
        (lambda: A[0, -4], "index: *-4"),
        (lambda: A[2**64], "index: *64 bits"),
        (lambda: A[0, 0, 0], "index: *3"),
        (lambda: A[..., ...], "index: *ellipsis"),
        (lambda: A[1.0], "index: *got float"),
        (lambda: A[(None,) * 999], "index: *at most 32"),
        (lambda: A.take([3], 1), "take: indices must be in [-3, 3), got 3"),
        (lambda: A[:0].take([0]), "take: indices must be in [0, 0), got 0"),
        (lambda: A.take([2**64 - 1]), "take: indices must be in [-6, 6), got 18446744073709551615"),
    ],
}
# fmt: on


@pytest.mark.parametrize(
    ("error", "call", "message"),
    [pytest.param(error, *row, id=row[1]) for error, rows in MISTAKES.items() for row in rows],
)
def test_the_error_says_what_is_wrong(error, call, message):
    with pytest.raises(error, match="^" + re.escape(message).replace(r"\*", ".*")) as caught:
        call()
    assert caught.type is error or (caught.type, error) == (nd.AxisError, nd.ShapeError)


def test_a_bad_last_element_leaves_the_output_untouched():
    out, numbers = nd.full(100_000, 7), nd.ones(100_000, nd.int64)
    numbers[-1] = -2
    with pytest.raises(IndexError):
        nd.take([1], numbers - 1, out=out)
    with pytest.raises(ValueError, match="negative"):
        out **= numbers
    with pytest.raises(OverflowError):
        out[:2] = [1, 2**70]
    assert_same(out, np.full(100_000, 7))


ODD_INPUTS = [
    nd.asarray(1),
    nd.asarray(2.0),
    nd.zeros(0),
    nd.zeros((0, 3), nd.int8),
    nd.zeros((2, 0)),
    A,
    A.T > 0,
    DEEP,
    nd.asarray([1, -(2**63)]),
    nd.asarray([np.nan, np.inf]),
    nd.asarray([1j, 0]),
    nd.asarray([1, 0], nd.uint8),
    None,
    "x",
]
ODD_SETTINGS = [
    None,
    0,
    1,
    -1,
    2,
    33,
    -(2**63),
    2**63 - 1,
    (),
    (0, 0),
    (1, 0),
    (1,) * 40,
    np.nan,
    "x",
    nd.int8,
    A,
]


@pytest.mark.parametrize(
    "name", [name for name, opdef in OP_REGISTRY.items() if not opdef.internal]
)
def test_odd_arguments_give_a_result_or_an_error_that_names_an_op(name, rng):
    opdef = OP_REGISTRY[name]
    names = {r.name for r in OP_REGISTRY.values()}

    def draw(parameter):
        if parameter.kind == "inputs":
            return [ODD_INPUTS[i] for i in rng.integers(len(ODD_INPUTS), size=rng.integers(3))]
        choices = ODD_INPUTS if parameter.is_input else ODD_SETTINGS
        if not parameter.is_input and type(parameter.default) is not object and rng.random() < 0.6:
            return parameter.default
        return choices[rng.integers(len(choices))]

    function, unnamed = make_function(opdef), set()
    for _ in range(300):
        try:
            function(
                *(draw(p) for p in opdef.parameters if p.is_input),
                **{p.name: draw(p) for p in opdef.attributes},
            )
        except (ValueError, TypeError, IndexError, OverflowError, MemoryError) as error:
            if str(error).partition(":")[0] not in names:
                unnamed.add(repr(error))
    assert not unnamed


@pytest.mark.parametrize("reduce", [nd.sum, nd.max])
def test_reducing_the_longest_possible_view(reduce):
    with pytest.raises(MemoryError, match="cannot allocate"):
        reduce(nd.broadcast_to(nd.asarray(1, dtype=nd.int8), (2**63 - 1,)))


def test_a_data_type_is_no_triangle_although_it_equals_its_letter():
    with pytest.raises(ValueError, match="UPLO must be 'L' or 'U'"):
        nd.linalg.eigh(nd.eye(2), nd.int64)
