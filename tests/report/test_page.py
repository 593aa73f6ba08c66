"""The report, in a real browser."""

import hashlib
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import loans, reviews, saved
from playwright.sync_api import sync_playwright

from surefit.report.charts import ChartAxis

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
SCRIPT, LONG = "<script>alert(1)</script>", "a_very_long_name_" * 6
JARGON = re.compile(r"\de[+-]\d|_upper|_lower|\bnan\b|\bNone\b")

pytestmark = pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=BROWSER, args=quiet)


def opened(browser, name="data.html"):
    """The page at a phone's width, unfolded, once it has been found to be quiet and plain."""
    page = browser.new_page(viewport={"width": 390, "height": 800})
    events, address = [], Path(name).resolve().as_uri()
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda seen: events.append(seen))
    page.on("request", lambda request: events.append(request.url))
    page.goto(address)
    assert not JARGON.search(page.locator("main").inner_text())
    assert sum(thousand(page)) == 1000
    page.click("summary")
    assert events == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("script").count() == 0
    return page


def thousand(page):
    return [int(text.replace(",", "")) for text in page.locator(".thousand b").all_inner_texts()]


def charts(page):
    return page.locator("main > .pair .chart h3").all_inner_texts()


def effect(page, column):
    return page.locator(".effect", has=page.get_by_role("heading", name=column, exact=True))


@pytest.mark.parametrize("flags", ["--model svm", "--model tree", "--holdout 0"])
def test_a_report_of_odd_names(cli, browser, flags):
    frame = loans(400).rename(columns={"income": SCRIPT, "months": "$x$", "home": LONG})
    saved(frame.replace({"late": f"{SCRIPT}{{{{7}}}}", "repaid": "items"}))
    printed = cli(f"fit data.csv --target outcome {flags}").out
    page = opened(browser)
    assert page.locator("h1").inner_text() in printed
    assert page.locator("details .chart > svg .chosen").count() == 1
    assert {SCRIPT, "$x$"} <= set(page.locator(".bar span").all_inner_texts())
    assert f"{SCRIPT}{{{{7}}}}" in page.locator(".confusion").inner_text()
    assert bool(charts(page)) == (flags != "--holdout 0")  # training rows would flatter
    if "tree" in flags:
        assert f"{SCRIPT} <= " in page.locator(".scroll svg").text_content()


def test_a_goal_is_told_as_a_manager_would_ask(cli, browser):
    saved(loans(1000))
    flags = (
        "--positive late --recall 80% --by home --time row --holdout 0.2 --cost "
        "late,repaid,50000 --json"
    )
    confusion = cli(f"fit data.csv --target outcome {flags}").certificate["confusion"]
    page = opened(browser)
    late, repaid = confusion["late"], confusion["repaid"]
    held_out = [late["late"], repaid["late"], late["repaid"], repaid["repaid"]]
    assert thousand(page) == [5 * count for count in held_out]
    assert charts(page) == ["Gains", "Precision against recall", "Calibration"]
    assert page.locator("main > .pair .chart > svg .chosen").count() == 2
    assert "Higher values raise it" in effect(page, "months").inner_text()
    assert "Higher values lower it" in effect(page, "income").inner_text()
    assert {"By home", "Over time"} < set(page.locator("h2").all_inner_texts())
    assert hashlib.sha256(Path("data.surefit").read_bytes()).hexdigest() in page.content()


def test_print_unfolds_the_details(cli, browser):
    saved(loans())
    cli("fit data.csv --target outcome --model tree")
    page = opened(browser)
    page.click("summary")
    assert not page.locator(".confusion").is_visible()
    folded = page.locator("details").bounding_box()["height"]
    page.emulate_media(media="print")
    assert page.locator("details").bounding_box()["height"] > 10 * folded


@pytest.mark.parametrize("goal", ["--max-error 20%", "--coverage 90%"])
def test_many_classes(cli, browser, goal):
    frame = loans(600)
    saved(frame.assign(outcome=pd.cut(frame["months"], 4, labels=list("abcd"))))
    cli(f"fit data.csv --target outcome {goal}")
    page = opened(browser)
    assert charts(page)[0] == "Error against rows answered"
    assert re.search(r'(?s)for "a".*for "d"', effect(page, "months").inner_text())


def test_numbers(cli, browser):
    frame, random = loans(600), np.random.default_rng(0)
    price = 1e5 * (frame["income"] + random.normal(0, 0.1, 600) * frame["income"])
    saved(frame.assign(outcome=price.round()))
    covered = cli("fit data.csv --target outcome --json").certificate["statements"][0]["observed"]
    page = opened(browser)
    assert thousand(page)[0] == round(1000 * covered)
    assert charts(page) == ["Predicted against true", "Residuals", "Coverage by width"]
    assert "Higher values raise it" in effect(page, "income").inner_text()


def test_text(cli, browser):
    frame, y = reviews()
    saved(frame.assign(outcome=y))
    cli("fit data.csv --target outcome")
    assert 'says "rude"' in effect(opened(browser), "review").locator(".bar").first.inner_text()


def test_a_long_list_of_categories_wraps(cli, browser):
    towns = np.arange(900) % 30
    saved(pd.DataFrame({"town": [f"Town number {t}" for t in towns], "outcome": towns % 2}))
    cli("fit data.csv --target outcome --model tree")
    drawing = opened(browser).locator(".scroll svg")
    assert drawing.text_content().count("number") >= 15
    assert drawing.bounding_box()["width"] < 700


@pytest.mark.parametrize(
    "flags", ["--predicted guess --by home", "--score income --positive late", "--low a --high b"]
)
def test_certify_writes_one_too(cli, browser, flags):
    frame = loans(60).assign(guess="late", a=2, b=4)
    saved(frame.assign(outcome=[f"class {i % 15}" for i in range(50)] + ["late"] * 10))
    target = "income" if "--low" in flags else "outcome"
    printed = cli(f"certify data.csv --target {target} {flags}").out
    page = opened(browser, "data.certificate.html")
    assert page.locator("h1").inner_text() in printed
    if "--by" in flags:
        assert "no gain over" in " ".join(page.locator(".warning").all_inner_texts())
        assert page.locator("th", has_text="home").count()


@pytest.mark.parametrize(
    ("values", "ticks"),
    [
        ([-0.3, 0.55], "-0.4 -0.2 0 0.2 0.4 0.6"),
        ([12e3, 480e3], "0 100k 200k 300k 400k 500k"),
        ([2001, 2005], "2001 2002 2003 2004 2005"),
        ([7, 7], "6 8"),
    ],
)
def test_an_axis_has_round_and_plain_ticks(values, ticks):
    assert [text for _, text in ChartAxis.of_amounts("", np.array(values)).ticks] == ticks.split()
