"""Opens a saved model for a command."""

from pathlib import Path
from typing import Any

from surefit.certificate.views import Anatomy
from surefit.cli.options import Reading
from surefit.core.errors import InputError
from surefit.store import load


def load_classifier(path: Path, reading: Reading | None = None) -> Any:
    model = load(path)
    if not hasattr(model, "predict"):
        raise InputError(f"{path} holds an encoder, not a classifier. Save a fitted model instead.")
    if reading:
        reading.apply_to(Anatomy.of(model).encoder)
    return model
