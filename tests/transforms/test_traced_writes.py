"""Writes mean the same under each transformation as on arrays. `test_random_writes.py` has many more."""

import dataclasses
import functools
import threading
import typing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nd4py as nd


def start():
    return nd.arange(12.0).reshape(3, 4) / 7 - 0.4


def into_parts(x):
    z = x + 1j
    z.real[0] = 2 * x[1]
    z.imag = x
    z[1:].imag *= 3
    return abs(z)


def into_the_parts_of_a_plain_array(x):
    z = nd.ones((3, 4), nd.complex128)
    imag = z.imag[1:]
    imag += x[:2]
    return abs(z)


def into_pieces(x):
    y = x * 1
    left, right = nd.split(y, 2, axis=1)
    left *= right
    for row in y:
        row -= row.mean()
    return y


def into_old_views(x):
    y = nd.zeros((3, 4))
    views = y.reshape(2, 6)[:, 1::2], y.T[::-1, 1], y.ravel()[5:9], y[2, 3, ...], y[:0]
    repeated = nd.broadcast_to(y[0], (2, 4))
    for view in views:
        view += x.sum()
    return y + repeated.sum() + y.diagonal().sum()


def by_methods(x):
    y = -x
    y[0].fill(x[1, 1])
    y.sort(axis=0)
    nd.fill_diagonal(y, x[0, :3])
    nd.matmul(x, x.T, out=y[:, 1:])
    nd.clip(y, -1, 1, out=y)
    return y


def with_numpys_functions(x):
    y = np.sin(x) + np.ones(4)
    np.multiply(y, x, out=y)
    np.transpose(y)[0] += np.shape(x)[0]
    return np.concatenate([y, np.where(x > 0, x, 0)])


def in_a_narrow_type(x):
    y = nd.zeros(4, nd.float32)
    y += x[0]
    y[1] = x[1, 1]
    return y * x


def in_a_loop(x):
    out = nd.zeros((3, 4))

    def step(i, total):
        out[i] = total
        out[i][0] += 1
        total += x[i]
        return total

    first = x[0] * 1
    return nd.fori_loop(0, 3, step, first) + out + first


def in_nested_loops(x):
    y, count = x * 1, nd.zeros(())

    def inner(i, j):
        y[i, j] *= y[i - 1, j]
        count[...] += 1

    nd.fori_loop(1, 3, lambda i, _: nd.fori_loop(0, 4, lambda j, _: inner(i, j), None), None)
    return y * count


def in_a_branch(x):
    y, seen = x * 1, nd.zeros(2)

    def double(row):
        row *= 2
        seen[0] = 1
        return row

    def mark(row):
        seen[1] = row[0]
        return row

    kept = nd.cond(x[2, 2] > 0, double, mark, y[0])
    nd.cond(x[0, 0] > 0, double, mark, y[1])
    kept += 1
    return y + kept + seen.sum()


def in_an_inner_transformation(x):
    y, log = x * 1, nd.zeros(4)

    def cost(row):
        row *= 2
        log[:] = row
        y[2] += 1
        return nd.sum(row**2)

    slope = nd.grad(cost)(y[0])
    slope[0] = 0
    nd.jit(lambda row: row.__imul__(3))(y[1])
    return y + slope + log


def of_a_size_that_depends_on_data(x):
    kept = x[x > 0]
    kept[1:] -= kept[:-1]
    line = nd.zeros(kept.shape)
    line[::2] += kept[::2]
    return line.sum()


PROGRAMS = [
    into_parts,
    into_the_parts_of_a_plain_array,
    into_pieces,
    into_old_views,
    by_methods,
    with_numpys_functions,
    in_a_loop,
    in_nested_loops,
    in_a_branch,
    in_an_inner_transformation,
    of_a_size_that_depends_on_data,
]


@pytest.mark.parametrize("program", [*PROGRAMS, in_a_narrow_type])
def test_jit_and_vmap(program):
    x = start()
    np.testing.assert_allclose(nd.jit(program)(x), program(x), atol=1e-14)
    for mapped in (nd.vmap(program), nd.jit(nd.vmap(program))):
        np.testing.assert_allclose(mapped(nd.stack([x, -x])), [program(x), program(-x)], atol=1e-14)
    assert nd.array_equal(x, start())


