"""Build and load one extension against the checkout, for the tests and the benchmarks."""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).parent.parent
SETUP = """
import sys
from Cython.Build import cythonize
from setuptools import Extension, setup
name, source, package, optimise = sys.argv[1:]
extension = Extension(name, [source], include_dirs=[package + "/nd4py"], extra_compile_args=[optimise, "-g0"])
modules = cythonize([extension], include_path=[package], compiler_directives={"freethreading_compatible": True})
setup(ext_modules=modules, script_args=["build_ext", "--inplace"])
"""


def load_extension(
    source: Path, folder: Path, package: Path = ROOT, optimise: str = "-O2"
) -> ModuleType:
    """Compile a .pyx or a .c file in `folder`, with the declarations below `package`, and import it."""
    shutil.copy(source, folder)
    command = [sys.executable, "-c", SETUP, source.stem, source.name, str(package), optimise]
    done = subprocess.run(
        command, cwd=folder, env=os.environ, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(f"{source.name} does not build:\n{done.stdout}{done.stderr}")
    (library,) = folder.glob(f"{source.stem}.*.so")
    spec = importlib.util.spec_from_file_location(source.stem, library)
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
