"""The stubs agree with the runtime, and tell arrays from variables."""

import re

import pytest
from support import ROOT, run_python

from buildtools.namespaces import NAMESPACES

PROGRAM = """
from typing import Any, assert_type

import numpy as np

import pytest
import nd4py as nd

x = nd.asarray([[1.0, 2.0]], dtype=nd.float32)
v = nd.SameDiff().placeholder("v", nd.float32, (None, 2))
assert_type(nd.exp(x) + 1, nd.NDArray)
assert_type(nd.add(np.zeros(2), [1, 2], out=x), nd.NDArray)
assert_type(nd.concat([x, x]).sum(axis=0), nd.NDArray)
assert_type(nd.zeros((2, 3), dtype=np.float32).mT[0], nd.NDArray)
assert_type(nd.linalg.inv(x), nd.NDArray)
assert_type(nd.nonzero(x), tuple[nd.NDArray, ...])
assert_type(nd.add(x, v), nd.SDVariable)
assert_type(nd.concat([x, v]), nd.SDVariable)
assert_type(nd.loss.huber(x, nd.nn.relu(v)).rename("loss"), nd.SDVariable)
rng = nd.random.default_rng(0)
assert_type(rng.normal(size=3), nd.NDArray)
assert_type(rng.choice(3), nd.NDArray)
assert_type(nd.linalg.eigh(x), nd.linalg.EighResult)
assert_type(nd.linalg.eigh(x).eigenvalues, Any)
assert_type(nd.finfo(x).eps, float)
x.real = 1
nd.sum(x, axes=0)  # type: ignore[call-overload]
nd.pad(x, 1, mode="mirror")  # type: ignore[call-overload]
"""


def run_module(name, *arguments, tmp_path):
    code = f"import runpy, sys; sys.argv[1:] = {arguments!r}; runpy.run_module({name!r}, run_name='__main__')"
    process = run_python(code, MYPY_CACHE_DIR=str(tmp_path))
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.slow
def test_the_stubs_match_the_runtime(tmp_path):
    options = (
        "--mypy-config-file",
        "pyproject.toml",
        "--allowlist",
        str(ROOT / "tests/api/stub_allowlist.txt"),
    )
    run_module("mypy.stubtest", "nd4py", "--concise", *options, tmp_path=tmp_path)


@pytest.mark.slow
def test_a_typed_program_checks(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    run_module("mypy", str(tmp_path / "program.py"), tmp_path=tmp_path)


def test_no_public_class_shows_the_private_base_of_arrays():
    shown = []
    for namespace in NAMESPACES:
        for kind in (
            x for x in (getattr(namespace, n) for n in namespace.__all__) if isinstance(x, type)
        ):
            types = dict(getattr(kind, "__annotations__", {}))
            for name in dir(kind):
                member = getattr(kind, name, None)
                # The stub of the base class types the functions that serve as its methods.
                if not any(
                    name in vars(base)
                    for base in kind.__mro__
                    if base.__name__ in ("Operand", "NDArray")
                ):
                    notes = getattr(getattr(member, "fget", member), "__annotations__", {})
                    types.setdefault(name, notes.get("return"))
            shown += [
                f"{kind.__name__}.{name}"
                for name, text in types.items()
                if not name.startswith("_") and re.search(r"\b(Array|Operand)\b", str(text))
            ]
    assert shown == []
