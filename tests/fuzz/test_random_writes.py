"""Random programs of views, aliases and writes mean the same in NumPy and under each transformation."""

import random
import types

import numpy as np
import pytest

import nd4py as nd

SHAPE = (4, 6)


def pick_key(chance, shape):
    """Return the text of a basic key. `i` and `j` are integer arguments, which `jit` traces."""
    entries = []
    for size in shape[: chance.randint(0, len(shape))]:
        start = chance.randrange(size)
        entries.append(
            chance.choice(
                [
                    ":",
                    "::-1",
                    "::2",
                    f"{start}:",
                    f":{start + 1}",
                    f"{start}",
                    f"{-1 - start}",
                    ":, None",
                ]
                + ["i", "i:", ":j"] * (size > 2)
            )
        )
    return ", ".join([*entries, "..."] if not entries or chance.random() < 0.2 else entries)


def pick_value(chance, names, shape):
    """Return the text of something that broadcasts to `shape`."""
    alike = [name for name, x in names.items() if np.shape(x) == shape]
    other = chance.choice(list(names))
    choices = ["0.5", f"{other}.sum() / 9", f"xp.sin({other}).mean()"]
    return chance.choice(choices + [f for name in alike for f in (name, f"xp.tanh({name})")] * 2)


def pick_statement(chance, names, new):
    a = chance.choice(list(names))
    x = names[a]
    key, value = pick_key(chance, x.shape), pick_value(chance, names, x.shape)
    part = np.shape(eval(f"x[{key}]", {"x": x, "i": 1, "j": 2}))
    operator = chance.choice(["+=", "-=", "*="])
    statements = [
        f"{new} = {a}[{key}]",
        f"{new} = {a}[{key}]",
        f"{new} = {a}",
        f"{new} = {a}.T",
        f"{new} = {a}.copy()",
        f"{new} = {a} * 1",
        f"{new} = xp.asarray({a})",
        f"{new} = xp.array({a})",
        f"{new} = xp.zeros_like({a})",
        f"{new} = xp.ones({x.shape})",
        f"{new} = {a} + {value}",
        f"{new} = {a}.reshape(-1)",
        f"{new} = {a}.ravel()",
        f"{new} = {a}.flatten()",
        f"{new} = {a}.sum()",
        f"{a} {operator} {value}",
        f"{a} {operator} {value}",
    ]
    if isinstance(x, np.ndarray):
        statements += [
            f"{a}[{key}] = {pick_value(chance, names, part)}",
            f"{a}[{key}] {operator} {pick_value(chance, names, part)}",
            f"xp.add({value}, {a}, out={a})",
            f"xp.cos({value}, out={a})",
        ] * 2
    if x.ndim:
        statements += [
            f"{a}[[0, -1]] {operator} 0.25",
            f"{a}[{a} > 0.2345] = -0.75",
            f"{new} = xp.flip({a})",
            f"{new} = xp.moveaxis({a}, 0, -1)",
            f"{new} = xp.expand_dims({a}, -1)",
            f"{new} = {a}.reshape({x.shape[::-1]})",
        ]
    return chance.choice(statements)


def write_program(seed):
    """Return the source of `f(x, y, i, j)`, which captures `w`. Each statement is tried in NumPy."""
    chance, lines = random.Random(seed), []
    scope = {
        "xp": np,
        "i": 1,
        "j": 2,
        "x": np.ones(SHAPE),
        "y": np.ones(SHAPE),
        "w": np.ones(SHAPE),
    }
    exec("c = w; z = xp.zeros((4, 6)); v = z[1:, ::2]", scope)
    names = ["x", "y", "c", "z", "v"]
    for step in range(chance.randint(4, 14)):
        lines.append(pick_statement(chance, {name: scope[name] for name in names}, f"t{step}"))
        exec(lines[-1], scope)
        names += [f"t{step}"] * (f"t{step}" in scope)
    total = " + ".join(f"xp.sin({name} + {place}).sum()" for place, name in enumerate(names))
    start = ["c = w * 1 if copies else w", "z = xp.zeros((4, 6))", "v = z[1:, ::2]"]
    return "def f(x, y, i, j):\n    " + "\n    ".join([*start, *lines, f"return {total}"])


def define(source, xp, w, copies=False):
    module = types.ModuleType("program")
    vars(module).update(xp=xp, w=w, copies=copies)
    exec(source, vars(module))
    return module.f


def make_arrays(seed, xp, arrangement):
    """Return x, y and w. They may overlap, and need not be row-major."""
    a, b, c = (xp.array(x) for x in np.random.default_rng(seed).uniform(-1, 1, (3, 5, 6)))
    return [
        (a[:4], b[:4], c[:4].copy()),
        (a[:4].copy("F"), b[::-1][:4], c[1:]),
        (a[:4], a[1:], c[:4]),
        (a[:4], a[:4], a[1:]),
    ][arrangement]


def check(got, want, source):
    np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-9, err_msg=source)


@pytest.mark.parametrize("seed", range(200))
def test_plain_calls_and_jit_agree_with_numpy(seed):
    source = write_program(seed)
    for wrap in (lambda f: f, nd.jit):
        theirs, ours = make_arrays(seed, np, seed % 4), make_arrays(seed, nd, seed % 4)
        if seed % 3 == 0:  # over NumPy's memory
            ours = [nd.asarray(x) for x in make_arrays(seed, np, seed % 4)]
        reference, function = define(source, np, theirs[2]), wrap(define(source, nd, ours[2]))
        for _ in range(3):
            check(function(*ours[:2], 1, 2), reference(*theirs[:2], 1, 2), source)
            for got, want in zip(ours, theirs, strict=True):
                check(got, want, source)
                got[...] = want[...] = np.sin(want + 1)


@pytest.mark.parametrize("seed", range(200, 300))
def test_vmap_and_grad_agree_with_numpy(seed):
    source, rng = write_program(seed), np.random.default_rng(seed)
    xs, ys, direction = rng.uniform(-1, 1, (3, 2, *SHAPE))
    w = rng.uniform(-1, 1, SHAPE)
    function = define(source, nd, nd.array(w), True)

    def reference(x, y):
        return define(source, np, w, True)(x.copy(), y.copy(), 1, 2)

    step = 1e-6 * direction
    values = list(map(reference, xs, ys))
    slopes = [
        (reference(x + step[0], y + step[1]) - reference(x - step[0], y - step[1])) / 2e-6
        for x, y in zip(xs, ys, strict=True)
    ]
    gradient, axes = nd.value_and_grad(function, (0, 1)), (0, 0, None, None)
    batch = nd.array(xs), nd.array(ys)
    for wrap in (lambda f: f, nd.jit):
        check(wrap(nd.vmap(function, axes))(*batch, 1, 2), values, source)
        found = [wrap(gradient)(batch[0][0], batch[1][0], 1, 2)]
        found.append(nd.tree_map(lambda x: x[1], wrap(nd.vmap(gradient, axes))(*batch, 1, 2)))
        for (value, grads), want, slope in zip(found, values, slopes, strict=True):
            check(value, want, source)
            got = np.sum(np.array(grads) * direction)
            np.testing.assert_allclose(got, slope, rtol=1e-5, atol=1e-5, err_msg=source)
    check(batch, (xs, ys), source)
