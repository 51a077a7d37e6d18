"""Programs in each part of the language, against plain Python."""

import collections
import enum
import functools
import math

import numpy as np
import pytest

import nd4py as nd
from tests.script.agreement import assert_agrees

VECTOR, MATRIX = np.array([3.0, -1, 4, 1, -5, 9]), np.arange(12.0).reshape(3, 4) % 5
LARGE = np.random.default_rng(0).random((300, 700))
Point = collections.namedtuple("Point", "x y")
CASES = []


def case(*args):
    def add(function):
        CASES.append(pytest.param(function, args, id=function.__name__))
        return function

    return add


@case(27)
def collatz(n):
    steps = []
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps.append(n)
    return steps, max(steps), len(steps), steps[-3:], sum(steps)


@case(np.array([1, 2, 3, 4]), np.array([2, 4, 3]))
def edit_distance(a, b):
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in range(len(a) + 1):
        for j in range(len(b) + 1):
            if not (i and j):
                table[i][j] = i + j
            else:
                table[i][j] = min(
                    table[i - 1][j] + 1,
                    table[i][j - 1] + 1,
                    table[i - 1][j - 1] + int(a[i - 1] != b[j - 1]),
                )
    return table


@case(15)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@case(VECTOR)
def quicksort(x):
    if len(x) < 2:
        return x.copy()
    return np.concatenate((quicksort(x[1:][x[1:] < x[0]]), x[:1], quicksort(x[1:][x[1:] >= x[0]])))


@case(VECTOR, MATRIX)
def iterators(x, m):
    total = 0
    for i, (value, row) in enumerate(zip(reversed(x), m, strict=False), 1):
        total += i * value * row.sum()
    for value in (1, 2.5, x[0]):
        total += value
    return total, i, any(v < 0 for v in x), [v * v for v in x if v > 0], 4 in x, 3 not in (1, 2)


@case(VECTOR, 4.0)
def search(x, wanted):
    for i in range(len(x)):
        if x[i] == wanted:
            break
    else:
        return None
    return i


@case(VECTOR)
def a_name_changes_type(x):
    best = None
    for value in x:
        if best is None or value > best:
            best = value
    return best


@case(0)
def a_name_has_no_value(n):
    for i in range(n):
        last = i
    return last


def scale(x, factor=2, *more, offset=0.5):
    return x * factor + offset + len(more)


@case(VECTOR)
def calls(x):
    def shift(y):
        return y + step

    step = 3
    triple = lambda y: 3 * y  # noqa: E731
    return scale(x), scale(x, 3, 1, 1, offset=1), shift(x), triple(x[0]), scale(*(x, 4)), halve(x)


halve = functools.partial(scale, factor=0.5)


@case(Point(1, 2.5))
def named_tuples(p):
    x, y = p
    return Point(y=p.x + y, x=x), p[::-1], (x, y) < (1, 3)


@case(VECTOR)
def names_share_an_array(x):
    a = x + 1
    b, c = a, a[1:]
    a += 1
    before = x * 2
    x[0] = 100
    c[0] = 7
    return a, b, c, before


@case(VECTOR)
def arrays_outlive_their_iteration(x):
    kept, big = [], np.zeros(20000)
    for i in range(4):
        previous, big = big, big + i
        x = x + previous[0]
        kept.append(x[i:])
    return kept, previous, big


@case(MATRIX)
def overlapping_writes(m):
    m[1:] = m[:-1]
    m[:, :3] += m[:, :3].T
    m[:, 0], m[:, 1] = m[:, 1], m[:, 0]
    m -= m[0]
    m[::-1, ::-1] = m * 2
    m[:] = m / m.max()


@case(LARGE)
def large_statements(m):
    m[1:-1, 1:-1] = 0.25 * (m[2:, 1:-1] + m[:-2, 1:-1] + m[1:-1, 2:] + m[1:-1, :-2])
    m.T[::2] = np.exp(-m.T[1::2]) ** 1.5 + np.sin(m[0, ::2])[:, None]
    return (
        (m * m).sum(),
        (m + 1).mean(axis=0),
        np.abs(m).max(axis=1),
        (m > 0.5).sum(),
        (m.T * 2).min(0, keepdims=True),
    )


