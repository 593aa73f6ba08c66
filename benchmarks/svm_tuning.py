"""SRMSVC() beside a 5-fold search of the LIBSVM guide's grid. One thread each.

uv run python benchmarks/svm_tuning.py DATA_FOLDER

Errors are means over all splits; the grid's are cached. Both are timed on the first split.
"""

import time
from functools import partial

import harness
import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from surefit import SRMSVC

GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}


def grid_error(part):
    return part.error(GridSearchCV(SVC(), GRID, cv=5).fit(part.X, part.y))


def main():
    options = harness.arguments(__doc__, max_rows=1000, splits=5)
    harness.print_header("data", "rows", "grid error", "error", "grid s", "surefit s", "speed-up")
    gaps, speedups = [], []
    for name, frame in harness.data_sets(options):
        parts = [harness.split(frame, seed, options.max_rows) for seed in range(options.splits)]
        ours = np.mean([part.error(SRMSVC().fit(part.X, part.y)) for part in parts])
        peer = np.mean([harness.cached("grid", part, partial(grid_error, part)) for part in parts])
        first = parts[0]
        start = time.process_time()
        GridSearchCV(SVC(), GRID, cv=5).fit(first.X, first.y)
        slow = time.process_time() - start
        fast = harness.cpu_seconds(partial(SRMSVC().fit, first.X, first.y))
        gaps.append(ours - peer)
        speedups.append(slow / fast)
        times = f"{slow:.1f}", f"{fast:.3f}", f"{slow / fast:.0f}"
        harness.print_row(name, len(first.y), f"{peer:.2f}", f"{ours:.2f}", *times)
    print()
    harness.print_error_gap(gaps)
    print(f"Speed-up: {harness.geometric_mean(speedups):.0f}, least {min(speedups):.0f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
