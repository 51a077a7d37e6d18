"""A function that has turned into a plan behaves as it did before."""

import numpy as np
import pytest

import nd4py as nd
from nd4py.ops._replaying import WARM_UP, fused, replayed

CALLS = """
nd.einsum("ij,ij->i", m, m); nd.einsum("ij,jk->ki", m, m); nd.einsum("ij,ij,ji,k->i", m, m, m, v)
nd.einsum("ij->ji", m); nd.einsum("ij->ij", m); nd.einsum("i,i", long, long); nd.einsum("ij,j", m, m[0])
nd.interp(v, edges, edges * 2, left=-0.0); nd.digitize(v, edges); nd.histogram(v); nd.isclose(v, v[0])
nd.histogram(long, 300, density=True, weights=long); nd.bincount(k, v); nd.repeat(v, k); nd.repeat(v, k[:1])
nd.tile(m, 2); nd.roll(v, 3); nd.pad(m, (1, 2), "reflect"); nd.pad(m, k[:2]); nd.unique(k, True, True, True)
nd.convolve(v, edges, "same"); nd.median(m, axis=0); nd.quantile(v, [0.1, 0.5]); nd.linspace(0, 1, 7)
nd.linspace(v, 2, 3, retstep=True); nd.diag(m); nd.diag(v); nd.trace(m); nd.eye(3); nd.tril(m)
nd.tensordot(m, m, ([0], [1])); nd.cross(m[:, :3].copy(), v[:3]); nd.average(long, weights=long * long)
nd.average(m, 0, m[0] + 9, returned=True); m[:, k]; m[[0, 2]]; m[k, None, 1:]; m[:, m[0] > 0]
"""


def operands(seed):
    rng = np.random.default_rng(seed)
    shapes = {"m": (9, 9), "v": 12, "long": 1500, "edges": 5}
    given = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    given |= {"edges": np.sort(given["edges"]), "k": rng.integers(0, 4, 12)}
    return {"nd": nd} | {name: nd.asarray(x, copy=True) for name, x in given.items()}


def described(call, names):
    results = eval(call, names)
    parts = map(np.asarray, results if isinstance(results, tuple) else [results])
    return [
        (x.dtype, x.shape, x.tobytes(), x.flags.c_contiguous, np.shares_memory(x, names["m"]))
        for x in parts
    ]


@pytest.mark.parametrize("call", CALLS.strip().replace("\n", "; ").split("; "))
def test_results_keep_their_bits_and_layout(call):
    before = [described(call, operands(seed)) for seed in range(4)]
    names, code = operands(0), compile(call, "call", "eval")
    for _ in range(WARM_UP):
        eval(code, names)
    assert [described(call, operands(seed)) for seed in range(4)] == before


def test_python_stops_running_and_results_stay_apart():
    runs = []

    @replayed
    def ramp(n, scale):
        runs.append(n)
        return nd.arange(n) * scale

    for _ in range(2 * WARM_UP):
        result = ramp(3, 0.0)
        assert result.tolist() == [0, 0, 0]
        result += 1
    assert len(runs) == WARM_UP + 1  # the last one was traced
    assert nd.signbit(ramp(3, -0.0)).all()
    assert ramp(3, 0).dtype is nd.int64


def test_large_arrays_are_fused_from_the_third_call():
    runs, x = [], nd.ones(300_000)
    function = fused(lambda x: runs.append(x) or x * 2 + 1)
    assert [function(x)[-1].item() for _ in range(5)] == [3] * 5
    assert len(runs) == 3


def test_errors_keep_their_words():
    def message():
        with pytest.raises(ValueError, match="bincount") as error:
            nd.bincount(nd.asarray([1, -2, 3, 3, 3, 3, 3]))
        return str(error.value)

    before = message()
    for _ in range(WARM_UP):
        nd.bincount(nd.arange(7))
    assert message() == before


def test_warming_up_inside_a_trace():
    table = nd.arange(11.0)

    def total(x):
        return sum(x * nd.roll(table, 5)[0] for _ in range(WARM_UP + 2))

    assert nd.jit(nd.grad(total))(1.0).item() == 6 * (WARM_UP + 2)


@pytest.mark.parametrize("key", ["c, i : i + 2", "i : i + 2, c", "c, :i", "[1, 2], :: i + 1"])
def test_a_bound_that_is_an_array_is_read_on_every_call(key):
    x, c = np.arange(100).reshape(10, 10), np.array([1, 2])
    for turn in range(WARM_UP + 8):
        got = eval(f"x[{key}]", {"x": nd.asarray(x), "c": nd.asarray(c), "i": nd.asarray(turn % 7)})
        assert got.tolist() == eval(f"x[{key}]", {"x": x, "c": c, "i": turn % 7}).tolist()
