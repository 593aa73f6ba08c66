"""fit, predict and show, as a user runs them."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import loans, saved

import surefit

FIT = "fit data.csv --target outcome"
EXAMPLE = Path(__file__).parents[2] / "examples" / "german.csv"


def test_the_bundled_example(cli):
    result = cli("fit --target target", EXAMPLE)
    assert result.status == 0
    assert "1,000 rows, 20 columns (7 numeric, 13 categorical), 2 classes" in result.out
    headline = next(line for line in result.out.splitlines() if line.startswith("With 95%"))
    shown = cli("show german.surefit").out
    assert headline in shown
    assert "guarantee" in shown
    bound = cli("show german.surefit --json").certificate["error_bound"]
    assert 0 <= float(headline.split()[-1][:-2]) - 100 * bound < 0.1  # rounded up


def test_predict_uses_the_saved_model(cli):
    training, new = loans(), loans(60, seed=1)
    training.loc[::9, "income"] = new.loc[::7, "home"] = None
    saved(training)
    assert cli(FIT, "--json").json["data"]["rows"] == 200
    printed = cli("predict data.surefit", saved(new, "new.csv")).out
    cli("predict data.surefit new.csv --out answers.csv")
    assert Path("answers.csv").read_text() == printed
    answers = pd.read_csv(io.StringIO(printed))["prediction"].tolist()
    assert answers == surefit.load("data.surefit").predict(new).tolist()
    assert answers == cli("predict data.surefit new.csv --json").json["predictions"]
    assert np.mean(answers == new["outcome"]) > 0.8


def test_the_same_seed_gives_the_same_file_at_any_jobs(cli):
    saved(loans())
    for name, flags in {"a": "--jobs 1", "b": "--jobs 2", "c": "--seed 1"}.items():
        cli(f"{FIT} --out {name} {flags}")
    a, b, c = (cli(f"show {name} --json").json for name in "abc")
    assert a == b != c


@pytest.mark.parametrize(
    ("command", "mentions"),
    [
        ("fit absent.csv --target outcome", ["absent.csv"]),
        ("fit data.csv --target outcom", ['Did you mean "outcome"']),
        ("fit data.csv --target zzz", ["income", "months"]),
        ("fit data.csv --target income --task classify", ["classes"]),
        ("fit data.csv", ["--target"]),
        ("fit one.csv --target outcome", ["one class"]),
        ("fit few.csv --target outcome", ["Too few rows"]),
        ("fit header.csv --target outcome", ["no rows"]),
        ("fit . --target outcome", ["Cannot read"]),
        (f"{FIT} --confidence 95", ["95%"]),
        (f"{FIT} --holdout 2", ["holdout"]),
        (f"{FIT} --out data.csv", ["another name"]),
        (f"{FIT} --out nowhere/model", ["no folder"]),
        ("predict absent.surefit data.csv", ["absent.surefit"]),
        ("show data.csv", ["no surefit model"]),
        ("frobnicate", ["frobnicate"]),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(cli, command, mentions):
    saved(loans())
    saved(loans().assign(outcome="late"), "one.csv")
    saved(loans().head(7), "few.csv")
    saved(loans().head(0), "header.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    cli(command).assert_refused(*mentions)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_class_of_one_row(cli):
    frame = loans()
    frame.loc[3, "outcome"] = "fraud"
    saved(frame)
    result = cli(FIT)
    assert 'Class "fraud" has only one row' in result.err
    assert any("fraud" in line and "says nothing" in line for line in result.out.splitlines())


def test_constant_columns_change_nothing(cli):
    saved(loans())
    clean = cli(FIT, "--json").certificate
    saved(loans().assign(branch=4, comment=""))
    assert cli(FIT, "--json").certificate == clean


def test_text_cannot_steer_the_terminal(cli):
    frame = loans().replace({"late": "\x1b[31m[bold]x"}).rename(columns={"home": "\x1b]0;h\x07"})
    saved(frame)
    shown = cli(FIT).out + cli("show data.surefit").out
    assert "\x1b" not in shown
    assert "[bold]x" in shown


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from surefit.cli import main; main(['fit', '--help']);"
        "sys.exit(', '.join({'sklearn', 'numba', 'matplotlib', 'numpy'} & set(sys.modules)) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""
