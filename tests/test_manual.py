"""The manual's examples run, and print what the manual says they print.

An `output` block shows what the example above it prints, with `...` for anything left out. To bring
those blocks up to date, or to fill an empty one:

    REFRESH_MANUAL=1 uv run --group test pytest tests/test_manual.py
"""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh|output)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^(?:uv run )?surefit (.*)", re.MULTILINE)
FIGURE = r"\d+(?:[.,]\d+)*"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def as_printed(shown, printed):
    """The shown passages with the figures that were printed or, if their words changed, all."""
    passages, start = [], 0
    for passage in shown.split("..."):
        words = (FIGURE.join(map(re.escape, re.split(FIGURE, word))) for word in passage.split())
        found = re.compile(r"\s+".join(words)).search(printed, start)
        if not found or not shown:
            return printed.rstrip() + "\n"
        passages.append(passage.replace(passage.strip(), found[0]))
        start = found.end()
    return "...".join(passages)


def agree(shown, printed):
    """Processors round differently, which tips a tree's splits and moves figures by 1 or 2%."""
    if re.sub(FIGURE, "0", shown).split() != re.sub(FIGURE, "0", printed).split():
        return False
    figures = (re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text) for text in (shown, printed))
    old, new = ([float(figure.replace(",", "")) for figure in each] for each in figures)
    return old == pytest.approx(new, rel=0.04)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_print_what_is_shown(cli, capsys, page):
    shutil.copytree(ROOT / "examples", "examples")
    names, printed = {}, ""

    def run(block):
        nonlocal printed
        language, text = block.groups()
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
            printed = capsys.readouterr().out
        elif language == "sh":
            results = [cli("", *shlex.split(c, comments=True)) for c in COMMAND.findall(text)]
            assert all(result.status == 0 for result in results), (text, results)
            printed = "".join(result.out + result.err for result in results)
        elif not agree(text, now := as_printed(text, printed)):
            return f"```output\n{now}```"
        return block[0]

    written = page.read_text("utf-8")
    current = BLOCK.sub(run, written)
    if os.environ.get("REFRESH_MANUAL"):
        page.write_text(current, "utf-8")
    else:
        assert written == current, "Run this test with REFRESH_MANUAL=1, and read the change."


def test_a_stale_figure_or_wording_is_noticed():
    printed = "1,000 rows\nTuned in 0.4 s\nThe error is at most 28.4%.\n"
    assert as_printed("900 rows\n...\nat most 30.1%.\n", printed) == (
        "1,000 rows\n...\nat most 28.4%.\n"
    )
    assert agree("74,900 wide", "74,800  wide")
    assert not agree("at most 28.4%", "at most 30.1%")
    assert not agree("With 95% confidence", "With 90% confidence")
    assert as_printed("The error is below 28.4%.\n", printed) == printed


def test_the_performance_page_stays_short():
    lines = (ROOT / "docs" / "performance.md").read_text("utf-8").splitlines()
    assert sum(line.startswith("|") for line in lines) < 80
