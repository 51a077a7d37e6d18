"""The C interface, through the extensions in `extensions/`."""

import ctypes
import gc
import hashlib
import pickle
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from fuzzing import SANITIZED
from support import ALL, ROOT, assert_close, assert_same, read_page, run_python

import nd4py as nd
from buildtools.extensions import load_extension
from nd4py._prims.opdef import OP_REGISTRY

SOURCES = Path(__file__).parent / "extensions"
HEADER = Path(nd.get_include(), "nd4py.h").read_text()
# For each version: how many declarations the header had, and their digest. A new version adds a
# line. An old line never changes, since extensions that were built with it must still load.
VERSIONS = {
    1: {
        "types": (15, "b9827f022f99"),
        "statuses": (9, "3791bddedb64"),
        "flags": (1, "0f3c489bef7d"),
        "table": (35, "b9eb1434a16e"),
        "others": (7, "e9ad14534caf"),
    }
}
INT64, FLOAT64 = ALL.index(nd.int64), ALL.index(nd.float64)
M = nd.arange(6.0).reshape(2, 3)


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return load_extension(SOURCES / "probe.pyx", tmp_path_factory.mktemp("probe"), optimise="-O0")


@pytest.fixture(scope="module")
def positives(probe):
    def gradient(grads, outs, x, *, factor, **_):
        return nd.zeros_like(x).at[outs[1]].add(grads[0] * factor)

    settings = {"factor": 1.0, "mode": 0, "shifts": (), "label": "é"}
    yield nd.register_op("positives", probe.positives_kernel(), ["x"], settings, gradient=gradient)
    del OP_REGISTRY["positives"]


def declarations():
    text = " ".join(re.sub(r"/\*.*?\*/", "", HEADER, flags=re.DOTALL).split())
    types, statuses, flags = (
        body.replace(" ", "").split(",") for body in re.findall(r"enum \{(.*?)\}", text)
    )
    before, table = text.split("typedef struct { int version;")
    others = re.findall(r"typedef (?:struct \{.*?\} )?[^;]*;", before)
    entries = ["int version", *table.partition("}")[0].split(";")[:-1]]
    return {
        "types": types,
        "statuses": statuses,
        "flags": flags,
        "table": entries,
        "others": others,
    }


def test_the_layout_is_pinned_to_its_version():
    version, found = int(re.search(r"ND4PY_API_VERSION (\d+)", HEADER)[1]), declarations()
    assert version == max(VERSIONS)
    assert {part: len(items) for part, items in found.items()} == {
        k: v[0] for k, v in VERSIONS[version].items()
    }
    for pins in VERSIONS.values():
        for part, (count, digest) in pins.items():
            assert (
                hashlib.sha256(";".join(found[part][:count]).encode()).hexdigest()[:12] == digest
            ), part
    assert found["types"] == [f"ND4PY_{dtype.value.upper()}" for dtype in ALL]
    cython = (ROOT / "nd4py/__init__.pxd").read_text()
    assert f"Version{version} [" in cython
    entries = {re.search(r"\(\*(\w+)\)", entry)[1] for entry in found["table"][1:]}
    assert set(re.findall(r"nd4py_loaded\(\)->(\w+)", cython)) == entries
    # `cimport nd4py` hides a Python name that it shares. The manual mentions the one that NumPy dictates.
    assert entries & set(dir(nd)) == {"require"}


@pytest.mark.slow
def test_the_examples_in_the_manual(tmp_path):
    page = read_page("c-api.md")
    (tmp_path / "text").mkdir()
    (tmp_path / "text/manual.pyx").write_text(
        "\n".join(re.findall(r"```cython\n(.*?)```", page, re.DOTALL))
    )
    manual, out = (
        load_extension(tmp_path / "text/manual.pyx", tmp_path, optimise="-O0"),
        nd.zeros((2, 3)),
    )
    manual.add_into(M, M, out)
    assert_same(out, 2 * M)
    nd.testing.check_op(lambda x: manual.cube(x, scale=2), M[0], oracle=lambda x: 2 * x**3)


def test_plain_c(tmp_path):
    plain = load_extension(SOURCES / "plain.c", tmp_path)
    entries = len(declarations()["table"])
    assert plain.layout() == (max(VERSIONS), entries - 1, 8 * entries, 8 + 8 * 32)
    assert plain.negated(M[0]).tolist() == [0, -1, -2]
    with pytest.raises(nd.DataTypeError, match="negative: is not defined for bool"):
        plain.negated(M > 0)


