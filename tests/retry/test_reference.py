import doctest
import math

import pytest

import wiregate_ref.retry
from wiregate_ref.retry import Binding, backoff_ms, classify_reply, is_eligible


def test_the_examples_run():
    assert doctest.testmod(wiregate_ref.retry) == (0, 3)


def test_a_binding_extends_the_allowlist_by_exact_names():
    binding = Binding(("thread/read",))
    assert is_eligible("thread/read", None, binding)
    assert is_eligible("thread/list", None, binding)
    assert not is_eligible("thread/rea", None, binding)
    assert not is_eligible("thread/read")


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ({"result": None}, "result"),
        ({"error": {"code": -32600, "message": ""}}, "error"),
        ({"error": {"code": -32001, "message": ""}}, "overloaded"),
        ({"error": {"code": -32001.0, "message": "m"}}, "malformed"),
        ({"error": {"code": True, "message": "m"}}, "malformed"),
        ({"error": {"code": -32001, "message": None}}, "malformed"),
        ({"result": 1, "error": None}, "malformed"),
        (["result"], "malformed"),
        (None, "malformed"),
    ],
)
def test_each_reply_has_a_kind(message, kind):
    assert classify_reply(message) == kind


@pytest.mark.parametrize(
    ("sample", "wait"), [(-5, 800), (1, 1200), (7, 1200), (math.nan, 1000), (math.inf, 1000)]
)
def test_a_broken_jitter_source_cannot_leave_the_bounds(sample, wait):
    assert backoff_ms(3, sample) == wait


@pytest.mark.parametrize("number", [-1, 0, 4])
def test_only_three_retries_have_a_wait(number):
    with pytest.raises(ValueError, match="1 to 3"):
        backoff_ms(number, 0.5)
