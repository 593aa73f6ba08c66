"""One linear fit beside LinearSVC, with the squared hinge loss. One thread each.

uv run --group benchmarks python benchmarks/svm_linear.py DATA_FOLDER

LinearSVC pits each class against the rest, so both are given the commonest class against the rest.
The objective is LinearSVC's, without its penalty on the bias.
"""

import warnings
from functools import partial

import harness
import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from surefit import SRMSVC


def documents(n=30_000, words=50_000, length=60):
    """Made-up sparse rows with the word frequencies of text."""
    random = np.random.default_rng(0)
    columns = (words ** random.random(n * length)).astype(np.int32) - 1
    starts = np.arange(0, n * length + 1, length, dtype=np.int32)
    X = sparse.csr_array((np.ones(n * length), columns, starts), (n, words))
    X.sum_duplicates()
    X = normalize(X.sign())
    scores = X @ random.normal(size=words)
    return X, scores + 0.3 * scores.std() * random.normal(size=n) > np.median(scores)


def problems(options):
    for name, frame in harness.data_sets(options):
        if len(frame) >= 1000:
            part = harness.split(frame, 0, options.max_rows)
            yield name, part.X, part.y == np.bincount(part.y).argmax(), harness.is_small(frame)
    yield "sparse, made up", *documents(), None


def objective(model, X, y, C):
    slacks = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
    return np.square(model.coef_).sum() / 2 + C * slacks @ slacks


def main():
    options = harness.arguments(__doc__, max_rows=None, splits=1)
    harness.print_header("data", "C", "LinearSVC ms", "ms", "speed-up", "objective, ours / theirs")
    speedups = []
    for name, X, y, is_small in problems(options):
        for C in (1, 100):
            peer, ours = LinearSVC(C=C, random_state=0), SRMSVC(C=2 * C, kernel="linear").fit(X, y)
            slow, fast = (harness.cpu_seconds(partial(model.fit, X, y)) for model in (peer, ours))
            if is_small is not None:
                speedups.append((slow / fast, is_small))
            ratio = objective(ours, X, y, C) / objective(peer, X, y, C)
            times = f"{1000 * slow:.1f}", f"{1000 * fast:.1f}", f"{slow / fast:.1f}"
            harness.print_row(name, C, *times, f"{ratio:.4f}")
    print()
    harness.print_speedups("Speed-up on the real tables", speedups)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
