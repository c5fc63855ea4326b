import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from simcore import report
from simcore.report import selection
from simcore.report.plots import growth, history, tradeoff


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


CHARTS = (
    "speed_recall time_growth memory_growth cores bits bits_by_size buckets estimates history times"
)


@pytest.mark.parametrize("column", [False, True], ids=["whole", "in a column"])
@pytest.mark.parametrize("name", CHARTS.split())
def test_no_text_overlaps_or_leaves_the_figure(results, name, column):
    if name == "history":
        results = commits(results[results.family.isin(["simd", "lsh"])])
    if name == "times":
        results = results[results.exact].assign(job="matrix", k=np.nan, recall=np.nan)
    axes = Figure((3.4, 2.8)).add_subplot() if column else None
    figure = getattr(report, name)(results, ax=axes)
    assert not column or figure.axes == [axes]
    figure.draw_without_rendering()
    boxes = [(text.get_text(), Text.get_window_extent(text)) for text in texts(figure)]
    assert len(boxes) > 6
    assert min(text.get_size() for text in texts(figure)) >= 5.5
    for words, box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), words
    for (first, a), (second, b) in itertools.combinations(boxes, 2):
        assert not a.padded(-0.5).overlaps(b.padded(-0.5)), (first, second)


def test_each_of_several_axes_takes_a_panel(results):
    axes = Figure((7, 3), layout="constrained").subplots(1, 2)
    report.bits(results, ax=axes, panel=1)
    titles = [each.get_title("left") for each in axes]
    assert titles == ["How long does it take?", "How large is the index?"]


def test_points_say_their_settings(results):
    lines = tradeoff.speed_recall(results[results.n == 16_000]).panels[0].series
    notes = {line.name: list(line.notes) for line in lines}
    assert notes["cells (probes)"] == ["2", "4", "8", "16"]
    assert notes["lsh (nbits)"] == ["64", "256", "512"]


def test_the_main_chart_is_of_the_recommended_size_and_other_sizes_get_their_own(
    results_of, tmp_path
):
    swept = [(f"cells:probes={probes}", 1, 0.9, {"n": 8000}) for probes in range(1, 6)]
    table = results_of(*swept, ("simd", 1, 1))
    for size, main, other in ((None, "16,000", 8000), (8000, "8,000", 16_000)):
        written = report.write(table, tmp_path, size=size)
        assert [path.stem for path in written] == ["speed-recall", f"speed-recall-n{other}"]
        assert set(written) == set(tmp_path.glob("*.png"))
        assert f"{main} × 384" in (tmp_path / "speed-recall.svg").read_text()
        assert f"{main} × 384" in report.recommend(table, size=size)[0].heading
    with pytest.raises(ValueError, match="the sizes are 8000, 16000"):
        report.write(table, tmp_path, size=5)


def test_speed_recall_names_every_family_and_opens_the_range_near_one(results):
    (axes,) = report.speed_recall(results).axes
    named = {text.get_text().split()[0] for text in axes.texts}
    assert named >= set(results.family) - {"loops"}
    at = {tick.get_text(): tick.get_position()[0] for tick in axes.get_xticklabels()}
    assert at["1"] - at["0.99"] > at["0.9"] - at["0.5"] > 0
    assert at["exact"] > at["1"]


def test_the_pareto_line_leaves_out_what_is_beaten(results):
    rows = selection.succeeded(results).query("family == 'buckets' and n == 16000")
    assert set(rows.label[tradeoff.pareto(rows)]) == {"buckets:nbits=8", "buckets:nbits=12"}


def test_the_fitted_exponents(results):
    results = results.assign(seconds=100 * results.seconds, peak_mb=10 * results.peak_mb)
    for chart, slope in ((report.time_growth, "slope 2.00"), (report.memory_growth, "slope 1.00")):
        names = [text.get_text() for text in chart(results).axes[0].texts]
        assert len(names) == 12
        assert all(name.endswith(slope) for name in names)


@pytest.mark.parametrize(
    "seconds",
    [
        {1000: 1, 10_000: 100},
        {1000: 1, 1100: 1.21, 1200: 1.44},
        {10: 1e-5, 100: 1e-3, 1000: 0.1},
        {1000: 0.1, 4000: 0.4, 16_000: 1.6},
        {1000: 0.1, 4000: 0.6, 16_000: 9.6},
    ],
    ids=["two sizes", "a narrow range", "too quick", "all overhead", "still bending"],
)
def test_no_slope_is_given_that_would_mislead(results_of, seconds):
    table = results_of(*(("simd", 1, 1, {"n": n}) for n in seconds))
    assert growth.slope(table.assign(seconds=list(seconds.values())), "seconds") is None


def test_the_growth_caption_gives_the_recall_of_the_spec_that_is_drawn(results):
    plot = growth.time_growth(results)
    assert "cells:probes=8" in [line.name for line in plot.panels[0].series]
    assert "cells:probes=8 0.960" in plot.caption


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
    np.testing.assert_allclose(time.series[0].y, [1, 1.25, 1.5])
    assert {series.name[:3] for series in recall.series if series.label == "legend"} == {"lsh"}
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
