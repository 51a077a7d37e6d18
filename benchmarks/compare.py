"""Time nd4py beside the peers that are installed, and print a table. Use a quiet machine.

    python -m benchmarks.compare ['array/*' ...] [--scale 0.5] [--rounds 3] [--chart speed.svg]

Peers: numpy, pandas, torch, jax, tensorflow, and onnxruntime with onnx and huggingface_hub.
"""

from __future__ import annotations

import argparse
import fnmatch
import importlib.util
import multiprocessing
import statistics
import timeit
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from benchmarks.jobs import Job, jobs

ENGINES = {  # the module, and its name
    "nd4py": "nd4py",
    "numpy": "NumPy",
    "pandas": "pandas",
    "torch": "PyTorch",
    "jax": "JAX",
    "tensorflow": "TensorFlow",
    "onnxruntime": "onnxruntime",
}


class Timing(NamedTuple):
    seconds: float
    samples: list[Any]  # of each result


def chosen(options: argparse.Namespace) -> list[Job]:
    """Return the jobs that the command line names."""
    globs = options.jobs or ["*"]
    return [
        job
        for job in jobs(options.scale)
        if job.name in globs or any(fnmatch.fnmatch(job.name, g) for g in globs)
    ]


def native(engine: Any, array: Any) -> Any:
    """Copy an array into the engine's own memory."""
    if engine.__name__ == "jax":
        engine.config.update("jax_enable_x64", True)
        return engine.numpy.array(array)
    if engine.__name__ == "tensorflow":
        return engine.constant(array)
    return engine.asarray(array, copy=True) if hasattr(engine, "asarray") else array


def timed(engine: Any, job: Job) -> Timing:
    """Return the best of nine batches of about 10 ms."""
    function, arrays = job.ways[engine.__name__](engine), [native(engine, x) for x in job.arrays()]
    function(*arrays)
    call = f"function({', '.join(f'x{place}' for place in range(len(arrays)))})"
    names = {f"x{place}": x for place, x in enumerate(arrays)} | {
        "function": function,
        "lib": engine,
    }
    call = f"lib.block_until_ready({call})" if engine.__name__ == "jax" else call
    timer = timeit.Timer(call, globals=names)
    calls = max(1, int(0.03 / timer.timeit(3)))
    seconds = min(timer.repeat(9, calls)) / calls
    results = function(*arrays)  # by the path that was timed, which the first call may not take
    flat = [np.ravel(x) for x in (results if isinstance(results, list | tuple) else [results])]
    return Timing(seconds, [x[:: x.size // 499 + 1].copy() for x in flat])


def run_engine(name: str, options: argparse.Namespace) -> dict[str, Timing]:
    """Time the engine's jobs. This has a process to itself, so that no other pool's threads spin."""
    engine = importlib.import_module(name)
    return {
        job.name: timed(engine, job)
        for job in chosen(options)
        if name in job.ways and peers_of(job)
    }


def peers_of(job: Job) -> list[str]:
    """Return the job's peers that are installed."""
    return [name for name in job.ways if name != "nd4py" and importlib.util.find_spec(name)]


def measure(options: argparse.Namespace) -> dict[str, dict[str, Timing]]:
    """Return the best timing of each job on each engine, which take turns."""
    best: dict[str, dict[str, Timing]] = {job.name: {} for job in chosen(options) if peers_of(job)}
    engines = ["nd4py", *{name for job in chosen(options) for name in peers_of(job)}]
    for name in engines * options.rounds:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            for job, timing in process.submit(run_engine, name, options).result().items():
                best[job][name] = min(timing, best[job].get(name, timing), key=lambda t: t.seconds)
    return best


def duration(seconds: float) -> str:
    """Write a time to three digits."""
    return f"{seconds * 1e6:.3g} µs" if seconds < 1e-4 else f"{seconds * 1e3:.3g} ms"


def draw(ratios: dict[str, float], path: str) -> None:
    """Write a bar for each job."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "font.size": 8})
    figure = Figure((7, 1 + len(ratios) / 6), layout="constrained")
    axes = figure.subplots()
    names, values = list(ratios)[::-1], np.array(list(ratios.values()))[::-1]
    axes.barh(names, values - 1, left=1, color=np.where(values < 1, "tab:red", "tab:blue"))
    axes.set(xscale="log", xlabel="speed relative to the fastest peer", ymargin=0.01)
    ticks = [0.5, 1, 2, 5, 10, 20]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    """Print a row for each job, and the geometric mean. Fail if a peer's results differ from ours."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "jobs", nargs="*", metavar="GLOB", help="of names in jobs.py; by default all"
    )
    parser.add_argument(
        "--scale", type=float, default=1.0, help="multiplies the first size of most jobs"
    )
    parser.add_argument(
        "--rounds", type=int, default=3, help="turns that each engine gets; the best counts"
    )
    parser.add_argument("--chart", metavar="FILE", help="needs matplotlib")
    options, ratios = parser.parse_args(), {}
    if options.rounds < 1 or not options.scale > 0:
        parser.error("--rounds and --scale must be positive")
    if not (wanted := chosen(options)):
        parser.error(f"no job matches {' '.join(options.jobs)}")
    absent = {name for job in wanted for name in job.ways if not importlib.util.find_spec(name)}
    if not any(map(peers_of, wanted)):
        parser.error(f"these jobs need a peer: install one of {', '.join(sorted(absent))}")
    if absent:
        print(f"Not installed, so not compared: {', '.join(sorted(absent))}.\n")
    if options.scale != 1:
        print(f"Most sizes are {options.scale:g} times those in the jobs' names.\n")
    print("| Job | nd4py | Fastest peer | Speed-up |\n| --- | --- | --- | --- |")
    for job, timings in measure(options).items():
        ours = timings.pop("nd4py")
        for name, theirs in timings.items():
            for got, want in zip(ours.samples, theirs.samples, strict=True):
                np.testing.assert_allclose(
                    got, want, 1e-3, 1e-4 * abs(want).max(), err_msg=f"{job} on {name}"
                )
        peer = min(timings, key=lambda name: timings[name].seconds)
        ratios[job] = timings[peer].seconds / ours.seconds
        cells = job, duration(ours.seconds), f"{ENGINES[peer]} {duration(timings[peer].seconds)}"
        print(f"| {' | '.join(cells)} | {ratios[job]:.2f}x |")
    print(f"\nThe geometric mean is {statistics.geometric_mean(ratios.values()):.2f}x.")
    if options.chart:
        draw(ratios, options.chart)


if __name__ == "__main__":
    main()
