"""What is written where, and what is left when writing fails."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from made_up import loans, saved
from pyarrow import parquet

from surefit.cli import predicting
from surefit.data import outputs

TEXTS = ["=1+1", "007", "http://example.org", "<r>&</r>", "{=A1}", "_x000D_", "Łódź", "1e5"]
posix = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's devices")


@pytest.fixture
def model(cli):
    saved(loans().assign(note=TEXTS * 25))
    assert cli("fit data.csv --target outcome --model tree --ignore note").status == 0
    return "data.surefit"


def test_workbooks_and_parquet_hold_what_json_does(cli, model):
    command = f"predict {model} data.csv --keep note --proba"
    result = cli(f"{command} --json").json
    expected = result["columns"] | {"prediction": result["predictions"]}
    assert (cli(f"{command} --out o.parquet").err, cli(f"{command} --out o.XLSX").err) == ("", "")
    assert parquet.read_table("o.parquet").to_pydict() == expected
    with open("o.XLSX", "rb") as file:
        columns = list(openpyxl.load_workbook(file).active.columns)
    assert {cell.data_type for cell in columns[0]} == {"s"}
    written = {name.value: [cell.value for cell in cells] for name, *cells in columns}
    written["note"] = [text.replace("_x005F", "") for text in written["note"]]  # openpyxl's gap
    assert written == {name: pytest.approx(cells) for name, cells in expected.items()}


def test_a_full_worksheet_is_refused(cli, model, monkeypatch):
    monkeypatch.setattr(outputs, "_SHEET_ROWS", 100)
    cli(f"predict {model} data.csv --out o.xlsx").assert_refused("worksheet", ".parquet")
    assert not list(Path().glob("*.xlsx")) + list(Path().glob(".*"))


def test_empty_cells_and_tables(tmp_path):
    for columns in ({"a": [None, None], "b": [None, 0.5]}, {"a": []}):
        outputs.write_table(tmp_path / "o.parquet", columns)
        assert parquet.read_table(tmp_path / "o.parquet").to_pydict() == columns


def test_standard_input_is_not_overwritten(cli, model, monkeypatch):
    with open("data.csv") as file:
        monkeypatch.setattr(sys, "stdin", file)
        cli(f"predict {model} - --out data.csv").assert_refused("also read")


@posix
@pytest.mark.parametrize("out", ["o.csv", "o.xlsx", "o.parquet"])
def test_sigterm_leaves_nothing(cli, model, monkeypatch, out):
    before = set(os.listdir())
    monkeypatch.setattr(predicting, "announce", lambda _: signal.raise_signal(signal.SIGTERM))
    assert cli(f"predict {model} data.csv --out {out}").status == 143
    assert (set(os.listdir()), signal.getsignal(signal.SIGTERM)) == (before, signal.SIG_DFL)


def run(words, output):
    command = [sys.executable, "-m", "surefit", *words.split()]
    return subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True, check=False)


@posix
def test_a_full_disk_is_one_line():
    with open("/dev/full", "w") as full:
        result = run("--help", full)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "No space left" in result.stderr


@posix
def test_a_reader_that_leaves_does_not_change_the_status(cli):
    saved(loans().assign(guess="late"))
    reading, writing = os.pipe()
    os.close(reading)
    result = run("certify data.csv --target outcome --predicted guess --require 1%", writing)
    os.close(writing)
    assert (result.returncode, result.stderr.splitlines()[-1][:7]) == (1, "Not met")


IMPATIENT = """
import atexit, signal, sys
from surefit import cli
from surefit.cli import app

def twice(*_, **__):
    try:
        signal.raise_signal(signal.SIGINT)
    finally:
        signal.raise_signal(signal.SIGINT)
        print("cleaned up")

def while_importing(*_, **__):
    try:
        twice()
    except KeyboardInterrupt:
        raise ImportError("initialization failed")

def too_late(*_, **__):
    print("cleaned up")

app.app = globals()[sys.argv[1]]
signal.signal(signal.SIGINT, signal.default_int_handler)
atexit.register(signal.raise_signal, signal.SIGINT)
sys.exit(cli.main())
"""


@posix
@pytest.mark.parametrize(
    ("when", "status"), [("twice", 130), ("while_importing", 130), ("too_late", 0)]
)
def test_only_the_first_ctrl_c_counts(when, status):
    ended = subprocess.run(
        [sys.executable, "-c", IMPATIENT, when], capture_output=True, check=False
    )
    assert (ended.returncode, ended.stdout) == (status, b"cleaned up\n")
    assert ended.stderr == (b"Error: Interrupted.\n" if status else b"")