@pytest.mark.slow
@pytest.mark.parametrize("language", ["c", "pyx"])
def test_an_extension_that_needs_a_newer_version_names_both(language, tmp_path):
    (tmp_path / "future/nd4py").mkdir(parents=True)
    for name in ("nd4py.h", "__init__.pxd"):
        text = (ROOT / "nd4py" / name).read_text()
        newer = re.sub(r"(define ND4PY_API_VERSION |Version)\d+", r"\g<1>99", text)
        (tmp_path / "future/nd4py" / name).write_text(newer)
    shutil.copy(SOURCES / "plain.c", tmp_path / "future")
    (tmp_path / "future/plain.pyx").write_text("cimport nd4py\n")
    with pytest.raises(
        ImportError,
        match=rf"needs version 99 .* nd4py {nd.__version__} has version {max(VERSIONS)}",
    ):
        load_extension(tmp_path / f"future/plain.{language}", tmp_path, tmp_path / "future", "-O0")


def test_arrays_are_made_and_read(probe):
    for code, dtype in enumerate(ALL):
        x = probe.new_array(code, (2, 3))
        assert (x.dtype, x.shape) == (dtype, (2, 3))
        assert probe.describe(x.T)[:4] == (code, 6, [3, 2], [dtype.width, 3 * dtype.width])
    x = M + 1
    assert probe.double_in_place(x) == probe.describe(x)[4]
    assert (x[0, 0], probe.first_of_view(x[1])) == (2, 4)


def test_views_do_all_that_cythons_do(probe):
    out, cube = nd.zeros((2, 3)), nd.asarray([[[0, 1j]]], nd.complex64)
    assert probe.use_views(M, out, nd.asarray([True]), cube) == (
        M.tolist(),
        2,
        True,
        False,
        6,
        1,
        1j,
    )
    assert out.tolist() == [[3, 4, 5]] * 2


def test_foreign_memory_goes_back_after_its_last_view(probe):
    before = probe.released
    x = probe.wrapped((2, 3), (8, 32))
    assert x.tolist() == [[0, 4, 8], [1, 5, 9]]
    view = np.asarray(x[1])
    del x
    assert (probe.released, view.sum()) == (before, 15)
    del view
    assert probe.released == before + 1
    assert not probe.wrapped((12,), writable=False).flags.writeable


