"""What the checks for dependence cost on real tables: false alarms, or with --timed, time.

uv run --group benchmarks python benchmarks/checks.py DATA_FOLDER [--shuffles 5]
    [--timed | --growth] [--only NAME ...]

Rows are shuffled, so an alarm is false unless the table really has copies or groups. The time is
that of all the work before the split, the checks and the search for copies, beside the rest of a
default fit.
"""

import argparse
import time
import warnings
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import harness
import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline

from surefit import AutoClassifier, CertifiedClassifier, TableEncoder
from surefit.api import certified_model
from surefit.validation import hidden_columns, hold_out

CAUSES = {"likely_groups", "near_copies", "oversampled", "repeated_rows", "ordered_rows"}
SIZES = (300, 1000, 3000)


def fitted(learner, frame):
    return CertifiedClassifier(learner).fit(frame.drop(columns="target"), frame["target"])


def alarms(name, frame, shuffles):
    learner = make_pipeline(TableEncoder(), ExtraTreesClassifier(8, random_state=0))
    for n in sorted({min(n, len(frame)) for n in SIZES}):
        models = [fitted(learner, frame.sample(n, random_state=seed)) for seed in range(shuffles)]
        found = [CAUSES & {w.code for w in model.certificate_.warnings} for model in models]
        said = ", ".join(f"{k} {v}" for k, v in Counter(c for f in found for c in f).items())
        copies = f"{frame.duplicated().mean():.1%}"
        harness.print_row(name, copies, n, shuffles, sum(map(bool, found)), said)


def seconds(learner, frame):
    """Of the checks, and of the rest of the fit."""
    spent = []

    def timed(module, name):
        work = vars(module)[name]

        def run(*given):
            start = time.process_time()
            result = work(*given)
            spent.append(time.process_time() - start)
            return result

        return patch.object(module, name, run)

    start = time.process_time()
    with (
        timed(certified_model, "seeded"),
        timed(hold_out.HoldOut, "_split"),
        timed(hidden_columns, "find_leaks"),
        timed(hold_out, "case_keys"),
        timed(hold_out, "may_be_copies"),
    ):
        fitted(learner, frame)
    return sum(spent), time.process_time() - start - sum(spent)


def growth():
    harness.print_header("rows of 20 numbers", "checks, s")
    for n in (10_000, 100_000, 1_000_000):
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(n, 21))).add_prefix("f")
        frame["target"] = frame.pop("f20") + frame["f0"] > 0
        harness.print_row(n, f"{seconds(DummyClassifier(), frame)[0]:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of CSV files with a column 'target'")
    parser.add_argument("--only", nargs="*")
    parser.add_argument("--shuffles", type=int, default=5)
    parser.add_argument("--timed", action="store_true")
    parser.add_argument("--growth", action="store_true", help="time made-up tables of three sizes")
    options = parser.parse_args()
    if options.growth:
        return growth()
    paths = {path.name.split(".")[0]: path for path in sorted(options.data.glob("*.csv*"))}
    tables = ((name, pd.read_csv(paths[name])) for name in options.only or paths)
    if not options.timed:
        harness.print_header("table", "copies", "rows", "shuffles", "alarms", "warnings")
        for name, frame in tables:
            alarms(name, frame, options.shuffles)
        return None
    harness.print_header("table", "rows", "checks, s", "the rest, s", "added")
    for name, frame in tables:
        frame = frame.sample(min(len(frame), 3000), random_state=0)
        learner = AutoClassifier(n_jobs=1)
        fitted(learner, frame.head(1000))  # loads compiled code
        checks, rest = seconds(learner, frame)
        harness.print_row(name, len(frame), f"{checks:.3f}", f"{rest:.2f}", f"{checks / rest:.0%}")
    return None


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        main()
