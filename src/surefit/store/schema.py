"""How a model file's contents are declared, and the parts that several models share.

Each schema lists its own fields, so that renaming an attribute cannot change the format. A field
with no default has been there since format 1. One that defaults to None came with format 2, and is
written only when it has a value: a model that format 1 can hold is still saved as format 1.
"""

import inspect
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np

from surefit.data import duplicates
from surefit.numerics.arrays import Array

Count = Annotated[int, msgspec.Meta(ge=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Size = Annotated[float, msgspec.Meta(ge=0, le=1e308)]
Label = str | int | float | bool
State = dict[str, Any]


class Schema(msgspec.Struct, forbid_unknown_fields=True):
    since: ClassVar[int] = 1  # the first format that had it

    @classmethod
    def of(cls, source: Any) -> Self:
        """Unless a schema says otherwise, each field is the source's attribute of that name."""
        names = (name for name in cls.__struct_fields__ if name != "more_parameters")
        return cls(**{name: getattr(source, name) for name in names})

    def fields(self) -> State:
        return msgspec.structs.asdict(self)

    def later_fields(self) -> list[str]:
        return [field.name for field in msgspec.structs.fields(self) if not field.required]

    def written(self) -> State:
        tag, later = self.__struct_config__.tag, self.later_fields()
        kept = {k: v for k, v in self.fields().items() if v is not None or k not in later}
        return ({"type": tag} if tag else {}) | kept


def format_needed(value: Any) -> int:
    if isinstance(value, Schema):
        fields = value.written()
        own = 2 if set(fields) & set(value.later_fields()) else 1
        return max(own, value.since, *map(format_needed, fields.values()))
    return max(map(format_needed, value), default=1) if isinstance(value, list | tuple) else 1


def expect(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"bad {what}")


def array(
    value: Any, kind: str, shape: tuple[int | None, ...], what: str, finite: bool = True
) -> Array:
    """`value`, if it is an array of this kind and shape. None stands for any length."""
    expect(isinstance(value, np.ndarray) and value.dtype.kind == kind, what)
    expect(all(want in (None, got) for want, got in zip(shape, value.shape, strict=True)), what)
    expect(kind != "f" or not finite or np.isfinite(value).all(), what)
    return value


class Model(Schema, kw_only=True):
    """An estimator. Its tag is its `type` in the file."""

    holds: ClassVar[Any]
    released_parameters: ClassVar[str] = ""  # those that format 1 knew

    more_parameters: State | None = None  # later ones, where they are not at their defaults

    @classmethod
    def parameters_of(cls, model: Any, **changes: Any) -> State:
        given, released = model.get_params(deep=False) | changes, cls.released_parameters.split()
        defaults = inspect.signature(cls.holds).parameters
        more = {k: v for k, v in given.items() if k not in released and v != defaults[k].default}
        more.pop("estimator", None)
        return {"parameters": {k: given[k] for k in released}, "more_parameters": more or None}

    def construct(self, *arguments: Any) -> Any:
        return self.holds(*arguments, **self.fields()["parameters"], **self.more_parameters or {})

    def build(self) -> Any:
        raise NotImplementedError


class Labels(Schema):
    values: list[Label]
    as_objects: bool

    @classmethod
    def of(cls, source: Array) -> Self:
        return cls(source.tolist(), source.dtype.kind == "O")

    def build(self) -> Array:
        expect(self.values and self.values == sorted(set(self.values)), "labels")
        return np.array(self.values, dtype=object if self.as_objects else None)


class RowHashes(Schema):
    keys: np.ndarray
    held_out_keys: np.ndarray
    group_keys: np.ndarray

    @classmethod
    def of(cls, source: duplicates.RowHashes) -> Self:
        return cls(*map(np.sort, (source.keys, source.held_out_keys, source.group_keys)))

    def build(self) -> duplicates.RowHashes:
        kinds = zip(self.fields().items(), "uuf", strict=True)
        return duplicates.RowHashes(
            *(array(keys, kind, (None,), name) for (name, keys), kind in kinds)
        )


class Estimator(Model):
    """One that keeps scikit-learn's record of its columns."""

    parameters: State
    n_features: int
    feature_names: list[str] | None

    @classmethod
    def basics(cls, model: Any) -> State:
        names = vars(model).get("feature_names_in_")
        columns = {"feature_names": None if names is None else list(names)}
        return cls.parameters_of(model) | columns | {"n_features": model.n_features_in_}

    def build(self) -> Any:
        model = self.construct()
        model.n_features_in_ = self.n_features
        if self.feature_names is not None:
            model.feature_names_in_ = np.array(self.feature_names, object)
        return model


class Classifier(Estimator):
    classes: Labels
    footprint: RowHashes

    @classmethod
    def basics(cls, model: Any) -> State:
        own = {"classes": Labels.of(model.classes_), "footprint": RowHashes.of(model.row_hashes_)}
        return super().basics(model) | own

    def build(self) -> Any:
        model = super().build()
        model.classes_, model.row_hashes_ = self.classes.build(), self.footprint.build()
        return model
