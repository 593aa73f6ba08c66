"""surefit show"""

from pathlib import Path

from surefit.cli.options import Flag


def show(model: Path, /, *, json: Flag = False) -> None:
    """Describe a saved model: its certificate, every bound, and how it reads its columns.

    Parameters
    ----------
    model
        A file from `surefit fit`.
    json
        Print one JSON object and nothing else.
    """
    from surefit.cli import results
    from surefit.cli.models import load_classifier
    from surefit.report.summary import summarise

    fitted = load_classifier(model)
    certificate = getattr(fitted, "certificate_", None)
    results.present(summarise(fitted), certificate, as_json=json, details=True)
