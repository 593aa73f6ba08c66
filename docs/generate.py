"""A MkDocs hook. It fills in the parts of the manual that the code already states."""

from surefit.bounds._catalogue import CATALOGUE
from surefit.cli.app import app


def _formulas():
    for formula in CATALOGUE.values():
        yield f"### {formula.name}\n\n`{formula.name}({', '.join(formula.arguments)})`\n"
        yield f"{formula.summary}\n"
        yield f"- Kind: {formula.kind}\n- Assumes: {formula.assumes}\n- Source: {formula.source}\n"


def on_page_markdown(markdown, **_):
    if "<!-- flags -->" in markdown:
        flags = app.generate_docs(heading_level=3)
        return markdown.replace("<!-- flags -->", flags[flags.index("#### surefit fit") :])
    return markdown.replace("<!-- formulas -->", "\n".join(_formulas()))
