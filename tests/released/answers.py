"""What a saved model says, through public names alone. The records and the tests share it."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from made_up import loans, prices, reviews
from scipy.sparse import csr_array

import surefit
from surefit.cli import main

HERE = Path(__file__).parent
OLDER = HERE.parent / "store" / "saved"
METHODS = "predict predict_proba decision_function transform apply predict_set predict_interval"


def run(words, *paths):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main([*words.split(), *map(str, paths)])
    assert status == 0, err.getvalue()
    return out.getvalue()


def table(n, seed):
    """Loans with gaps, a date and three outcomes: as a frame, as numbers, and their labels."""
    frame = loans(n, seed)
    y = np.where(frame["months"] < 14, "early", frame.pop("outcome"))
    X = np.column_stack([frame["income"], frame["months"] / 20, frame["home"] == "Rent"])
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["months"] * 37 % 300, "D")
    frame.loc[::9, "income"] = np.nan
    return frame, X, y


def rows_for(name, n, seed):
    """X and y of the kind that a word in the file's name tells."""
    frame, X, y = table(n, seed)
    if "binary" in name:
        y = np.where(y == "late", "late", "repaid")
    if "price" in name:
        frame = prices(n, seed)
        return frame.drop(columns="price"), frame["price"].to_numpy()
    if "review" in name:
        frame, y = reviews(n, seed)
        y = frame["months"].to_numpy() + 40.5 * (y == "left") if "number" in name else y
        return frame[["review"]] if "alone" in name else frame, y
    if "typed" in name:
        extra = {"owns": frame["home"] == "Own", "term": (frame["months"] // 12).astype("category")}
        extra |= {"took": pd.to_timedelta(frame["months"], "h"), "code": frame["months"] % 3}
        extra |= {"cost": frame["income"].map("${:.1f}".format)}
        return frame.assign(**extra, utc=frame["day"].dt.tz_localize("UTC")), y
    if "untexted" in name:
        return pd.DataFrame(X, columns=[7, 8, 9]), y
    if "named" in name:
        return pd.DataFrame(X, columns=["income", "months", "rents"]), y
    if "numbered" in name:
        return np.column_stack([X, range(n)]), y
    if "precomputed" in name:
        return X @ table(300, 0)[1].T, y
    if "csr" in name:
        return csr_array(X), y
    return frame if "frame" in name else X, y


def answers(path):
    """Its predictions and its certificate, in JSON's types."""
    if path.parent == OLDER:
        rows = OLDER / ("rows.svm" if "sparse" in path.name else "rows.csv")
        said = json.loads(run("predict --json --proba", path, rows))
        return {key: said[key] for key in ("predictions", "columns")} | described(path)
    model = surefit.load(path)
    rows, _ = rows_for(path.name, 6 if path.name.startswith("1-") else 12, seed=1)
    methods = (name for name in METHODS.split() if hasattr(model, name))
    said = {name: np.asarray(getattr(model, name)(rows)).tolist() for name in methods}
    if "predict" in said:
        said |= described(path) | {"reasons": surefit.explain(model, rows).values[:2].tolist()}
    if hasattr(model, "training_bounds"):
        said["training_bounds"] = [dict(entry) for entry in model.training_bounds()]
    if hasattr(model, "certificate_") and not path.name.startswith("1-"):
        said |= remembered(model, path.name)
    return json.loads(json.dumps(said))


def described(path):
    shown = json.loads(run("show --json", path))
    wordy = ("selection", "rules")
    model = {key: value for key, value in shown["model"].items() if key not in wordy}
    return {"certificate": shown["certificate"], "model": model, "labels": shown["data"]["labels"]}


def remembered(model, name):
    """What it kept of its rows: their profile, for drift, and their hashes."""
    verdict = surefit.monitor(model, rows_for(name, 200, seed=3)[0]).to_dict()
    try:
        surefit.certify(model, *rows_for(name, 300, seed=0))
        knows = False
    except ValueError as error:
        knows = "never seen" in str(error)
    shifts = [entry["shift"] for entry in verdict["shifts"]]
    return {"shifts": shifts, "scored": verdict["scores"] is not None, "knows_its_rows": knows}
