"""Large tables: cells beside the exact solver and Nystroem features, and a million rows.

uv run --group benchmarks python benchmarks/large.py DATA_FOLDER

The made-up table has a warped checkerboard in 2 of its 10 columns, and 5% of its labels flipped.
Each fit runs in a process of its own, on one thread, so that its peak memory is its own.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import harness
import numpy as np
import pandas as pd
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from surefit import SRMSVC, SRMTreeClassifier


def checkerboard(n, columns=10):
    random = np.random.default_rng(0)
    X = random.uniform(-1.7, 1.7, (n + 20_000, columns))
    a, b = X[:, 1] + 0.2 * np.sin(3 * X[:, 4]), X[:, 4] + 0.2 * np.sin(3 * X[:, 1])
    y = 1 * ((np.sin(7 * a) * np.sin(7 * b) > 0) ^ (random.random(len(X)) < 0.05))
    return harness.Split(X[:n], y[:n], X[n:], y[n:])


def nystroem(X, y):
    """A linear SVM on 900 features, with the gamma that a sample's exact SVM chooses."""
    features = Nystroem(
        gamma=SRMSVC().fit(X[:3000], y[:3000]).gamma_, n_components=900, random_state=0
    )
    return make_pipeline(features, SRMSVC(kernel="linear")).fit(X, y)


def measure(source, method):
    threadpool_limits(1)
    if isinstance(source, int):
        part = checkerboard(source, 20 if method == "tree" else 10)
    else:
        part = harness.split(pd.read_csv(source), 0, None)
    others = {"nystroem": nystroem, "tree": SRMTreeClassifier().fit}
    fit = others.get(method) or SRMSVC(method=method).fit
    fit(part.X[:1000], part.y[:1000])  # loads the compiled code
    start = time.process_time()
    model = fit(part.X, part.y)
    seconds, error = time.process_time() - start, part.error(model)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"{len(part.y):,}", method, f"{error:.2f}", f"{seconds:.1f}", f"{peak:.2f}"


def main():
    options = harness.arguments(__doc__, max_rows=10**6, splits=1)
    real = [options.data / f"{name}.csv" for name in ("letter", "shuttle")]
    runs = [(path, method) for path in real for method in ("exact", "cells")]
    runs += [(n, method) for n in (10_000, 20_000, 40_000) for method in ("exact", "cells")]
    runs += [(real[1], "nystroem"), (20_000, "nystroem"), (10**5, "auto")]
    runs += [(options.max_rows, "auto"), (options.max_rows, "tree")]
    harness.print_header("data", "rows", "method", "error", "CPU s", "peak GiB")
    for source, method in runs:
        if not options.only or method in options.only:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                figures = process.submit(measure, source, method).result()
            harness.print_row(getattr(source, "stem", "checkerboard"), *figures)


if __name__ == "__main__":
    main()
