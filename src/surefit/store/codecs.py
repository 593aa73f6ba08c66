"""Which models a file can hold, and the ones that only wrap others."""

from itertools import pairwise
from typing import Any, Self, TypedDict

import numpy as np
from msgspec import convert
from sklearn import pipeline
from sklearn.base import TransformerMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from surefit.certificate.goals import goal_of
from surefit.certificate.views import Anatomy
from surefit.learners.base import Scaled
from surefit.numerics.errors import InputError
from surefit.numerics.results import freeze
from surefit.store.certificate import Certificate, Origin, Profile, RangeRule, Rule
from surefit.store.encoder import Encoder, Sparse
from surefit.store.schema import Estimator, Labels, Model, RowHashes, Size, State, array, expect
from surefit.store.span import Span, SpanAmounts
from surefit.store.svm import Svm
from surefit.store.tree import TreeModel
from surefit.workflow import splitting
from surefit.workflow.auto import AutoClassifier
from surefit.workflow.certified import CertifiedClassifier
from surefit.workflow.certified_regressor import CertifiedRegressor

Compared = TypedDict("Compared", {"model": str, "estimated_error": Size, "chosen": bool})


def encode(model: Any) -> Model:
    for kind in KINDS:
        if type(model) is kind.holds:
            check_is_fitted(model)
            return kind.of(model)
    raise InputError(
        f"A model file cannot hold a {type(model).__name__}: only surefit's own models, "
        "StandardScaler, and Pipelines of them. Use pickle or skops for the others."
    )


def decode(state: State) -> Any:
    return convert(state, {k.__struct_config__.tag: k for k in KINDS}[state["type"]]).build()


class Pipeline(Model, tag="pipeline"):
    holds = pipeline.Pipeline

    steps: list[tuple[str, Any]]

    @classmethod
    def of(cls, source: pipeline.Pipeline) -> Self:
        return cls([(name, encode(step)) for name, step in source.steps])

    def build(self) -> pipeline.Pipeline:
        steps = [(name, decode(step)) for name, step in self.steps]
        for (_, first), (_, second) in pairwise(steps):
            expect(isinstance(first, TransformerMixin), "pipeline")
            if type(first) in (Encoder.holds, Sparse.holds) and type(second) is not DummyClassifier:
                outputs = first.sources() if type(first) is Encoder.holds else first.indices_
                expect(len(outputs) == second.n_features_in_, "columns")
        expect(steps, "pipeline")
        return pipeline.Pipeline(steps)


class Blank(Model, tag="blank"):
    holds = splitting.Blank

    columns: tuple[int, ...]

    def build(self) -> splitting.Blank:
        return splitting.Blank(self.columns)


class Scaler(Estimator, tag="scaler"):
    holds = StandardScaler
    released_parameters = "copy with_mean with_std"

    mean: np.ndarray | None
    scale: np.ndarray | None
    var: np.ndarray | None

    @classmethod
    def of(cls, source: StandardScaler) -> Self:
        return cls(mean=source.mean_, scale=source.scale_, var=source.var_, **cls.basics(source))

    def build(self) -> StandardScaler:
        scaler = super().build()
        scaler.mean_, scaler.scale_, scaler.var_ = (
            None if values is None else array(values, "f", (self.n_features,), "scales")
            for values in (self.mean, self.scale, self.var)
        )
        return scaler


class Constant(Model, tag="constant"):
    holds = DummyClassifier

    classes: Labels

    @classmethod
    def of(cls, source: DummyClassifier) -> Self:
        if len(source.classes_) > 1:
            raise InputError("A model file cannot hold a DummyClassifier. Use pickle or skops.")
        return cls(Labels.of(source.classes_))

    def build(self) -> DummyClassifier:
        return DummyClassifier(strategy="most_frequent").fit([[0]], self.classes.build())


