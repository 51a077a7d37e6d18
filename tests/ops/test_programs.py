"""Analysis scripts, written for NumPy, print and save the same with only the import changed."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, run_python

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))


def run(source, folder):
    """Return what a program prints, and the files that it saves by name."""
    folder.mkdir()
    process = run_python(source, cwd=folder, PYTHONPATH=str(ROOT))
    assert (process.returncode, process.stderr) == (0, ""), process.stderr
    return process.stdout, {path.name: path for path in folder.iterdir()}


def load_arrays(path):
    if path.suffix == ".npy":
        return {"": np.load(path)}
    with np.load(path) as arrays:
        return dict(arrays)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_a_program_does_what_it_does_with_numpy(program, tmp_path):
    source = program.read_text("utf-8")
    ported = re.sub(r"^(import|from) numpy\b", r"\1 nd4py", source, flags=re.MULTILINE)
    wanted_text, wanted_files = run(source, tmp_path / "numpy")
    text, files = run(ported, tmp_path / "ported")
    assert text == wanted_text
    assert files.keys() == wanted_files.keys()
    for name, path in files.items():
        if path.suffix not in (".npy", ".npz"):
            assert path.read_bytes() == wanted_files[name].read_bytes(), name
            continue
        arrays, wanted = load_arrays(path), load_arrays(wanted_files[name])
        assert arrays.keys() == wanted.keys()
        for key, x in wanted.items():
            # Rounding differs, and adds up over a program's steps.
            np.testing.assert_allclose(arrays[key], x, 1e-9, 1e-12, err_msg=key, strict=True)
