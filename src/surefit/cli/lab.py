"""surefit lab"""

import dataclasses
import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from surefit.cli import console
from surefit.cli.options import Seed, Source, Switch
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted, listed, printable, quoted

lab = App(name="lab", help="Compute VC theory, and reproduce its classic experiments.")

ClassName = Literal[
    "thresholds",
    "intervals",
    "rectangles",
    "stumps",
    "hyperplanes",
    "polynomials",
    "parities",
    "convex-polygons",
    "sines",
    "prime-multiples",
]
_DEFAULT_SIZE = 4  # where the dimension is infinite
_MOST_POINTS = 1000
_SHOWN = 32


@lab.command(sort_key=0)
def run(
    name: str | None = None,
    *,
    out: Path = Path("surefit-lab"),
    seed: Seed = 0,
    json: Switch = False,
) -> None:
    """Run an experiment, and set its published claims beside what was measured.

    Args:
        name: An experiment, or "all". Without it, they are listed.
        out: The folder for each figure (PNG) and its numbers (CSV).
        seed: Decides the random data.
        json: Print one JSON object and nothing else.
    """
    from surefit.cli.console import collecting
    from surefit.lab import experiments
    from surefit.lab.experiments.outcome import described, make_folder

    titles = dict(experiments.EXPERIMENTS)
    if name is None:
        listing = [["experiment", "subject"], *map(list, titles.items())]
        _answer(json, {"experiments": titles}, [listing, "Run one by its name, or all."])
        return
    if name not in (*titles, "all"):
        choices = listed([*titles, "all"], most=len(titles) + 1)
        raise InputError(f"There is no experiment {quoted(name)}. Choose among {choices}.")
    make_folder(out)
    records = []
    for each in titles if name == "all" else [name]:
        with console.working(f"Running {each}"), collecting() as raised:
            outcome = experiments.run(each, seed)
            files = list(map(str, outcome.save(out)))
        records.append(outcome.to_dict() | {"files": files})
        if not json:
            saved = printable(", ".join(files))
            console.say(f"{described(outcome, console.width())}\n\nSaved {saved}\n")
        console.warn(raised())
    if json:
        console.say_json({"experiments": records})


@lab.command(sort_key=1)
def dimension(
    file: Source,
    *,
    growth: int | None = None,
    budget: float | None = None,
    json: Switch = False,
) -> None:
    """Find the VC dimension of a finite family of sets, and a shattered set.

    Args:
        file: One set on each line, such as `a b c` or `{}`; or a matrix of 0s and 1s.
        growth: Also count the most traces on up to so many points, beside the Sauer-Shelah bound.
        budget: The steps after which a search stops with the bounds that it has. The default is
            5e9.
        json: Print one JSON object and nothing else.
    """
    from surefit.bounds import sauer_shelah
    from surefit.cli.console import collecting
    from surefit.lab import SetSystem, growth_function, vc_dimension

    limit = {} if budget is None else {"budget": budget}
    with console.working("Searching"), collecting() as raised:
        family = SetSystem.read(file)
        counts = [] if growth is None else growth_function(family, growth, **limit)
        found = vc_dimension(family, **limit)
    n_points, h = len(family.points), int(found.upper)
    ceilings = [sauer_shelah(n, h) for n in range(len(counts))]
    record = {
        "sets": len(family),
        "points": n_points,
        "vc_dimension": _searched(found),
        "sauer_shelah": sauer_shelah(n_points, h),
        "growth": [
            {"n": n, **_searched(count), "sauer_shelah": ceilings[n]}
            for n, count in enumerate(counts)
        ],
    }
    blocks: list[Any] = [
        f"Proved: the VC dimension is {found}."
        if found.exact
        else f"Not settled: the VC dimension is {found}. The search stopped at its limit; a "
        "larger --budget may narrow this.",
        f"The family shatters {_braced(found.witness)}. It has {counted(len(family), 'set')} over "
        f"{counted(n_points, 'point')}; at dimension {h}, Sauer-Shelah allows "
        f"{record['sauer_shelah']:,}.",
    ]
    if counts:
        rows = [
            [str(n), f"{c:,}" if c.exact else str(c), f"{ceilings[n]:,}", f"{2**n:,}"]
            for n, c in enumerate(counts)
        ]
        blocks.append([["n", "most traces", "Sauer-Shelah", "2^n"], *rows])
    _answer(json, record, blocks)
    console.warn(raised())


