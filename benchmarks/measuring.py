"""CPU time on one core, and Markdown tables of it."""

import time

from threadpoolctl import threadpool_limits


def cpu_seconds(work, repeats=1):
    """The least CPU time of `repeats` calls, with BLAS on one thread, and the last result."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            result = work()
            times.append(time.process_time() - start)
    return min(times), result


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
