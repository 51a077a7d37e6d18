"""Print how each job's time and peak memory grow at ten times its size. Needs Linux and 8 GB.

python -m benchmarks.growth ['array/*' ...]
"""

from __future__ import annotations

import fnmatch
import re
import sys
import timeit
from pathlib import Path

import nd4py as nd
from benchmarks.jobs import Job, jobs


def megabytes(field: str) -> float:
    """Read a figure of this process's memory."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3


def cost(job: Job) -> tuple[float, float]:
    """Return the seconds of a call, and the MB that it takes beyond its inputs."""
    function, arrays = job.ways["nd4py"](nd), [nd.asarray(x, copy=True) for x in job.arrays()]
    seconds = min(timeit.repeat(lambda: function(*arrays), number=1, repeat=6))
    nd.release_memory()
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = megabytes("VmRSS")
    function(*arrays)
    return seconds, megabytes("VmHWM") - before


def main() -> None:
    """Print a row for each job."""
    for small, large in zip(jobs(1), jobs(10), strict=True):
        if any(fnmatch.fnmatch(small.name, glob) for glob in sys.argv[1:] or ["[!s]*"]):
            (time, memory), (more_time, more_memory) = cost(small), cost(large)
            print(
                f"{small.name:44} time {more_time / time:5.1f}x   MB {memory:6.1f} to {more_memory:6.1f}"
            )


if __name__ == "__main__":
    main()