@pytest.mark.parametrize("program", PROGRAMS)
def test_gradients(program):
    def total(x):
        return nd.sin(program(x)).sum()

    x, direction = start(), nd.cos(start() * 9)
    slope = (total(x + 1e-6 * direction) - total(x - 1e-6 * direction)) / 2e-6
    for gradient in (nd.grad(total), nd.jit(nd.grad(total)), nd.grad(nd.jit(total))):
        assert nd.sum(gradient(x) * direction).item() == pytest.approx(slope.item(), abs=1e-6)


def test_loops_and_branches_write_as_python_would():
    x = np.array(start())
    sums = np.cumsum([x[0], *x], axis=0)
    want = sums[3] + (sums[:3] + np.array([1, 0, 0, 0])) + x[0]
    np.testing.assert_allclose(in_a_loop(start()), want)
    np.testing.assert_allclose(in_nested_loops(start()), 8 * np.cumprod(x, axis=0))
    np.testing.assert_allclose(in_a_branch(start()), x * [[2], [1], [1]] + 2 * x[0] + 2 + x[1, 0])


def test_the_branch_that_is_not_taken_writes_nothing():
    seen = nd.zeros(1)
    assert nd.cond(True, lambda: 1, lambda: (seen.fill(5), 2)[1]) == 1
    assert seen.tolist() == [0]


@pytest.mark.parametrize("make", [nd.zeros, np.zeros])
def test_jit_writes_to_arguments_of_any_layout_and_overlap(make):
    def shift(a, b):
        a += 1
        return b.sum()

    compiled, memory, twin = nd.jit(shift), make(8), np.zeros(8)
    pairs = [(0, 4, 1), (0, 0, 1), (0, 1, 1), (1, 0, 1), (0, 1, 2), (0, 2, 2), (0, 4, 1)]
    for first, second, step in pairs:
        arguments = ([x[first::step][:3], x[second::step][:3]] for x in (memory, twin))
        assert compiled(*next(arguments)) == shift(*next(arguments))
        assert memory.tolist() == twin.tolist()


def test_jit_writes_to_an_array_that_it_has_to_convert():
    x = np.zeros(2, ">f8")
    nd.jit(lambda x: x.fill(3))(x)
    assert x.tolist() == [3, 3]


def test_a_write_that_would_reach_only_a_converted_copy_is_refused():
    def step(a, b):
        a += b
        return b.sum()

    compiled, x = nd.jit(step), np.ones(4, ">f8")
    compiled(x[::2], x[1::2])
    for call in (
        lambda: compiled(x[:2], x[1:3]),
        lambda: nd.jit(lambda y: compiled(x, y))(nd.ones(4)),
        lambda: nd.grad(lambda y: compiled(x, nd.ones(4)) * y)(1.0),
    ):
        with pytest.raises(nd.GraphError, match="had to be copied"):
            call()
    assert x.tolist() == [2, 1, 2, 1]
    assert nd.jit(lambda y: compiled(y, x))(nd.ones(4)) == 6


def wrap_array():
    theirs = np.zeros(3)
    return nd.asarray(theirs), theirs


def wrap_view():
    theirs = np.zeros(6)
    return nd.asarray(theirs[::2]), theirs


def export_buffer():
    ours = nd.zeros(3)
    return ours, np.asarray(ours[1:])[::-1]


def export_dlpack():
    ours = nd.zeros(3)
    return ours, np.from_dlpack(ours)


@pytest.mark.parametrize("share", [wrap_array, wrap_view, export_buffer, export_dlpack])
@pytest.mark.parametrize(
    "transform",
    [
        nd.jit,
        lambda f: lambda x: nd.value_and_grad(f)(x)[0],
        lambda f: lambda x: nd.vmap(f)(x[None])[0],
        lambda f: lambda x: nd.scan(lambda c, row: (c, f(row)), 0.0, x[None])[1][0],
    ],
)
def test_a_traced_write_is_refused_while_numpy_shares_the_memory(share, transform):
    def stale(x):
        ours, theirs = share()
        ours[:] = x
        return x.sum() + theirs.sum()

    def dropped(x):
        ours, theirs = share()
        cycle = [theirs]
        cycle.append(cycle)
        del theirs, cycle
        ours[:] = x
        return ours.sum()

    with pytest.raises(nd.GraphError, match="NumPy cannot see a traced write"):
        transform(stale)(nd.ones(3))
    assert transform(dropped)(nd.ones(3)) == 3


def test_jit_refuses_a_write_to_a_captured_array_that_it_gave_to_numpy():
    captured = nd.zeros(3)

    def stale(x):
        theirs = np.asarray(captured)
        captured[:] = x
        return theirs.sum()

    with pytest.raises(nd.GraphError, match="NumPy cannot see a traced write"):
        nd.jit(stale)(nd.ones(3))
    assert captured.tolist() == [0, 0, 0]


