"""A tuned fit on two threads beside one, by wall time.

uv run python benchmarks/svm_threads.py DATA_FOLDER
"""

import time

import harness

from surefit import SRMSVC


def wall_seconds(part, n_jobs):
    times = []
    while sum(times) < 0.5 and len(times) < 5:
        start = time.perf_counter()
        SRMSVC(n_jobs=n_jobs).fit(part.X, part.y)
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2]


def main():
    options = harness.arguments(__doc__, max_rows=5000, splits=1)
    harness.print_header("data", "rows", "one thread, ms", "speed-up on two")
    speedups = {}
    for name, frame in harness.data_sets(options):
        part = harness.split(frame, 0, options.max_rows)
        SRMSVC().fit(part.X[:200], part.y[:200])  # loads the compiled code
        one, two = wall_seconds(part, 1), wall_seconds(part, 2)
        speedups[one] = one / two, harness.is_small(frame)
        harness.print_row(name, len(part.y), f"{1000 * one:.0f}", f"{one / two:.2f}")
    print()
    for least in (0, 1):
        if ratios := [ratio for seconds, ratio in speedups.items() if seconds >= least]:
            harness.print_speedups(f"Speed-up, on fits of over {least} s", ratios)


if __name__ == "__main__":
    main()
