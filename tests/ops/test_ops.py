"""The checks that every op gets from its row in `cases/`."""

import io
import itertools

import numpy as np
import pytest
from cases import CASES, OP_CASES, OPS
from support import ALL, LAYOUTS, assert_same, copy_to_layout

import nd4py as nd
from nd4py._prims.opdef import OP_REGISTRY, as_tuple
from nd4py.testing._checks import check_graph_gradients, check_graphs

every_case = pytest.mark.parametrize("case", CASES, ids=str)
every_op = pytest.mark.parametrize("case", OP_CASES, ids=str)
every_gradient = pytest.mark.parametrize("case", [case for case in CASES if case.smooth], ids=str)


def assert_all(check, got, want):
    for one, other in zip(got, want, strict=True):
        check(one, other)


def test_every_op_has_a_row():
    assert set(OPS) == set(OP_REGISTRY)


def test_every_op_has_a_gradient_or_a_reason():
    lacking = [
        name
        for name, opdef in OP_REGISTRY.items()
        if opdef.kernel is not None and not opdef.grad and not opdef.no_grad
    ]
    assert lacking == []


@every_case
def test_values_match_the_oracle_in_every_layout(case):
    assert case.dtypes
    for dtype in case.dtypes:
        want, contiguous = case.run_oracle(dtype), case.run(*case.arrays(dtype))
        for layout in LAYOUTS:
            inputs = case.arrays(dtype, layout)
            got = case.run(*inputs)
            assert_all(case.assert_close, got, want)
            assert_all(case.assert_close, got, contiguous)
            assert_all(assert_same, inputs, case.values(dtype))


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.info.takes != ALL and c.call is c.info.calls[0]], ids=str
)
def test_other_dtypes_are_refused(case):
    for dtype in ALL:
        if dtype not in case.info.takes:
            with pytest.raises(nd.DataTypeError, match=rf"^\w+: .*{dtype}"):
                case.run(*case.arrays(dtype))


@every_op
def test_inference_matches_execution(case):
    for dtype in case.dtypes:
        inputs = case.arrays(dtype)
        actual = [(x.dtype, x.shape) for x in case.run(*inputs)]
        assert case.opdef.infer(inputs, case.attrs) == actual
        # Each size is a symbol of its own, so a symbol in a result says which size it copies.
        sizes = {}
        symbolic = [
            (x.dtype, tuple(sizes.setdefault((i, axis), -2 - len(sizes)) for axis in range(x.ndim)))
            for i, x in enumerate(inputs)
        ]
        meaning = {symbol: inputs[i].shape[axis] for (i, axis), symbol in sizes.items()}
        known = [(x.dtype, x.shape) for x in inputs]
        for specs in [known] if case.call.needs_sizes else [known, symbolic]:
            inferred = case.opdef.infer(specs, case.attrs)
            for (out_dtype, dims), (own, shape) in zip(inferred, actual, strict=True):
                pairs = zip(dims, shape, strict=True)
                resolved = tuple(d if d >= 0 else meaning.get(d, size) for d, size in pairs)
                assert (out_dtype, resolved) == (own, shape)


def check_graphs_for(case, dtypes):
    for turn, dtype in enumerate(case.dtypes):
        if dtype in dtypes:
            inputs = case.arrays(dtype, LAYOUTS[turn % len(LAYOUTS)])
            check_graphs(case.run, inputs, case.call.needs_sizes, case.assert_close)


def choose_common_dtypes(case):
    return {nd.int32, nd.float32, nd.bfloat16} & {*case.dtypes} or {case.dtypes[-1]}


@every_case
def test_graphs_match_eager(case):
    check_graphs_for(case, choose_common_dtypes(case))


@pytest.mark.slow
@every_case
def test_graphs_match_eager_in_the_other_dtypes(case):
    check_graphs_for(case, {*ALL} - choose_common_dtypes(case))


