"""Reading a clean CSV file beside pandas, streaming prediction, and the command's start-up.

uv run --group benchmarks python benchmarks/reading.py

Each measurement is a process of its own. surefit's reading includes working out the types and
converting every cell.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "german.csv"
WRITE = """
import numpy as np, pandas as pd
random, n = np.random.default_rng(0), {rows}
frame = pd.DataFrame(random.normal(size=(n, 8)).round(4)).add_prefix("x")
frame["count"], frame["kind"] = random.integers(0, 99, n), random.choice(["red", "green"], n)
frame["target"] = np.where(frame["x0"] > frame["x1"], "yes", "no")
frame.to_csv("{rows}.csv", index=False)
"""
TIMED = "{0}\nimport time; start = time.process_time()\n{1}\nprint(time.process_time() - start)"
PANDAS = TIMED.format("import pandas", "pandas.read_csv('{rows}.csv')")
SUREFIT = TIMED.format(
    "from surefit import TableEncoder; from surefit.data.readers import *",
    "TableEncoder(output='coded').fit_transform(read_table('{rows}.csv', ReadOptions()))",
)


def run(*arguments):
    """What the process printed, its wall time, and its peak memory in MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return printed, time.perf_counter() - start, usage.ru_maxrss / 1024


def main():
    harness.print_header(
        "rows", "file MiB", "pandas s", "surefit s", "ratio", "read MiB", "predict MiB"
    )
    run("-c", WRITE.format(rows=1000))
    run("-m", "surefit", "fit", "1000.csv", "--target", "target", "--model", "svm")
    for rows in (10**5, 3 * 10**5, 10**6):
        run("-c", WRITE.format(rows=rows))
        runs = [[run("-c", code.format(rows=rows)) for code in (PANDAS, SUREFIT)] for _ in range(3)]
        peer, ours = (statistics.median(float(pair[k][0]) for pair in runs) for k in (0, 1))
        memory = runs[0][1][2]
        streaming = run(
            "-m", "surefit", "predict", "1000.surefit", f"{rows}.csv", "--out", "out.csv"
        )[2]
        times = f"{peer:.2f}", f"{ours:.2f}", f"{ours / peer:.1f}"
        size = os.path.getsize(f"{rows}.csv") / 2**20
        harness.print_row(f"{rows:,}", f"{size:.0f}", *times, f"{memory:.0f}", f"{streaming:.0f}")

    commands = ("-m", "surefit", "fit", EXAMPLE, "--target", "target"), ("-c", "import sklearn")
    times = [[run(*command)[1] for command in commands] for _ in range(4)][1:]
    fit, importing = map(statistics.median, zip(*times, strict=True))
    print(
        f"\nsurefit fit: {fit:.2f} s, {fit / importing:.2f} times `import sklearn` "
        f"({importing:.2f} s)"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
