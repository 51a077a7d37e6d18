"""Random programs give the same values and gradients eagerly, under jit and as saved graphs.

ND4PY_RANDOM_GRAPHS sets how many are tried.
"""

import functools
import os
import pickle
import random

import numpy as np
import pytest

import nd4py as nd

COUNT = int(os.environ.get("ND4PY_RANDOM_GRAPHS", "300"))
BATCH = 25
SHAPES = [
    *[(), (1,), (5,), (0,), (1023,), (1025,), (40000,)],
    *[(3, 3), (4, 4), (2, 5), (1, 4), (4, 1), (1, 1), (0, 3), (3, 0), (33, 33), (300, 7)],
    *[(3, 511), (2, 513), (3, 1024), (2, 1025), (1030, 2), (2, 16384), (2, 16385)],
    *[(3, 3, 3), (2, 3, 4), (3, 1, 3), (3, 3, 1), (2, 0, 2), (11, 11, 11), (2, 2, 2, 2)],
]
FLOATS = [nd.float64, nd.float32, nd.float16]
LARGEST = 70000


def to_floats(x):
    return x if x.dtype.is_fp_type else x.astype(nd.float64)


def row_ids(x):
    return (x[(slice(None), *[0] * (x.ndim - 1))] > 0.25).astype(nd.int32)


def route_rows(x):
    """Send rows through two experts and back, with sizes that depend on the data."""
    ids = row_ids(x)
    places = nd.arange(nd.sum(nd.ones_like(ids)))
    first, second = nd.dynamic_partition(x, ids, 2)
    return nd.dynamic_stitch(nd.dynamic_partition(places, ids, 2), [nd.tanh(first), second * 2])


def select_rows(x):
    return nd.dynamic_partition(x, row_ids(x), 2)[1]


def halve(x):
    """Halve until the values are small: a number of steps that depends on them."""
    return nd.while_loop(lambda v: nd.sum(v * v) > 0.7, lambda v: nd.tanh(v) / 2, to_floats(x))


def grow(x):
    """Carry a value whose shape changes."""
    start = to_floats(x).reshape(-1)[:3]
    return nd.while_loop(
        lambda pair: pair[0] < 2,
        lambda p: (p[0] + 1, nd.concat([p[1], nd.sin(p[1][1:])])),
        (0, start),
    )[1]


def recurrent(a, b, reverse=False):
    rows, weight = to_floats(a)[:7], nd.mean(nd.tanh(to_floats(b))).astype(to_floats(a).dtype)
    last, states = nd.scan(
        lambda h, x: (nd.tanh(h * weight + x), h * x), nd.sum(rows, 0), rows, reverse=reverse
    )
    return states + last


def require(precondition, step):
    """State what a step needs of its operands' shapes. Without this it needs them to broadcast."""
    wrapper = functools.partial(step)
    wrapper.precondition = precondition
    return wrapper


def may_refuse(step, operands, error):
    """Whether an error is due. NumPy judges the shapes, so that a wrong refusal shows."""
    if isinstance(error, nd.DataTypeError):
        return any(not x.dtype.is_fp_type for x in operands)
    try:
        with np.errstate(all="ignore"):
            arrays = [np.zeros(x.shape, np.float32) for x in operands]
            return getattr(step, "precondition", np.broadcast)(*arrays) is False
    except (ValueError, IndexError):
        return True


def has_axes(x, *_):
    return x.ndim > 0


def has_first_column(x):
    return x.ndim > 0 and all(x.shape[1:])


def always(*_):
    return True


