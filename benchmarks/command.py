"""`surefit fit` as a process: its growth in time and memory, Ctrl-C, and a first run.

uv run --group benchmarks python benchmarks/command.py growth --models svm tree
uv run --group benchmarks python benchmarks/command.py interrupt
uv run --group benchmarks python benchmarks/command.py first-run TABLE.csv
    --beside OLDER_CHECKOUT/src

The made-up table has 10 normal columns. Its classes are equal slices of a noisy score of three.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import harness
import numpy as np
import pandas as pd


def made_up(folder, rows, classes):
    random, path = np.random.default_rng(0), folder / f"{rows}-{classes}.csv"
    if not path.exists():
        X = random.normal(size=(rows, 10)).round(3)
        score = X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * random.normal(size=rows)
        target = score.argsort().argsort() * classes // rows
        pd.DataFrame(X).add_prefix("x").assign(target=target).to_csv(path, index=False)
    return path


def start(folder, table, options, model="auto", **environment):
    command = [sys.executable, "-m", "surefit", "fit", table, "--target", "target"]
    command += ["--model", model, "--jobs", str(options.jobs), "--out", folder / "model.surefit"]
    with (folder / "messages").open("w") as messages:
        return subprocess.Popen(
            command,
            stdout=subprocess.DEVNULL,
            stderr=messages,
            env=os.environ | environment,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )


def finish(process):
    """Its CPU seconds and peak GiB."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def growth(folder, options):
    harness.print_header("model", "classes", "rows", "CPU s", "peak GiB")
    for model, classes in product(options.models, options.classes):
        finish(start(folder, made_up(folder, 1000, classes), options, model))  # compiles
        for rows in options.rows:
            seconds, peak = finish(start(folder, made_up(folder, rows, classes), options, model))
            harness.print_row(model, classes, rows, f"{seconds:.1f}", f"{peak:.2f}")


def interrupt(folder, options):
    """Two signals, 50 ms apart. A fit that has ended by then is left out."""
    harness.print_header("model", "classes", "rows", "after s", "status", "wait s", "last words")
    for *case, delay in product(options.models, options.classes, options.rows, options.after):
        model, classes, rows = case
        process = start(folder, made_up(folder, rows, classes), options, model)
        time.sleep(delay)
        if process.poll() is None:
            began = time.perf_counter()
            for _ in range(2):
                process.send_signal(signal.SIGINT)
                time.sleep(0.05)
            status, wait = process.wait(), time.perf_counter() - began
            said = (folder / "messages").read_text().splitlines()[-1:]
            harness.print_row(*case, delay, status, f"{wait:.2f}", *said)


def first_run(folder, options):
    harness.print_header("code", "empty cache, CPU s", "second run")
    for number, source in enumerate([Path(__file__).parents[1] / "src", *options.beside]):
        where = {"NUMBA_CACHE_DIR": str(folder / f"cache{number}"), "PYTHONPATH": str(source)}
        times = [finish(start(folder, options.table, options, **where))[0] for _ in range(2)]
        harness.print_row(source, *(f"{seconds:.1f}" for seconds in times))


def main():
    tasks = {"growth": growth, "interrupt": interrupt, "first-run": first_run}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("table", nargs="?", help="for first-run, with a column 'target'")
    parser.add_argument("--beside", nargs="*", default=[], help="other versions' source folders")
    parser.add_argument("--models", nargs="*", default=["auto", "svm", "tree"])
    parser.add_argument("--classes", nargs="*", type=int, default=[2, 5])
    parser.add_argument("--rows", nargs="*", type=int, default=[10**4, 24_000, 50_000, 10**5])
    parser.add_argument("--after", nargs="*", type=float, default=[1, 3, 5, 8], help="seconds")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        tasks[options.task](Path(folder), options)


if __name__ == "__main__":
    main()
