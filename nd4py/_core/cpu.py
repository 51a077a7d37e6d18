"""What the engine takes of the machine: an instruction set and threads."""

from __future__ import annotations

import importlib
import math
import operator
import os
import sys
from collections.abc import Iterator

from nd4py._core.runtime import lib as runtime

INSTRUCTION_SETS = ("baseline", "avx2", "avx512")


def _load_loops() -> str:
    cap = os.environ.get("ND4PY_ISA", "").strip().lower() or INSTRUCTION_SETS[-1]
    cap = "baseline" if cap == "neon" else cap  # NEON is the baseline of 64-bit Arm
    if cap not in INSTRUCTION_SETS:
        raise ValueError(f"ND4PY_ISA must be one of {', '.join(INSTRUCTION_SETS)}, got {cap!r}")
    chosen = runtime.supported_instruction_sets()[: INSTRUCTION_SETS.index(cap) + 1][-1]
    importlib.import_module(f"nd4py._core.simd.{chosen}")
    return chosen


def _read_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""


def _read_quotas(mount: str, group: str, *files: str) -> Iterator[float]:
    """Yield the cores that `group` and each group around it allow, where they set a limit."""
    parts = group.strip("/").split("/")
    for depth in range(len(parts) + 1):
        pair = " ".join(
            _read_text("/".join([mount, *parts[:depth], name])) for name in files
        ).split()
        if len(pair) == 2 and all(word.isdecimal() and int(word) for word in pair):
            yield int(pair[0]) / int(pair[1])


def read_cgroup_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> float:
    """Return the cores that the tightest cgroup around this process allows, or infinity."""
    entries = (
        line.partition(":")[2].partition(":") for line in _read_text(membership).splitlines()
    )
    groups = {name: group for names, _, group in entries for name in names.split(",")}
    version_1 = _read_quotas(
        f"{root}/cpu", groups.get("cpu", ""), "cpu.cfs_quota_us", "cpu.cfs_period_us"
    )
    return min([*version_1, *_read_quotas(root, groups.get("", ""), "cpu.max")], default=math.inf)


def _count_default_threads() -> int:
    text = os.environ.get("ND4PY_NUM_THREADS", "").strip()
    if text:
        if not text.isdecimal() or int(text) < 1:
            raise ValueError(f"ND4PY_NUM_THREADS must be a whole number from 1 up, got {text!r}")
        return int(text)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, math.ceil(min(cores or 1, read_cgroup_quota())))


def set_num_threads(count: int) -> None:
    """Let kernels use up to `count` threads, at most 256. Results do not depend on it.

    >>> before = nd.get_num_threads()
    >>> nd.set_num_threads(1)
    >>> nd.get_num_threads()
    1
    >>> nd.set_num_threads(before)
    """
    if not hasattr(count, "__index__"):
        raise TypeError(f"set_num_threads: count must be an integer, got {count!r}")
    if count < 1:
        raise ValueError(f"set_num_threads: count must be at least 1, got {count}")
    runtime.set_thread_count(operator.index(count))


def get_num_threads() -> int:
    """Return the number of threads that kernels may use.

    >>> nd.get_num_threads() >= 1
    True
    """
    return runtime.get_thread_count()


def show_config() -> None:
    """Print the instruction set and the number of threads in use.

    >>> nd.show_config()  # doctest: +ELLIPSIS
    Python: 3...
    instruction set: ...
    threads: ...
    """
    available = ", ".join(runtime.supported_instruction_sets())
    print(f"Python: {sys.version.split()[0]} on {sys.platform} {os.uname().machine}")
    print(f"instruction set: {INSTRUCTION_SET} (this CPU has {available})")
    print(f"threads: {get_num_threads()}")


INSTRUCTION_SET = _load_loops()
runtime.set_thread_count(_count_default_threads())