@case(np.arange(120.0).reshape(2, 3, 4, 5))
def reductions(x):
    y = x.transpose(2, 0, 3, 1)
    return (
        (x + 1).sum((0, 2)),
        (y - 1).max((1, 3)),
        (y * 2).sum(-1),
        (x[:, :1] + 1).sum(1),
        (x[..., :1] + 1).sum((0, 3)),
        (x[:0] + 1).sum(0),
    )


@case(np.array([1.0, np.nan, 3] * 9))
def extremes_keep_nan(x):
    return x.max(), (x + 1).min(), np.maximum(x, 2), max(x[0], x[1]), max(x[1], x[0])


@case(MATRIX, VECTOR)
def products(m, x):
    total = np.zeros(3)
    for i in range(3):
        total += m @ x[:4] + (x[:3] @ m)[i] + np.dot(m, m.T)[i] + x @ x
    return total, np.outer(x, x), m.T @ m


@case(MATRIX, VECTOR)
def library_calls(m, x):
    solved = np.linalg.solve(m[:, :3] + 9 * np.eye(3), x[:3])
    values, counts = np.unique(m, return_counts=True)
    return (
        solved,
        values,
        counts,
        np.sort(x),
        np.cumsum(m, axis=1),
        x.argmax(),
        np.std(x),
        np.arange(len(x)),
        np.fft.fft(x),
    )


@case(MATRIX)
def library_views_take_writes(m):
    np.swapaxes(m, 0, 1)[0] = 1
    m.reshape(-1)[5] = 20
    np.squeeze(m[None])[2, 2] = 30
    np.split(m, 2, axis=1)[1][0] = 40
    m[:, ::2].ravel()[0] = 50
    np.atleast_2d(m)[1, 3] = 60
    np.fill_diagonal(m[1:], -1)
    m[2].sort()


@case(VECTOR, np.array([0, 2, 2]))
def array_keys(x, places):
    x[places] += 1
    x[x < 0] = 0
    x[[1, 3]] = x[places[:2]]
    return x[x > 3], x[places]


@case(VECTOR)
def outputs(x):
    y = np.empty_like(x)
    np.add(x, 1, out=y)
    np.multiply(y, y, y)
    np.cumsum(y, out=x)
    return y


@case(np.array([1 + 2j, 3 - 1j]), 2j)
def complex_numbers(x, z):
    x.imag = x.real * 2
    return x * z, abs(x), x.conj().sum(), (z * z + 1).real, complex(x[0].real, 2) / z, x[0] ** 2


@case(10, 2.5)
def mathematics(n, x):
    return (
        math.gcd(n, 4),
        math.factorial(n),
        math.isqrt(n),
        math.hypot(n, x),
        divmod(n, x),
        round(x),
        math.pi,
        math.comb(n, 3),
    )


@case([1.0, 2.0], (np.ones(2), 3), "mean", None)
def kinds_of_argument(items, pair, mode, limit):
    if mode == "mean" and limit is None:
        return sum(items) / len(items) + pair[0] * pair[1]
    return 0


@case(VECTOR, 7)
def an_error_leaves_the_earlier_writes(x, n):
    for i in range(n):
        x[i] = i


@case(VECTOR)
def negative_indices_wrap_in_a_loop(x):
    for i in range(len(x)):
        x[i] = x[i - 2] + x[-i]


@case(VECTOR)
def assertion(x):
    assert x[0] < 0, f"got {x[0]:.1f}"


@case(VECTOR, MATRIX)
def shapes_do_not_fit(x, m):
    unused = x + m  # noqa: F841
    x[0] = 1