@lab.command(sort_key=2)
def shift(file: Source, *, json: Switch = False) -> None:
    """Shift a family of sets down, step by step, as in the proof of the Sauer-Shelah lemma.

    Args:
        file: One set on each line, such as `a b c` or `{}`; or a matrix of 0s and 1s.
        json: Print one JSON object and nothing else.
    """
    from surefit.lab import SetSystem

    family = SetSystem.read(file)
    steps: list[dict[str, Any]] = []
    blocks = []
    for point, shifted in [(None, family), *family.shifts()]:
        sets = sorted(map(sorted, shifted), key=lambda member: (len(member), member))
        steps.append({"point": point, "sets": sets})
        label = "Start" if point is None else f"Shift on {printable(point)}"
        blocks.append(f"{label}: {' '.join(map(_braced, sets[:_SHOWN]))}{_more(len(sets))}")
    blocks.append(
        "The family is now closed under subsets, and the first one shatters each of its members. "
        f"So the VC dimension is at least {len(sets[-1])}."
    )
    _answer(json, {"steps": steps}, blocks)


@lab.command(sort_key=3)
def shatter(
    name: ClassName,
    *,
    size: int | None = None,
    points: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    dim: int | None = None,
    degree: int | None = None,
    half_margin: float | None = None,
    budget: int = 1024,
    json: Switch = False,
) -> None:
    """Show a concept for every labelling of some points, or a labelling that has none.

    Args:
        name: The concept class.
        size: How many points the class should choose. The default is its VC dimension, or 4.
        points: Your own points instead, such as "0,0 1,0 1/2,0.5".
        dim: The coordinates of a point, for classes that leave it open.
        degree: The degree of polynomials.
        half_margin: The distance that hyperplanes must keep from every point.
        budget: The most labellings to try.
        json: Print one JSON object and nothing else.
    """
    import surefit.lab as library
    from surefit.lab.geometry import as_points, written
    from surefit.lab.shattering import signs

    if points is not None and size is not None:
        raise InputError("Give --points or --size, not both.")
    if half_margin is not None and name != "hyperplanes":
        raise InputError("--half-margin applies only to hyperplanes. Leave it out.")
    given: list[Any] = []
    if points is not None:
        given = as_points(x.split(",") for x in re.sub(r"\s*,\s*", ",", points).split())
    known = _concept_class(name, dim, degree, len(given[0]) if given else None)
    theory = known.known_dimension
    if not given:
        size = size if size is not None else _DEFAULT_SIZE if theory == math.inf else theory
        if size > _MOST_POINTS:
            raise InputError(f"{size:,} points are too many. Give a --size up to {_MOST_POINTS:,}.")
        given = known.points(size)
    concepts = known if half_margin is None else library.WideMargins(half_margin)
    with console.working("Shattering"):
        result = library.shatter(concepts, given, budget=budget)
    rules = {signs(labels): str(concept) for labels, concept in result.concepts.items()}
    known_size = "infinite" if theory == math.inf else theory
    record: dict[str, Any] = {
        "points": list(map(written, given)),
        "verdict": result.verdict,
        "missing": result.missing and signs(result.missing),
        "concepts": rules,
        "theory": {"vc_dimension": known_size, "reason": known.reason},
    }
    blocks: list[Any] = [f"Points: {'  '.join(record['points'])}", str(result)]
    if result.missing is None:
        blocks.append([["labels", "concept"], *map(list, list(rules.items())[:_SHOWN])])
        blocks += filter(None, [_more(len(rules)).strip()])
    proviso = " with no margin" if half_margin else ""
    blocks.append(
        f"Known from theory, not computed: the VC dimension{proviso} "
        f"is {known_size}, because {known.reason}."
    )
    _answer(json, record, blocks)


def _concept_class(name: str, dim: int | None, degree: int | None, dim_seen: int | None) -> Any:
    import surefit.lab as library

    kind = getattr(library, name.title().replace("-", ""))
    takes = {field.name for field in dataclasses.fields(kind) if field.init}
    options = {key: value for key, value in (("dim", dim), ("degree", degree)) if value is not None}
    if unwanted := sorted(options.keys() - takes):
        raise InputError(f"--{unwanted[0]} does not apply to {name}. Leave it out.")
    if dim_seen and "dim" in takes:
        options.setdefault("dim", dim_seen)
    return kind(**options)


def _searched(found: Any) -> dict[str, Any]:
    return {
        "value": int(found) if found.exact else None,
        "exact": found.exact,
        "lower": found.lower,
        "upper": found.upper,
        "witness": found.witness,
    }


def _braced(points: Any) -> str:
    return "{" + ", ".join(map(printable, points)) + "}"


def _more(count: int) -> str:
    return f" and {count - _SHOWN:,} more, which --json lists" if count > _SHOWN else ""


def _answer(json: bool, record: dict[str, Any], blocks: list[Any]) -> None:
    from surefit.numerics.formatting import as_text

    if json:
        console.say_json(record)
    else:
        console.say(as_text(blocks, console.width()))