@pytest.mark.parametrize(
    ("name", "settings", "inputs"),
    [
        ("add", None, [M, M]),
        ("multiply", {}, [M.T, nd.asarray([1, 2], nd.int8)]),
        ("less", None, [M, M[::-1]]),
        ("sum", {"axis": 0, "keepdims": True}, [M]),
        ("matmul", None, [M, M.T]),
        ("transpose", None, [M]),
        ("astype", {"dtype": nd.int8}, [M]),
        ("concat", {"axis": 1}, [M, M, M]),
        ("stack", {"axis": 1}, [M, M]),
        ("dynamic_partition", {"num_partitions": 6}, [M, nd.asarray([5, 0])]),
        ("unique", {"return_counts": True}, [M // 2]),
        ("nn.softmax", {"axis": 0}, [M]),
        ("loss.huber", {"delta": 0.5}, [M, M * 2]),
        ("clip", None, [M, M[::-1]]),
        ("sort", {"descending": True}, [M]),
        ("linalg.solve", None, [M[:, 1:], M[:, 0]]),
        ("fft.rfft", None, [M]),
    ],
)
def test_ops_by_name(probe, name, settings, inputs):
    function = eval(f"nd.{name}")
    want = function(*([inputs] if name in ("concat", "stack") else inputs), **settings or {})
    want = want if isinstance(want, tuple) else (want,)
    op = probe.Op(name, settings)
    assert op.infer(inputs, len(want)) == [(ALL.index(x.dtype), x.shape) for x in want]
    strided = [nd.ones((*x.shape, 2), x.dtype)[..., 0] for x in want]
    for outputs in ([None] * len(want), list(map(nd.ones_like, want)), strided):
        for got, one in zip(op.run(inputs, outputs), want, strict=True):
            assert_close(got, one)


@pytest.mark.parametrize("size", [4, 5000])
def test_outputs_may_overlap_inputs(probe, size):
    x = nd.arange(size + 1.0)
    probe.Op("add").run([x[:-1], x[:-1]], [x[1:]])
    assert_same(x[1:], 2.0 * np.arange(size))
    a, b = nd.zeros(size), nd.ones(size)
    probe.Op(lambda a, b: (b, a)).run([a, b], [a, b])
    assert (a.sum(), b.sum()) == (size, 0)


def test_a_compiled_function_serves_any_shapes_and_threads(probe):
    op = probe.Op(nd.jit(lambda x, y: {"total": x[x > y].sum(), "kept": x[x > y]}))

    def work(size):
        x = nd.arange(size * 1.0)
        total, kept = op.run([x, nd.asarray(1)], [None, None], repeats=20)
        assert (total, kept.tolist()) == (sum(range(2, size)), list(range(2, size)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [*range(80)] * 2))
    assert op.infer([M, nd.asarray(1)], 2) == [(FLOAT64, ()), (FLOAT64, (4,))]


def test_a_script_runs_and_fails_without_the_gil(probe):
    @nd.script
    def follow(links, place):
        while links[place] != place:
            links[place], place = place, links[place]
        return place, links

    op, links = probe.Op(follow), nd.array([2, 1, 1, 7])
    with ThreadPoolExecutor(4) as pool:
        for end, after in pool.map(
            lambda _: op.run([links, nd.asarray(0)], [None, None], repeats=20), range(8)
        ):
            assert (end, after.tolist(), links[0]) == (1, [0, 1, 2, 7], 2)
    with pytest.raises(IndexError, match=r"^follow: index 7 is out of range for axis 0 of size 4$"):
        op.run([links, nd.asarray(3)], [None, None])


def test_a_compiled_graph_sees_its_variables_change(probe):
    sd = nd.SameDiff()
    w, x = sd.var("w", [1.0, 1.0, 1.0]), sd.placeholder("x", nd.float64, (None, 3))
    sd.placeholder("unused", nd.int64, ())
    (x @ w).rename("y")
    op, inputs = probe.Op(sd, ["unused", "x"], ["y", "w"]), [nd.asarray(0), M]
    assert op.run(inputs, [None, None])[0].tolist() == [3, 12]
    w.set_array([1, 0, 0])
    assert [part.tolist() for part in op.run(inputs, [None, None])] == [[0, 3], [1, 0, 0]]
    with pytest.raises(nd.ShapeError, match=r"'x' must have shape \(None, 3\), got \(3, 2\)"):
        op.run([inputs[0], M.T], [None, None])
    with pytest.raises(nd.DataTypeError, match="'unused' must be int64, got float64"):
        op.run([M, M], [None, None])
    with pytest.raises(nd.GraphError, match=r"inputs must have the placeholders \['x'\]"):
        probe.Op(sd, [], ["y"])


@pytest.mark.parametrize(
    ("source", "inputs", "outputs", "status", "error", "message"),
    [
        (
            "add",
            [M, M.T],
            [None],
            1,
            nd.ShapeError,
            "add: the shapes must broadcast together, got (2, 3) and (3, 2)",
        ),
        ("add", [M, M], [M > 0], 2, nd.DataTypeError, "add: output 0 must be float64, got bool"),
        (
            "add",
            [M, M],
            [M[0] + 0],
            1,
            nd.ShapeError,
            "add: output 0 must have shape (2, 3), got (3,)",
        ),
        ("add", [M], [None], 3, ValueError, "add: the number of inputs must be 2, got 1"),
        (
            "add",
            [M, None],
            [None],
            3,
            ValueError,
            "add: input 1 must be a tensor with values, got none",
        ),
        ("add", [M, M], [None, None], 3, ValueError, "add: the number of outputs must be 1, got 2"),
        (
            "take",
            [M, nd.asarray([6])],
            [None],
            4,
            IndexError,
            "take: indices must be in [-6, 6), got 6",
        ),
        (
            nd.take,
            [M, nd.asarray([6])],
            [None],
            4,
            IndexError,
            "take: indices must be in [-6, 6), got 6",
        ),
        (
            nd.subtract,
            [M > 0] * 2,
            [None],
            2,
            nd.DataTypeError,
            "subtract: is not defined for bool; cast with astype first",
        ),
        (lambda x: 1 / 0, [M], [None], 8, ZeroDivisionError, "ZeroDivisionError: division by zero"),
    ],
)
def test_a_failure_is_a_status_and_a_message(
    probe, source, inputs, outputs, status, error, message
):
    op = probe.Op(source)
    assert op.run(inputs, outputs, raises=False) == (status, message)
    with pytest.raises(error, match=re.escape(message.partition(": ")[2])):
        op.run(inputs, outputs)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda p: p.new_array(15, ()),
            nd.DataTypeError,
            "new_array: dtype must be a code from 0 to 14, got 15",
        ),
        (lambda p: p.new_array(0, [1] * 33), nd.ShapeError, "rank must be from 0 to 32, got 33"),
        (
            lambda p: p.new_array(0, [-2]),
            nd.ShapeError,
            "axis 0 must have a size of at least 0, got -2",
        ),
        (lambda p: p.new_array(0, [2**62]), MemoryError, "new_array: cannot allocate"),
        (lambda p: p.wrapped((2,), offset=1), ValueError, "wrap: data must be aligned to 8 bytes"),
        (
            lambda p: p.wrapped((2,), (4,)),
            ValueError,
            "wrap: strides must be multiples of 8 bytes, got 4",
        ),
        (lambda p: p.describe(None), TypeError, "reading: needs an NDArray, got NoneType"),
        (
            lambda p: p.first_of_view(M),
            nd.ShapeError,
            r"must have 1 dimensions, got shape \(2, 3\)",
        ),
        (lambda p: p.first_of_view(M[:, 0]), ValueError, "must be contiguous"),
        (
            lambda p: p.Op("abs").run([M], [nd.broadcast_to(M, (2, 3))]),
            ValueError,
            "must be writable",
        ),
        (
            lambda p: p.Op("scatter"),
            nd.UnsupportedOpError,
            "find_op: name must be .* got 'scatter'",
        ),
        (lambda p: p.Op("sum", {"axes": 0}), TypeError, "find_op: sum has the parameters"),
        (lambda p: p.Op("sum", {"axis": "0"}), TypeError, "sum: axis must be an integer"),
        (lambda p: p.Op(3), TypeError, "compile_function: needs a function, got int"),
        (lambda p: p.share_out(nd.zeros(1, nd.int64), 0), ValueError, "work of at least 1"),
        (
            lambda p: nd.register_op("add", p.positives_kernel(), ["x"], replace=True),
            ValueError,
            "registered already",
        ),
        (
            lambda p: nd.register_op("two", p.positives_kernel(), ["x", "y"]),
            ValueError,
            "must have 1 names",
        ),
    ],
)
def test_bad_arguments_are_named(probe, call, error, message):
    with pytest.raises(error, match=message):
        call(probe)


