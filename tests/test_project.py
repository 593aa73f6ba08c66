"""The manual's examples run, and the packages import in one direction."""

import ast
import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^(?:uv run )?surefit (.*)", re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAYERS = ["bounds", "certificate", "tree tables", "svm", "workflow", "report store", "lab", "cli"]


def examples(page):
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        yield from (
            [(language, text)]
            if language == "python"
            else [(language, c) for c in COMMAND.findall(text)]
        )


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda page: page.name)
def test_the_examples_run(cli, page):
    shutil.copytree(ROOT / "examples", "examples")
    names = {}
    for language, text in examples(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            assert cli("", *shlex.split(text, comments=True)).status == 0, text


def test_imports_point_one_way():
    levels = {package: level for level, names in enumerate(LAYERS) for package in names.split()}
    for package, level in levels.items():
        for path in (ROOT / "src" / "surefit" / package).rglob("*.py"):
            imports = (
                n
                for n in ast.walk(ast.parse(path.read_text("utf-8")))
                if isinstance(n, ast.ImportFrom)
            )
            for parts in (node.module.split(".") for node in imports):
                if parts[0] == "surefit" and len(parts) > 1 and parts[1] != package:
                    assert levels.get(parts[1], -1) < level, (path, parts)
