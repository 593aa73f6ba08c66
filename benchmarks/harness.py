"""What the benchmarks share: data splits, timing, the peers' cache and tables of results."""

import argparse
import csv
import hashlib
import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

CACHE = Path(__file__).parent / ".cache"
RESULTS = Path(__file__).resolve().parent / "results"
MOST_LEVELS = 100  # of a category, that get a column of their own
_tables = []  # the CSV files of this run, the current one last


@dataclass
class Split:
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    def error(self, model):
        """Test error, in percent."""
        return 100 * float(np.mean(model.predict(self.X_test) != self.y_test))

    def digest(self):
        parts = (self.X, self.y, self.X_test, self.y_test)
        return hashlib.sha256(b"".join(part.round(9).tobytes() for part in parts)).hexdigest()[:16]


def arguments(description, *, max_rows, splits):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="folder of CSV files with a column 'target'")
    parser.add_argument("--only", nargs="*", help="names of the data sets to run")
    parser.add_argument("--max-rows", type=int, default=max_rows, help="cap on training rows")
    parser.add_argument("--splits", type=int, default=splits)
    return parser.parse_args()


def data_sets(options):
    for path in sorted(options.data.glob("*.csv*")):
        name = path.name.split(".csv")[0]
        if not options.only or name in options.only:
            yield name, pd.read_csv(path)


def split(frame, seed, max_rows, scale=True):
    """A stratified 70/30 split, one-hot encoded and standardised on its training rows."""
    y = np.unique(frame["target"].astype(str), return_inverse=True)[1]
    features = frame.drop(columns="target")
    numeric = features.select_dtypes("number").columns
    for name in features.columns.difference(numeric):
        common = features[name].value_counts().index[:MOST_LEVELS]
        features[name] = features[name].where(features[name].isin(common))
    encoded = pd.get_dummies(features, dtype=float)
    X = encoded.to_numpy(dtype=float, copy=True)
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    train = train[:max_rows]
    columns = encoded.columns.isin(numeric)
    if scale and columns.any():
        scaler = StandardScaler().fit(X[train][:, columns])
        X[:, columns] = np.nan_to_num(scaler.transform(X[:, columns]))
    return Split(X[train], y[train], X[test], y[test])


def cpu_seconds(work, at_least=0.3, most_runs=7):
    """Median CPU time of `work()`. Short work is repeated."""
    times = []
    while not times or (sum(times) < at_least and len(times) < most_runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times))


def cached(peer, part, compute):
    """A peer's result on one split, kept between runs. Times are never cached."""
    path = CACHE / f"{peer}-{sklearn.__version__}-{part.digest()}.json"
    if not path.exists():
        result = compute()
        CACHE.mkdir(exist_ok=True)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def print_header(*names):
    """Start a table. It is printed, and written to results/SCRIPT.csv, then SCRIPT-2.csv, ..."""
    number = f"-{len(_tables) + 1}" if _tables else ""
    _tables.append(RESULTS / f"{Path(sys.argv[0]).stem}{number}.csv")
    RESULTS.mkdir(exist_ok=True)
    _tables[-1].write_text("")
    print()
    print_row(*names)
    _print_cells("---", *["---:"] * (len(names) - 1))


def print_row(*cells):
    with _tables[-1].open("a", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow(cells)
    _print_cells(*cells)


def _print_cells(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_error_gap(gaps):
    """Summarise our test error minus the peer's, over data sets."""
    gaps = np.asarray(gaps)
    spread = gaps.std(ddof=1) / np.sqrt(len(gaps)) if len(gaps) > 1 else np.nan
    print(f"Error against the peer: {gaps.mean():+.2f} ± {spread:.2f}, worst {gaps.max():+.2f}")


def is_small(frame):
    """Most users' tables: under 40 columns and 5,000 training rows."""
    return frame.shape[1] - 1 < 40 and 0.7 * len(frame) < 5000


def print_speedups(title, ratios):
    """`ratios` holds (ratio, whether its table is small)."""
    small = [ratio for ratio, is_small in ratios if is_small]
    line = f"{title}: {geometric_mean(ratio for ratio, _ in ratios):.3g}"
    print(line + (f", on small tables {geometric_mean(small):.3g}" if small else ""))
