import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefit import bounds, lab
from surefit.numerics.errors import InputError

families = st.sets(st.integers(0, 127), min_size=1, max_size=90).map(
    lambda masks: [frozenset(i for i in range(7) if mask >> i & 1) for mask in masks]
)


def n_traces(family, points):
    points = frozenset(points)
    return len({member & points for member in family})


def plain_growth(family):
    points = frozenset().union(*family)
    return [
        max(n_traces(family, subset) for subset in combinations(points, size))
        for size in range(len(points) + 1)
    ]


def plain_dimension(family):
    return max(size for size, count in enumerate(plain_growth(family)) if count == 2**size)


@given(families)
def test_dimension_and_growth_equal_brute_force(family):
    dimension, growth = lab.vc_dimension(family), lab.growth_function(family)
    assert dimension == plain_dimension(family) == len(dimension.witness)
    assert n_traces(family, dimension.witness) == 2**dimension
    assert growth == plain_growth(family)
    for size, count in enumerate(growth):
        assert len(count.witness) == size
        assert n_traces(family, count.witness) == count <= bounds.sauer_shelah(size, dimension)


@pytest.mark.parametrize("seed", range(30))
def test_wide_and_uneven_families_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    n_sets, n_points = (14, 40) if seed % 2 else (70, 11)
    matrix = rng.random((n_sets, n_points)) < rng.uniform(0.02, 0.45, n_points)
    family, found = list(lab.SetSystem.from_matrix(matrix)), lab.vc_dimension(matrix)
    assert n_traces(family, found.witness) == 2**found
    if 2 ** (found + 1) <= len(family):
        larger = combinations(range(n_points), found + 1)
        assert all(n_traces(family, subset) < 2 ** (found + 1) for subset in larger)


def test_a_shattered_set_is_found_behind_many_decoys():
    cube = np.arange(16)[:, None] >> np.arange(4) & 1
    decoys = np.repeat(np.arange(16)[:, None] % 3 == 0, 70, axis=1)
    assert lab.vc_dimension(np.hstack([decoys, cube])).witness == (70, 71, 72, 73)


@given(families, st.integers(1, 20_000))
def test_any_budget_brackets_the_truth(family, budget):
    found = [lab.vc_dimension(family, budget=budget), *lab.growth_function(family, budget=budget)]
    for result, truth in zip(found, [plain_dimension(family), *plain_growth(family)], strict=True):
        assert result.lower <= truth <= result.upper
        assert result.exact == (result == truth)
    assert all(n_traces(family, count.witness) >= count.lower for count in found[1:])


def test_a_search_cut_short_cannot_pass_for_a_number():
    matrix = np.random.default_rng(0).random((2000, 200)) < 0.5
    found = lab.vc_dimension(matrix, budget=1e6)
    assert not found.exact
    assert found not in range(20)
    assert str(found) == f"at least {found.lower} and at most 10"
    assert lab.SetSystem.from_matrix(matrix).shatters(found.witness)
    with pytest.raises(InputError, match="only known to be at least"):
        int(found)


@given(families, st.sets(st.integers(0, 6)))
def test_projection_and_shattering_follow_their_definitions(family, points):
    system = lab.SetSystem(family, range(7))
    assert set(system.project(points)) == {member & points for member in family}
    assert system.shatters(points) == (n_traces(family, points) == 2 ** len(points))


@given(families)
def test_shifting_keeps_the_size_never_raises_the_dimension_and_ends_closed(family):
    first = last = lab.SetSystem(family)
    for _, shifted in first.shifts():
        assert len(shifted) == len(first)
        assert lab.vc_dimension(shifted) <= lab.vc_dimension(last)
        assert sum(map(len, shifted)) < sum(map(len, last))
        last = shifted
    members = set(last)
    assert all(member - {point} in members for member in members for point in member)
    assert all(first.shatters(member) for member in members)


def test_worked_examples():
    steps = [(point, set(family)) for point, family in lab.SetSystem([{1, 2}]).shifts()]
    assert steps == [(1, {frozenset({2})}), (2, {frozenset()})]
    assert lab.vc_dimension([{1, 2}, {2}, {1}, set()]) == 2
    assert lab.vc_dimension([set()]) == 0
    assert lab.growth_function([set()]) == [1]


@pytest.mark.parametrize(
    "text", ["a b\nb\na\n{}\n", "{a, b}\n{b} # one\n\n{a}\n{}", "a,b\n1,1\n0,1\n1,0\n0,0\n"]
)
def test_a_file_holds_sets_or_a_matrix(tmp_path, text):
    (tmp_path / "family.txt").write_text(text)
    assert lab.vc_dimension(tmp_path / "family.txt").witness == ("a", "b")


def test_a_data_frame_names_the_witness_and_pickling_keeps_it():
    frame = pd.DataFrame({"a": [0, 0, 1, 1], "never": 0, "b": [0, 1, 0, 1]})
    assert pickle.loads(pickle.dumps(lab.vc_dimension(frame))).witness == ("a", "b")


@pytest.mark.parametrize(
    ("family", "cause"),
    [
        ([], "no sets"),
        ([1, 2], "sets of hashable"),
        ([[0, 1], [1, 1]], "could be sets or"),
        (np.array([[0, 2]]), "only 0 and 1"),
    ],
)
def test_bad_families_are_refused(family, cause):
    with pytest.raises(InputError, match=cause):
        lab.vc_dimension(family)
