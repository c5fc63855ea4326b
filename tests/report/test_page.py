import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest

from simcore import report
from simcore.cli.main import main
from simcore.cli.report import present

HOSTILE = "=1+1</script><img src=x onerror=alert(1)><b>$\\x$[/red]{{7*7}}\x1b"


@pytest.fixture
def visit():
    """Open a file in Chromium, offline. Gives the page, and a list of anything untoward."""
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("there is no `chromium` on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_context(offline=True).new_page()
        troubles = []

        def visit(path):
            page.on("request", lambda sent: sent.url == path.as_uri() or troubles.append(sent.url))
            page.on("pageerror", troubles.append)
            page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
            page.on("console", lambda said: said.type == "error" and troubles.append(said.text))
            page.goto(path.as_uri())
            return page, troubles

        yield visit
        browser.close()


def hover(page, point):
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.locator(".hovertext").text_content()


def test_the_page_works_offline(results, visit, tmp_path):
    report.write(results[results.n == 16_000], tmp_path)
    page, troubles = visit(tmp_path / "report.html")
    assert 'strategy="cells:probes=8"' in page.inner_text("#recommendation")
    assert "a call took over 120 s" in page.inner_text(".failures")
    assert page.locator(".chart").count() == page.locator(".js-plotly-plot").count() > 5

    shown = hover(page, page.locator(".chart").first.locator(".point").last)
    assert shown.startswith("usearch:ef=64")
    assert "recall 0.9950" in shown

    first_cell = page.locator(".results tbody td").first
    page.get_by_role("button", name="recall").click()
    assert first_cell.inner_text() == "lsh:nbits=16"
    for fastest_then_slowest in ("cells:probes=2", "sklearn"):
        page.get_by_role("button", name="time").click()
        assert first_cell.inner_text() == fastest_then_slowest
    assert troubles == []


def test_a_users_text_stays_text(results_of, visit, tmp_path, capsys):
    named = {"dataset": HOSTILE, "note": HOSTILE, "family": "plug-in", "exact": True}
    failed = named | {"status": "error", "reason": HOSTILE}
    present(results_of((f"p:x={HOSTILE}", 1, 1, named), ("p:y=1", 1, 1, failed)), tmp_path)
    visible = HOSTILE[:-1]

    printed = capsys.readouterr().out
    assert visible in printed
    assert "\x1b" not in printed
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert summary.dataset[0] == summary.reason[1] == f"'{HOSTILE}"
    ElementTree.parse(tmp_path / "speed-recall.svg")

    page, troubles = visit(tmp_path / "report.html")
    assert visible in page.inner_text("h1")
    assert visible in page.inner_text(".failures")
    assert visible in hover(page, page.locator(".point").first)
    assert page.locator("img").count() == 0
    assert troubles == []


def test_a_folder_without_results_is_one_line(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 2
    assert "holds no results" in capsys.readouterr().err
