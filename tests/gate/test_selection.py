import pytest

from simcore.bench.gate.selection import Selection, skips_in


def test_skip_lines_are_read_as_typed():
    text = "Faster.\r\nGate-skip: a_b_\\('c'.* \r\n\r\n- gate-skip: `d|e` <!-- why -->\r\n"
    assert skips_in(text) == ([r"a_b_\('c'.*", "d|e"], [])


@pytest.mark.parametrize(
    "hiding",
    [
        "<!--\n{}\n-->",
        "<!--\n\n{}\n\n-->",
        "Text <!--\n{}\n--> more",
        "<!-- never closed\n\n{}",
        '[note]: # "\n{}\n"',
        'See <a title="\n{}\n">this</a>',
        "```\n{}\n```",
    ],
)
def test_a_skip_that_a_reader_would_not_see_is_ignored_aloud(hiding):
    skips, (note,) = skips_in(hiding.format("Gate-skip: ."))
    assert skips == []
    assert "Ignored 1" in note


def test_every_skip_and_every_idle_pattern_is_reported():
    assert Selection(["a", "x"], ["b", "y"]).notes(["a", "ab"]) == [
        "The pattern `x` matches no case.",
        "The skip `b` leaves out 1 of 2 cases.",
        "The pattern `y` matches no case.",
    ]
