"""The checks that every op gets from its row in `cases.py`."""

import itertools

import numpy as np
import pytest
from cases import CASES, OP_CASES, ROWS
from support import ALL, LAYOUTS, assert_close, assert_same, laid_out

import nd4py as nd
from nd4py.ops._record import RECORDS

every_case = pytest.mark.parametrize("case", CASES, ids=str)
every_op = pytest.mark.parametrize("case", OP_CASES, ids=str)
every_gradient = pytest.mark.parametrize("case", [case for case in CASES if case.smooth], ids=str)


def assert_all(check, got, want, *more):
    for one, other in zip(got, want, strict=True):
        check(one, other, *more)


def test_every_op_has_a_row():
    assert set(ROWS) == set(RECORDS)


def test_every_op_has_a_gradient_or_a_reason():
    lacking = [
        name
        for name, record in RECORDS.items()
        if record.kernel is not None and not record.grad and not record.no_grad
    ]
    assert lacking == []


@every_case
def test_values_match_the_oracle_in_every_layout(case):
    assert case.dtypes
    for dtype in case.dtypes:
        want, contiguous = case.expected(dtype), case.run(*case.arrays(dtype))
        for layout in LAYOUTS:
            inputs = case.arrays(dtype, layout)
            got = case.run(*inputs)
            assert_all(assert_close, got, want, case.row.roundings)
            assert_all(assert_close, got, contiguous, case.row.roundings)
            assert_all(assert_same, inputs, case.values(dtype))


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.row.takes != ALL and c.call is c.row.calls[0]], ids=str
)
def test_other_dtypes_are_refused(case):
    for dtype in ALL:
        if dtype not in case.row.takes:
            with pytest.raises(nd.DataTypeError, match=rf"^\w+: .*{dtype}"):
                case.run(*case.arrays(dtype))


@every_op
def test_inference_matches_execution(case):
    for dtype in case.dtypes:
        inputs = case.arrays(dtype)
        actual = [(x.dtype, x.shape) for x in case.run(*inputs)]
        assert case.record.infer(inputs, case.attrs) == actual
        # Each size is a symbol of its own, so a symbol in a result says which size it copies.
        sizes = {}
        symbolic = [
            (x.dtype, tuple(sizes.setdefault((i, axis), -2 - len(sizes)) for axis in range(x.ndim)))
            for i, x in enumerate(inputs)
        ]
        meaning = {symbol: inputs[i].shape[axis] for (i, axis), symbol in sizes.items()}
        known = [(x.dtype, x.shape) for x in inputs]
        for specs in [known] if case.call.needs_sizes else [known, symbolic]:
            inferred = case.record.infer(specs, case.attrs)
            for (out_dtype, dims), (own, shape) in zip(inferred, actual, strict=True):
                pairs = zip(dims, shape, strict=True)
                resolved = tuple(d if d >= 0 else meaning.get(d, size) for d, size in pairs)
                assert (out_dtype, resolved) == (own, shape)


def placeholders(case, inputs):
    sd = nd.SameDiff()
    variables = [
        sd.placeholder(f"x{i}", x.dtype, x.shape if case.call.needs_sizes else (None,) * x.ndim)
        for i, x in enumerate(inputs)
    ]
    return sd, variables, {f"x{i}": x for i, x in enumerate(inputs)}


@every_case
def test_graphs_match_eager(case):
    for turn, dtype in enumerate(case.dtypes):
        inputs = case.arrays(dtype, LAYOUTS[turn % len(LAYOUTS)])
        want = case.run(*inputs)
        sd, variables, feeds = placeholders(case, inputs)
        outputs = case.run(*variables)  # one that depends on no input is an array already
        names = [(sd.constant("c", x) if isinstance(x, nd.NDArray) else x).name for x in outputs]
        results = sd.output(feeds, names)
        assert_all(assert_close, [results[name] for name in names], want, case.row.roundings)
        assert_all(assert_close, nd.jit(case.run)(*inputs), want, case.row.roundings)


@every_op
def test_out_receives_the_result(case):
    for turn, dtype in enumerate(case.dtypes):
        inputs = case.arrays(dtype)
        want = case.run(*inputs)
        for layout in ("c", LAYOUTS[1 + turn % 3]):
            out = [laid_out(np.full(x.shape, 77).astype(x.dtype.dtype), layout) for x in want]
            got = case.run(*inputs, out=out)
            assert list(map(id, got)) == list(map(id, out))
            assert_all(assert_same, out, want)


