"""What `import nd4py` leaves for later works in a new process, whatever is used first."""

import pickle

import pytest
from support import run_python

import nd4py as nd


def check_fresh(code):
    process = run_python(f"import pickle, sys, nd4py as nd\n{code}")
    assert (process.returncode, process.stderr) == (0, "")


def test_the_import_loads_no_deferred_module_and_lists_every_name():
    check_fresh("""
assert not {f"nd4py.{path}" for path in nd._DEFERRED} & sys.modules.keys()
listed = dir(nd)
assert {*nd.__all__} <= {*listed} and len({*nd.__all__}) == len(nd.__all__)
from nd4py import *
assert jit is nd.jit and jit.__module__ == "nd4py"
""")


def test_deferred_modules_add_no_method_and_no_keyword():
    check_fresh("""
from nd4py._prims.opdef import OP_REGISTRY
ops = list(OP_REGISTRY.values())
describe = lambda: (dir(nd.NDArray), dir(nd.SDVariable), [x.extra_keywords for x in ops])
before = describe()
for name in nd.__all__:
    getattr(nd, name)
assert describe() == before
""")


def test_a_class_has_its_public_name_before_that_is_used():
    check_fresh("""
import importlib
for path, names in nd._DEFERRED.items():
    for name in names.split():
        value = getattr(importlib.import_module(f"nd4py.{path}"), name)
        if isinstance(value, type) and not hasattr(value, "_kinds"):  # those have no instances
            assert value.__module__ == "nd4py", name
""")


@pytest.mark.parametrize(
    "code",
    [
        "assert nd.jit(lambda x: nd.gradient(x) * nd.hanning(3) * nd.True_)(nd.arange(3.0))[1] == 1",
        "assert nd.grad(lambda x: nd.cond(x > 0, lambda: x * x, lambda: x))(3.0) == 6",
        "assert nd.vmap(lambda x: nd.loss.l2(x))(nd.ones((1, 2))).tolist() == [1]",
        "import numpy; assert type(numpy.gcd(nd.asarray([4]), 6)) is nd.NDArray",
        "op = nd.DynamicCustomOp.builder('range').add_integer_arguments(0, 3, 1).build()\n"
        "assert type(op).__name__ == 'Range'",
        "assert nd.DynamicCustomOp('huber_loss').op_name() == 'huber_loss'",
        "from nd4py._capi import _find_op; _find_op('huber_loss', None), _find_op('huber_loss_grad', {'delta': 2.0})\n"
        "_find_op('gradient', None)",
        "nd.register_op\nimport copyreg; assert type(nd.add) in copyreg.dispatch_table",
    ],
)
def test_a_first_use(code):
    check_fresh(code)


@pytest.mark.parametrize(
    ("compute", "wanted"),
    [(nd.loss.l2, 3), (lambda x: nd.lib.stride_tricks.sliding_window_view(x, 2).sum(), 5)],
    ids=["loss", "lib"],
)
def test_a_stored_graph_finds_its_ops(compute, wanted, tmp_path):
    sd = nd.SameDiff()
    compute(sd.placeholder("x", nd.float64, (3,))).rename("y")
    sd.save(path := str(tmp_path / "graph.ndg"))
    for load in (f"nd.SameDiff.load({path!r})", f"pickle.loads({pickle.dumps(sd)!r})"):
        check_fresh(f"assert {load}.output({{'x': [1.0, 1.0, 2.0]}}, ['y'])['y'] == {wanted}")


@pytest.mark.parametrize("value", [nd.jit, nd.poly1d([1, 2]), nd.ops.Range(3), nd.loss.huber])
def test_a_pickle_loads_first(value):
    check_fresh(f"pickle.loads({pickle.dumps(value)!r})")
