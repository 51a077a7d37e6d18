"""Builds the Cython extensions. The package's metadata, but for its dependencies, is in pyproject.toml."""

from __future__ import annotations

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

sys.path.insert(0, str(Path(__file__).parent))
from buildtools.loopgen import generate_loops
from buildtools.views import generate_views

CORE = Path("nd4py/_core")
GENERATED = Path("build/generated")
JOBS = min(os.cpu_count() or 1, 8)

DEPENDENCIES = ["numpy>=2", "scipy>=1.15", "tqdm", "llvmlite>=0.45", "platformdirs"]
# safetensors has no wheel for free-threaded Python, which no marker in pyproject.toml can tell.
if not sysconfig.get_config_var("Py_GIL_DISABLED"):
    DEPENDENCIES.append("safetensors>=0.8")

# Never -ffast-math. Without -fno-trapping-math, GCC will not vectorise a loop that selects.
FLAGS = [
    *("-O3", "-g0", "-fwrapv", "-fno-strict-aliasing", "-fvisibility=hidden", "-pthread"),
    *("-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"),
    *(
        "-Wno-unused-function",
        "-Wno-tautological-compare",
    ),  # fused types make `x != x` for integers
]
# For code that calls Python much and has few loops.
GLUE_FLAGS = ["-O2", *(["-fno-plt"] if sys.platform == "linux" else [])]
LINK_FLAGS = ["-pthread"]
INSTRUCTION_SETS: dict[str, list[str]] = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64"):
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma", "-mf16c"]
    INSTRUCTION_SETS["avx512"] = [
        "-mfma",
        "-mf16c",
        *(f"-mavx512{part}" for part in ("f", "bw", "dq", "vl")),
    ]
if os.environ.get("ND4PY_SANITIZE") == "thread":  # see `make sanitize-threads`
    LINK_FLAGS.append("-fsanitize=thread")
    FLAGS += [*LINK_FLAGS, "-O1", "-g1"]
    GLUE_FLAGS.append("-O1")
    # These touch only elements, on which threads may race.
    for loop_flags in INSTRUCTION_SETS.values():
        loop_flags += ["-O0", "-fno-sanitize=all"]
elif os.environ.get("ND4PY_SANITIZE"):  # see `make sanitize`
    LINK_FLAGS.append("-fsanitize=address,undefined")
    FLAGS += [*LINK_FLAGS, "-O1", "-g1", "-fno-sanitize-recover=all", "-DND_CACHES_BUFFERS=0"]
    FLAGS.append("-DND_EMULATES_DOTS")  # so that any CPU tests the code around VNNI, SDOT and BF16
    if "avx2" in INSTRUCTION_SETS:  # all share one source, and each takes minutes to instrument
        for other in ("baseline", "avx512"):
            INSTRUCTION_SETS[other] += ["-O0", "-fno-sanitize=all"]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
    "annotation_typing": False,
    "freethreading_compatible": True,
}


def write_generated_sources() -> None:
    """Write the generated Cython files. Those that have not changed keep their time stamps."""
    GENERATED.mkdir(parents=True, exist_ok=True)
    sources = {GENERATED / name: text for name, text in generate_loops(CORE)}
    sources[CORE.parent / "views.pxd"] = generate_views()  # installed, for users' extensions
    for path, text in sources.items():
        if not path.exists() or path.read_text() != text:
            path.write_text(text)


def extension(module: str, flags: list[str]) -> Extension:
    """Describe the module at a path below nd4py/_core."""
    source = CORE / f"{module}.pyx"
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        include_dirs=[str(CORE)],
        depends=[str(path) for path in (*CORE.glob("*.h"), *source.parent.glob("*.h"))],
        extra_compile_args=FLAGS + flags,
        extra_link_args=LINK_FLAGS,
        libraries=["m"],
    )


if __name__ == "__main__":  # Cython's worker processes may import this file
    write_generated_sources()
    extensions = [extension(f"simd/{name}", flags) for name, flags in INSTRUCTION_SETS.items()]
    extensions += [extension(f"{name}/lib", []) for name in ("kernels", "runtime")]
    extensions += [
        extension(f"{name}/lib", GLUE_FLAGS)
        for name in ("arrays", "plans", "capi", "scripts", "traces")
    ]
    setup(
        install_requires=DEPENDENCIES,
        ext_modules=cythonize(
            extensions,
            build_dir=str(GENERATED),
            include_path=[".", str(GENERATED)],
            compiler_directives=DIRECTIVES,
            nthreads=JOBS,
        ),
        options={"build_ext": {"parallel": str(JOBS)}},
    )
