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

from surefit.learners.span import kernel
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
    span_kernel = kernel.Kernel(nominal, np.full(axes, 0.1), np.full(axes, 0.1), 0.5)
    gradient = points.T.copy(), nominal, floats(rows, rows), floats(axes, rows)
    span_loops = {  # the work, its values, and the operations for each
        "span kernel, 20 axes": (partial(span_kernel.between, points, points), 1, 7 * axes + 27),
        "span gradient, 20 axes": (partial(kernel.pulls, *gradient), 0.5, 4 * axes),
    }
    for name, (work, share, operations) in span_loops.items():
        work()
        seconds = harness.cpu_seconds(work, most_runs=300) / (share * rows**2)
        rate = f"{operations / seconds / peak:.0%}"
        harness.print_row(name, f"{1e9 * seconds:.2f}", rate, "", "")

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
