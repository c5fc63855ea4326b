"""Which way is better, and by how much a value may move."""

import json

import pytest

from simcore.bench.gate.cases import Tolerances
from simcore.bench.gate.settings import Settings, direction_advice
from simcore.bench.gate.verdicts import Readings, judge_value

UP, DOWN = {"higher_is_better": True}, {"higher_is_better": False}


def case(name, settings=None, **attributes):
    benchmark = {"name": name.partition("(")[0], "unit": "unit"} | attributes
    return Settings.of(settings).case(name, benchmark)


def verdict(case, before, after):
    return judge_value(case, Readings([before]), Readings([after]), Tolerances())


@pytest.mark.parametrize(
    "name",
    [
        "Recall.track_at_10",
        "track_quality('recall')",
        "track_f1",
        "track_throughput",
        "track_neg_log_loss",
        "track_time_to_recall",
        "track_recall_latency",
        "track_rows_without_error",
    ],
)
def test_a_direction_is_never_guessed(name):
    for before, after in ((0.95, 0.5), (0.5, 0.95), (0.95, 0.9), (-50, -100)):
        assert verdict(case(name), before, after) == "direction unknown"
    assert verdict(case(name), 0.95, 0.95) == "same"


@pytest.mark.parametrize(
    ("name", "attributes", "before", "after", "expected"),
    [
        ("track_f1", UP, 0.95, 0.93, "worse"),
        ("track_throughput", UP, 1000, 500, "worse"),
        ("track_throughput", UP, 1000, 950, "same"),
        ("track_log_likelihood", UP, -50, -100, "worse"),
        ("track_log_likelihood", UP, -100, -50, "better"),
        ("track_saved", UP | {"unit": "bytes"}, 9e6, 1e6, "worse"),
        ("track_recall", DOWN, 0.5, 0.9, "worse"),
        ("track_pairs", DOWN | {"tolerance": 0.01}, 1000, 1020, "worse"),
        ("track_read", DOWN | {"tolerance": 0.01, "unit": "bytes"}, 1e6, 1.02e6, "worse"),
        ("track_accuracy", {}, 99.02, 99.01, "same"),
        ("track_accuracy", {}, 99.02, 98.4, "worse"),
        ("track_top1", UP | {"unit": "%"}, 99.02, 98.4, "worse"),
        ("track_top1", UP | {"unit": "%", "tolerance": 1}, 99.02, 98.4, "same"),
        ("track_recall_at_10", {}, 0.95, 0.945, "same"),
        ("track_recall_at_10", {}, 0.95, 0.94, "worse"),
    ],
)
def test_attributes_set_the_direction_and_the_tolerance(name, attributes, before, after, expected):
    assert verdict(case(name, **attributes), before, after) == expected


def test_the_advised_setting_gives_that_one_case_its_direction():
    name = "suite.track_quality('recall', [1])"
    advised = json.loads("{" + direction_advice(case(name)).split("`")[3] + "}")["simcore"]
    assert verdict(case(name, advised), 0.95, 0.5) == "worse"
    assert case("suite.track_quality('latency', [1])", advised).higher_is_better is None


@pytest.mark.parametrize(
    "attributes", [{"higher_is_better": "no"}, {"tolerance": -1}, {"tolerence": 1}]
)
def test_a_mistaken_setting_is_refused(attributes):
    with pytest.raises(ValueError, match=next(iter(attributes))):
        case("track_x", {"benchmarks": {"x": attributes}})
