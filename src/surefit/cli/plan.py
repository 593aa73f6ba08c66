"""surefit plan"""

import textwrap
from typing import Annotated

from cyclopts import Parameter

from surefit.cli import console
from surefit.cli.options import GoalOptions, OptionalShare, Share, Switch


def plan(
    *,
    error: OptionalShare = None,
    bound: OptionalShare = None,
    n: Annotated[int | None, Parameter(name=("--n", "--rows"))] = None,
    vc_dim: int | None = None,
    n_hypotheses: int | None = None,
    expected: OptionalShare = None,
    share: OptionalShare = None,
    confidence: Share = 0.95,
    power: Share = 0.8,
    json: Switch = False,
    goals: GoalOptions = GoalOptions(),
) -> None:
    """Work out how many rows a certificate needs, or what so many rows can prove.

    Test rows: `--error 5% --bound 8%`. What rows prove: `--n 300`. Training rows:
    `--bound 8% --vc-dim 10`. Rows to label for a goal: `--recall 80% --share 10%`.

    Args:
        error: The error that you expect.
        bound: The bound that you want to prove.
        n: The test rows that you have.
        vc_dim: The VC dimension of the class of models.
        n_hypotheses: The number of models in the class.
        expected: For a goal: the true level of the rule that you hope to prove it with.
        share: For a goal: the share of rows that are positive, flagged or answered.
        confidence: The chance that the guarantee holds.
        power: The chance with which the proof should succeed.
        json: Print one JSON object and nothing else.
    """
    from surefit.risk import planning

    result = planning.plan(
        error,
        bound,
        confidence,
        power,
        n=n,
        vc_dim=vc_dim,
        n_hypotheses=n_hypotheses,
        goal=goals.goal(),
        expected=expected,
        share=share,
    )
    if json:
        console.say_json(result)
    else:
        console.say(textwrap.fill(result.answer, console.width()))
