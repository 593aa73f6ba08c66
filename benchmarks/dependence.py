"""How often the default promise is false on dependent rows, and how often the checks cry wolf.

uv run --group benchmarks python benchmarks/dependence.py [--draws 100] [--only KIND ...]
    [--amounts] [--default-model]

The tables are those of tests/dependent.py. A promise is false if fresh rows break it.
"""

import argparse
import sys
import warnings
from collections import Counter
from pathlib import Path

import harness
import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from surefit import AutoClassifier, AutoRegressor

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import dependent

SETTINGS = {
    "sorted_by_label": [(200,), (1000,), (1000, 0.5)],
    "visits": [
        (200, 5, 0.3, 1.0),
        (200, 5, 1.0, 0.3),
        (400, 2, 0.3, 0.6),
        (100, 8, 0.3, 0.5, "number"),
        (100, 8, 1.0, 0.15),
        (40, 5, 0.5, 0.6),
        (15, 50, 0.3, 1.0, "ignored"),
        (15, 50, 1.0, 0.3),
        (12, 60, 0.5, 0.5),
    ],
    "near_copies": [
        (200, 4, 0.02),
        (200, 4, 0.15),
        (200, 4, 0.3),
        (200, 4, 0.5),
        (50, 4, 0.1),
        (600, 1.3, 0.05),
        (30, 30, 0.2),
    ],
    "joined": [
        (100, 10, 0, 2),
        (40, 25, 0, 2),
        (300, 3, 0, 3),
        (600, 1.2),
        (200, 5, 1),
        (200, 5, 4),
        (200, 5, 2, 4),
        (300, 2, 3, None, 3),
    ],
    "oversampled": [
        (700, 0.05, 300),
        (700, 0.2, 100),
        (700, 0.1, 400, 1),
        (200, 0.15, 60),
        (700, 0.1, 300, 4, False),
        (700, 0.1, 40, 4, False),
    ],
    "series": [(1000, 0.98), (1000, 0.9), (1000, 0.7), (1000, 0.4), (200, 0.9), (1000, 0.95, True)],
    "turning": [(1000, 20), (1000, 45), (1000, 90), (300, 90), (1500, 180)],
    "resampled": [(500, 0.06), (500, 0.2), (150, 0.2)],
    "leaking": [(600, 1.0), (600, 0.85), (600, 0.4), (150, 0.85)],
    "stacked": [(600, 0.1), (600, 0.3), (600, 0.1, True), (600, 0.5, True)],
    "independent": [(60,), (200,), (600,), (1500,)],
}


def outcomes(kind, setting, options):
    """For each draw: what was found, whether the promise is false, and whether there is none."""
    warnings.simplefilter("ignore")
    default, results = AutoRegressor() if options.amounts else AutoClassifier(), []
    for seed in range(options.draws):
        drawn = getattr(dependent, kind)(np.random.default_rng(seed), *setting)
        if not options.amounts or drawn.scores is not None:
            drawn = drawn.of_amounts() if options.amounts else drawn
            model = drawn.certified(default if options.default_model else None)
            nothing = model.certificate_.headline.says_nothing
            results.append((dependent.causes(model), drawn.is_false(model), nothing))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--only", nargs="*", default=list(SETTINGS), choices=list(SETTINGS))
    parser.add_argument("--amounts", action="store_true", help="predict a number, not a class")
    parser.add_argument("--default-model", action="store_true", help="slower than the stand-in")
    options = parser.parse_args()
    harness.print_header("kind", "setting", "draws", "false", "no promise", "found")
    work = [(kind, setting) for kind in options.only for setting in SETTINGS[kind]]
    done = Parallel(2, backend="multiprocessing")(
        delayed(outcomes)(*each, options) for each in work
    )
    for (kind, setting), results in zip(work, done, strict=True):
        if results:
            found, false, nothing = zip(*results, strict=True)
            codes = Counter(code for codes in found for code in codes).most_common()
            said = ", ".join(f"{code} {count}" for code, count in codes)
            harness.print_row(kind, setting, len(found), sum(false), sum(nothing), said)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
