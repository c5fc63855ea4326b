import re
import shutil
from contextlib import contextmanager
from xml.etree import ElementTree

import pandas as pd
import pytest

from simcore import report
from simcore.bench.processes import OUT_OF_BUDGET
from simcore.cli.main import main
from simcore.cli.report import present
from simcore.report import picture

HOSTILE = "=1+1</script><img src=x onerror=alert(1)><b>$\\x$[/red]{{7*7}}\x1b"


SCREENS = {"desktop": (1280, 900), "phone": (390, 844)}


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("there is no `chromium` on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@contextmanager
def visit(browser, path, screen="desktop"):
    """Open a file offline, and fail afterwards if anything untoward happened."""
    width, height = SCREENS[screen]
    options = {
        "viewport": {"width": width, "height": height},
        "permissions": ["clipboard-read", "clipboard-write"],
    }
    with browser.new_context(offline=True, **options) as context:
        page, troubles = context.new_page(), []
        page.on("request", lambda sent: sent.url == path.as_uri() or troubles.append(sent.url))
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: said.type == "error" and troubles.append(said.text))
        page.goto(path.as_uri())
        yield page
    assert troubles == []


@pytest.fixture(scope="module")
def written(results, tmp_path_factory):
    """A report on two machines, of which the first's run was cut short by its budget."""
    table = results[results.n > 1000].copy()
    cut = (table.n == 16_000) & (table.family == "buckets")
    table.loc[cut, ["status", "reason"]] = "skipped", OUT_OF_BUDGET
    other = table[table.family == "simd"].assign(machine="another machine")
    out = tmp_path_factory.mktemp("report")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(picture, "save", lambda *_: None)
        report.write(pd.concat([table, other], ignore_index=True), out, predict=160_000)
    return out / "report.html"


@pytest.fixture(scope="module", params=SCREENS)
def page(request, browser, written):
    """One page for all the tests at a width, so each leaves it as it found it."""
    with visit(browser, written, request.param) as page:
        yield page


def hover(page, point):
    point.evaluate("point => point.scrollIntoView({block: 'center'})")
    box = point.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.locator(".hoverlayer > g").first.text_content()


def names(page):
    return page.locator(".results tbody tr:visible td:first-child").all_inner_texts()


def test_it_says_what_failed_what_is_missing_and_how_to_go_on(page):
    assert "a call took over 120 s" in page.inner_text(".failures")
    note = page.inner_text(".note")
    assert "3 of 28 at n = 16,000" in note and "same command again" in note


def test_it_answers_how_many_bits_how_fast_and_how_large(page):
    answers = page.locator(".fewest-bits:visible tbody tr").all_inner_texts()
    assert "lsh 0.90 256 0.9100 120 ms 512 kB" in [" ".join(row.split()) for row in answers]
    assert {"nbits", "index"} <= set(page.locator(".results:visible th").all_inner_texts())
    sizes = page.locator("h4:text('How large is the index?'):visible ~ .chart")
    shown = hover(page, sizes.locator(".point").nth(2))
    assert "lsh:nbits=256" in shown and "index 512 kB" in shown


def test_the_table_narrows(page):
    page.get_by_label("Name").first.fill("LSH")
    page.get_by_label("Least recall").first.fill("0.9")
    assert names(page) == ["lsh:nbits=256", "lsh:nbits=512", "faiss-lsh:nbits=512"]
    page.get_by_label("Every size").first.check()
    assert len(names(page)) == 6
    page.get_by_label("Every size").first.uncheck()
    for label in ("Name", "Least recall"):
        page.get_by_label(label).first.fill("")


def test_one_switch_changes_the_size_of_the_answer_the_charts_and_the_table(page):
    for size in ("4,000", "16,000"):
        page.get_by_role("button", name=size, exact=True).click()
        assert size in page.locator(".of-size:visible h3").first.inner_text()
        assert size in hover(page, page.locator(".point:visible").first)
        assert set(page.locator(".results td:nth-child(2):visible").all_inner_texts()) == {size}


def test_it_gives_the_spec_and_the_recall_target_to_copy(page):
    pick = page.locator("#recommendation .pick", has_text="0.95").first
    for place, ending in enumerate(['strategy="cells:probes=8")', "recall=0.95)"]):
        button = pick.get_by_role("button").nth(place)
        button.click()
        button.get_by_text("Copied").wait_for()
        assert page.evaluate("navigator.clipboard.readText()") == f"simcore.top_k(x, k=10, {ending}"


def test_a_zoomed_chart_has_ticks(page):
    chart = page.locator(".chart").first
    before = chart.locator(".xtick").all_text_contents()
    for _ in range(4):
        chart.get_by_label("Zoom in").click()
    recalls, times = (chart.locator(f".{axis}tick").all_text_contents() for axis in "xy")
    assert len(recalls) >= 3 and len(times) >= 3
    assert all(0.9 < float(recall) < 1 for recall in recalls)
    assert all(time.endswith(" ms") for time in times)
    chart.get_by_label("Reset axes").click()
    assert chart.locator(".xtick").all_text_contents() == before


def test_charts_fit_the_screen_and_nothing_covers_them_or_their_key(page):
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for chart in page.locator(".chart:visible").all():
        area, toolbar = (chart.locator(part).bounding_box() for part in (".nsewdrag", ".modebar"))
        assert area["width"] > 260
        assert toolbar["y"] + toolbar["height"] <= area["y"]
    chart, key = (page.locator(part).first.bounding_box() for part in (".chart", ".key"))
    assert key["y"] >= chart["y"] + chart["height"]


def test_the_dark_theme_follows_the_system_and_the_button(page):
    def lightness(selector, style):
        color = page.locator(selector).first.evaluate(f"part => getComputedStyle(part).{style}")
        return sum(map(int, re.findall(r"\d+", color)[:3])) / 765

    page.emulate_media(color_scheme="dark")
    page.locator("[data-theme=dark]").wait_for()
    assert lightness("body", "backgroundColor") < 0.2 > lightness(".main-svg", "backgroundColor")
    # Black in the light theme.
    assert (
        lightness(".key [data-color='#000000']", "color") > 0.8 < lightness(".xtick text", "fill")
    )
    page.get_by_role("button", name="Dark theme").click()
    assert lightness("body", "backgroundColor") == 1


def test_the_keyboard_sorts(page):
    page.get_by_label("Every size").first.focus()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert names(page)[0] == "auto"
    page.locator(".results").first.get_by_role("button", name="time").focus()
    for fastest_then_slowest in ("cells:probes=2", "sklearn"):
        page.keyboard.press("Space")
        assert names(page)[0] == fastest_then_slowest


def test_contents_lead_to_each_machine_and_only_one_starts_open(page):
    first, second = page.locator("nav a").all_inner_texts()
    assert "a test machine" in first and "another machine" in second
    other = page.locator(".workload").last
    assert not other.locator(".results").is_visible()
    page.locator("nav a").last.click()
    other.locator(".point").first.wait_for()
    other.locator("summary").click()


def test_a_users_text_stays_text(results_of, browser, tmp_path, capsys):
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

    with visit(browser, tmp_path / "report.html") as page:
        assert visible in page.inner_text("h1")
        assert visible in page.inner_text(".failures")
        assert visible[:20] in hover(page, page.locator(".point").first)
        assert page.locator("img").count() == 0


def test_a_folder_without_results_is_one_line(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 2
    assert "holds no results" in capsys.readouterr().err
