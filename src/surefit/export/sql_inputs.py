"""From a table's raw cells to the numbers that a learner takes, in SQLite's and DuckDB's SQL."""

from collections.abc import Collection, Mapping

from sklearn.preprocessing import StandardScaler

from surefit.data.blocks import FARTHEST, Block, Categories
from surefit.data.dataset import Feature
from surefit.data.steps import HideColumns
from surefit.export.parts import Parts, name_of
from surefit.export.sql_steps import Steps, case, clipped, flag, real, total
from surefit.learners.tree.sql_cells import MOST_CHANGES, Cells, literal, replaced
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed


def learner_inputs(steps: Steps, parts: Parts, used: Collection[int]) -> dict[int, str]:
    """An expression for each of these inputs. A column `unread` marks rows that SQL cannot read."""
    inputs = [(k, f"c{k}") for k in range(len(parts.features))]
    if parts.encoder and parts.encoder.output == "scaled":
        blocks = enumerate(parts.encoder.blocks_)
        inputs = [(k, value) for k, block in blocks for value in _scaled(block, f"c{k}")]
    _read(steps, parts, {inputs[k][0]: parts.features[inputs[k][0]] for k in sorted(used)})
    values = {k: inputs[k][1] for k in sorted(used)}
    for step in parts.steps:
        if isinstance(step, HideColumns):
            values |= {k: "0" for k in step.columns if k in values}
        elif isinstance(step, StandardScaler):
            for k, value in values.items():
                value = f"({value} - {literal(step.mean_[k].item())})" if step.with_mean else value
                values[k] = (
                    f"({value} / {literal(step.scale_[k].item())})" if step.with_std else value
                )
        else:
            values = {k: f"COALESCE({v}, 0) / {real(step.scales_[k])}" for k, v in values.items()}
    return values


def _scaled(block: Block, cell: str) -> list[str]:
    if isinstance(block, Categories):
        values = [flag(f"{cell} = {code}") for code in block.codes()]
    else:
        reach = FARTHEST * block.spread
        tamed = clipped(cell, *block.tame or (block.centre - reach, block.centre + reach))
        values = [f"COALESCE(({tamed} - {real(block.centre)}) / {real(block.spread)}, 0)"]
    return values + [flag(f"{cell} IS NULL")] * bool(block.missing)


def _read(steps: Steps, parts: Parts, features: Mapping[int, Feature]) -> None:
    """Column k becomes ck: a number, seconds or a category's code, with NULL for a gap."""
    names = [name_of(feature).lower() for feature in parts.features]
    if twins := [name_of(f) for k, f in features.items() if names.count(names[k]) > 1]:
        raise InputError(
            f"SQL ignores case, and another column is named like {listed(twins)}. Rename it, and "
            "fit again."
        )
    cells = {k: Cells(f, parts.missing, "t.", reads_zones=True) for k, f in features.items()}
    of_kind = {
        kind: [k for k, feature in features.items() if feature.kind == kind]
        for kind in ("number", "date", "category")
    }
    stray = [cells[k].stray() for k in of_kind["number"]]
    texts = {f"c{k}": case([(f"NOT ({c.is_gap()})", c.cell())]) for k, c in cells.items()}
    steps.let({"unread": flag(total(stray, " OR ")) if stray else "0"} | texts)

    changes = {k: cells[k].changes() for k in of_kind["category"]}
    for start in range(0, max(map(len, changes.values()), default=0), MOST_CHANGES):
        some = slice(start, start + MOST_CHANGES)
        steps.let({f"c{k}": replaced(f"c{k}", each[some]) for k, each in changes.items()})
    if changes:
        steps.let({f"c{k}": cells[k].code(f"c{k}") for k in changes})
    for k in of_kind["date"]:
        _seconds(steps, f"c{k}")


def _seconds(steps: Steps, cell: str) -> None:
    """From ISO text, by arithmetic: the databases share no function for it."""

    def figure(text: str, start: int, length: int = 2) -> str:
        return f"CAST('0' || TRIM(SUBSTR({text}, {start}, {length})) AS DOUBLE PRECISION)"

    def whole(value: str, divisor: int) -> str:
        return f"FLOOR({value} / {divisor})"

    text = case([(f"{cell} LIKE '__:__%'", f"'1970-01-01 ' || {cell}")], f"TRIM({cell})")
    zone = f"LTRIM(SUBSTR({text}, 12), '0123456789:. ')"
    steps.let({cell: f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({zone}))", "zone": zone})
    is_iso = (
        f"({cell} LIKE '____-__-__' OR {cell} LIKE '____-__-_____:__%') "
        "AND (zone IN ('', 'Z', 'UTC') OR SUBSTR(zone, 1, 1) IN ('+', '-'))"
    )
    sign = case([("zone LIKE '+__%'", 1), ("zone LIKE '-__%'", -1)], 0)
    digits = "REPLACE(zone, ':', '')"
    offset = f"{sign} * (3600 * {figure(digits, 2)} + 60 * {figure(digits, 4)})"
    year, month = figure(cell, 1, 4), figure(cell, 6)
    early = flag(f"{month} < 3")  # years start in March, so that a leap day comes last
    steps.let(
        {
            "unread": flag(f"unread = 1 OR NOT ({is_iso})"),
            cell: case([(is_iso, cell)]),
            "years": case([(is_iso, f"{year} - {early}")]),
            "months": case([(is_iso, f"{month} + 12 * {early} - 3")]),
            "zone": case([(f"{is_iso} AND {sign} <> 0", offset)], 0),
        }
    )
    leaps = f"{whole('years', 4)} - {whole('years', 100)} + {whole('years', 400)}"
    days = f"365 * years + {leaps} + {whole('(153 * months + 2)', 5)} + {figure(cell, 9)} - 719469"
    clock = f"3600 * {figure(cell, 12)} + 60 * {figure(cell, 15)} - zone + {figure(cell, 18, 9)}"
    steps.let({cell: f"86400 * ({days}) + {clock}"}, drop=["years", "months", "zone"])
