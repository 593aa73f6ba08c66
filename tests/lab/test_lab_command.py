import csv
from pathlib import Path

import numpy as np
import pytest

from surefit import lab
from surefit.lab.experiments import _MODULES

# Less of the same work, for the experiments that take seconds.
SMALLER = {
    "tree-size": {"_TREE_RUNS": 10},
    "growth": {"_POINTS": 7},
    "margin-dimension": {"_STARTS": 1, "_SET_SIZES": range(2, 6)},
    "poly-degree": {"_POLY_ROWS": 600, "_POLY_TEST_ROWS": 2000, "_DEGREES": (1, 6, 30)},
    "rbf-cost": {"_RBF_RUNS": 1, "_RBF_COSTS": (10, 1000)},
    "sample-size": {"_FITS": 10, "_DRAWS": 5000},
    "selection": {"_SCREENING_RUNS": 5, "_MODELS": (1, 32), "_COLUMNS": (10, 2000)},
}
# None where the verdict depends on the amount of data.
VERDICTS = {
    "tree-size": [True, None],
    "poly-degree": [None, None, None],
    "rbf-cost": [False],
    "spirals": [True],
    "working-set": [True, True, True],
    "soft-margin": [True, True, True],
    "growth": [True, True],
    "sample-size": [True, True],
    "selection": [True, True],
    "margin-dimension": [True, True, False],
}


def shrink(monkeypatch, name):
    for constant, value in SMALLER.get(name, {}).items():
        monkeypatch.setattr(f"surefit.lab.experiments.{_MODULES[name]}.{constant}", value)


@pytest.mark.parametrize("name", lab.EXPERIMENTS)
def test_an_experiment_writes_its_figure_its_numbers_and_its_verdicts(cli, monkeypatch, name):
    shrink(monkeypatch, name)
    (outcome,) = cli(f"lab run {name} --out results --json").json["experiments"]
    figure, *tables = map(Path, outcome["files"])
    assert figure.read_bytes().startswith(b"\x89PNG")
    for path, columns in zip(tables, outcome["tables"].values(), strict=True):
        header, *rows = csv.reader(path.read_text().splitlines())
        assert header == list(columns)
        assert rows == [list(map(str, row)) for row in zip(*columns.values(), strict=True)]
    for finding, expected in zip(outcome["findings"], VERDICTS[name], strict=True):
        assert expected in (None, finding["reproduced"]), finding
        assert finding["reproduced"] == (finding["why_not"] is None)
    if name == "working-set":
        assert outcome["tables"]["optima"]["half_margin"] == [2, 1, 1, 1]
        assert outcome["tables"]["optima"]["optima"] == [1, 1, 2, 2]
    if name == "tree-size":
        assert outcome["tables"]["sizes"]["test_error"][7] == pytest.approx(0.05, abs=0.015)
    if name == "poly-degree":
        line, curve, _ = outcome["tables"]["degrees"]["test_error"]
        assert curve < 0.03 < line


def test_the_seed_decides_the_numbers():
    first, again, other = (lab.run("spirals", seed).tables for seed in (1, 1, 2))
    assert first == again != other


def test_all_runs_each_and_says_what_did_not_reproduce(cli, monkeypatch):
    shrink(monkeypatch, "margin-dimension")
    names = {name: lab.EXPERIMENTS[name] for name in ("spirals", "margin-dimension")}
    monkeypatch.setattr(lab.experiments, "EXPERIMENTS", names)
    assert cli("lab run --json").json == {"experiments": names}
    assert "Not reproduced. An odd number" in cli("lab run all").out
    assert {path.stem for path in Path("surefit-lab").glob("*.png")} == set(names)


def test_dimension_and_shift(cli):
    Path("sets.txt").write_text("a b\nb c\na c\na b c\n")
    assert "Proved: the VC dimension is 1." in cli("lab dimension sets.txt --growth 3").out
    growth = cli("lab dimension sets.txt --growth 9 --json").json["growth"]
    assert [(row["value"], row["sauer_shelah"]) for row in growth] == [(n, n) for n in (1, 2, 3, 4)]
    assert cli("lab shift sets.txt --json").json["steps"][-1]["sets"] == [[], ["a"], ["b"], ["c"]]
    assert "Shift on c: {} {a} {b} {c}" in cli("lab shift sets.txt").out


def test_a_search_cut_short_says_so(cli):
    np.savetxt("wide.csv", np.random.default_rng(0).integers(0, 2, (500, 60)), "%d", ",")
    assert cli("lab dimension wide.csv --budget 1000").out.startswith("Not settled")
    assert cli("lab dimension wide.csv --budget 1000 --json").json["vc_dimension"]["value"] is None


def test_shatter_keeps_proof_and_theory_apart(cli):
    text = " ".join(cli("lab shatter rectangles").out.split())
    assert "Proved: the class shatters these 4 points" in text
    assert "its VC dimension is at least 4" in text
    assert "Known from theory, not computed: the VC dimension is 4" in text
    assert cli("lab shatter hyperplanes --json --points", "-1,0 0,0 1/2,0").json["missing"] == "-+-"
    assert "Not proved" in cli("lab shatter sines --size 20 --budget 5").out
    assert (
        cli("lab shatter hyperplanes --half-margin 0.4 --json").json["verdict"] == "not shattered"
    )


@pytest.mark.parametrize(
    ("words", "mention"),
    [
        ("lab run spiral", '"spirals"'),
        ("lab run spirals --out ragged.txt", "Cannot make the folder"),
        ("lab dimension absent.txt", "absent.txt"),
        ("lab dimension ragged.txt", "differ in length"),
        ("lab shatter intervals --dim 2", "--dim does not apply"),
        ("lab shatter intervals --size 0", "1 or more"),
        ("lab shatter intervals --points x", "no coordinate"),
        ("lab shatter intervals --points 1,2", "1 coordinate"),
        ("lab shatter parities --dim 2 --size 5", "only 4 points"),
        ("lab shatter prime-multiples --size 40", "at most 14"),
    ],
)
def test_bad_input_is_refused(cli, words, mention):
    Path("ragged.txt").write_text("0 1 1\n1 0\n")
    cli(words).assert_refused(mention)
