"""Saving, loading, and files that are not what they should be."""

import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from made_up import features_and_labels, loans, saved
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from surefit import SRMSVC, CertifiedClassifier, SRMTreeClassifier, load, save
from surefit.store import archive

SAVED = Path(__file__).parent / "saved"
RELEASED = json.loads((SAVED / "expected.json").read_text())


@pytest.mark.parametrize("name", RELEASED)
def test_files_of_earlier_releases_open_whole(cli, name):
    expected, model = RELEASED[name], SAVED / name
    rows = SAVED / expected["rows"]
    answers = cli("predict --json --proba", model, rows).json
    assert answers["predictions"] == expected["predictions"]
    assert next(iter(answers["columns"].values())) == pytest.approx(
        expected["first_probability"], abs=1e-6
    )
    certificate = cli("show --json", model).certificate
    assert {key: certificate[key] for key in expected["certificate"]} == expected["certificate"]


@pytest.mark.parametrize(
    "model",
    [
        SRMSVC(kernel="poly", class_weight={1: 2.0, 0: 1.0}),
        SRMSVC(kernel="linear", method="cells"),
        SRMTreeClassifier(categorical_features=[2]),
        CertifiedClassifier(make_pipeline(StandardScaler(), SRMSVC())),
    ],
)
def test_round_trip(tmp_path, model):
    frame, y = features_and_labels(loans(900))
    X = np.column_stack(
        [frame["income"], frame["months"] / 20, frame["home"] == "Rent", range(900)]
    )
    X, y = (X if isinstance(model, CertifiedClassifier) else X[:, :3]), 1 * (y == "late")
    save(model.fit(X, y), tmp_path / "a")
    copy = load(tmp_path / "a")
    assert np.array_equal(copy.predict_proba(X), model.predict_proba(X))
    for name in ("certificate_", "selection_", "diagnostics_"):
        assert getattr(model, name, None) == getattr(copy, name, None)
    save(copy, tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_sparse_round_trip(tmp_path):
    X = csr_array(np.random.default_rng(0).poisson(0.3, (100, 30)) * 1.0)
    model = SRMSVC().fit(X, np.arange(100) % 3)
    save(model, tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").decision_function(X), model.decision_function(X))


def test_a_foreign_model_is_refused(tmp_path):
    with pytest.raises(ValueError, match="LogisticRegression"):
        save(LogisticRegression().fit([[0], [1]], [0, 1]), tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(28, "No space left"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_failed_write_leaves_the_old_files(cli, monkeypatch, failure, status):
    cli("fit --target outcome", saved(loans()))
    before = {path: path.read_bytes() for path in Path().iterdir()}

    def fail(_):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    assert cli("fit data.csv --target outcome --seed 1").status == status
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def members_of(name):
    with zipfile.ZipFile(SAVED / name) as file:
        return {member: file.read(member) for member in file.namelist()}


def rewrite(members, reseal=True):
    if reseal:
        del members["checksum.sha256"]
        members["checksum.sha256"] = archive._checksum(members)
    with zipfile.ZipFile("model", "w") as file:
        for name, content in members.items():
            file.writestr(name, content)


def test_cut_altered_and_newer_files(cli):
    Path("model").write_bytes((SAVED / "1-tree.surefit").read_bytes()[:-200])
    cli("show model").assert_refused("damaged")
    members = members_of("1-tree.surefit")
    manifest = members["model.json"]
    rewrite(members | {"model.json": manifest.replace(b"0.95", b"0.99")}, reseal=False)
    cli("show model").assert_refused("altered")
    rewrite(members | {"model.json": manifest.replace(b'"format": 1', b'"format": 99')})
    cli("show model").assert_refused("newer", "Upgrade")


def test_a_pickle_inside_is_never_run(cli):
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    stream = io.BytesIO()
    np.save(stream, np.array([Trap()]), allow_pickle=True)
    rewrite(members_of("1-rbf.surefit") | {"arrays/0.npy": stream.getvalue()})
    cli("show model").assert_refused("damaged")
    assert not Path("ran").exists()


def spoil(members, random):
    """Change one value, or one array, of a file whose checksum will then be made right."""
    if random.random() < 0.5:
        name = random.choice([name for name in members if name.endswith(".npy")])
        array, stream = np.load(io.BytesIO(members[name])), io.BytesIO()
        if array.size and random.random() < 0.7:
            odd = [np.nan, -1, 1e300, 0] if array.dtype.kind == "f" else [-2, 0, 1, 3, 2**40]
            array.flat[random.integers(array.size)] = np.array(random.choice(odd)).astype(
                array.dtype
            )
        else:
            array = [array[:-1], array.ravel(), array > 0][random.integers(3)]
        np.save(stream, array)
        members[name] = stream.getvalue()
        return
    manifest = json.loads(members["model.json"])
    places, pending = [], [manifest]
    while pending:
        holder = pending.pop()
        for key in list(holder) if isinstance(holder, dict) else range(min(len(holder), 2)):
            places.append((holder, key))
            pending += [holder[key]] * isinstance(holder[key], dict | list)
    holder, key = places[random.integers(len(places))]
    holder[key] = [None, -1, 0, 1e308, "x", [], {}, [[1]], 10**30][random.integers(9)]
    members["model.json"] = json.dumps(manifest).encode()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", RELEASED)
def test_fuzzed_files_end_in_a_result_or_a_message(cli, name):
    random, statuses = np.random.default_rng(0), set()
    save(load(SAVED / name), "anew")
    for round_ in range(int(os.environ.get("FUZZ_ROUNDS", "60"))):
        members = members_of(Path("anew").resolve() if round_ % 2 else name)
        spoil(members, random)
        rewrite(members)
        statuses.add(cli("show model").status)
        statuses.add(cli("predict model --proba", SAVED / RELEASED[name]["rows"]).status)
    assert statuses == {0, 2}
