"""Programs and model files from the release keep working."""

import re
from contextlib import chdir
from pkgutil import resolve_name

import pytest
from sklearn.base import BaseEstimator

from released import surface
from released.surface import recorded

NAMES, FLAGS, KEYS = recorded("names"), recorded("flags"), recorded("keys")
RESULTS, ANSWERS = recorded("results"), recorded("answers")


def broken_calls(then, now):
    """The parameters through which a call that worked would fail, or mean something else."""
    today = {name: (place, kind, default) for place, (name, kind, default) in enumerate(now)}
    for place, (name, kind, default) in enumerate(then):
        new_place, new_kind, new_default = today.pop(name, (None, None, None))
        moved = kind.startswith("positional") and new_place != place
        narrowed = new_kind not in (kind, "positional_or_keyword")
        if moved or narrowed or default not in (None, new_default):
            yield name
    for name, (_, kind, default) in today.items():
        if default is None and not kind.startswith("var"):
            yield name


def test_names_and_signatures():
    broken = {}
    for name, then in NAMES.items():
        module, path = name.split(":")
        owner, _, member = path.rpartition(".")
        if then is not None:
            broken[name] = list(broken_calls(then, surface.parameters(resolve_name(name))))
        elif owner:
            kind = resolve_name(f"{module}:{owner}")
            assert hasattr(kind, member) or member in surface.members(kind), name
        else:
            assert resolve_name(name) is not None
        if not owner and path not in ("main", "__version__"):
            assert path in resolve_name(module).__all__
    assert not {name: wrong for name, wrong in broken.items() if wrong}


@pytest.mark.parametrize(
    ("changed", "broken"),
    [
        (lambda a, b=1, d=3, *, c=2, e=4: 0, []),
        (lambda a, d=3, b=1, *, c=2: 0, ["b"]),
        (lambda a, *, b=1, c=2: 0, ["b"]),
        (lambda a, b=5, *, c=2, d: 0, ["b", "d"]),
        (lambda a, b=1: 0, ["c"]),
    ],
)
def test_a_changed_signature_is_noticed(changed, broken):
    then = surface.parameters(lambda a, b=1, *, c=2: 0)
    assert list(broken_calls(then, surface.parameters(changed))) == broken


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command):
    now = surface.flags(command)
    for flag, choices in FLAGS[command].items():
        assert flag in now
        assert set(choices) <= set(now[flag]), flag


def assert_same_shape(then, now):
    """A fresh fit may have no warnings, and null where the release had a value or the reverse."""
    lost = [path for path in then if path not in now and not re.search(r"warnings_?\[", path)]
    retyped = [p for p, kind in then.items() if kind and now.get(p) not in (kind, None)]
    assert (lost, retyped) == ([], [])


def test_json_keys(tmp_path):
    with chdir(tmp_path):
        surface.write_inputs()
        for command, then in KEYS.items():
            print(command)
            assert_same_shape(then, surface.json_keys(command))


def test_fitted_attributes_and_results():
    results = surface.results()
    for name, then in RESULTS.items():
        print(name)
        result = results[name]
        if isinstance(result, BaseEstimator):
            wanted = {re.split(r"[.\[]", path)[1] for path in then if path}
            result = surface.fitted_attributes(result, wanted)
        assert_same_shape(then, surface.shape(result))


def assert_within(then, now, path):
    """`now` has all that `then` had. Only objects may have grown, and messages be reworded."""
    if isinstance(then, dict):
        for key in then.keys() - {"message"}:
            assert key in now, f"{path}.{key}"
            assert_within(then[key], now[key], f"{path}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for old, new in zip(then, now, strict=True):
            assert_within(old, new, f"{path}[]")
    elif isinstance(then, float):
        stored = ".certificate" in path
        assert now == (then if stored else pytest.approx(then, rel=1e-5, abs=1e-5)), path
    else:
        assert (now, type(now)) == (then, type(then)), path


@pytest.mark.filterwarnings("ignore:.*training never saw")
@pytest.mark.parametrize("name", ANSWERS)
def test_saved_models_answer_as_they_did(name):
    (path,) = (path for path in surface.model_files() if path.name == name)
    assert_within(ANSWERS[name], surface.answers(path), name)
