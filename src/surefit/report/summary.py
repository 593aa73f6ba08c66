"""A model and its certificate as plain data. `--json` prints it, and the other views draw on it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from surefit.certificate import Certificate
from surefit.certificate.forecasting import own_rule
from surefit.certificate.views import Anatomy
from surefit.learners.base import Card, Described
from surefit.numerics.results import jsonable

if TYPE_CHECKING:  # it loads scikit-learn, which a file of predictions can do without
    from surefit.report.effects import Effects

_SCHEMA_KEYS = ("name", "kind", "levels", "unit", "style", "note")


@dataclass(frozen=True)
class Summary:
    data: dict[str, Any]
    certificate: Certificate | None
    card: Card | None = None  # None for a file of predictions
    anatomy: Anatomy = field(default_factory=lambda: Anatomy([], None))
    model_hash: str = ""  # the SHA-256 of its file
    effects: "Effects | None" = None

    @classmethod
    def of(cls, model: Any, **data: Any) -> "Summary":
        """`data` replaces what the model knows of its table, as when other rows certified it."""
        anatomy = Anatomy.of(model)
        encoder, learner = anatomy.encoder, anatomy.learner
        gaps = {block.column.name: block.missing for block in encoder.blocks_} if encoder else {}
        schema = [
            {key: vars(column)[key] for key in _SCHEMA_KEYS} | {"missing": gaps.get(column.name, 0)}
            for column in (encoder.columns_ if encoder else ())
        ]
        amounts = own_rule(model) is not None
        known = {
            "columns": len(schema) or getattr(learner, "n_features_in_", None),
            "classes": None if amounts else len(model.classes_),
            "labels": [] if amounts else model.classes_,
            "schema": schema,
        }
        data = jsonable({"rows": None, **anatomy.origin, **known, **data})
        return cls(data, anatomy.certificate, _card(learner), anatomy)

    def to_dict(self) -> dict[str, Any]:
        model = {"kind": self.card.kind, **self.card.facts} if self.card else {"kind": "external"}
        model |= {"compared": self.anatomy.comparison} if self.anatomy.comparison else {}
        certificate = self.certificate and self.certificate.to_dict()
        return {"data": self.data, "model": jsonable(model), "certificate": certificate}


def _card(learner: Any) -> Card:
    if isinstance(learner, Described):
        return learner.card()
    if len(learner.classes_) == 1:
        return Card("constant", "always the same answer, as training saw one class")
    return Card("other", type(learner).__name__)
