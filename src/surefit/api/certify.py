"""Certifies a fitted model of any make, or its predictions, and gives a fitted model a goal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from surefit.api.certified import CertifiedClassifier, CertifiedRegressor
from surefit.api.certified_model import CertifiedModel, Origin, require_like_target
from surefit.data.dataset import take_rows
from surefit.data.frames import name_of
from surefit.data.gaps import Gaps
from surefit.data.pairing import paired
from surefit.data.subgroups import subgroup_columns
from surefit.model.external import ExternalModel, in_training_order
from surefit.numerics import parameters
from surefit.risk.certificate import Certificate
from surefit.risk.goals import Goal, Request
from surefit.validation.already_fitted import certify_fitted
from surefit.validation.predictions import Said, certify_said
from surefit.validation.schemes import Certified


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
    independent: bool = False,
    threshold: float | None = None,
) -> Certificate:
    """Certify a model from its predictions on rows that played no part in building it.

    Parameters
    ----------
    y_true : one label or number for each row
        Give every row, with None or NaN where it has no label. If labelling follows the
        predictions, the bound allows for that.
    y_pred : one for each row, optional
        None is an abstention. For numbers, the certificate gives a distance that 90% of the errors
        stay within.
    confidence : float
    groups : one value for each row, optional
        Rows of one group, such as a patient's visits, may depend on each other.
    scores : one for each row, or rows by the sorted labels, optional
        Their AUC is bounded, and a goal cuts them. A single column is higher for `positive`.
    low, high : one number for each row, optional
        The ends of ranges, whose coverage is bounded. A `Coverage` goal widens them if need be.
    goal : Recall, Precision, MaxError, Coverage, Budget or Profit, optional
        These rows choose the rule that meets it. See the certificate's `goal.threshold`.
    positive : label, optional
        By default the rarer of two classes or, for one column of scores, 1, true or yes.
    task : {"auto", "classify", "regress"}
        "auto" takes numbers as classes if the predictions are picked from among them.
    by : one value for each row, or a dict or a data frame of such columns, optional
        Also give figures for each of these subgroups.
    costs : dict or square matrix, optional
        Also bound the mean cost. A dict maps (true label, predicted label) to a cost; other
        mistakes cost 1, and a gain is negative. A matrix has true labels down and predicted labels
        across, both sorted.
    decide : {"likeliest", "cost"}
        With "cost", certify the answers of least expected cost by the scores.
    ignored : table, optional
        More columns, for the checks for dependence and the amounts of a `Profit`.
    rival : one for each row, optional
        Another model's predictions or, beside `scores`, its scores, for a paired comparison.
    models_tried : int
        How many models were scored on these rows before this one was picked.
    anytime : bool
        Give looser bounds that stay true if you add rows and try again until they pass.
    independent : bool
        Your word that the rows are independent draws. No check for groups, order or copies runs.
    threshold : float, optional
        Certify the scores at this cut, which was fixed before these rows were seen.
    """
    request = Request(
        confidence,
        models_tried,
        costs,
        goal,
        decide,
        anytime,
        positive,
        independent,
        threshold=threshold,
    )
    said = {"answers": y_pred, "scores": scores, "low": low, "high": high, "rival": rival}
    said["table"] = ignored
    if gaps := Gaps.among(y_true):
        said = {name: gaps.labelled_first(values) for name, values in said.items()}
        request, by = replace(request, noted=gaps.findings), subgroup_columns(by, len(gaps))
        y_true, groups, by, ignored = gaps.labelled(y_true, groups, by, ignored)
    given = Said(**said, unlabelled=len(gaps.rows) if gaps else 0)
    return certify_said(
        replace(request, group=name_of(groups)), y_true, given, task, groups, by, ignored
    )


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
    independent: bool = False,
    include: Sequence[str] = (),
    threshold: float | None = None,
    monotone: Mapping[str, int] | None = None,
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
    include : sequence of str
        Columns that will be known when predicting, although they give the target away.
    monotone : dict, optional
        Column names, each with 1 or -1. Rows of X are moved along each, in search of a score that
        goes the wrong way. One that is found is the finding `not_monotone`.
    """
    require_like_target(model, "y", y)
    X = in_training_order(model, X)
    request = Request(
        confidence,
        models_tried,
        costs,
        anytime=anytime,
        positive=positive,
        independent=independent,
        include=include,
        threshold=threshold,
        monotone=monotone,
    )
    given = {"groups": groups, "by": by, "repeats": repeats, "rival": rival, "X_train": X_train}
    return _certified(model, X, y, request, given)[0].certificate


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
    rival: Any = None,
    independent: bool = False,
    include: Sequence[str] = (),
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
    request = Request(
        confidence, models_tried, costs, goal, independent=independent, include=include
    )
    require_like_target(model, "y", y)
    X = in_training_order(model, X)
    return recertified(
        model, X, y, request, groups=groups, by=by, repeats=repeats, X_train=X_train, rival=rival
    )


def recertified(estimator: Any, X: Any, y: Any, request: Request, **given: Any) -> Any:
    """The fitted estimator with a new certificate, and with any rule that the request asks for."""
    (found, X), origin = _certified(estimator, X, y, request, given), None
    model, include = found.model, tuple(request.include)
    if isinstance(estimator, CertifiedModel):
        include += tuple(estimator.include)
        estimator, origin = estimator.estimator_, estimator.origin_
    elif isinstance(model, ExternalModel):
        estimator = model.estimator
    settings = {
        "repeats": given["repeats"],
        "models_tried": request.models_tried,
        "goal": request.goal,
        "independent": request.independent,
        "include": include,
    }
    result: CertifiedModel
    if model.predicts_number:
        result = CertifiedRegressor(estimator, confidence=request.confidence, **settings)
    else:
        result = CertifiedClassifier(
            estimator, confidence=request.confidence, decide=request.decide, **settings
        )
    return result.keep(
        replace(found, estimator=estimator), X, origin or Origin(found.certificate.n)
    )


def _certified(
    estimator: Any, X: Any, y: Any, request: Request, given: dict[str, Any]
) -> tuple[Certified, Any]:
    """Also the rows of X that have a label."""
    if isinstance(estimator, CertifiedModel):
        request = replace(request, include=(*request.include, *estimator.include))
    if gaps := Gaps.among(y):
        given |= {
            "unlabelled": take_rows(X, gaps.rows),
            "by": subgroup_columns(given["by"], len(gaps)),
        }
        names = [k for k in ("groups", "by", "rival") if not hasattr(given.get(k), "predict")]
        X, y, *known = gaps.labelled(X, y, *map(given.get, names))
        given, request = (
            given | dict(zip(names, known, strict=True)),
            replace(request, noted=gaps.findings),
        )
    return certify_fitted(estimator, X, y, request, **given), X
