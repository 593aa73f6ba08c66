import gc
import json
import os
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from surefit.cli import console, main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure():
    """The workers inherit this. They fill the cores, so a library's own threads would only spin."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    gc.set_threshold(
        200_000
    )  # as the command does: imports and compiling leave millions of objects
    os.environ.pop("COLUMNS", None)  # lines would wrap by the terminal that started the tests


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def certificate(self):
        return self.json["certificate"]

    @property
    def codes(self):
        return {warning["code"] for warning in self.certificate["warnings"]}

    def assert_refused(self, *mentions):
        assert (self.status, self.out) == (2, "")
        assert self.err.startswith("Error: ")
        assert self.err.count("\n") == 1
        for mention in mentions:
            assert mention in self.err


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder. A string of words is split at its spaces."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(console, "_say_compiling", lambda: None)

    def run(words, *more):
        status = main([*words.split(), *map(str, more)])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def same_positions(monkeypatch):
    """Holds out the same positions of any table, so that a test can alter the held-out rows."""
    monkeypatch.setattr("surefit.api.certified_model.seeded", lambda *_: np.random.RandomState(0))