def test_tasks_cover_their_range_and_may_raise(probe, threads):
    counts = nd.zeros(1000, nd.int64)
    assert probe.share_out(counts, 10**6) == nd.get_num_threads()
    assert (counts == 1).all()
    for place in [0, 999] * 20:
        with pytest.raises(KeyError, match=str(place)):
            probe.share_out(counts.at[place].set(-1), 10**6)


def test_tasks_run_after_a_subinterpreter_has_existed(probe):
    module = "_xxsubinterpreters" if sys.version_info < (3, 13) else "_interpreters"
    process = run_python(
        f"import {module} as m, probe, nd4py as nd; m.destroy(m.create()); x = nd.zeros(1, int)\n"
        "probe.share_out_without_gil(x); probe.share_out(x, 1); print(x)",
        PYTHONPATH=str(Path(probe.__file__).parent),
    )
    assert process.stdout == "[2]\n", process.stderr


def test_a_registered_op_comes_before_a_function_of_its_name(probe):
    nd.register_op("cov", probe.positives_kernel(), ["x"], {"factor": 1.0, "mode": 0, "shifts": ()})
    assert probe.Op("cov").run([M[0]], [None, None])[1].tolist() == [1, 2]


def test_an_outside_op_pickles_as_the_module_that_holds_it(probe, positives, tmp_path, monkeypatch):
    def loaded_elsewhere():
        return run_python(
            f"import pickle, sys; sys.path += {[str(tmp_path), str(Path(probe.__file__).parent)]}\n"
            f"print(pickle.loads({pickle.dumps(positives)})([-1.0, 2.0])[0].tolist())"
        )

    assert "import the module that registers it" in loaded_elsewhere().stderr
    (tmp_path / "holder.py").write_text(
        "import nd4py, probe\n"
        "settings = {'factor': 1.0, 'mode': 0, 'shifts': (), 'label': '\\xe9'}\n"
        "op = nd4py.register_op('positives', probe.positives_kernel(), ['x'], settings)"
    )
    monkeypatch.setitem(sys.modules, "holder", SimpleNamespace(op=positives))
    assert loaded_elsewhere().stdout == "[2.0]\n"