def test_jit_refuses_a_read_only_argument_after_a_writable_one():
    step, x = nd.jit(lambda x: x.fill(1)), nd.zeros(2)
    step(x)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="must be writable"):
        step(x)


def test_a_call_that_fails_writes_nothing():
    def step(x, i):
        x += 1
        return x[i]

    x = nd.zeros(2)
    with pytest.raises(IndexError):
        nd.jit(step)(x, 2)
    assert x.tolist() == [0, 0]


@dataclasses.dataclass
class State:
    position: nd.NDArray
    time: float = 0.0


@pytest.mark.parametrize("wrap", [nd.jit, lambda f: nd.jit(nd.jit(f))])
def test_jit_assigns_in_the_containers_that_it_is_given(wrap):
    def step(state, table, pair):
        state.position = state.position + table.pop("push")
        state.time += 0.5
        table["total"] += state.position.sum()
        pair[:] = [pair[1], pair[0], pair[0] * 2]

    state, compiled = State(nd.zeros(2)), wrap(step)
    for turn in (1, 2):
        table, pair = {"push": nd.ones(2), "total": nd.float64(1)}, [nd.ones(1), nd.zeros(1)]
        compiled(state, table, pair)
        assert (state.position.tolist(), state.time) == ([turn, turn], turn / 2)
        assert (table, [x.item() for x in pair]) == ({"total": 1 + 2 * turn}, [0, 1, 2])
    assert type(state.time) is float


def test_grad_and_vmap_work_on_copies_of_what_they_transform():
    def cost(x, log):
        x *= 2
        log[:] = x
        return x.sum()

    x, log = nd.ones(2), nd.zeros(2)
    assert nd.grad(cost)(x, log).tolist() == [2, 2]
    assert nd.vmap(lambda row: row.__iadd__(1))(x[None]).tolist() == [[2, 2]]
    assert (x.tolist(), log.tolist()) == ([1, 1], [2, 2])


@pytest.mark.parametrize("value", [lambda row: row, lambda row: 1])
def test_vmap_refuses_a_write_that_its_slices_would_share(value):
    total = nd.zeros(2)
    with pytest.raises(nd.GraphError, match="vmap: the function may write only to its own arrays"):
        nd.vmap(lambda row: total.__iadd__(value(row)))(nd.ones((3, 2)))
    assert total.tolist() == [0, 0]


@pytest.mark.parametrize("transform", [nd.jit, nd.vmap])
def test_an_array_that_escapes_with_a_traced_value_is_refused(transform):
    kept = []

    def keep(x):
        kept.append(nd.zeros(3))
        kept[0][0] = x.sum()

    transform(keep)(nd.ones((2, 2)))
    for use in (nd.sum, repr, np.array, lambda a: a[0]):
        with pytest.raises(nd.GraphError, match="escaped"):
            use(kept[0])
    kept.clear()


def test_numpy_never_sees_stale_values():
    def into_numpy(x):
        total = np.zeros(2)
        total += x

    def through_numpy(x):
        y = nd.zeros(2)
        y += x
        return np.linalg.norm(y)

    def beside_numpy(x):
        nd.asarray(shared)[...] = x
        return x * shared.sum()

    shared = np.zeros(2)
    for function in (into_numpy, through_numpy, beside_numpy):
        with pytest.raises(nd.GraphError):
            nd.jit(function)(nd.ones(2))
    with pytest.raises(nd.GraphError, match="drop the gradient"):
        nd.grad(through_numpy)(nd.ones(2))


@pytest.mark.parametrize(
    ("write", "error", "message"),
    [
        (lambda x: x.astype(int).__iadd__(0.5), nd.DataTypeError, "cannot hold the result"),
        (lambda x: x[0].__iadd__(x), nd.ShapeError, r"left operand .*must have shape"),
        (lambda x: x.__setitem__(..., x.T), nd.ShapeError, "must broadcast to shape"),
        (lambda x: x.diagonal().fill(0), ValueError, "read-only"),
        (lambda x: nd.sum(x, 0, out=x), nd.ShapeError, "out .*must have shape"),
    ],
)
@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit])
def test_mistakes_are_those_of_a_plain_call(wrap, write, error, message):
    with pytest.raises(error, match=message):
        wrap(write)(start())


