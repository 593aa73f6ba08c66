"""The report, in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
from made_up import loans, saved
from playwright.sync_api import sync_playwright

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
SCRIPT, LONG = "<script>alert(1)</script>", "a_very_long_name_" * 6

pytestmark = pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=BROWSER, args=quiet)


def opened(browser, name):
    """The page at a phone's width, once it has been found to be quiet and to fit."""
    page, events, address = (
        browser.new_page(viewport={"width": 390, "height": 800}),
        [],
        Path(name).resolve().as_uri(),
    )
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda seen: events.append(seen))
    page.on("request", lambda request: events.append(request.url))
    page.goto(address)
    assert events == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("script").count() == 0
    return page


@pytest.mark.parametrize("flags", ["--model svm", "--model tree", "--holdout 0"])
def test_a_report_of_odd_names(cli, browser, flags):
    frame = loans(400).rename(columns={"income": SCRIPT, "months": "$x$", "home": LONG})
    saved(frame.replace({"late": f"{SCRIPT}{{{{7}}}}", "repaid": "items"}))
    printed = cli(f"fit data.csv --target outcome {flags}").out
    page = opened(browser, "data.html")
    assert page.locator("h1").inner_text() in printed
    page.click("summary")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("details .chart > svg .chosen").count() == 1
    assert {SCRIPT, "$x$"} <= set(page.locator(".bar span").all_inner_texts())
    assert f"{SCRIPT}{{{{7}}}}" in page.locator(".confusion").inner_text()
    if "tree" in flags:
        assert f"{SCRIPT} <= " in page.locator(".scroll svg").text_content()


def test_certify_writes_one_too(cli, browser):
    frame = loans(60)
    saved(frame.assign(guess="late", outcome=[f"class {i % 15}" for i in range(59)] + ["late"]))
    cli("certify data.csv --target outcome --predicted guess --by home")
    page = opened(browser, "data.certificate.html")
    assert "no better than" in " ".join(page.locator(".warning").all_inner_texts())
    assert page.locator("th", has_text="home").count()
