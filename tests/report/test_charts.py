import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from simcore import report
from simcore.report import selection
from simcore.report.plots import history, tradeoff


def texts(figure):
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def commits(results):
    steps = [
        results.assign(
            source="asv",
            commit=letter * 40,
            date=results.date + pd.Timedelta(days=day),
            seconds=results.seconds * (1 + day / 4),
            recall=results.recall - day / 100 * (results.family == "lsh"),
        )
        for day, letter in enumerate("cab")
    ]
    return pd.concat(steps, ignore_index=True)


CHARTS = "speed_recall time_growth memory_growth cores bits buckets estimates history times"


@pytest.mark.parametrize("name", CHARTS.split())
def test_no_text_overlaps_or_leaves_the_figure(results, name):
    if name == "history":
        results = commits(results)
    if name == "times":
        results = results.assign(job="matrix", k=np.nan, recall=np.nan)
    figure = getattr(report, name)(results)
    figure.draw_without_rendering()
    boxes = [(text.get_text(), Text.get_window_extent(text)) for text in texts(figure)]
    assert len(boxes) > 6
    for words, box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), words
    for (first, a), (second, b) in itertools.combinations(boxes, 2):
        assert not a.padded(-0.5).overlaps(b.padded(-0.5)), (first, second)


def test_speed_recall_names_every_family_and_opens_the_range_near_one(results):
    (axes,) = report.speed_recall(results).axes
    named = {text.get_text().split()[0] for text in axes.texts}
    assert named == set(results.family) - {"loops"}
    at = {tick.get_text(): tick.get_position()[0] for tick in axes.get_xticklabels()}
    assert at["1"] - at["0.99"] > at["0.9"] - at["0.5"] > 0
    assert at["exact"] > at["1"]


def test_the_pareto_line_leaves_out_what_is_beaten(results):
    rows = selection.succeeded(results).query("family == 'buckets' and n == 16000")
    assert set(rows.label[tradeoff.pareto(rows)]) == {"buckets:nbits=8", "buckets:nbits=12"}


def test_the_fitted_exponents(results):
    for chart, slope in ((report.time_growth, "slope 2.00"), (report.memory_growth, "slope 1.00")):
        names = [text.get_text() for text in chart(results).axes[0].texts]
        assert len(names) == 12
        assert all(name.endswith(slope) for name in names)


def test_a_family_keeps_its_color_whatever_else_is_drawn(results):
    def color(figure):
        (name,) = (text for text in figure.axes[0].texts if text.get_text().startswith("usearch"))
        return name.get_color()

    fewer = results[results.family.isin(["usearch", "simd"])]
    assert color(report.speed_recall(fewer)) == color(report.time_growth(results))


def test_history_is_in_order_of_date_and_other_charts_use_the_newest_commit(results):
    table = commits(results)
    time, recall, *_ = history.history(table).panels
    assert [text for _, text in time.x.ticks] == ["c" * 7, "a" * 7, "b" * 7]
    np.testing.assert_allclose(time.series[0].y, [0, 0.25, 0.5])
    assert {series.name for series in recall.series if series.y[-1] < 0} == {"lsh"}
    assert report.recommend(table)[0].picks[0].seconds == pytest.approx(0.15)


def test_a_chart_says_what_it_lacks(results):
    with pytest.raises(ValueError, match="two or more sizes"):
        report.time_growth(results[results.n == 1000])
    with pytest.raises(ValueError, match="one workload"):
        report.speed_recall(pd.concat([results, results.assign(dataset="other")]))


@pytest.mark.parametrize("spec", ["loops", "simd", "lsh:nbits=16"])
def test_one_case_is_enough_for_a_report(results, spec, tmp_path):
    (tmp_path / "cores.png").touch()
    pictures = report.write(results[results.strategy == spec].tail(1), tmp_path)
    assert set(pictures) == set(tmp_path.glob("*.png"))
    assert bool(pictures) == (spec != "loops")
    assert len(list(tmp_path.glob("*.svg"))) == len(pictures)
    assert spec in (tmp_path / "report.html").read_text()


def test_each_workload_gets_its_own_files(results_of, tmp_path):
    table = results_of(
        ("simd", 1, 1), ("simd", 1, 1, {"k": 5}), ("simd", 1, 1, {"dataset": "../x"})
    )
    assert [path.stem for path in report.write(table, tmp_path)] == [
        "made-up-top-k-speed-recall",
        "made-up-top-k-2-speed-recall",
        "x-top-k-speed-recall",
    ]