@every_op
def test_out_receives_the_result(case):
    for turn, dtype in enumerate(case.dtypes):
        inputs = case.arrays(dtype)
        want = case.run(*inputs)
        for layout in ("c", LAYOUTS[1 + turn % 3]):
            out = [copy_to_layout(np.full(x.shape, 77).astype(x.dtype.dtype), layout) for x in want]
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
        with pytest.raises(error, match=rf"^{case.opdef.name}: out.* must .*, got "):
            case.run(*inputs, out=out)
        assert all((np.asarray(x) == 1).all() for x in out)


def list_doubles(case):
    return [dtype for dtype in (nd.float64, nd.complex128) if dtype in case.dtypes]


@every_gradient
def test_derivatives(case):
    assert list_doubles(case)
    for dtype in list_doubles(case):
        nd.testing.check_gradients(case.run, *case.arrays(dtype), order=2)
        nd.testing.check_gradients(case.run, *case.arrays(dtype, "reversed"), order=1)


@every_gradient
def test_forward_mode_is_the_transpose_of_reverse_mode(case):
    rng = np.random.default_rng(0)

    def draw(x):
        return nd.asarray(
            rng.normal(size=x.shape) + (1j * rng.normal(size=x.shape) if x.dtype.is_complex else 0),
            x.dtype,
        )

    for dtype in list_doubles(case):
        inputs = case.arrays(dtype)
        places = [place for place, x in enumerate(inputs) if x.dtype.kind in "fc"]

        def run(*chosen, inputs=inputs, places=places):
            given = dict(zip(places, chosen, strict=True))
            results = nd.tree_leaves(case.run(*(given.get(n, x) for n, x in enumerate(inputs))))
            return [x for x in results if x.dtype.kind in "fc"]

        primals = [inputs[place] for place in places]
        outputs, pullback = nd.vjp(run, *primals)
        tangents, seeds = list(map(draw, primals)), list(map(draw, outputs))
        forward, backward = (
            sum(float((x * y).real.sum()) for x, y in zip(*pair, strict=True))
            for pair in ((nd.jvp(run, primals, tangents)[1], seeds), (pullback(seeds), tangents))
        )
        is_double = all(x.dtype.width >= 8 + 8 * x.dtype.is_complex for x in (*primals, *outputs))
        assert forward == pytest.approx(backward, *[1e-9 if is_double else 1e-5] * 2)


def check_graph_gradients_for(case, dtypes):
    for dtype in dtypes:
        inputs = case.arrays(dtype)
        check_graph_gradients(case.run, inputs, case.call.needs_sizes, case.assert_close)


@every_gradient
def test_graph_gradients_match_eager(case):
    check_graph_gradients_for(
        case, [nd.float32] if nd.float32 in case.dtypes else list_doubles(case)
    )


@pytest.mark.slow
@every_gradient
def test_graph_gradients_match_eager_in_doubles(case):
    check_graph_gradients_for(case, list_doubles(case))


def make_examples(case, dtype):
    """Three values for each input. Only floats differ, since other inputs are often indices."""
    varies = case.name != "range" and case.smooth
    return [
        [x * (1 + turn / 64) if varies and x.dtype is dtype else x for turn in range(3)]
        for x in case.arrays(dtype)
    ]


@every_op
def test_vmap_matches_a_loop(case):
    check_vmap(case, case.run)


def check_vmap(case, run):
    dtype = (list_doubles(case) or case.dtypes)[0]
    examples = make_examples(case, dtype)
    count = len(examples)
    for mapped in {tuple(range(count)), (0,), (count - 1,)}:
        calls = [
            [x[turn * (place in mapped)] for place, x in enumerate(examples)] for turn in range(3)
        ]
        results = [case.run(*inputs) for inputs in calls]
        # `stack` fails if the examples' results differ in shape; such a row needs other values.
        want = [nd.stack(x) for x in zip(*results, strict=True)]
        inputs = [nd.stack(x) if place in mapped else x[0] for place, x in enumerate(examples)]
        axes = [0 if place in mapped else None for place in range(count)]
        assert_all(case.assert_close, nd.vmap(run, axes)(*inputs), want)


