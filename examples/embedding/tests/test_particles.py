from pathlib import Path

import numpy as np
import pytest
from particles import pairwise_distances, simulate

import nd4py as nd

rng = nd.random.default_rng(0)
X, Y = rng.normal(size=(5, 3)), rng.normal(size=(4, 3))


def energy(points):
    return nd.sum(1 / pairwise_distances(points, points, softening=0.5)) + 8 * nd.sum(points**2)


@nd.jit
def step(points):
    return points - 0.01 * nd.grad(energy)(points)


def test_the_op_passes_the_generic_checks():
    nd.testing.check_op(
        pairwise_distances, X, Y, oracle=lambda x, y: np.linalg.norm(x[:, None] - y, axis=-1)
    )


def test_the_op_has_a_name():
    builder = nd.DynamicCustomOp.builder("particles.pairwise_distances").add_inputs(
        [[0.0]], [[3.0]]
    )
    assert nd.execute(builder.add_floating_point_arguments(4.0).build())[0].tolist() == [[5.0]]


def test_bad_inputs_are_named():
    with pytest.raises(nd.DataTypeError, match="pairwise_distances: x must be float64, got int64"):
        pairwise_distances([[1]], Y)
    with pytest.raises(nd.ShapeError, match="y must have 3 columns, as x has, got 2"):
        pairwise_distances(X, Y[:, :2])


def test_the_loop_matches_python_and_lowers_the_energy():
    starts = rng.normal(size=(6, 8, 2))
    for start, end in zip(starts, simulate(step, starts, 50), strict=True):
        assert energy(end) < energy(start)
        for _ in range(50):
            start = step(start)
        nd.testing.assert_allclose(end, start, rtol=1e-12)


def test_an_error_in_the_loop_reaches_the_caller():
    with pytest.raises(nd.ShapeError, match=r"output 0 must have shape \(2,\), got \(3,\)"):
        simulate(lambda x: x[1:], X, 1)


def test_the_op_also_builds_in_a_notebook(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = pytest.importorskip("IPython").InteractiveShell.instance()
    shell.run_line_magic("load_ext", "Cython")
    source = (Path(__file__).parent.parent / "particles/distances.pyx").read_text()
    shell.run_cell_magic("cython", "", source.replace('"particles.', '"notebook.'))
    assert shell.ev("pairwise_distances([[0.0]], [[2.0]])").tolist() == [[2.0]]
