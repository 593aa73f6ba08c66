import pytest

from surefit.learners.span import training


@pytest.fixture(params=["exact", "cells"])
def method(request, monkeypatch):
    """Small tables take the way of large ones."""
    if request.param == "cells":
        for name, value in {"EXACT_ROWS": 100, "_CENTRES": 60, "_CELL_ROWS": 150}.items():
            monkeypatch.setattr(training, name, value)
    return request.param