class Auto(Model, tag="auto"):
    holds = AutoClassifier
    released_parameters = "class_weight encoder n_jobs"

    parameters: State
    comparison: list[Compared]
    estimator: Any
    brier_scores: list[Size] | None = None

    @classmethod
    def of(cls, source: Any) -> Self:
        fitted, parameters = encode(source.best_estimator_), cls.parameters_of(source, encoder=None)
        rows: Any = [dict(row) for row in source.comparison_]
        scores = [row.pop("brier_score") for row in rows if "brier_score" in row]
        return cls(comparison=rows, estimator=fitted, brier_scores=scores or None, **parameters)

    def build(self) -> AutoClassifier:
        model = self.construct()
        model.best_estimator_ = convert(self.estimator, Pipeline).build()
        model.encoder, model.comparison_ = clone(model.best_estimator_[0]), self.comparison
        if self.brier_scores:
            scored = zip(self.comparison, self.brier_scores, strict=True)
            model.comparison_ = [{**row, "brier_score": score} for row, score in scored]
        return model


class Certifying(Model):
    """What the certified models share."""

    released_parameters = "confidence holdout identifiers models_tried random_state repeats"

    parameters: State
    origin: Origin
    certificate: Certificate
    estimator: Any
    footprint: RowHashes
    profile: Profile | None

    @classmethod
    def basics(cls, source: Any) -> State:
        seed = source.certificate_.provenance.seed
        return cls.parameters_of(source, random_state=seed, goal=None) | {
            "origin": source.origin_,
            "certificate": Certificate.of(source.certificate_),
            "estimator": encode(source.estimator_),
            "footprint": RowHashes.of(source.row_hashes_),
            "profile": source.profile_ and Profile.of(source.profile_),
            "score_profile": source.score_profile_ and Profile.of(source.score_profile_),
        }

    def build(self) -> Any:
        fitted = decode(self.estimator)
        hides = isinstance(fitted, pipeline.Pipeline) and isinstance(fitted[0], splitting.Blank)
        model = self.construct(clone(fitted[1] if hides else fitted))
        model.estimator_, model.origin_ = fitted, freeze(self.origin)
        model.certificate_, model.row_hashes_ = self.certificate.build(), self.footprint.build()
        model.goal = model.certificate_.goal and goal_of(model.certificate_.goal)
        encoder = Anatomy.of(fitted).encoder
        model.profile_ = self.profile and self.profile.build(encoder and len(encoder.blocks_))
        return model


class Certified(Certifying, tag="certified"):
    holds = CertifiedClassifier

    classes: Labels
    rule: Rule | None = None
    score_profile: Profile | None = None

    @classmethod
    def of(cls, source: Any) -> Self:
        rule = source.rule_ and Rule.of(source.rule_)
        return cls(classes=Labels.of(source.classes_), rule=rule, **cls.basics(source))

    def build(self) -> CertifiedClassifier:
        model = super().build()
        model.classes_ = self.classes.build()
        expect(set(model.estimator_.classes_) <= set(model.classes_), "labels")
        model.rule_ = self.rule and self.rule.build(model.classes_.tolist())
        model.score_profile_ = self.score_profile and self.score_profile.build(2)
        return model


class CertifiedAmounts(Certifying, tag="certified_regressor"):
    holds, since = CertifiedRegressor, 2

    rule: RangeRule
    score_profile: Profile | None = None

    @classmethod
    def of(cls, source: Any) -> Self:
        return cls(rule=RangeRule.of(source.rule_), **cls.basics(source))

    def build(self) -> CertifiedRegressor:
        model = super().build()
        expect(isinstance(Anatomy.of(model.estimator_).learner, Scaled), "regressor")
        expect(model.certificate_.of_ranges, "certificate")
        model.rule_ = self.rule.build()
        model.score_profile_ = self.score_profile and self.score_profile.build(2)
        return model


KINDS: list[type[Model]] = [Certified, Auto, Pipeline, Span, SpanAmounts, Svm, TreeModel, Constant]
KINDS += [CertifiedAmounts, Encoder, Sparse, Scaler, Blank]
