"""Runs many seeded trials in child processes, so that a crash or a hang is reported with its seed."""

import argparse
import collections
import faulthandler
import multiprocessing
import os
import resource
import signal
import traceback
import warnings

import nd4py as nd

SANITIZED = bool(os.environ.get("ND4PY_SANITIZE"))
# The CPU time of one trial, which a busy machine does not lengthen. It may wait five times as long.
SECONDS = 120 if SANITIZED else int(os.environ.get("TRIAL_SECONDS", 60))


def cap_memory(more=1 << 30):
    """Let this process take only so many more bytes. The sanitizer has a cap of its own."""
    if not SANITIZED:
        with open("/proc/self/statm") as file:
            limit = int(file.read().split()[0]) * resource.getpagesize() + more
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def _work(trial, seeds, current, findings):
    warnings.simplefilter("ignore")
    faulthandler.disable()
    cap_memory()
    outcomes = collections.Counter()
    for seed in seeds:
        current.value = seed
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        signal.alarm(5 * SECONDS)
        try:
            outcomes[trial(seed)] += 1
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{os.path.basename(frame.filename)}:{frame.lineno}"
            findings.send((seed, f"{place} {type(error).__name__}: {error}"[:300]))
    findings.send((None, outcomes))


def run(trial, seeds):
    """Return how often `trial(seed)` gave each outcome, and what went wrong, by seed."""
    context = multiprocessing.get_context("fork")
    outcomes, faults, current = collections.Counter(), {}, context.RawValue("q")
    while seeds:
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(trial, seeds[:5000], current, writer))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child.start()
        writer.close()
        try:
            while (message := reader.recv())[0] is not None:
                faults[message[0]] = message[1]
            outcomes += message[1]
        except EOFError:
            child.join()
            is_late = -child.exitcode in (signal.SIGPROF, signal.SIGALRM)
            faults[current.value] = "hang" if is_late else "crash"
        child.join()
        seeds = range(current.value + 1, seeds.stop)
    return outcomes, faults


def main(trial, describe):
    """The command line of a long run. With one seed, its trial runs in this process."""
    parser = argparse.ArgumentParser()
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, nargs="?")
    options = parser.parse_args()
    if options.last is None:
        nd.set_printoptions(threshold=50)
        print(describe(options.first), flush=True)
        cap_memory()
        print(trial(options.first))
        return
    outcomes, faults = run(trial, range(options.first, options.last))
    warnings.simplefilter("ignore")
    for seed, fault in faults.items():
        print(seed, describe(seed).split()[0], " ".join(fault.split()), flush=True)
    print(dict(outcomes))
    raise SystemExit(bool(faults))
