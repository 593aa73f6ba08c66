"""No command loses a file, a good model or a finished fit."""

import errno
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import loans, saved

from surefit import load
from surefit.cli import process
from surefit.report import effects

FIT = "fit index.csv --target y --model tree"


@pytest.fixture(autouse=True)
def table(cli):
    x = np.random.default_rng(0).normal(size=(300, 2)).round(3)
    frame = pd.DataFrame({"x": x[:, 0], "y": np.where(x[:, 0] + x[:, 1] / 2 > 0, "yes", "no")})
    frame.assign(guess=frame["y"]).to_csv("said.csv", index=False)
    frame.to_csv("index.csv", index=False)


def test_only_its_own_files_are_replaced_unasked(cli):
    theirs = ["index.html", "index.sql", "index.onnx", "said.certificate.html", "said.surefit"]
    for name in theirs:
        Path(name).write_text("mine")
    commands = {
        FIT: "index-2.html",
        "export index.surefit --to sql": "index-2.sql",
        "export index.surefit --to onnx": "index-2.onnx",
        "certify said.csv --target y --predicted guess": "said.certificate-2.html",
        "fit said.csv --target y --model tree": "said-2.surefit",
    }
    for command, name in commands.items():
        for verb in ("Saved", "Replaced"):
            line = cli(command).out.splitlines()[-1]
            assert (line.split()[0], name in line) == (verb, True)
    assert {Path(name).read_text() for name in theirs} == {"mine"}


@pytest.mark.parametrize("gate", ["--require 1%", "--recall 99.9%"])
def test_a_failed_fit_keeps_the_last_good_model(cli, gate):
    cli(FIT)
    good = Path("index.surefit").read_bytes()
    failed = cli(f"{FIT} --seed 1 {gate}")
    assert (failed.status, "index.previous.surefit" in failed.out) == (1, True)
    assert load("index.surefit").certificate_.provenance.seed == 1
    cli(f"{FIT} --seed 2 {gate}")
    assert Path("index.previous.surefit").read_bytes() == good


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_report_that_cannot_be_written_loses_nothing(cli):
    result = cli(f"{FIT} --report /dev/full")
    assert (result.status, "confidence" in result.out) == (2, True)
    assert "Cannot write /dev/full" in result.err
    assert load("index.surefit").certificate_.n == 120


def test_the_model_is_saved_before_its_reasons_are_sought(cli, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(effects, "Explainer", interrupted)
    assert cli(FIT).status == 130
    assert load("index.surefit").certificate_.n == 120
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 301))).add_prefix("x")
    wide.assign(y=wide["x0"] > 0).to_csv("index.csv", index=False)
    assert cli(FIT).status == 0  # too wide for any to be sought


def test_ctrl_c_while_the_commands_load(cli, monkeypatch):
    class Interrupting:
        def __getattr__(self, name):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "surefit.cli.app", Interrupting())
        result = cli(FIT)
    assert (result.status, result.err) == (130, "Error: Interrupted.\n")


def test_a_closed_pipe_as_windows_reports_it(tmp_path):
    class Closed(io.FileIO):
        def write(self, data):
            raise OSError(errno.EINVAL, "Invalid argument")

    class Output(process._Output, Closed):
        reports = True

    with Output(tmp_path / "pipe", "w") as output:
        assert output.write(b"row") == 3


@pytest.mark.parametrize("command", ["certify said.csv", "monitor m said.csv", "predict m", "fit"])
def test_an_unknown_flag_is_named(cli, command):
    for value in ("", "3"):
        cli(f"{command} --treshold {value}").assert_refused("Unknown option", "--treshold")


def test_the_bound_on_a_cost_is_in_the_table_too(cli):
    cli(f"{FIT} --cost yes,no,100")
    row = next(line for line in cli("show index.surefit").out.splitlines() if "  cost " in line)
    assert float(row.split("<=")[1]) >= load("index.surefit").certificate_.cost.bound > 1


def test_a_file_with_support_vectors_says_so(cli):
    saved(loans())
    assert "holds training rows" in cli("fit data.csv --target outcome --model span").err
    assert "holds training rows" not in cli("fit data.csv --target outcome").err