def test_a_rule_may_change_the_gradient_that_it_gets():
    def backward(_, grad):
        grad[grad > 1] = 1
        return (grad,)

    clipped = nd.custom_vjp(lambda x: x)
    clipped.defvjp(lambda x: (x, None), backward)
    gradient = nd.grad(lambda x: nd.sum((clipped(x) + x) * nd.arange(3)))
    assert gradient(nd.ones(3)).tolist() == nd.jit(gradient)(nd.ones(3)).tolist() == [0, 2, 3]
    with pytest.raises(nd.GraphError, match="only to its own arrays"):
        nd.jit(nd.custom_vjp(lambda x: x.__iadd__(1)))(nd.ones(3))


def test_another_thread_sees_the_plain_array():
    shared, seen = nd.zeros(2), []

    def write(x):
        shared[...] = x
        thread = threading.Thread(target=lambda: seen.append((shared + 1).tolist()))
        thread.start()
        thread.join()

    nd.jit(write)(nd.full(2, 5.0))
    assert (seen, shared.tolist()) == ([[1, 1]], [5, 5])


def test_named_variables_still_rebind():
    sd = nd.SameDiff()
    y = before = sd.var("w", nd.ones(2))
    y += 1
    total = nd.zeros(2)
    total += y
    assert (before.eval().tolist(), total.eval().tolist()) == ([1, 1], [2, 2])


def test_lists_of_traced_values_are_arrays():
    def build(z):
        rows = nd.array([[z[1], 0], (1.5, -z[0])], nd.float32)
        return rows, nd.sum([z, z]), nd.asarray([z[0] > 1, 2])

    for got, want in zip(nd.jit(build)(nd.arange(2.0)), build(nd.arange(2.0)), strict=True):
        assert (got.dtype, got.tolist()) == (want.dtype, want.tolist())
    with pytest.raises(nd.ShapeError, match="ragged"):
        nd.jit(lambda z: nd.array([z, z[0]]))(nd.ones(2))


def test_dataclasses_nest():
    @dataclasses.dataclass(frozen=True, slots=True)
    class Layer:
        w: nd.NDArray
        b: float

    gradient = nd.jit(nd.grad(lambda p: p.w.sum() * p.b))(Layer(nd.ones(2), 3.0))
    assert (type(gradient), gradient.w.tolist(), gradient.b) == (Layer, [3, 3], 2)
    sums = nd.vmap(lambda p: p.w + p.b, (Layer(0, None),))(Layer(nd.arange(2), 1))
    assert sums.tolist() == [1, 2]


def test_assigned_arguments_keep_their_memory():
    def step(state):
        state["v"][:] = state["u"] + 1
        state["u"], state["v"], state["kept"], state["mode"] = state["v"], state["u"], kept, "run"

    buffers, kept, compiled = nd.zeros((2, 1)), nd.ones(1), nd.jit(step)
    state = {"u": buffers[0], "v": buffers[1]}
    for _ in range(4):
        compiled(state)
        assert (state.pop("kept") is kept, state.pop("mode")) == (True, "run")
    assert buffers.tolist() == [[4], [3]]


def test_jit_refuses_to_assign_in_a_container_that_it_reaches_twice():
    def step(first, second):
        first["w"] = first["w"] - 1
        return second["w"] + shared["w"]

    shared, tied = {"w": nd.zeros(1)}, {"w": nd.zeros(1)}
    for arguments in ((tied, tied), (shared, tied)):
        with pytest.raises(nd.GraphError, match="must reach it only once"):
            nd.jit(step)(*arguments)
    assert tied["w"] == shared["w"] == 0


def test_the_results_of_a_branch_are_independent():
    def both(x):
        a, b = nd.cond(x[0] > 0, lambda: (y := x * 2, y), lambda: (x, x))
        a += 1
        return b

    assert both(nd.ones(1)) == nd.jit(both)(nd.ones(1)) == 2


def test_a_cached_property_follows_the_traced_fields():
    @dataclasses.dataclass
    class Scaled(typing.Generic[typing.AnyStr]):
        w: float

        @functools.cached_property
        def twice(self):
            return 2 * self.w

    p = Scaled[str](1.0)
    assert (p.twice, nd.grad(lambda p: p.twice)(p).w) == (2, 2)


@pytest.mark.parametrize("transform", [nd.jit, nd.grad])
def test_another_thread_is_refused_an_array_of_the_functions_own(transform):
    def total(x):
        y = nd.zeros(2)
        y[0] = x
        with ThreadPoolExecutor(1) as pool:
            return x + pool.submit(y.sum).result()

    with pytest.raises(nd.GraphError, match="in another thread"):
        transform(total)(1.0)
