"""Importing the package: its settings, what it loads, and an unbuilt checkout."""

import ast
import math
import shutil
import sys

import pytest
from support import ROOT, run_python

import nd4py as nd
from nd4py._core.cpu import read_cgroup_quota


def test_neither_numpy_nor_scipy_is_imported():
    process = run_python(
        "import sys, nd4py as nd\n"
        "nd.grad(lambda x: nd.exp(x).sum())(nd.asarray([1, 2], 'float32')).tolist()\n"
        "print([name for name in ('numpy', 'scipy') if name in sys.modules])"
    )
    assert process.stdout == "[]\n", process.stderr


def test_namespaces_load_on_first_use_and_hide_no_named_op():
    process = run_python(
        "import sys, nd4py as nd\n"
        "from nd4py._prims.opdef import OP_REGISTRY\n"
        "import nd4py._nd4j\n"
        "named = lambda: {name for name, op in OP_REGISTRY.items() if not op.internal}\n"
        "before = named()\n"
        "print('nd4py.linalg' in sys.modules, 'linalg' in dir(nd), hasattr(nd, 'missing'))\n"
        "from nd4py import *\n"
        "print(linalg is nd.linalg, named() - before)"
    )
    assert process.stdout == "False True False\nTrue set()\n", process.stderr


def test_the_environment_sets_the_instruction_set_and_the_threads():
    process = run_python(
        "import nd4py; nd4py.show_config()", ND4PY_ISA=" Baseline", ND4PY_NUM_THREADS="3"
    )
    assert "instruction set: baseline" in process.stdout
    assert "threads: 3" in process.stdout


def test_the_thread_count_is_capped(set_threads):
    set_threads(10**30)
    assert nd.get_num_threads() == 256


@pytest.mark.parametrize(
    ("name", "value"),
    [("ND4PY_ISA", "sse9"), *(("ND4PY_NUM_THREADS", text) for text in ("0", "-1", "two", "1.5"))],
)
def test_a_bad_setting_is_named(name, value):
    last = run_python("import nd4py", **{name: value}).stderr.splitlines()[-1]
    assert last.startswith(f"ValueError: {name} must be")
    assert last.endswith(f"got {value!r}")


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("", {}, math.inf),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "400000 100000"}, 2),
        ("1:cpu:/x\n0::/a b\n", {"a b/cpu.max": "50000 100000"}, 0.5),
        ("0::/", {"cpu.max": "100000 0"}, math.inf),
        ("0::/", {"cpu.max": "\xff"}, math.inf),
        (
            "4:cpu,cpuacct:/",
            {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"},
            3,
        ),
        (
            "4:cpu,cpuacct:/",
            {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"},
            math.inf,
        ),
        (
            "4:cpu,cpuacct:/job",
            {"cpu/job/cpu.cfs_quota_us": "200000", "cpu/job/cpu.cfs_period_us": "100000"},
            2,
        ),
    ],
)
def test_cgroup_quota(membership, files, cores, tmp_path):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert read_cgroup_quota(str(tmp_path), str(tmp_path / "membership")) == cores


@pytest.mark.parametrize("missing", ["*", "runtime", "simd", "arrays", "kernels", "plans"])
def test_an_unbuilt_checkout_says_how_to_build(missing, tmp_path):
    shutil.copytree(ROOT / "nd4py", tmp_path / "nd4py")
    for module in tmp_path.glob(f"nd4py/_core/{missing}/*.so"):
        module.unlink()
    last = run_python("import nd4py", cwd=tmp_path).stderr.splitlines()[-1]
    assert last.startswith("ImportError: nd4py's extension modules are not built")
    assert "make build" in last


def list_unlocked_imports(node, in_function=False):
    if isinstance(node, ast.With) and "import_lock" in map(ast.unparse, node.items):
        return
    if in_function and isinstance(node, ast.Import | ast.ImportFrom):
        module = getattr(node, "module", None) or node.names[0].name
        if module.partition(".")[0] not in sys.stdlib_module_names:
            yield module
    for child in ast.iter_child_nodes(node):
        yield from list_unlocked_imports(child, in_function or isinstance(node, ast.FunctionDef))


def test_every_lazy_import_holds_the_lock():
    unlocked = {
        path.name
        for path in (ROOT / "nd4py").rglob("*.py")
        if any(list_unlocked_imports(ast.parse(path.read_text("utf-8"))))
    }
    assert unlocked == {"dask.py"}  # its hooks run during Dask's own import


def test_no_import_waits_for_the_lock():
    code = """
import importlib.util, threading
import nd4py
from nd4py._core.lazy_imports import import_lock
holder = threading.Thread(target=import_lock.acquire)
holder.start()
holder.join()
for name in [*nd4py._DEFERRED, *nd4py.__all__]:
    if importlib.util.find_spec(f"nd4py.{name}"):
        importlib.import_module(f"nd4py.{name}")
importlib.import_module("nd4py._io.ndg.archive")
print("done")
"""
    assert run_python(code).stdout == "done\n"


@pytest.mark.parametrize("turn", range(3))
def test_threads_make_their_first_calls_at_once(turn):
    code = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
import nd4py as nd
sys.setswitchinterval(1e-5)
x = nd.eye(20)
calls = [
    lambda: nd.fft.fft(x), lambda: nd.linalg.qr(x), lambda: nd.digamma(x), lambda: nd.nn.dropout(x),
    lambda: nd.SameDiff(0).random.normal(), lambda: nd.train.Sgd(1), lambda: nd.random.default_rng(0).random(),
    lambda: nd.jit(nd.sum)(x), lambda: nd.vmap(nd.grad(nd.sum))(x), lambda: nd.ops.Range(3), lambda: nd.r_[x],
]
start = threading.Barrier(len(calls))
with ThreadPoolExecutor(len(calls)) as pool:
    print(len(list(pool.map(lambda call: (start.wait(), call()), calls))))
"""
    process = run_python(code)
    assert (process.stdout, process.stderr) == ("11\n", "")
