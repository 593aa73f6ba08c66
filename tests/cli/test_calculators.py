"""surefit plan and surefit bound."""

import pytest
from scipy.stats import binom

from surefit import bounds, plan


def test_test_rows_needed(cli):
    answer = cli("plan --error 5% --bound 0.1 --json").json
    assert (answer["first_n"], answer["n"]) == (179, 203)
    assert bounds.binomial_upper(answer["max_errors"], 203, 0.05) <= 0.1
    assert bounds.binomial_upper(answer["max_errors"] + 1, 203, 0.05) > 0.1
    assert answer["power"] == pytest.approx(binom.cdf(answer["max_errors"], 203, 0.05))
    assert plan(error=0, bound=0.05).n == 59


def test_what_rows_can_prove():
    answer = plan(error=0.05, n=300)
    assert answer.best_bound == pytest.approx(1 - 0.05 ** (1 / 300))
    assert plan(0.05, answer.likely_bound + 1e-9, n=300).power >= 0.8
    assert plan(0.05, answer.likely_bound - 1e-6, n=300).power < 0.8
    assert "needs more rows" in repr(plan(bound=0.01, n=30))


def test_training_rows_needed():
    answer = plan(bound=0.1, vc_dim=3)
    assert (answer.n, answer.n_lower) == (1899, 27)
    assert plan(bound=0.05, n_hypotheses=10**6).n == 337
    assert plan(0.1, 0.2, vc_dim=3).n == 3021


def test_the_calculator_shows_what_applies(cli):
    def names(flags):
        return {row["name"] for row in cli(f"bound --json {flags}").json["bounds"]}

    assert names("--errors 5 --n 131") == {
        "binomial_upper",
        "binomial_lower",
        "kl_upper",
        "hoeffding_upper",
    }
    assert "finite_realizable_upper" in names("--errors 0 --n 99 --n-hypotheses 9") - names(
        "--errors 1 --n 99 --n-hypotheses 9"
    )
    assert names("") == set(bounds.__all__)
    printed = cli("bound --errors 5 --n 131 --vc-dim 500 --explain").out
    assert all(text in printed for text in ("7.9%", "says nothing here", "Clopper"))


@pytest.mark.parametrize(
    ("command", "mention"),
    [
        ("plan", "Give error and bound"),
        ("plan --error 0.1 --bound 0.05", "below the bound"),
        ("plan --n 0", "n must"),
        ("bound --errors 9 --n 5", "errors must be at most n"),
        ("bound --errors 9", "--n"),
        ("audit nowhere", "built-in"),
    ],
)
def test_refusals(cli, command, mention):
    cli(command).assert_refused(mention)
