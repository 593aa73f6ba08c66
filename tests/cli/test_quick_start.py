"""Predicting a few rows loads neither scikit-learn nor compiled code, and changes no digit."""

import subprocess
import sys

import numpy as np
import pytest
from made_up import prices, rings, saved

from surefit import load
from surefit.data import duplicates
from surefit.learners.blend.terms import Mixture
from surefit.store import serving

SCRIPT = """
import sys
from surefit.cli import main
status = main(sys.argv[1:])
heavy = {"sklearn", "numba", "scipy.sparse", "scipy.special"} & set(sys.modules)
sys.exit(", ".join(heavy) or status)
"""


def three_classes():
    X, y = rings(400)
    return prices(400).assign(a=X[:, 0], b=X[:, 1], price=np.where(y, 2, X[:, 0] > 0))


@pytest.mark.parametrize(
    ("frame", "flags", "wanted"),
    [
        (prices(400).eval("price = price + area * abs(age - 50)"), "", ""),
        (three_classes(), "", "--proba"),
        (three_classes().eval("price = price > 1"), "--recall 0.8", "--proba"),
    ],
)
def test_a_fresh_process_gives_the_same_output(cli, frame, flags, wanted):
    assert cli(f"fit {saved(frame)} --target price {flags}").status == 0
    mixture = load("data.surefit").model_.terms[1]
    assert isinstance(mixture, Mixture)
    assert len(mixture.terms) > 1
    command = f"predict data.surefit {saved(frame[:60], 'new.csv')} {wanted}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(serving, "read", lambda _: None)
        expected = cli(command)
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *command.split()], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, expected.err)
    assert done.stdout.splitlines() == expected.out.splitlines()


def test_rows_hash_alike_without_compiled_code(monkeypatch):
    X = np.random.default_rng(0).normal(size=(50, 7))
    compiled = duplicates.row_keys(X)
    monkeypatch.setattr(duplicates, "is_small_job", lambda _: True)
    assert np.array_equal(duplicates.row_keys(X), compiled)