UNARY = [
    *[halve, grow],
    lambda x: nd.cond(nd.sum(x) > 0.1, nd.sin, lambda v: nd.cos(v) * 2, to_floats(x)),
    require(
        has_axes,
        lambda x: nd.vmap(lambda row: nd.nn.softmax(row[None]) * nd.sum(row))(to_floats(x)),
    ),
    require(has_axes, lambda x: nd.vmap(halve)(x[:4])),
    *[nd.tanh, nd.negative, nd.abs, nd.square, nd.nn.sigmoid, nd.nn.relu, nd.nn.softplus],
    *[nd.stop_gradient, nd.ones_like, nd.zeros_like, nd.transpose],
    *[require(has_first_column, select_rows), require(has_first_column, route_rows)],
    lambda x: nd.exp(nd.tanh(x)),
    lambda x: nd.log(1 + x * x),
    lambda x: nd.sqrt(1 + x * x),
    lambda x: x * 1,
    lambda x: 1.0 * x,
    lambda x: x**2,
    lambda x: x**1,
    lambda x: 0.5 - x,
    lambda x: x > 0.3,
    lambda x: (x * 3).astype(nd.int32),
    lambda x: nd.where(True, x, 2),
    lambda x: x.reshape(-1),
    lambda x: x[..., None],
    lambda x: x[None],
    require(has_axes, lambda x: x[::-1]),
    require(has_axes, lambda x: x[..., ::2]),
    require(has_axes, lambda x: x[..., :1]),
    require(lambda x: x[0], lambda x: x[0]),
    require(lambda x: x.shape[-1:] == (1,), lambda x: nd.squeeze(x, -1)),
    require(has_axes, lambda x: nd.nn.softmax(x)),
    require(has_axes, lambda x: nd.nn.log_softmax(x, 0)),
]
BINARY = [
    *[nd.add, nd.subtract, nd.multiply] * 3,
    *[nd.maximum, nd.minimum, require(np.matmul, nd.matmul)],
    require(lambda a, b: a.shape == b.shape, nd.loss.mean_squared_error),
    require(has_axes, recurrent),
    require(has_axes, lambda a, b: recurrent(a, b, reverse=True)),
    require(
        always,
        lambda a, b: nd.cond(nd.sum(b) > 0.1, lambda: a * nd.mean(b), lambda: a - nd.mean(b)),
    ),
    require(
        always,
        lambda a, b: nd.cond(
            nd.sum(b) > 0, lambda rows: rows, lambda rows: rows[::2], a.reshape(-1)
        ),
    ),
    lambda a, b: nd.jvp(lambda v: nd.sin(v) * b, (to_floats(a),), (to_floats(a) + 1,))[1],
    lambda a, b: a / (1 + b * b),
    lambda a, b: nd.where(a > 0.3, a, b),
    lambda a, b: nd.where(a > 0.3, 1.5, b),
    require(lambda a, b: np.concatenate([a, b], -1), lambda a, b: nd.concat([a, b], -1)),
    require(
        lambda a, b: a.shape == b.shape != (),
        lambda a, b: nd.loss.softmax_cross_entropy(a, b, reduce=nd.LossReduce.NONE),
    ),
    require(
        lambda a, b: b.ndim in (0, a.ndim) and np.broadcast_to(b, a.shape),
        lambda a, b: nd.loss.huber(a * 2, a, nd.abs(b) + 1, nd.LossReduce.MEAN_BY_WEIGHT),
    ),
]


def random_step(rng, values):
    """Return a function and the places of its operands; it may not fit them."""
    recent = max(len(values) - 1 - int(rng.expovariate(0.5)), 0)
    other, x, kind = rng.randrange(len(values)), values[recent], rng.random()
    if kind < 0.25:
        return rng.choice(UNARY), [recent]
    if kind < 0.65:
        return rng.choice(BINARY), rng.sample([recent, other], 2)
    if kind < 0.87:
        reduce = rng.choice([nd.sum, nd.sum, nd.mean, nd.max, nd.min])
        axis, keep = rng.choice([None, -1, -1, -1, 0, (0, -1), (-2, -1)]), rng.random() < 0.5
        judge = np.max if reduce in (nd.max, nd.min) else np.sum
        step = require(
            lambda x: judge(x, axis) is not None and (axis is None or has_axes(x)),
            lambda x: reduce(x, axis, keepdims=keep),
        )
        return step, [recent]
    if kind < 0.92:
        dtype = rng.choice(FLOATS) if rng.random() < 0.3 else values[0].dtype
        return lambda x: x.astype(dtype), [recent]
    shape = values[other].shape
    if kind < 0.95:
        return require(
            lambda x: reshape_or_broadcast(np, x, shape),
            lambda x: reshape_or_broadcast(nd, x, shape),
        ), [recent]
    constant = nd.asarray(np.random.default_rng(other).normal(size=x.shape[-1:]), x.dtype)
    return lambda x: x * constant, [recent]


def reshape_or_broadcast(xp, x, shape):
    return xp.broadcast_to(x, shape) if x.ndim < len(shape) else xp.reshape(x, shape)


