"""A model and its certificate as plain data. The JSON is this, and the other views draw on it."""

from dataclasses import dataclass
from typing import Any

from surefit.learners.base import Card, Learner
from surefit.model.model import Model
from surefit.numerics.results import jsonable
from surefit.report.effects import Effects
from surefit.risk.certificate import Certificate

_SCHEMA_KEYS = ("name", "kind", "levels", "unit", "style", "note")


@dataclass(frozen=True)
class Summary:
    data: dict[str, Any]
    certificate: Certificate | None
    card: Card | None = None  # None for a file of predictions
    comparison: list[Any] | None = None
    model_hash: str = ""  # the SHA-256 of its file
    effects: Effects | None = None

    @classmethod
    def of(cls, model: Model, certificate: Certificate | None, **data: Any) -> "Summary":
        """`data` is what is known of the table, besides what the model tells."""
        encoder, learner = model.encoder.table, model.learner
        gaps = {block.column.name: block.missing for block in encoder.blocks_} if encoder else {}
        schema = [
            {key: vars(column)[key] for key in _SCHEMA_KEYS} | {"missing": gaps.get(column.name, 0)}
            for column in (encoder.columns_ if encoder else ())
        ]
        known = {
            "columns": len(schema)
            or getattr(learner, "n_features_in_", len(model.encoder.features)),
            "classes": None if model.predicts_number else len(model.labels),
            "labels": model.labels,
            "schema": schema,
        }
        name = " + ".join(
            type(part).__name__ for part in ([learner] if learner is not None else model.terms)
        )
        card = learner.card() if isinstance(learner, Learner) else Card("other", name)
        return cls(jsonable({"rows": None, **data, **known}), certificate, card, model.comparison)

    def to_dict(self) -> dict[str, Any]:
        model = {"kind": self.card.kind, **self.card.facts} if self.card else {"kind": "external"}
        model |= {"compared": self.comparison} if self.comparison else {}
        certificate = self.certificate and self.certificate.to_dict()
        return {"data": self.data, "model": jsonable(model), "certificate": certificate}
