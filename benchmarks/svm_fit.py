"""One fit with the hinge loss, beside scikit-learn's SVC. One thread each.

uv run python benchmarks/svm_fit.py DATA_FOLDER
"""

from functools import partial

import harness
import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from surefit import SRMSVC


def main():
    options = harness.arguments(__doc__, max_rows=None, splits=1)
    harness.print_header(
        "data", "rows", "C", "SVC ms", "surefit ms", "speed-up", "SVC error", "error", "agree"
    )
    speedups = {}
    for name, frame in harness.data_sets(options):
        part = harness.split(frame, 0, options.max_rows)
        for C in (1, 100):
            settings = {"C": C, "gamma": 1 / part.X.shape[1]}
            peer, ours = SVC(**settings), SRMSVC(**settings, loss="hinge")
            ours.fit(part.X, part.y)  # loads the compiled code
            slow, fast = (harness.cpu_seconds(partial(m.fit, part.X, part.y)) for m in (peer, ours))
            speedups[name, C] = (slow / fast, len(frame))
            agreement = np.mean(peer.predict(part.X_test) == ours.predict(part.X_test))
            times = f"{slow * 1e3:.1f}", f"{fast * 1e3:.1f}", f"{slow / fast:.1f}"
            errors = f"{part.error(peer):.1f}", f"{part.error(ours):.1f}", f"{agreement:.2%}"
            harness.print_row(name, len(part.y), C, *times, *errors)
    print()
    for least in (0, 1000):
        if ratios := [ratio for ratio, rows in speedups.values() if rows >= least]:
            print(f"Speed-up, sets of {least} rows or more: {harness.geometric_mean(ratios):.1f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
