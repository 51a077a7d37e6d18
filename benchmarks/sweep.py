"""Look for cliffs: time many kinds of work beside NumPy, or PyTorch for layers, and print the worst.

Run `python -m benchmarks.sweep --help`. Cases that need PyTorch or ml_dtypes are left out where
those are not installed. `ND4PY_ISA` caps nd4py's instruction set; the peers have their own settings.
"""

from __future__ import annotations

import argparse
import fnmatch
import functools
import importlib
import importlib.util
import math
import os
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from benchmarks.sweep_cases import Case, Data

# The speed, relative to a peer's, below which a case counts as a loss.
FLOORS = {"NumPy": 1.0, "PyTorch": 0.5}
# Relative to the largest value. They allow for the peers' sums, which are not all pairwise.
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 1e-3, "complex64": 1e-3}
BATCH_SECONDS = 1e-3

Call = Callable[[], Any]


class Result(NamedTuple):
    """The best seconds a call of either side."""

    case: Case
    ours: float
    theirs: float

    @property
    def speed(self) -> float:
        """Ours relative to the peer's."""
        return self.theirs / self.ours

    def __str__(self) -> str:
        times = f"{self.ours * 1e6:10.1f} µs  {self.case.peer:>7} {self.theirs * 1e6:10.1f} µs"
        return f"{self.speed:6.2f}x {times}  {self.case.name}"


@functools.lru_cache(16)
def values_of(name: str, data: Data) -> Any:
    """Return an operand, which is the same in every run."""
    return data.make(importlib.import_module("numpy").random.default_rng(list(name.encode())))


def used_operands(case: Case) -> dict[str, Data]:
    """Return the operands that the expression names."""
    names = compile(case.code, case.name, "eval").co_names
    return {name: data for name, data in case.operands.items() if name in names}


def our_call(case: Case, arrays: dict[str, Any], floats: list[str], jit: bool) -> Call:
    """Return the case as a call of nd4py. Gradients are compiled, as they are in training."""
    nd = importlib.import_module("nd4py")
    names = {"xp": nd, "nn": nd.nn, "rng": nd.random.default_rng(0)}
    names |= {name: nd.asarray(x, copy=True) for name, x in arrays.items()}
    if not (case.gradient or (jit and case.peer == "PyTorch")):
        return eval(f"lambda: {case.code}", names)  # type: ignore[no-any-return]
    code = f"xp.sum(xp.square({case.code}))" if case.gradient else case.code
    function = eval(f"lambda {', '.join(arrays)}: {code}", names)
    if case.gradient:
        function = nd.grad(function, tuple(map(list(arrays).index, floats)))
    return functools.partial(nd.jit(function), *(names[name] for name in arrays))


def their_call(case: Case, arrays: dict[str, Any], floats: list[str]) -> Call:
    """Return the case as a call of its peer."""
    code = case.theirs or case.code
    if case.peer == "NumPy":
        xp = importlib.import_module("numpy")
        names = {"rng": xp.random.default_rng(0)} | {name: x.copy() for name, x in arrays.items()}
    else:
        xp = importlib.import_module("torch")
        names = {"nn": xp.nn.functional}
        for name, x in arrays.items():
            names[name] = xp.tensor(x, requires_grad=case.gradient and name in floats)
        if case.gradient:
            code = f"xp.autograd.grad(xp.sum(xp.square({code})), [{', '.join(floats)}])"
    return eval(f"lambda: {code}", {"xp": xp, **names})  # type: ignore[no-any-return]


def agree(ours: Any, theirs: Any, tolerance: float) -> bool:
    """Return whether two results are the same: exactly, unless they are floats."""
    np = importlib.import_module("numpy")
    if isinstance(theirs, tuple | list):
        pairs = zip(ours, theirs, strict=False)
        return len(ours) == len(theirs) and all(agree(*pair, tolerance) for pair in pairs)
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape:
        return False
    if np.array_equal(ours, theirs):
        return True
    if theirs.dtype.kind in "biuO":
        return False
    ours, theirs = (x.astype(np.result_type(x, np.float32)) for x in (ours, theirs))
    return bool(abs(ours - theirs).max() <= tolerance * max(abs(theirs).max(), 1))


