"""A model file from any release opens whole, and says what it said then."""

import json

import pytest

from released.answers import HERE, OLDER, answers
from surefit import load, save

RECORDED = {
    name: said
    for record in sorted(HERE.glob("answers-*.json"))
    for name, said in json.loads(record.read_text("utf-8")).items()
}
pytestmark = pytest.mark.filterwarnings("ignore:.*training never saw")


def assert_within(then, now, path):
    """`now` has all that `then` had. Only objects may have grown."""
    if isinstance(then, dict):
        for key in then:
            assert key in now, f"{path}.{key}"
            assert_within(then[key], now[key], f"{path}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for old, new in zip(then, now, strict=True):
            assert_within(old, new, f"{path}[]")
    elif isinstance(then, float):
        stored = ".certificate" in path
        assert now == (then if stored else pytest.approx(then, rel=1e-4, abs=1e-4)), path
    else:
        assert (now, type(now)) == (then, type(then)), path


def test_every_file_has_a_record():
    files = [*(HERE / "models").iterdir(), *OLDER.glob("*.surefit")]
    assert {path.name for path in files} == set(RECORDED)


@pytest.mark.parametrize("name", RECORDED)
def test_saved_models_answer_as_they_did(name):
    path = OLDER / name if (OLDER / name).exists() else HERE / "models" / name
    assert_within(RECORDED[name], answers(path), name)


@pytest.mark.parametrize("name", [name for name in RECORDED if not (OLDER / name).exists()])
def test_they_do_so_after_saving_again(name, tmp_path):
    save(load(HERE / "models" / name), tmp_path / name)
    assert_within(RECORDED[name], answers(tmp_path / name), name)
