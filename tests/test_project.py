"""The packages import in one direction."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = ["bounds", "certificate", "tree tables", "svm", "workflow", "report store", "lab", "cli"]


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
