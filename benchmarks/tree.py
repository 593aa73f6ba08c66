"""SRMTreeClassifier() beside a tree pruned by a 5-fold search over 30 values. One thread each.

uv run --group benchmarks python benchmarks/tree.py DATA_FOLDER

Both get the same one-hot columns. Errors and leaves are means over all splits; the peer's are
cached. Both are timed on the first split.
"""

from functools import partial

import harness
import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from surefit import SRMTreeClassifier
from surefit.learners.tree.grower import grow

PEER = DecisionTreeClassifier(criterion="entropy", random_state=0)


def searched_tree(part):
    alphas = PEER.cost_complexity_pruning_path(part.X, part.y).ccp_alphas
    grid = np.append(0, np.geomspace(alphas[alphas > 1e-12].min(), alphas.max(), 29))
    return GridSearchCV(PEER, {"ccp_alpha": grid}, cv=5).fit(part.X, part.y).best_estimator_


def error_and_leaves(part, tree):
    return part.error(tree), int(tree.get_n_leaves())


def peer_result(part):
    return harness.cached("ccp", part, lambda: error_and_leaves(part, searched_tree(part)))


def main():
    options = harness.arguments(__doc__, max_rows=5000, splits=10)
    harness.print_header(
        "data", "rows", "peer error", "error", "peer leaves", "leaves", "speed-up", "growing alone"
    )
    gaps, sizes, speedups, growing = [], [], [], []
    for name, frame in harness.data_sets(options):
        parts = [harness.split(frame, s, options.max_rows, False) for s in range(options.splits)]
        peer = np.mean([peer_result(part) for part in parts], axis=0)
        ours = np.mean([error_and_leaves(p, SRMTreeClassifier().fit(p.X, p.y)) for p in parts], 0)
        X, y = parts[0].X, parts[0].y
        slow = harness.cpu_seconds(partial(searched_tree, parts[0]))
        speedups.append(slow / harness.cpu_seconds(partial(SRMTreeClassifier().fit, X, y)))
        bare = partial(grow, X, np.zeros(X.shape[1], bool), y, np.ones(len(y)))
        growing.append(harness.cpu_seconds(partial(PEER.fit, X, y)) / harness.cpu_seconds(bare))
        gaps.append(ours[0] - peer[0])
        sizes.append(ours[1] / peer[1])
        figures = f"{peer[0]:.2f}", f"{ours[0]:.2f}", f"{peer[1]:.1f}", f"{ours[1]:.1f}"
        harness.print_row(name, len(y), *figures, f"{speedups[-1]:.0f}", f"{growing[-1]:.1f}")
    print()
    harness.print_error_gap(gaps)
    print(f"Leaves against the peer: {harness.geometric_mean(sizes):.2f} times")
    print(f"Speed-up: {harness.geometric_mean(speedups):.0f}, least {min(speedups):.0f}")
    print(f"Growing alone: {harness.geometric_mean(growing):.1f}, least {min(growing):.1f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
