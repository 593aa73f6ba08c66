"""surefit plan and surefit audit"""

import textwrap
from typing import Annotated, Literal

from cyclopts import Parameter

from surefit.cli import console
from surefit.cli.options import (
    GoalOptions,
    Names,
    OptionalShare,
    Reading,
    Seed,
    Share,
    Source,
    Switch,
)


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


def audit(
    population: Source = "noisy",
    /,
    *,
    target: str | None = None,
    group: str | None = None,
    ignore: Names | None = None,
    model: Literal["auto", "span", "svm", "tree"] = "auto",
    n: Annotated[int, Parameter(name=("--n", "--rows"))] = 300,
    trials: int = 100,
    holdout: Share = 0.2,
    confidence: Share = 0.95,
    seed: Seed = 0,
    json: Switch = False,
    goals: GoalOptions = GoalOptions(),
    reading: Reading = Reading(),
) -> None:
    """Fit and certify on many samples of a known population, and count how often bounds fail.

    Args:
        population: A table to draw from; or noisy, imbalanced, multiclass, grouped, sorted or
            prices.
        target: The table's column to predict.
        group: The table's column whose rows belong together.
        ignore: A column to leave out. Repeat for more.
        model: The kind of model.
        n: Rows, or groups, in each sample.
        trials: Samples.
        holdout: The share of each sample that certifies.
        confidence: The chance with which each guarantee claims to hold.
        seed: Decides the samples.
        json: Print one JSON object and nothing else.
    """
    with console.working("Auditing"), console.collecting() as raised:
        from surefit.cli.fitting import audit_population

        settings = {"n": n, "trials": trials, "holdout": holdout, "confidence": confidence}
        result = audit_population(
            population,
            target,
            group,
            ignore or (),
            model,
            goals,
            reading,
            random_state=seed,
            **settings,
        )
    if json:
        console.say_json(result)
    else:
        console.say(repr(result))
    console.warn(raised())