def measure(case: Case, options: argparse.Namespace) -> Result | None:
    """Time both sides in turns, or return None if their results differ."""
    operands = used_operands(case)
    arrays = {name: values_of(name, data) for name, data in operands.items()}
    floats = [name for name, data in operands.items() if "float" in data.dtype]
    calls = our_call(case, arrays, floats, options.jit), their_call(case, arrays, floats)
    tolerance = max([1e-9, *(TOLERANCES.get(data.dtype, 0) for data in operands.values())])
    if not agree(calls[0](), calls[1](), tolerance):
        return None
    clock = time.thread_time if options.cpu_time else time.perf_counter
    timers = [timeit.Timer(call, timer=clock) for call in calls]
    best = [max(timer.timeit(1), 1e-7) for timer in timers]
    for _ in range(options.rounds if sum(best) < 0.05 else 1):
        for side, timer in enumerate(timers):
            count = math.ceil(BATCH_SECONDS / best[side])
            best[side] = min(best[side], timer.timeit(count) / count)
    return Result(case, *best)


def chosen_cases(options: argparse.Namespace) -> list[Case]:
    """Return the cases that were asked for and can run here."""
    from benchmarks.sweep_cases import all_cases  # NumPy must load after the thread count is set

    cases = [
        case
        for case in all_cases()
        if any(fnmatch.fnmatchcase(case.name, f"*{glob}*") for glob in options.globs or ["*"])
        and all(math.prod(x.shape) <= options.max_size for x in used_operands(case).values())
    ]
    for package, word in (("torch", "PyTorch"), ("ml_dtypes", "bfloat16")):
        others = [case for case in cases if word not in (case.peer, case.detail)]
        if len(others) < len(cases) and importlib.util.find_spec(package):
            importlib.import_module(package)
        elif len(others) < len(cases):
            print(f"{len(cases) - len(others)} cases are left out, since they need {package}")
            cases = others
    return cases


def report(results: list[Result], worst: int) -> None:
    """Print the worst cases of each kind."""
    for kind in dict.fromkeys(result.case.kind for result in results):
        rows = sorted((r for r in results if r.case.kind == kind), key=lambda r: r.speed)
        peer = rows[0].case.peer
        mean = statistics.geometric_mean(row.speed for row in rows)
        losses = sum(row.speed < FLOORS[peer] for row in rows)
        print(f"\n{kind}: {mean:.2f}x {peer}; {losses} of {len(rows)} below {FLOORS[peer]}x")
        print(*rows[:worst], sep="\n")


def parse_options() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("globs", nargs="*", help="parts of the names to run, such as 'matmul:*float64'")
    add("--threads", type=int, help="on both sides; by default each engine chooses")
    add("--cpu-time", action="store_true", help="one thread and its CPU time, for a busy machine")
    add("--max-size", type=float, default=1e8, help="the most elements in an operand")
    add("--rounds", type=int, default=5, help="timings of each side, of which the best counts")
    add("--worst", type=int, default=8, help="cases to print of each kind")
    add("--jit", action="store_true", help="compile the layers too, and not only their gradients")
    options = parser.parse_args()
    if options.cpu_time and options.threads not in (None, 1):
        parser.error(f"--cpu-time counts one thread, got --threads {options.threads}")
    if options.rounds < 1 or (options.threads is not None and options.threads < 1):
        parser.error("--rounds and --threads must be at least 1")
    return options


def main() -> int:
    """Run the sweep; the status is 1 if any results differ, or no case was chosen."""
    options = parse_options()
    if threads := 1 if options.cpu_time else options.threads:
        for library in ("ND4PY", "OMP", "OPENBLAS", "MKL"):
            os.environ[f"{library}_NUM_THREADS"] = str(threads)
    importlib.import_module("nd4py").show_config()
    importlib.import_module("numpy").seterr(all="ignore")
    results = [(case, measure(case, options)) for case in chosen_cases(options)]
    report([result for _, result in results if result], options.worst)
    problems = [f"results differ: {case.name}" for case, result in results if not result]
    for problem in problems if results else ["no case was chosen"]:
        print(problem, file=sys.stderr)
    return int(bool(problems) or not results)


if __name__ == "__main__":
    sys.exit(main())
