"""A fitted model as plain data. This is what `--json` prints, and what the other views draw on."""

from typing import Any

from surefit.certificate import Certificate
from surefit.certificate.views import Anatomy
from surefit.core.data import jsonable
from surefit.report.sentences import Summary
from surefit.svm import SRMSVC
from surefit.tree import SRMTreeClassifier

_DEEPEST_SHOWN = 100


def summarise(model: Any, certificate: Certificate | None = None, **data: Any) -> Summary:
    """`certificate` and `data` replace the model's own, when it was certified on other rows."""
    certificate = certificate or getattr(model, "certificate_", None)
    return jsonable(
        {
            "data": _data(model) | data,
            "model": _model(model) | _comparison(model),
            "certificate": certificate and certificate.to_dict(),
        }
    )


def _data(model: Any) -> Summary:
    encoder = Anatomy.of(model).encoder
    schema = [
        {
            "name": column.name,
            "kind": column.kind,
            "levels": column.levels,
            "unit": column.unit,
            "style": column.style,
            "note": column.note,
            "missing": encoder._missing_in_training(column.name),
        }
        for column in (encoder.columns_ if encoder else ())
    ]
    return {
        "rows": None,
        **getattr(model, "_origin", {}),
        "columns": len(schema) or getattr(Anatomy.of(model).learner, "n_features_in_", None),
        "classes": len(model.classes_),
        "labels": model.classes_,
        "schema": schema,
    }


def _model(model: Any) -> Summary:
    learner = Anatomy.of(model).learner
    if isinstance(learner, SRMSVC):
        return {
            "kind": "svm",
            "kernel": learner.kernel,
            "method": learner.method_,
            "loss": learner.loss,
            "C": learner.C_,
            "gamma": learner.gamma_,
            "degree": learner.degree_,
            "support_vectors": len(learner.support_),
            "selection": learner.selection_,
            "diagnostics": learner.diagnostics_,
        }
    if isinstance(learner, SRMTreeClassifier):
        names = (feature.name for feature in learner._rules.features)
        return {
            "kind": "tree",
            "leaves": learner.get_n_leaves(),
            "depth": learner.get_depth(),
            "rules": learner.export_text(_DEEPEST_SHOWN),
            "importances": dict(zip(names, learner.feature_importances_, strict=True)),
            "selection": learner.selection_,
        }
    return {"kind": "constant"}


def _comparison(model: Any) -> Summary:
    compared = getattr(getattr(model, "estimator_", model), "comparison_", None)
    return {"compared": compared} if compared else {}
