from hypothesis import given
from hypothesis import strategies as st

from tests.support.reports import result
from wiregate.engine.text import first_difference, show_bytes
from wiregate.reports.html.diff import compare


def sides(expected, actual):
    offset = first_difference(expected, actual)
    shown = {"expected": show_bytes(expected, offset), "actual": show_bytes(actual, offset)}
    return compare(result("x", "fail", message=f"the bytes differ at offset {offset}", **shown))


@given(st.text(max_size=3), st.binary(min_size=1, max_size=3), st.binary(min_size=1, max_size=3))
def test_the_hex_is_that_of_the_bytes_that_were_compared(start, left, right):
    data = start.encode() + left, start.encode() + right
    for side, original in zip(sides(*data), data, strict=True):
        assert bytes.fromhex(" ".join(piece.hex for piece in side.near_difference)) in original
        assert "".join(run.text for run in side.runs) == show_bytes(original)


def test_an_invisible_character_is_marked_whole():
    expected, actual = sides(b'"e"', '"e\u0301"'.encode())
    assert not any(run.differs for run in expected.runs)
    assert [(run.text, run.hex) for run in actual.runs if run.differs] == [("<U+0301>", "CC 81")]


def test_sides_that_were_cut_differently_are_not_set_byte_against_byte():
    assert [side.near_difference for side in sides(b"1" * 150, b"1" * 300)] == [[], []]


def test_a_refusal_is_not_compared_letter_by_letter():
    wrong = result("x", "fail", message="it was accepted", expected="refused", actual='{"a":2}')
    assert not any(run.differs for side in compare(wrong) for run in side.runs)
