"""One hinge-loss fit and its predictions, beside SVC and scikit-learn-intelex. One thread each.

uv run --group benchmarks python benchmarks/svm_fit.py DATA_FOLDER
"""

from collections import defaultdict
from functools import partial

import harness
import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from surefit import SRMSVC

PEERS = {"SVC": SVC}
try:
    from sklearnex.svm import SVC as IntelexSVC

    PEERS["intelex"] = partial(IntelexSVC, n_jobs=1)
except ImportError:
    print("scikit-learn-intelex is not installed, and is left out.")


def seconds(model, part):
    fit = harness.cpu_seconds(partial(model.fit, part.X, part.y), most_runs=15)
    return np.array([fit, harness.cpu_seconds(partial(model.predict, part.X_test), most_runs=15)])


def main():
    options = harness.arguments(__doc__, max_rows=None, splits=1)
    tasks = [(work, peer) for peer in PEERS for work in ("fit", "predict")]
    names = (f"{work} on {peer}" for work, peer in tasks)
    harness.print_header("data", "rows", "C", "SVC error", "error", "fit ms", "predict ms", *names)
    speedups, agreements, fits_on_all = defaultdict(list), [], []
    for name, frame in harness.data_sets(options):
        part = harness.split(frame, 0, options.max_rows)
        for C in (1, 100):
            settings = {"C": C, "gamma": 1 / part.X.shape[1]}
            ours = SRMSVC(**settings, loss="hinge")
            ours.fit(part.X, part.y).predict(part.X_test)  # loads the compiled code
            fast, peers = seconds(ours, part), [make(**settings) for make in PEERS.values()]
            ratios = np.concatenate([seconds(peer, part) / fast for peer in peers])
            fits_on_all.append(ratios[0])
            agreements.append(np.mean(peers[0].predict(part.X_test) == ours.predict(part.X_test)))
            if len(frame) >= 1000:
                for task, ratio in zip(tasks, ratios, strict=True):
                    speedups[task].append((ratio, harness.is_small(frame)))
            figures = [part.error(peers[0]), part.error(ours), *1000 * fast, *ratios]
            harness.print_row(name, len(part.y), C, *(f"{figure:.1f}" for figure in figures))
    print(f"\nLeast agreement with SVC: {min(agreements):.2%}")
    print(f"Speed-up of a fit on SVC, over all sets: {harness.geometric_mean(fits_on_all):.3g}")
    for (work, peer), ratios in speedups.items():
        harness.print_speedups(f"Speed-up of {work} on {peer}, from 1,000 rows", ratios)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
