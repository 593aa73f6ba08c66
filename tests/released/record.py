"""Writes the records. Run it on the release's code only: README.md has the command."""

import inspect
import json
import tempfile
from collections.abc import Mapping
from contextlib import chdir
from pkgutil import resolve_name

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from released import surface
from surefit import (
    SRMSVC,
    AutoClassifier,
    CertifiedClassifier,
    SRMTreeClassifier,
    TableEncoder,
    save,
)

PACKAGES = ["", ".bounds", ".lab", ".svm", ".tree", ".certificate", ".store"]
LAB = ["lab run", "lab dimension", "lab shift", "lab shatter"]
COMMANDS = ["fit", "predict", "certify", "show", "plan", "bound", "audit", *LAB]


def names():
    public = ["surefit.cli:main", "surefit:__version__"]
    for package in (f"surefit{suffix}" for suffix in PACKAGES):
        public += [f"{package}:{name}" for name in resolve_name(package).__all__]
    found = {}
    for name in public:
        value = resolve_name(name)
        found[name] = _parameters(value)
        for member in surface.members(value) if inspect.isclass(value) else ():
            if not member.endswith("_"):  # fitted attributes are checked on fitted models
                found[f"{name}.{member}"] = _parameters(getattr(value, member, None))
    return found


def _parameters(value):
    try:
        return surface.parameters(value)
    except (TypeError, ValueError):  # a constant, or a class with a built-in constructor
        return None


def results():
    for name, result in surface.results().items():
        if isinstance(result, BaseEstimator):
            result = surface.fitted_attributes(result)
        assert isinstance(result, Mapping)
        yield name, surface.shape(result)


def models():
    frame, X, y = surface.table(90, seed=0)
    late, tree, fixed = y == "late", SRMTreeClassifier, {"C": 3.0, "gamma": 0.5}
    weights, numbered = 1 + np.arange(90) % 3, np.column_stack([X, range(90)])

    def encoded(learner, **options):
        return make_pipeline(TableEncoder(**options), learner)

    def certified(**options):
        return CertifiedClassifier(encoded(tree(), output="coded"), **options)

    return {
        "array-rbf": SRMSVC().fit(X, y),
        "array-hinge": SRMSVC(loss="hinge", **fixed).fit(X, late, weights),
        "array-poly": SRMSVC(kernel="poly", degree=3, **fixed).fit(X, late * 7 - 2),
        "array-linear": SRMSVC(kernel="linear", C=1, class_weight={0: 1, 1: 2}).fit(X, late * 1),
        "array-hard-margin": SRMSVC(C=np.inf, gamma=2.0).fit(X, late * 1.0),
        "array-sparse": SRMSVC(**fixed).fit(csr_array(X), y),
        "array-sparse-linear": SRMSVC(kernel="linear", C=1).fit(csr_array(X), late),
        "array-cells": SRMSVC(method="cells").fit(X, late),
        "array-tree": tree(criterion="vc", categorical_features=[2]).fit(X, late),
        "array-scaled": make_pipeline(StandardScaler(), SRMSVC(**fixed)).fit(X, y),
        "array-numbered": CertifiedClassifier(tree()).fit(numbered, y),
        "array-all-rows": CertifiedClassifier(SRMSVC(loss="hinge", **fixed), 0).fit(X, late),
        "frame-tree": tree(class_weight="balanced").fit(frame, y),
        "frame-encoder": TableEncoder(missing=["-9"], categorical=["months"]).fit(frame),
        "frame-pipeline": encoded(SRMSVC(**fixed)).fit(frame, y),
        "frame-auto": AutoClassifier().fit(frame, y),
        "frame-groups": certified().fit(frame, y, groups=np.arange(90) % 45),
        "frame-copies": certified(repeats="copies", models_tried=3).fit(frame, y),
        "frame-costs-subgroups": certified(confidence=0.9).fit(
            frame, y, weights, by=frame["home"], costs={("late", "repaid"): 5}
        ),
        "frame-all-rows": certified(holdout=0).fit(frame, y),
        "frame-auto-all-rows": CertifiedClassifier(AutoClassifier(), 0).fit(frame, y),
        "frame-unlabelled": certified().fit(frame, y, unlabelled=surface.table(200, seed=2)[0]),
    }


def write(name, record):
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
    path = surface.HERE / "records" / f"{name}.json"
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    write("names", names())
    write("flags", {command: surface.flags(command) for command in COMMANDS})
    for name, model in models().items():
        if not (path := surface.HERE / "models" / f"{name}.surefit").exists():
            save(model, path)
    write("answers", {path.name: surface.answers(path) for path in surface.model_files()})
    write("results", dict(results()))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        surface.write_inputs()
        write("keys", {command: surface.json_keys(command) for command in surface.COMMANDS})
