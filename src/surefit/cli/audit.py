"""surefit audit"""

from typing import Annotated, Literal

from cyclopts import Parameter

from surefit.cli import console
from surefit.cli.options import GoalOptions, Names, Reading, Seed, Share, Source, Switch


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
