"""The solvers' hot loops beside what this machine can do, and whether they are vectorised.

uv run --group benchmarks python benchmarks/hot_loops.py

The arithmetic limit is a large single-precision matrix product, and the memory limit is a sum over
an array larger than the caches.
"""

import re
from functools import partial

import harness
import numba
import numpy as np
from threadpoolctl import threadpool_limits

from surefit.learners.boosting import grower
from surefit.learners.span import kernel, loops
from surefit.learners.svm import kernel_rows, screening, smo
from surefit.numerics import lapack


def floats(*shape):
    return np.random.default_rng(0).random(shape, dtype=np.float32)


def loop(function, arguments, repeats=20_000):
    """Seconds for one call from compiled code, and how many wide instructions it has."""
    # Cached code cannot be inspected.
    math = getattr(function, "targetoptions", {}).get("fastmath", {"contract"})
    fresh = numba.njit(getattr(function, "py_func", function), fastmath=math, error_model="numpy")

    @numba.njit
    def repeat(*arguments):
        result = fresh(*arguments)
        for _ in range(repeats - 1):
            result = fresh(*arguments)
        return result

    repeat(*arguments)
    wide = len(re.findall(r"\bv\w+\s.*%[yz]mm", "".join(fresh.inspect_asm().values())))
    return harness.cpu_seconds(partial(repeat, *arguments)) / repeats, wide


def boosting(rows=4096, inputs=24, leaves=32):
    """Neither loop is arithmetic, so the limit is that of loads and stores."""
    random = np.random.default_rng(0)
    bins = random.integers(1, 80, (inputs, rows), dtype=np.uint8)
    by_row = np.add(bins.T, 80 * np.arange(inputs), dtype=np.uint16, order="C", casting="unsafe")
    cells, order = np.zeros(320 * inputs, np.float32), np.arange(rows, dtype=np.uint32)
    seconds, wide = loop(grower._fill, (cells, order, by_row, *floats(2, rows)), 200)
    store, _ = loop(scatter, (cells, by_row.ravel()), 200)
    share = f"{store / seconds:.0%} of a bare scatter"
    harness.print_row("histogram, a cell", f"{1e9 * seconds / bins.size:.2f}", share, "", wide)

    splits = np.array([[(s // 2, s % inputs, 1, 40) for s in range(leaves - 1)]] * 20, np.uint8)
    given = bins, splits, floats(20, leaves), floats(1, rows), np.empty(grower.RUN, np.uint8)
    seconds, wide = loop(grower.add_trees, given, 200)
    each = seconds / (splits[..., 0].size * rows)
    harness.print_row(
        "applying trees, a split", f"{1e9 * each:.3f}", "", f"{2e-9 / each:.0f}", wide
    )


def scatter(cells, places):
    for place in places:
        cells[place] += np.float32(1)


def main():
    square, long = floats(1500, 1500), np.ones(2**26, np.int64)
    peak = 2 * 1500**3 / harness.cpu_seconds(lambda: square @ square.T.copy())
    bandwidth = long.nbytes / harness.cpu_seconds(long.sum)
    print(f"Arithmetic: {peak / 1e9:.0f} GFLOP/s. Memory: {bandwidth / 1e9:.0f} GB/s.")

    n, d = 1024, 33
    a, b, c, out = floats(4, n)
    four_rows = floats(d, n), (0, 1, 2, 3), 0, n, True, floats(4, n)
    cases = {  # the arguments, and the arithmetic operations and bytes read for each value
        "four distances, 33 columns": (kernel_rows._products, four_rows, 12 * d, 4 * d),
        "kernel from distance": (kernel_rows._rbf_minus_one, (a, 0.5, out), 22, 4),
        "SMO update and first choice": (smo._move, (out, a, b, c, 1e-9, 1), 8, 16),
        "exponential in predict": (screening._exp2, (out,), 19, 4),
    }
    harness.print_header("loop", "ns a value", "share of arithmetic", "GB/s", "AVX instructions")
    for name, (function, arguments, operations, traffic) in cases.items():
        seconds, wide = loop(function, arguments)
        rates = f"{operations * n / seconds / peak:.0%}", f"{traffic * n / seconds / 1e9:.0f}"
        harness.print_row(name, f"{1e9 * seconds / n:.2f}", *rates, wide)

    rows, axes = 384, 20  # about a block of the span machine's tuning
    points, nominal = floats(rows, axes), np.zeros(axes, bool)
    span_kernel = kernel.SpanKernel(nominal, np.full(axes, 0.1), np.full(axes, 0.1), 0.5)
    gradient = points.T.copy(), nominal, floats(rows, rows), floats(axes, rows)
    span_loops = {  # the work, its values, and the operations for each
        "span kernel, 20 axes": (partial(span_kernel.between, points, points), 1, 7 * axes + 27),
        "span gradient, 20 axes": (partial(loops.pulls, *gradient), 0.5, 4 * axes),
    }
    for name, (work, share, operations) in span_loops.items():
        work()
        seconds = harness.cpu_seconds(work, most_runs=300) / (share * rows**2)
        rate = f"{operations / seconds / peak:.0%}"
        harness.print_row(name, f"{1e9 * seconds:.2f}", rate, "", "")

    boosting()

    matrix = square @ square.T + 1500 * np.eye(1500, dtype=np.float32)

    def span():
        lower = matrix.copy()
        lapack.factor(lower)
        lapack.invert(lower)

    span()
    share = 2 * 1500**3 / 3 / harness.cpu_seconds(span) / peak
    harness.print_row("the span's factor and inverse, 1,500 rows", "", f"{share:.0%}", "", "BLAS")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
