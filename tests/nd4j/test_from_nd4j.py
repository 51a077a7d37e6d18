"""Each of ND4J's names has a row in from-nd4j.md, and each row's expression does what the name says."""

import pickle
import re

import numpy as np
import pytest
from nd4j_names import NAMES
from oracles.nd4j import EXPECTED, SAMPLES
from scipy import stats
from support import read_page

import nd4py as nd

PAGE = read_page("from-nd4j.md")
ROWS = [
    (section.partition("\n")[0], *row)
    for section in PAGE.split("\n## ")[1:]
    for row in re.findall(r"^\| `(\w+)` \| `(.+?)` \|", section, re.MULTILINE)
]
ON_GRAPHS = {"SDVariable", "SameDiff", "Training", "Listeners"}
GRAPH_DEF = b"""node { name: "x" op: "Placeholder"
    attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape {} } } }"""
NOISY = {"dropout", "random_crop"}


def each(chosen):
    rows = [row for row in ROWS if chosen(*row[:2])]
    return pytest.mark.parametrize(
        ("section", "name", "code"), rows, ids=[f"{s}-{n}" for s, n, _ in rows]
    )


def leaves(value):
    return [x for part in value for x in leaves(part)] if isinstance(value, tuple) else [value]


def results(code, mode):
    """Return the arrays that an expression gives: at once, or from a graph that may not know its batch."""
    used = {name: x for name, x in SAMPLES.items() if re.search(rf"\b{name}\b", code)}
    sd = nd.SameDiff(seed=0)
    if mode == "eager":
        scope = {name: nd.asarray(x) for name, x in used.items()} | {"rng": sd.rng}
    else:
        scope = {"rng": sd.random}
        for name, x in used.items():
            is_batch = (
                mode == "any batch" and x.ndim > 1 and name not in ("a", "w3", "w4", "filters")
            )
            scope[name] = sd.placeholder(
                name, x.dtype, (None, *x.shape[1:]) if is_batch else x.shape
            )
    found = eval(code, scope | {"nd": nd})
    found = leaves(tuple(found) if isinstance(found, list) else found)
    return [
        np.asarray(sd.output(used, x, training=True)[x.name] if isinstance(x, nd.SDVariable) else x)
        for x in found
    ]


def test_each_name_has_one_row():
    wanted = [(section, name) for section, names in NAMES.items() for name in names.split()]
    assert sorted(row[:2] for row in ROWS) == sorted(wanted)
    assert {(section, name) for section in EXPECTED for name in EXPECTED[section]} <= set(wanted)


@each(lambda section, name: section not in {*ON_GRAPHS, "random"} and name not in NOISY)
def test_values(section, name, code):
    oracle = EXPECTED.get(section, {}).get(name)
    wanted = oracle() if oracle else eval(code, SAMPLES | {"nd": np})
    wanted = leaves(tuple(wanted) if isinstance(wanted, list) and not oracle else wanted)
    # The number of results of `unstack` is a size.
    for mode in ("eager", "graph", "any batch")[: 2 if name == "unstack" else 3]:
        for got, want in zip(results(code, mode), wanted, strict=True):
            assert got.shape == np.shape(want)
            np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("mode", ["eager", "graph"])
@each(lambda section, name: section == "random" or name in NOISY)
def test_draws(section, name, code, mode):
    (got,) = results(code, mode)
    if name == "dropout":
        assert ((got == 0) | np.isclose(got, SAMPLES["x"] / 0.8)).all()
    elif name == "random_crop":
        crops = [SAMPLES["pixels"][:, i : i + 2, j : j + 2] for i, j in np.ndindex(3, 3)]
        assert any(np.array_equal(got, crop) for crop in crops)
    else:
        points = np.unique(got).astype(float)
        shares = (got[:, None] <= points).mean(0)
        distance = abs(shares - EXPECTED[section][name]().cdf(points)).max()
        assert distance < stats.kstwo(got.size).ppf(0.999)


@each(lambda section, _: section in ON_GRAPHS)
def test_graphs_and_training(section, name, code, tmp_path):
    sd, adam, file = nd.SameDiff(seed=0), nd.train.Adam(0.0), tmp_path / "model.ndg"
    x, y = (sd.placeholder(name, nd.float64, (None, 2)) for name in "xy")
    w, c = sd.var("w", nd.eye(2)), sd.constant("c", 2.0)
    out = (x @ w * c).rename("out")
    loss = nd.loss.softmax_cross_entropy(y, out).rename("loss").mark_as_loss()
    data = {"x": np.eye(2), "y": np.eye(2)}
    history = sd.fit(data, updater=adam)
    sd.save(file)
    scope = {"nd": nd, "pickle": pickle, "sd": sd, "adam": adam, "file": file, "history": history}
    scope |= {"x": x, "w": w, "c": c, "out": out, "loss": loss, "data": data}
    scope["graph_def"] = GRAPH_DEF
    found = eval(code, scope)
    if oracle := EXPECTED.get(section, {}).get(name):
        assert (found.tolist() if isinstance(found, nd.NDArray) else found) == oracle()
