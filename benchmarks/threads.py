"""The default model and a tuned SVM on two threads beside one, by wall time.

uv run --group benchmarks python benchmarks/threads.py DATA_FOLDER [--max-rows 8000]
"""

import time

import harness

from surefit import SRMSVC, AutoClassifier


def wall_seconds(model, X, y):
    times = []
    while sum(times) < 3 and len(times) < 3:
        start = time.perf_counter()
        model.fit(X, y)
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    options = harness.arguments(__doc__, max_rows=8000, splits=1)
    harness.print_header("data", "model", "rows", "one thread, ms", "speed-up on two")
    results = {AutoClassifier: [], SRMSVC: []}
    for name, frame in harness.data_sets(options):
        raw = frame.sample(frac=0.7, random_state=0)[: options.max_rows]
        part = harness.split(frame, 0, min(options.max_rows, 5000))
        tables = (raw.drop(columns="target"), raw["target"]), (part.X, part.y)
        for kind, (X, y) in zip(results, tables, strict=True):
            kind().fit(X[:200], y[:200])  # loads the compiled code
            one, two = (wall_seconds(kind(n_jobs=jobs), X, y) for jobs in (1, 2))
            results[kind].append((one, one / two))
            harness.print_row(name, kind.__name__, len(y), f"{1000 * one:.0f}", f"{one / two:.2f}")
    print()
    for kind, timed in results.items():
        for least in (0, 1):
            if ratios := [ratio for seconds, ratio in timed if seconds >= least]:
                mean = harness.geometric_mean(ratios)
                print(f"{kind.__name__}, {len(ratios)} fits of over {least} s: {mean:.2f}")


if __name__ == "__main__":
    main()
