"""SRMSVC() beside three cross-validated searches for SVC. One thread each.

uv run --group benchmarks python benchmarks/svm_tuning.py DATA_FOLDER

The grid is the LIBSVM guide's, and Optuna searches the same ranges. Errors are means over all
splits; the peers' are cached. All are timed on the first split.
"""

import time
import warnings
from collections import defaultdict
from functools import partial

import harness
import numpy as np
import optuna
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, cross_val_score
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from surefit import SRMSVC

GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}


def by_optuna(X, y):
    def accuracy(trial):
        settings = {k: trial.suggest_float(k, v[0], v[-1], log=True) for k, v in GRID.items()}
        return cross_val_score(SVC(**settings), X, y, cv=5).mean()

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(accuracy, n_trials=30)
    return SVC(**study.best_params).fit(X, y)


PEERS = {
    "grid": GridSearchCV(SVC(), GRID, cv=5).fit,
    "halving": HalvingGridSearchCV(SVC(), GRID, cv=5, random_state=0).fit,
    "optuna": by_optuna,
}


def peer_error(peer, part):
    return harness.cached(peer, part, lambda: part.error(PEERS[peer](part.X, part.y)))


def main():
    options = harness.arguments(__doc__, max_rows=1000, splits=3)
    errors = (f"{peer} error" for peer in PEERS)
    harness.print_header("data", "rows", "error", *errors, "ms", *(f"{p} speed-up" for p in PEERS))
    gaps, speedups = defaultdict(list), defaultdict(list)
    for name, frame in harness.data_sets(options):
        parts = [harness.split(frame, seed, options.max_rows) for seed in range(options.splits)]
        X, y = parts[0].X, parts[0].y
        ours = np.mean([part.error(SRMSVC().fit(part.X, part.y)) for part in parts])
        fast = harness.cpu_seconds(partial(SRMSVC().fit, X, y))
        for peer, fit in PEERS.items():
            gaps[peer].append(ours - np.mean([peer_error(peer, part) for part in parts]))
            start = time.process_time()
            fit(X, y)
            speedups[peer].append(((time.process_time() - start) / fast, harness.is_small(frame)))
        errors = (f"{ours - gaps[peer][-1]:.1f}" for peer in PEERS)
        ratios = (f"{speedups[peer][-1][0]:.0f}" for peer in PEERS)
        harness.print_row(name, len(y), f"{ours:.1f}", *errors, f"{1000 * fast:.0f}", *ratios)
    for peer in PEERS:
        print()
        harness.print_speedups(f"Speed-up on {peer}", speedups[peer])
        harness.print_error_gap(gaps[peer])


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        main()
