"""surefit show"""

from pathlib import Path
from typing import Literal

from surefit.cli import console
from surefit.cli.options import Flag
from surefit.core.errors import InputError


def show(
    model: Path,
    /,
    *,
    export: Literal["text", "dot", "svg", "sql"] | None = None,
    json: Flag = False,
) -> None:
    """Describe a saved model: its certificate, every bound, and how it reads its columns.

    Parameters
    ----------
    model
        A file from `surefit fit`.
    export
        Print only the tree, in this form.
    json
        Print one JSON object and nothing else.
    """
    from surefit.certificate.views import Anatomy
    from surefit.cli import results
    from surefit.cli.models import load_classifier
    from surefit.report.summary import summarise

    fitted = load_classifier(model)
    if export:
        write = getattr(Anatomy.of(fitted).learner, f"export_{export}", None)
        if write is None:
            raise InputError("Only a tree can be exported. Fit one with --model tree.")
        if json:
            console.say_json({export: write()})
        else:
            console.say_verbatim(write().rstrip())
        return
    certificate = getattr(fitted, "certificate_", None)
    results.present(summarise(fitted), certificate, as_json=json, details=True)
