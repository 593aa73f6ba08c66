"""Describes whichever surefit is imported, as plain data. The records and the tests share it."""

import dataclasses
import inspect
import io
import json
import os
import re
from collections.abc import Mapping
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from made_up import loans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import surefit
from surefit.cli import main

HERE = Path(__file__).parent
OLDER = HERE.parent / "store" / "saved"
# Keys that come from the data, not from surefit.
_OWN_WORDS = re.compile(r"late|repaid|Own|Rent|Family|income|months|home|[-+]+")


def recorded(name):
    return json.loads((HERE / "records" / f"{name}.json").read_text("utf-8"))


def run(words, *paths):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), mock.patch.dict(os.environ, COLUMNS="400"):
        status = main([*words.split(), *map(str, paths)])
    assert status == 0, err.getvalue()
    return out.getvalue()


def parameters(function):
    """Each as [name, kind, default]. The default is None if there is none."""
    return [
        [p.name, p.kind.name.lower(), None if p.default is p.empty else _default(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def _default(value):
    return repr(value) if isinstance(value, int | float | str | tuple | None) else "..."


def members(kind):
    """The public names that surefit itself gives a class."""
    own = (base for base in kind.__mro__ if base.__module__.startswith("surefit"))
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    names = {name for base in own for name in vars(base)} | {field.name for field in fields}
    return sorted(name for name in names if not re.match("_|set_.*_request", name))


def flags(command):
    """Each flag in the command's help, with its choices."""
    found = {}
    for names, rest in re.findall(
        r"^\W[ *]+((?:(?:[A-Z_-]+|--[a-z-]+),? +)+)(.*)", run(f"{command} --help"), re.MULTILINE
    ):
        choices = re.search(r"\[choices: (.*?)\]", rest)
        for name in re.findall(r"--[a-z-]+", names):
            found[name] = choices[1].split(", ") if choices else []
    return found


def shape(value, path=""):
    """Every path into some data, with the type that is there."""
    if isinstance(value, Mapping):
        kind = "object"
        inner = [
            (f"{path}.{'*' if _OWN_WORDS.fullmatch(str(key)) else key}", entry)
            for key, entry in value.items()
        ]
    elif isinstance(value, list | tuple | np.ndarray):
        kind, inner = "list", [(f"{path}[]", entry) for entry in value]
    else:
        kinds = {"text": str, "boolean": bool | np.bool_, "number": int | float | np.number}
        kind, inner = next((k for k, t in kinds.items() if isinstance(value, t)), None), []
    paths = {path: kind}
    for place, entry in inner:
        for key, found in shape(entry, place).items():
            paths[key] = paths.get(key) or found
    return paths


def write_inputs():
    """The files that COMMANDS read, in the current folder."""
    frame = loans(240).assign(branch=np.arange(240) % 60)
    frame.to_csv("grouped.csv", index=False)
    loans(240).to_csv("data.csv", index=False)
    fresh = loans(80, seed=1)
    fresh.to_csv("fresh.csv", index=False)
    guesses = {"guess": np.where(fresh["income"] < 3, "late", "repaid"), "other": "late"}
    fresh.assign(**guesses).to_csv("guesses.csv", index=False)
    Path("sets.txt").write_text("{}\na\nb\na b\nb c\n")


FIT = "fit data.csv --target outcome"
COMMANDS = [  # in order: later ones read what earlier ones save
    f"{FIT} --out auto.surefit",
    f"{FIT} --model tree --max-leaves 4 --out tree.surefit --by home --cost late,repaid,5",
    f"{FIT} --model svm --kernel poly --class-weight balanced --out svm.surefit --require 99%",
    f"{FIT} --model svm --method cells --seed 1 --jobs 2 --confidence 90% --report cells.html",
    f"{FIT} --model svm --kernel linear --holdout 0 --categorical home --numeric income",
    f"{FIT} --model tree --unlabelled fresh.csv --models-tried 2 --repeats natural",
    "fit grouped.csv --target outcome --model tree --group branch --ignore home --include months",
    "show auto.surefit",
    "show svm.surefit",
    "show tree.surefit",
    *(f"show tree.surefit --export {form}" for form in ("text", "dot", "svg", "sql")),
    "predict auto.surefit fresh.csv --keep home --no-escape",
    "predict svm.surefit fresh.csv --out p.csv --proba --separator comma --encoding utf-8",
    "predict tree.surefit fresh.csv --header-line 1 --decimal point --dates dmy --missing -9",
    "certify svm.surefit fresh.csv --rival tree.surefit --by home --cost late,repaid,5",
    "certify guesses.csv --target outcome --predicted guess --rival other",
    "plan --error 5% --bound 8% --power 90%",
    "plan --rows 300",
    "plan --bound 8% --vc-dim 10",
    "plan --bound 8% --n-hypotheses 1000",
    "bound",
    "bound --errors 5 --n 131 --vc-dim 3 --explain",
    "audit multiclass --trials 2 --n 100 --model tree",
    "audit data.csv --target outcome --trials 2 --n 100 --model tree",
    "lab run",
    "lab run growth",
    "lab dimension sets.txt --growth 2",
    "lab shift sets.txt",
    "lab shatter intervals",
    "lab shatter hyperplanes --dim 2 --size 4",
]


def json_keys(command):
    keys = shape(json.loads(run(f"{command} --json")))
    if "auto.surefit" in command:  # any kind of model may win
        either = re.compile(r"\.model\.(?!kind$|compared|selection$)")
        return {path: kind for path, kind in keys.items() if not either.match(path)}
    return keys


def table(n, seed):
    """Loans with gaps, a date and three outcomes: as a frame, as numbers, and their labels."""
    frame = loans(n, seed)
    y = np.where(frame["months"] < 14, "early", frame.pop("outcome"))
    X = np.column_stack([frame["income"], frame["months"] / 20, frame["home"] == "Rent"])
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["months"] * 37 % 300, "D")
    frame.loc[::9, "income"] = np.nan
    return frame, X, y


def results():
    """Fitted estimators and functions' results, by name."""
    frame = loans(200)
    y, X = frame.pop("outcome").to_numpy(), frame[["income", "months"]].to_numpy() / [1, 20]
    tree = surefit.SRMTreeClassifier
    svc = make_pipeline(StandardScaler(), SVC()).fit(X[:100], y[:100])
    return {
        "linear SVM": surefit.SRMSVC(kernel="linear").fit(X, y),
        "polynomial SVM": surefit.SRMSVC(kernel="poly", degree=2).fit(X, y),
        "SVM on cells": surefit.SRMSVC(method="cells").fit(X, y),
        "tree": tree().fit(frame, y),
        "encoder": surefit.TableEncoder().fit(frame),
        "auto": surefit.AutoClassifier().fit(frame, y),
        "search": surefit.SRMSearch(tree(), {"max_leaves": [2, 4]}).fit(X, y),
        "certified": surefit.CertifiedClassifier(tree()).fit(frame, y),
        "certify": surefit.certify(svc, X[100:], y[100:]).to_dict(),
        "certify_predictions": surefit.certify_predictions(y, y[::-1]).to_dict(),
        "diagnose": surefit.diagnose(svc, X[:100], y[:100]),
        "plan": surefit.plan(error=0.03, bound=0.05),
        "audit": surefit.audit("noisy", None, tree(), n=100, trials=2),
    }


def fitted_attributes(model, names=None):
    names = names or [name for name in dir(model) if re.fullmatch("[a-zA-Z].*_", name)]
    return {name: getattr(model, name) for name in names if hasattr(model, name)}


def model_files():
    return sorted([*OLDER.glob("1-*.surefit"), *(HERE / "models").glob("*.surefit")])


def answers(path):
    """What a saved model says, in JSON's types. Its name tells which rows it takes."""
    if path.parent == OLDER:
        rows = OLDER / ("rows.svm" if "sparse" in path.name else "rows.csv")
        said = json.loads(run("predict --json --proba", path, rows))
        shown = json.loads(run("show --json", path))
        return {key: said[key] for key in ("predictions", "columns")} | _described(shown)
    model = surefit.load(path)
    frame, X, _ = table(6, seed=1)
    rows = frame if path.name.startswith("frame") else X
    if "numbered" in path.name:
        rows = np.column_stack([X, range(len(X))])
    methods = ("predict", "predict_proba", "decision_function", "transform", "apply")
    said = {m: np.asarray(getattr(model, m)(rows)).tolist() for m in methods if hasattr(model, m)}
    if "predict" in said:
        said |= _described(json.loads(run("show --json", path)))
    if hasattr(model, "training_bounds"):
        said["training_bounds"] = model.training_bounds()
    return json.loads(json.dumps(said))


def _described(shown):
    wordy = ("selection", "rules")
    model = {key: value for key, value in shown["model"].items() if key not in wordy}
    return {"certificate": shown["certificate"], "model": model, "labels": shown["data"]["labels"]}
