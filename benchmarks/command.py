"""The command as a process: its growth in time and memory, signals, and how soon it starts.

uv run --group benchmarks python benchmarks/command.py growth --models auto --columns 20
uv run --group benchmarks python benchmarks/command.py interrupt
uv run --group benchmarks python benchmarks/command.py start-up TABLE.csv

The made-up table has normal columns. Its classes are equal slices of a noisy score of three.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, product
from pathlib import Path
from tempfile import TemporaryDirectory

import harness
import numpy as np
import pyarrow as pa
from pyarrow import csv


def made_up(folder, rows, classes, columns):
    random, path = np.random.default_rng(0), folder / f"{rows}-{classes}-{columns}.csv"
    if not path.exists():
        X = random.standard_normal((columns, rows)).round(3)
        score = X[0] * X[1] + X[2] + 0.3 * random.normal(size=rows)
        target = score.argsort().argsort() * classes // rows
        csv.write_csv(pa.table({f"x{k}": x for k, x in enumerate(X)} | {"target": target}), path)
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
    harness.print_header("model", "classes", "rows", "columns", "CPU s", "peak GiB", "file MB")
    for model, classes in product(options.models, options.classes):
        finish(start(folder, made_up(folder, 1000, classes, 10), options, model))  # compiles
        for rows, columns in product(options.rows, options.columns):
            with ProcessPoolExecutor(1) as apart:  # a child's peak starts from its parent's
                table = apart.submit(made_up, folder, rows, classes, columns).result()
            seconds, peak = finish(start(folder, table, options, model))
            with zipfile.ZipFile(folder / "model.surefit") as file:
                kept = [e for e in file.infolist() if not is_hashes(file, e)]
            size = f"{sum(entry.compress_size for entry in kept) / 1e6:.2f}"
            harness.print_row(model, classes, rows, columns, f"{seconds:.1f}", f"{peak:.2f}", size)


def is_hashes(file, entry):
    with file.open(entry) as stream:
        return re.search(rb"'<u8'.*\(\d+,\)", stream.read(128))


def interrupt(folder, options):
    """Ctrl-C twice, 50 ms apart, or by turns SIGTERM. A fit that has ended by then is left out."""
    harness.print_header("model", "classes", "rows", "after s", "status", "wait s", "last words")
    cases = product(options.models, options.classes, options.rows, options.after)
    for (*case, delay), signals in zip(cases, cycle([[signal.SIGINT] * 2, [signal.SIGTERM]])):
        model, classes, rows = case
        process = start(folder, made_up(folder, rows, classes, options.columns[0]), options, model)
        time.sleep(delay)
        if process.poll() is None:
            began = time.perf_counter()
            for number in signals:
                process.send_signal(number)
                time.sleep(0.05)
            status, wait = process.wait(), time.perf_counter() - began
            said = (folder / "messages").read_text().splitlines()[-1:]
            harness.print_row(*case, delay, status, f"{wait:.2f}", *said)


def start_up(folder, options):
    """In CPU time, and as a multiple of importing sklearn.svm."""

    def median(*arguments):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        runs = (subprocess.Popen([sys.executable, *arguments], **quiet) for _ in range(7))
        return np.median([finish(process)[0] for process in runs])

    empty, few = {"NUMBA_CACHE_DIR": str(folder / "cache")}, folder / "few.csv"
    few.write_text("".join(Path(options.table).read_text().splitlines(True)[:101]))
    unit = median("-c", "import sklearn.svm")
    times = {
        k: finish(start(folder, options.table, options, **empty))[0]
        for k in ("first fit", "second fit")
    }
    times["predict, 100 rows"] = median("-m", "surefit", "predict", folder / "model.surefit", few)
    unit = (unit + median("-c", "import sklearn.svm")) / 2
    harness.print_header("process", "CPU s", "imports")
    for name, seconds in times.items():
        harness.print_row(name, f"{seconds:.2f}", f"{seconds / unit:.2f}")


def main():
    tasks = {"growth": growth, "interrupt": interrupt, "start-up": start_up}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("table", nargs="?", help="for start-up, with a column 'target'")
    parser.add_argument("--columns", nargs="*", type=int, default=[10])
    parser.add_argument("--models", nargs="*", default=["auto", "svm", "tree"])
    parser.add_argument("--classes", nargs="*", type=int, default=[2, 5])
    parser.add_argument("--rows", nargs="*", type=int, default=[10**4, 24_000, 50_000, 10**5])
    parser.add_argument("--after", nargs="*", type=float, default=[1, 3, 5, 8], help="seconds")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads spin, and would count as CPU time
    with TemporaryDirectory() as folder:
        tasks[options.task](Path(folder), options)


if __name__ == "__main__":
    main()
