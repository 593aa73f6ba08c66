"""What predicting needs of the default model's file, without the estimators around it.

Those import scikit-learn and all of training, which takes longer than most predictions do.
"""

from typing import Any, NamedTuple

# Importing them tells the store what such a file may hold.
import surefit.learners.blend.terms
import surefit.learners.boosting.forest
import surefit.learners.span.residual_scale
import surefit.risk.gains
import surefit.risk.totals  # noqa: F401
from surefit.data.blocks import Block
from surefit.data.columns import Column
from surefit.data.table_reader import TableReader
from surefit.model.encoder import Encoder
from surefit.model.model import Model
from surefit.model.rules import Interval
from surefit.numerics.saved import expect
from surefit.risk.certificate import Certificate
from surefit.store import archive
from surefit.store.decoding import TYPE, built, conformed, decode
from surefit.validation.drift import DriftProfile


class Served(NamedTuple):
    model: Model
    certificate: Certificate | None
    profile: DriftProfile | None


def read(path: archive.Location) -> Served | None:
    """None for any other file, and for one with a flaw, which a full reading will name."""
    return archive.unpacked(path, _served)


def _served(plain: Any, file_format: int) -> Served | None:
    try:
        auto = plain["estimator_"]
        (_, encoder), (_, blend) = auto["best_estimator_"]["steps"]
        kinds = tuple(each[TYPE] for each in (plain, auto, encoder, blend))
        expect(kinds in _DEFAULTS and file_format == archive.FORMAT, "kind")
        return _of_parts(plain, encoder, blend)
    except (LookupError, TypeError, ValueError):
        return None


_DEFAULTS = [
    (f"Certified{kind}", f"Auto{kind}", "TableEncoder", f"Blend{kind}")
    for kind in ("Classifier", "Regressor")
]


def _of_parts(certified: Any, encoder: Any, blend: Any) -> Served:
    def part(owner: Any, name: str, hint: Any = Any) -> Any:
        return conformed(decode(owner.get(name)), hint)

    reader = TableReader(**encoder["parameters"])
    reader.columns_ = part(encoder, "columns_", tuple[Column, ...])
    reader.blocks_ = part(encoder, "blocks_", tuple[Block, ...])
    reader.check()
    expect(reader.output != "scaled" and not blend.get("encoder_"), "encoder")
    certificate = part(certified, "certificate_", Certificate)
    model = built(
        Model,
        {
            "encoder": Encoder((reader,), tuple(block.feature() for block in reader.blocks_)),
            "terms": part(blend, "terms_"),
            "link": part(blend, "link_"),
            "learnt": part(blend, "classes_"),
            "scale": part(blend, "scale_"),
            "rule": part(certified, "rule_"),
            "classes": part(certified, "classes_"),
            "positive": certificate.positive,
            "row_hashes": part(certified, "row_hashes_"),
        },
    )
    expect(
        model.predicts_number == certificate.of_ranges == isinstance(model.rule, Interval), "rule"
    )
    expect(len(model.labels) != 2 or model.positive in model.labels, "positive class")
    profile = part(certified, "profile_", DriftProfile | None)
    expect(not profile or len(profile.starts) == len(reader.blocks_) + 1, "profile")
    return Served(model, certificate, profile)