class Program:
    def __init__(self, seed):
        rng, numbers = random.Random(seed), np.random.default_rng(seed)
        shape, dtype = rng.choice(SHAPES), rng.choice([nd.float64, nd.float64, *FLOATS])
        shapes = [shape] + [
            rng.choice([shape, shape[1:], shape[:-1], tuple(rng.choice([n, 1]) for n in shape)])
            for _ in range(rng.randrange(3))
        ]
        self.inputs = [nd.asarray(numbers.normal(size=s), dtype) for s in shapes]
        self.inputs = [x.T.copy().T if rng.random() < 0.2 else x for x in self.inputs]
        self.hidden = [[rng.random() < 0.5 for _ in s] for s in shapes]
        self.steps, values = [], list(self.inputs)
        length = rng.randrange(2, 22)
        while len(self.steps) < length:
            function, places = random_step(rng, values)
            operands = [values[place] for place in places]
            if len({x.shape for x in operands}) > 1 and np.prod([x.size for x in operands]) > 5e6:
                continue
            try:
                value = function(*operands)
            except (ValueError, TypeError, IndexError) as error:
                if not may_refuse(function, operands, error):
                    raise
                continue
            if value.size <= LARGEST and (abs(np.asarray(to_floats(value))) < 200).all():
                self.steps.append((function, places))
                values.append(value)
        self.results = [len(values) - 1, *rng.choices(range(len(values)), k=rng.randrange(4))]
        epsilon = max(np.finfo(np.dtype(x.dtype)).eps for x in values if x.dtype.is_fp_type)
        # The forms differ in the order of their sums, which later steps may magnify.
        self.tolerance = float(epsilon) ** 0.6
        # Finite differences need doubles, no stopped gradient, and no kink within a step.
        used = {function for function, _ in self.steps}
        small = all(x.size < 100 for x in values)
        self.is_smooth = epsilon < 1e-15 and small and nd.stop_gradient not in used

    def outputs(self, *inputs):
        values = list(inputs)
        for function, places in self.steps:
            values.append(function(*(values[place] for place in places)))
        return [values[place] for place in self.results]

    def objective(self, *inputs):
        outputs = self.outputs(*inputs)
        return sum(nd.sum(nd.tanh(x.astype(nd.float64) + 0.5)) for x in outputs), outputs

    def assert_same(self, got, wanted):
        assert [(x.dtype, x.shape) for x in got] == [(x.dtype, x.shape) for x in wanted]
        for x, y in zip(got, wanted, strict=True):
            x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
            scale = np.abs(y[np.isfinite(y)]).max(initial=1)
            np.testing.assert_allclose(x, y, rtol=0, atol=self.tolerance * scale)


def check(seed):
    program = Program(seed)
    inputs = program.inputs
    values = program.outputs(*inputs)
    gradient = nd.grad(program.objective, tuple(range(len(inputs))), has_aux=True)
    grads, taped = gradient(*inputs)
    program.assert_same(taped, values)
    program.assert_same(nd.jit(program.outputs)(*inputs), values)
    compiled = nd.jit(gradient)
    for _ in range(2):  # the second run reuses the first one's buffers
        got, aux = compiled(*inputs)
        program.assert_same([*aux, *got], [*values, *grads])

    sd = nd.SameDiff()
    feeds = {f"x{place}": x for place, x in enumerate(inputs)}
    loss, outputs = program.objective(
        *(
            sd.placeholder(name, x.dtype, np.where(hidden, -1, x.shape).tolist())
            for (name, x), hidden in zip(feeds.items(), program.hidden, strict=True)
        )
    )
    for variable, value in zip(outputs, values, strict=True):
        assert variable.dtype is value.dtype
        assert all(n in (None, size) for n, size in zip(variable.shape, value.shape, strict=True))
    loss.mark_as_loss()
    sd = pickle.loads(pickle.dumps(sd)) if seed % 2 else sd  # through an .ndg file
    found = sd.output(feeds, [x.name for x in outputs])
    program.assert_same([found[x.name] for x in outputs], values)
    found = sd.calculate_gradients(feeds, list(feeds))
    program.assert_same([found.get(name, nd.zeros_like(x)) for name, x in feeds.items()], grads)
    if program.is_smooth:
        nd.testing.check_gradients(program.outputs, *inputs, order=2, rtol=1e-4)


@pytest.mark.parametrize(
    "first",
    [pytest.param(n, marks=[pytest.mark.slow] if n >= 50 else []) for n in range(0, COUNT, BATCH)],
)
def test_all_three_forms_agree(first):
    for seed in range(first, first + BATCH):
        try:
            check(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
