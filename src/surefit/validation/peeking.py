"""Parameters of a model's `fit` through which it could see the rows that certify it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surefit.data.duplicates import RowHashes, row_keys
from surefit.model.model import Model
from surefit.numerics.errors import InputError
from surefit.numerics.results import Finding, Withholding

_WARM_STARTS = ("xgb_model", "init_model")
_WATCHED_ROWS = ("eval_set", "eval_X", "X_val")


def refuse_warm_start(fit_params: Mapping[str, Any]) -> None:
    for name in _given(fit_params, _WARM_STARTS):
        raise InputError(
            f"The model in {name} is already trained, perhaps on the rows that would certify. "
            "Leave it out, or fit the model yourself and use certify(model, X, y) on rows that "
            "neither saw."
        )


def peeking(fit_params: Mapping[str, Any], model: Model, hashes: RowHashes) -> list[Finding]:
    """Rows that stop the training early must not be those that certify."""
    for name in _given(fit_params, _WATCHED_ROWS):
        seen = [model.encoder.seen(table) for table in _tables_in(fit_params[name])]
        if not seen or any(rows is None or rows.size == 0 for rows in seen):
            message = f"{name} may hold rows of X. Give it as an array or a data frame, like X."
            return [Withholding("training_rows", message, f"the rows of {name} cannot be checked")]
        if np.isin(
            np.setdiff1d(hashes.held_out_keys, hashes.keys),
            np.concatenate(list(map(row_keys, seen))),
        ).any():
            raise InputError(
                f"{name} holds rows of X, and the model would see those that certify it. Give it "
                "rows that are not in X."
            )
    return []


def _given(fit_params: Mapping[str, Any], names: tuple[str, ...]) -> list[str]:
    return [k for k, v in fit_params.items() if k.rpartition("__")[2] in names and v is not None]


def _tables_in(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [table for part in value for table in _tables_in(part)]
    return [value] if len(getattr(value, "shape", ())) == 2 else []
