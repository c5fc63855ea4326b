import pytest

from simcore import report
from simcore.bench.sweep import parse_count


@pytest.mark.parametrize(
    ("spec", "power"), [("simd", 2), ("lsh:nbits=512", 2), ("auto:recall=0.95", 1.25)]
)
def test_the_main_cost_is_found_under_the_cost_for_each_row(results_of, spec, power):
    def seconds(n):
        # Equal parts at the largest size, so that a straight line on log axes would fall far short.
        return n / 16_000 + (n / 16_000) ** power

    table = results_of(
        *(
            (spec, 1, 1 if spec == "simd" else 0.96, {"n": n, "exact": spec == "simd"})
            for n in (1000, 4000, 16_000)
        )
    )
    table = table.assign(seconds=seconds(table.n), peak_mb=30 + table.n / 1000)
    (forecast,) = report.predict(table, 1_600_000)
    row = forecast.table.iloc[0]
    assert row.seconds == pytest.approx(seconds(1_600_000))
    assert row.seconds_low < row.seconds < row.seconds_high
    assert row.peak_mb == pytest.approx(1630)
    assert "rough" in " ".join(forecast.remarks)


def test_a_recall_target_that_still_ran_exactly_is_not_forecast_as_a_scan(results_of):
    table = results_of(
        *(("auto:recall=0.95", 1, 1, {"n": n, "exact": False}) for n in (1000, 16_000))
    )
    assert report.predict(table, 160_000)[0].table.seconds[0] == pytest.approx(10)


def test_one_size_predicts_nothing_and_says_so(results_of):
    (forecast,) = report.predict(results_of(("simd", 1, 1)), 10**7)
    assert forecast.cells() == []
    assert forecast.remarks[-1] == "No prediction from one size: simd."


def test_counts_as_people_write_them():
    assert {parse_count(text, "predict") for text in ("10M", "10,000,000", "1e7", "10000k")} == {
        10**7
    }
    with pytest.raises(ValueError, match="predict must be a count"):
        parse_count("lots", "predict")
