"""Graphs keep one copy of a captured array, and let go of it without the garbage collector."""

import gc

import numpy as np
import pytest

import nd4py as nd
from nd4py._ir.constants import _copies


@pytest.fixture
def copies():
    gc.collect()
    gc.disable()
    before = len(_copies)
    yield lambda: len(_copies) - before
    gc.enable()


def test_uses_and_plans_share_one_copy(copies):
    w = nd.eye(40)
    recur = nd.jit(lambda h: h @ w @ w @ w)
    assert [recur(nd.ones((rows, 40))).sum().item() for rows in (1, 2)] == [40, 80]
    assert copies() == 1
    del recur
    assert copies() == 0


@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit])
def test_a_write_between_uses_is_seen(wrap):
    w = nd.ones((40, 40)).T

    def twice(x):
        first = nd.sum(x * w)
        w[3, 5] += 1
        return first + nd.sum(x * w)

    assert wrap(nd.grad(twice))(1.0).item() == 3201


@pytest.mark.parametrize("transform", [nd.grad, nd.jit])
def test_a_failed_trace_keeps_nothing(copies, transform):
    w = nd.asarray(np.ones(1000)) if transform is nd.grad else nd.ones(1000)

    def fail(x):
        assert (x * w).ndim == copies() == 1
        raise KeyError

    with pytest.raises(KeyError):
        transform(fail)(1.0)
    assert copies() == 0


def test_constants_that_differ_only_in_sign_stay_apart():
    values = (0.0, -0.0, float("nan"), -float("nan"))
    results = nd.jit(lambda x: [nd.where(x, value, 1.0) for value in values])(nd.asarray([True]))
    assert [bool(np.signbit(np.asarray(x))[0]) for x in results] == [False, True, False, True]