@every_op
def test_a_wrong_out_is_left_untouched(case):
    inputs = case.arrays(case.dtypes[-1])
    *others, last = case.run(*inputs)
    wrong = {
        nd.ShapeError: nd.ones((*last.shape, 2), last.dtype),
        nd.DataTypeError: nd.ones(last.shape, nd.uint16 if last.dtype is nd.int8 else nd.int8),
        ValueError: nd.broadcast_to(nd.ones(last.shape, last.dtype), last.shape),
    }
    for error, bad in wrong.items():
        out = [*map(nd.ones_like, others), bad]
        with pytest.raises(error, match=rf"^{case.record.name}: out.* must .*, got "):
            case.run(*inputs, out=out)
        assert all((np.asarray(x) == 1).all() for x in out)


def is_continuous(x):
    return x.dtype.kind in "fc"


def parts(arrays):
    """The real arrays that floats and complex numbers consist of."""
    for x in filter(is_continuous, arrays):
        yield from (x.real, x.imag) if x.dtype.is_complex else (x,)


def weighed(arrays, power):
    """A scalar that depends differently on each element."""
    rng = np.random.default_rng(power)
    terms = [(x + x**power) * rng.uniform(0.5, 1, x.shape) for x in parts(arrays)]
    return sum((term.sum() for term in terms), nd.asarray(0.0))


def doubles(case):
    return [dtype for dtype in (nd.float64, nd.complex128) if dtype in case.dtypes]


def objective(case):
    # The square makes the incoming gradient vary, so linear ops have second derivatives to check.
    return lambda *inputs: weighed(case.run(*inputs), 2)


def float_places(inputs):
    return tuple(place for place, x in enumerate(inputs) if is_continuous(x))


def assert_matches_finite_differences(function, inputs, step=1e-6):
    rng = np.random.default_rng(1)
    places = float_places(inputs)
    assert places
    noise = 1e-8 * (1 + abs(function(*inputs).item()))
    for place, grad in zip(places, nd.grad(function, places)(*inputs), strict=True):
        assert (grad.shape, grad.dtype) == (inputs[place].shape, inputs[place].dtype)
        for _ in range(2):
            direction = rng.normal(size=grad.shape)
            if grad.dtype.is_complex:
                direction = direction + 1j * rng.normal(size=grad.shape)
            ahead, behind = (
                function(
                    *inputs[:place], inputs[place] + h * direction, *inputs[place + 1 :]
                ).item()
                for h in (step, -step)
            )
            slope = (np.asarray(grad) * direction).sum().real
            assert slope == pytest.approx((ahead - behind) / (2 * step), rel=1e-6, abs=noise)


@every_gradient
def test_first_derivatives(case):
    assert doubles(case)
    for dtype, layout in itertools.product(doubles(case), ("c", "reversed")):
        assert_matches_finite_differences(objective(case), case.arrays(dtype, layout))


@every_gradient
def test_second_derivatives(case):
    for dtype in doubles(case):
        inputs = case.arrays(dtype)
        gradient = nd.grad(objective(case), float_places(inputs))
        assert_matches_finite_differences(lambda *moved, g=gradient: weighed(g(*moved), 1), inputs)


@every_gradient
def test_graph_gradients_match_eager(case):
    for dtype in {nd.float32, *doubles(case)} & {*case.dtypes}:
        inputs = case.arrays(dtype)
        places = float_places(inputs)

        def loss(*xs):
            results = (x if is_continuous(x) else x.astype(nd.float64) for x in case.run(*xs))
            return sum((x * (x + 1)).astype(nd.float64).sum() for x in parts(results))

        want = nd.grad(loss, places)(*inputs)
        sd, variables, feeds = placeholders(case, inputs)
        loss(*variables).mark_as_loss()
        names = [f"x{place}" for place in places]
        got = sd.calculate_gradients(feeds, names)
        for name, grad in zip(names, want, strict=True):
            # A variable that the loss does not depend on has no entry.
            assert_close(got.get(name, nd.zeros_like(grad)), grad, case.row.roundings)