def count_axes_from_the_end(case):
    """Return `case.run` with each axis counted from the end, or None if that changes nothing."""
    opdef, inputs, attrs = case.opdef, case.arrays(case.dtypes[-1]), list(case.attrs)
    rank = (case.run(*inputs)[0] if opdef.axes_of_result else inputs[0]).ndim
    for place, attribute in enumerate(opdef.attributes):
        axes = attrs[place]
        if attribute.name in ("axis", "axes") and axes is not None and rank:
            axes = [axis % rank - rank for axis in np.ravel(axes).tolist()]
            attrs[place] = axes[0] if attribute.kind == "int" else tuple(axes)
    return lambda *inputs: as_tuple(opdef.apply(inputs, tuple(attrs)))


AXIS_CASES = [c for c in OP_CASES if {"axis", "axes"} & {p.name for p in c.opdef.attributes}]


@pytest.mark.parametrize("case", AXIS_CASES, ids=str)
def test_negative_axes_mean_the_same_under_vmap(case):
    run = count_axes_from_the_end(case)
    inputs = case.arrays((list_doubles(case) or case.dtypes)[0])
    assert_all(case.assert_close, run(*inputs), case.run(*inputs))
    check_vmap(case, run)
    if case.smooth and nd.float64 in case.dtypes:
        check_nested_derivatives(case, run)


def check_nested_derivatives(case, run):
    """`vmap(grad)`, `jacobian` and `hessian` against loops of `grad`, by the first float input."""
    inputs = case.arrays(nd.float64)
    place = next((n for n, x in enumerate(inputs) if x.dtype is nd.float64), None)
    if place is None or not inputs[place].size:
        return
    x, rng = inputs[place], np.random.default_rng(0)

    def flat(x):
        results = run(*inputs[:place], x, *inputs[place + 1 :])
        return nd.concat([nd.zeros(1), *(y.real for y in results if y.dtype.kind in "fc")], None)

    def check(got, want):
        np.testing.assert_allclose(got, want, rtol=1e-7, atol=1e-9 * (1 + np.abs(want).max()))

    weights, direction = nd.array(rng.normal(size=(2, flat(x).size))), rng.normal(size=x.shape)
    gradient = nd.grad(lambda x, w: flat(x) @ w)
    want = nd.stack([gradient(x, w) for w in weights])
    check(nd.vmap(gradient)(nd.stack([x, x]), weights), want)
    if x.size * weights.size < 50_000:
        check(nd.tensordot(weights, nd.jacobian(flat)(x), 1), want)
        curve = nd.hessian(lambda x: flat(x) @ weights[0])(x)
        along = nd.grad(lambda x: nd.sum(gradient(x, weights[0]) * direction))(x)
        check(nd.tensordot(nd.asarray(direction), curve, x.ndim), along)


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.smooth and c.call is c.info.calls[0]], ids=str
)
def test_nested_derivatives(case):
    if nd.float64 not in case.dtypes:
        pytest.skip("takes only complex numbers")
    check_nested_derivatives(case, case.run)


@every_case
def test_results_share_memory_as_in_a_plain_call(case):
    run = case.run  # `jit` would guard all of `case`

    def scribble(*inputs):
        results = run(*inputs)
        writable = [hasattr(y, "flags") and y.flags.writeable for y in results]
        for y in itertools.compress(results, writable):
            y[...] = 0
        return writable

    for layout in ("c", "f"):
        plain, traced = ([x.copy("K") for x in case.arrays(case.dtypes[-1], layout)] for _ in "ab")
        assert nd.jit(scribble)(*traced) == scribble(*plain)
        assert_all(assert_same, traced, plain)


@every_op
def test_a_saved_graph_matches_eager(case):
    inputs = case.arrays(case.dtypes[-1])
    sd, file = nd.SameDiff(), io.BytesIO()
    sd.set_outputs(case.run(*(sd.var(f"x{place}", x) for place, x in enumerate(inputs))))
    sd.save(file)
    file.seek(0)
    assert_all(case.assert_close, nd.SameDiff.load(file).output({}).values(), case.run(*inputs))