@case([5, 3, 8, 1, 9, 2])
def merge_sort(items):
    if len(items) < 2:
        return list(items)
    left, right = merge_sort(items[: len(items) // 2]), merge_sort(items[len(items) // 2 :])
    merged = []
    while left and right:
        merged.append(left.pop(0) if left[0] <= right[0] else right.pop(0))
    return merged + left + right


@case([(2, 0.5), (1, 3.0), (2, 0.25), (0, 1.0), (7, 1.0)])
def sorted_lists(items):
    backwards = list(items)
    backwards.reverse()
    return sorted(items), sorted([1, 1.0, True, 0], reverse=True), backwards, [[0] * 2] * len(items)


@case([[], [2, 0], [], [1]], [VECTOR, VECTOR[::2]])
def lists_of_lists_and_of_views(rows, views):
    return [sum(row) for row in rows], [x.sum() for x in views]


@case(VECTOR, slice(1, None, 2), range(2, 9, 3), False)
def slices_and_ranges_as_arguments(x, key, steps, is_strict):
    return x[key], [i * value for i, value in zip(steps, x, strict=is_strict)]


class Mode(enum.IntEnum):
    FAST = 1
    EXACT = 2


@case(Mode.FAST, 2)
def enumerations_are_numbers(mode, n):
    return mode == Mode.FAST, n == Mode.EXACT, n + Mode.EXACT


@functools.wraps(np.mean)
def shifted_mean(x):
    return np.mean(x) + 100


@case(VECTOR)
def wrappers_and_python_results(x):
    return shifted_mean(x), np.allclose(x, x) + np.array_equal(x, x)


@case(VECTOR)
def explicit_orders_and_outputs(x):
    y, twice = np.zeros((2, 3), order="F"), np.empty(2 * len(x))
    y.T.reshape(-1)[1] = 1
    np.concatenate((x, x), out=twice)[0] = 7
    return y, twice, x.reshape(2, 3, order="C")


@pytest.mark.parametrize(("function", "args"), CASES)
def test_a_program_agrees_with_python(function, args):
    assert_agrees(function, *args)


def test_print_shows_what_python_shows(capsys):
    def report(x, n):
        for i in range(n):
            print(f"step {i}: {x[i]:.2f}", x[:2], "%d" % i, sep=" | ")  # noqa: UP031

    report(VECTOR, 2)
    wanted = capsys.readouterr().out
    nd.script(report)(VECTOR, 2)
    assert capsys.readouterr().out == wanted


def test_results_do_not_depend_on_the_threads():
    compiled, before = (
        nd.script(lambda m: ((m * m).sum(), (m * 2).sum(axis=0))),
        nd.get_num_threads(),
    )
    results = []
    try:
        for count in (1, 2, 3):
            nd.set_num_threads(count)
            results.append([x.tobytes() for x in compiled(LARGE)])
    finally:
        nd.set_num_threads(before)
    assert results[0] == results[1] == results[2]


def masked_update(x, y):
    near = x > 2
    x[near] = x[near] ** 2 + y[near] * y.flatten()[0]
    y[y > 3] = 1 / y[y > 3]
    x[x < 1] *= y[x < 1]
    return x[near].sum(), y[near] - x[near]


def masked_mismatch(x, y):
    x[x > 2] = y[x > 2][::-1]
    y[y > 1] = y[y > 1] - y[y > 1].min()
    picked = x[x > 3]
    picked += 1
    y[x > 3] = picked
    x[x > 1] = x[y > 0]


def masked_overlap(x, y):
    x[y > 1] = x[::-1][y > 1] * 2


@pytest.mark.parametrize("function", [masked_update, masked_mismatch, masked_overlap])
@pytest.mark.parametrize("shapes", [(6, 6), ((2, 3), (2, 3)), (6, 5), (6, 1), (0, 0)])
def test_masks(function, shapes):
    x, y = (np.arange(np.prod(shape), dtype=float).reshape(shape) for shape in shapes)
    assert_agrees(function, x, y[::-1].copy())


def gathers(m, places, row):
    total = 0.0
    for i in range(2):
        total += m[row, places] @ m[places - i, -1] + m[i][places[::-1]].sum()
    return total


@pytest.mark.parametrize("places", [[0, 2, 2, -1], [], [3], [-3]])
@pytest.mark.parametrize("row", [1, 3])
def test_vectors_of_indices_in_a_loop(places, row):
    assert_agrees(gathers, np.arange(9.0).reshape(3, 3), np.array(places, "int16"), row)


@pytest.mark.parametrize("count", [3, 1, 0, -1])
@pytest.mark.parametrize("axis", [0, -1])
def test_repeat(count, axis):
    assert_agrees(lambda x, n: np.repeat(x.T, n, axis=axis), np.arange(6).reshape(2, 3), count)