def test_an_outside_op_is_like_ours(probe, positives):
    x = nd.asarray([1.5, -2.0, 0.5, -1.0])
    nd.testing.check_op(
        lambda x: positives(x, factor=3), x, oracle=lambda x: (3 * x[x > 0], np.flatnonzero(x > 0))
    )
    assert positives(x, shifts=(1, 10))[0].tolist() == [11.5, 10.5]
    assert nd.execute(nd.DynamicCustomOp.builder("positives").add_inputs(x).build())[
        1
    ].tolist() == [0, 2]
    assert probe.Op("positives", {"factor": 2}).run([x], [None, None])[0].tolist() == [3, 1]
    with pytest.raises(ValueError, match="'positives' is registered already; pass replace=True"):
        nd.register_op("positives", probe.positives_kernel(), ["x"])


@pytest.mark.parametrize(
    ("mode", "error", "message"),
    [
        (1, ZeroDivisionError, "in the rule"),
        (2, nd.ShapeError, r"positives: the shape rule must give all sizes, got \(None,\)"),
        (4, ValueError, "positives: the shape rule must set all 2 outputs, got none for 1"),
        (5, IndexError, r"set_output: output must be in \[0, 2\), got 2"),
        (6, ZeroDivisionError, "é"),
        (7, ValueError, "positives: has no setting of a float called 'mode'"),
        (8, nd.DataTypeError, "must be float64, got int64"),
    ],
)
def test_a_fault_in_an_outside_op_reaches_the_caller(probe, positives, mode, error, message):
    def function(x):
        return positives(x, mode=mode)

    for x in (nd.ones(3), nd.ones(10**5)):
        for call in (
            function,
            nd.jit(function),
            lambda x: probe.Op(function).run([x], [None, None]),
        ):
            with pytest.raises(error, match=message):
                call(x)
        assert len(positives(x)[0]) == len(x)


def test_a_rule_that_contradicts_itself_is_caught(positives):
    with pytest.raises(
        nd.ShapeError, match=r"gave float64 of shape \(\) while the graph was built"
    ):
        nd.jit(lambda x: positives(x, mode=3))(nd.ones(3))


def resident_bytes():
    gc.collect()
    if SANITIZED:  # which holds freed memory back, but counts what is in use
        count = ctypes.CDLL(None)["__sanitizer_get_current_allocated_bytes"]
        count.restype = ctypes.c_size_t
        return count()
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


on_linux = pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="reads Linux's counter")


@on_linux
def test_scratch_from_tasks_is_all_freed(positives, threads):
    positives(M[0], mode=9)
    before = resident_bytes()
    for _ in range(200):
        positives(M[0], mode=9)
    assert resident_bytes() - before < 20 * 10**6  # of 250 MB taken


@on_linux
@pytest.mark.parametrize(
    "entry",
    [
        "arrays",
        "wrap",
        "handles",
        "functions",
        "graphs",
        "kernels",
        "primitive",
        "plan",
        "failure",
        "exception",
        "outside",
        "tasks",
    ],
)
def test_a_million_calls_leave_memory_flat(probe, positives, entry):
    x, counts, sd = nd.ones(4), nd.zeros(1, nd.int64), nd.SameDiff()
    sd.placeholder("x", nd.float64, (4,))

    def in_python(call):
        def repeated(count):
            for _ in range(count):
                call()

        return repeated

    def in_c(op, inputs, outputs=1, **options):
        def repeated(count):
            op.run(inputs, [None] * outputs, count, **options)
            if not options:
                op.infer(inputs, outputs, count)

        return repeated

    repeated = {
        "arrays": in_python(lambda: probe.describe(probe.new_array(FLOAT64, (9,)))),
        "wrap": in_python(lambda: probe.first_of_view(probe.wrapped((12,)))),
        "handles": in_python(lambda: probe.Op("add")),
        "functions": in_python(lambda: probe.Op(abs)),
        "graphs": in_python(lambda: probe.Op(sd, ["x"], ["x"])),
        "kernels": in_python(probe.positives_kernel),
        "primitive": in_c(probe.Op("sum"), [x]),
        "plan": in_c(probe.Op(lambda x: x[x > 0] * 2), [x]),
        "failure": in_c(probe.Op(nd.take), [x, nd.asarray(9)], raises=False),
        "exception": in_c(probe.Op("positives", {"mode": 6}), [x], 2, raises=False),
        "outside": in_c(probe.Op("positives"), [x], 2),
        "tasks": in_python(lambda: probe.share_out(counts, 1)),
    }[entry]
    repeated(10**4)
    before = resident_bytes()
    repeated(10**6)
    assert resident_bytes() - before < 2 * 10**6  # the least that malloc hands out would leak 16 MB
