"""Certifies a fitted model of any make, or its predictions, and gives a fitted model a goal."""

from dataclasses import replace
from typing import Any

from surefit.api.certified import CertifiedClassifier, CertifiedRegressor
from surefit.api.certified_model import CertifiedModel, Origin, require_like_target
from surefit.data.pairing import paired
from surefit.model.external import ExternalModel, in_training_order
from surefit.numerics import parameters
from surefit.risk.certificate import Certificate
from surefit.risk.goals import Goal, Request
from surefit.validation.already_fitted import certify_fitted
from surefit.validation.predictions import Said, certify_said


@paired
def certify_predictions(
    y_true: Any,
    y_pred: Any = None,
    confidence: float = 0.95,
    groups: Any = None,
    *,
    scores: Any = None,
    low: Any = None,
    high: Any = None,
    goal: Goal | None = None,
    positive: Any = None,
    task: str = "auto",
    by: Any = None,
    costs: Any = None,
    decide: str = "likeliest",
    rival: Any = None,
    ignored: Any = None,
    models_tried: int = 1,
    anytime: bool = False,
) -> Certificate:
    """Certify a model from its predictions on rows that played no part in building it.

    Parameters
    ----------
    y_true : one label or number for each row
    y_pred : one for each row, optional
        For numbers, the certificate gives a distance that 90% of the errors stay within.
    confidence : float
    groups : one value for each row, optional
        Rows of one group, such as a patient's visits, may depend on each other.
    scores : one for each row, or rows by the sorted labels, optional
        Their AUC is bounded, and a goal cuts them. A single column is higher for `positive`.
    low, high : one number for each row, optional
        The ends of ranges, whose coverage is bounded. A `Coverage` goal widens them if need be.
    goal : Recall, Precision, MaxError or Coverage, optional
        These rows choose the rule that meets it. See the certificate's `goal.threshold`.
    positive : label, optional
        By default the rarer of two classes or, for one column of scores, 1, true or yes.
    task : {"auto", "classify", "regress"}
        "auto" takes numbers as classes if the predictions are picked from among them.
    by : one value for each row, or a dict or a data frame of such columns, optional
        Also give figures for each of these subgroups.
    costs : dict or square matrix, optional
        Also bound the mean cost. A dict maps (true label, predicted label) to a cost; other
        mistakes cost 1. A matrix has true labels down and predicted labels across, both sorted.
    decide : {"likeliest", "cost"}
        With "cost", certify the answers of least expected cost by the scores.
    ignored : table, optional
        More columns, which only the checks for dependence read.
    rival : one label for each row, optional
        Another model's predictions, for an exact paired comparison.
    models_tried : int
        How many models were scored on these rows before this one was picked.
    anytime : bool
        Give looser bounds that stay true if you add rows and try again until they pass.
    """
    request = Request(confidence, models_tried, costs, goal, decide, anytime, positive)
    said = {"answers": y_pred, "scores": scores, "low": low, "high": high, "rival": rival}
    return certify_said(request, y_true, Said(**said), task, groups, by, ignored)


@paired
def certify(
    model: Any,
    X: Any,
    y: Any,
    confidence: float = 0.95,
    groups: Any = None,
    *,
    by: Any = None,
    costs: Any = None,
    rival: Any = None,
    models_tried: int = 1,
    repeats: str = "check",
    X_train: Any = None,
    positive: Any = None,
    anytime: bool = False,
) -> Certificate:
    """Certify any fitted object with a `predict` method, on rows that played no part in it.

    With two classes and scores, the AUC is bounded too. A `CertifiedRegressor` gets a bound on the
    coverage of its ranges, and any other regressor a distance that 90% of its errors stay within.
    The arguments are those of `certify_predictions`, and:

    Parameters
    ----------
    rival : a fitted model or its predictions, optional
    repeats : {"check", "copies", "natural"}
        What equal rows are. "copies" makes them groups; "natural" trusts that they are
        independent draws; "check" allows for both.
    X_train : table, optional
        The training rows, so that none of them is counted. surefit's own models know theirs.
    positive : label, optional
        The class that the AUC and the share flagged are about; by default the rarer of two.
    """
    request = Request(confidence, models_tried, costs, anytime=anytime, positive=positive)
    require_like_target(model, "y", y)
    X = in_training_order(model, X)
    return certify_fitted(
        model, X, y, request, groups, by, repeats, rival=rival, X_train=X_train
    ).certificate


@paired
def calibrate(
    model: Any,
    X: Any,
    y: Any,
    goal: Goal,
    confidence: float = 0.95,
    *,
    groups: Any = None,
    by: Any = None,
    costs: Any = None,
    models_tried: int = 1,
    repeats: str = "check",
    X_train: Any = None,
) -> Any:
    """Choose the rule that meets a goal, on labelled rows that played no part in the model.

    The model is neither refitted nor changed. A classifier needs `predict_proba` or
    `decision_function`, or a `predict` that gives scores. A regressor needs only `predict`, and its
    goal is a `Coverage`. Given 600 rows or more, up to a third of them teach another library's
    regressor where its ranges must widen. The other arguments are those of `certify`.

    Returns
    -------
    A fitted `CertifiedClassifier` or `CertifiedRegressor`. Its `certificate_.goal.met` says
    whether the goal was proved.
    """
    parameters.require(goal is not None, "goal", goal, "a goal, such as Recall(0.8)")
    request = Request(confidence, models_tried, costs, goal)
    require_like_target(model, "y", y)
    X = in_training_order(model, X)
    return recertified(model, X, y, request, groups=groups, by=by, repeats=repeats, X_train=X_train)


def recertified(estimator: Any, X: Any, y: Any, request: Request, **given: Any) -> Any:
    """The fitted estimator with a new certificate, and with any rule that the request asks for."""
    found, origin = certify_fitted(estimator, X, y, request, **given), None
    model = found.model
    if isinstance(estimator, CertifiedModel):
        estimator, origin = estimator.estimator_, estimator.origin_
    elif isinstance(model, ExternalModel):
        estimator = model.estimator
    settings = {
        "repeats": given["repeats"],
        "models_tried": request.models_tried,
        "goal": request.goal,
    }
    result: CertifiedModel
    if model.predicts_number:
        result = CertifiedRegressor(estimator, confidence=request.confidence, **settings)
    else:
        result = CertifiedClassifier(
            estimator, confidence=request.confidence, decide=request.decide, **settings
        )
    size = found.certificate.n
    return result.keep(replace(found, estimator=estimator), X, size, origin or Origin(size))
