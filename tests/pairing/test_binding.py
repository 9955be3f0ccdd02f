import tomllib
from pathlib import Path

import pytest

from wiregate.engine.bindings import Bindings
from wiregate.engine.errors import CannotRun
from wiregate_ref.pairing.binding import FIELDS, Binding, Routes
from wiregate_ref.refusal import Refusal

RENAMED = tomllib.loads(Path(__file__).with_name("renamed.toml").read_text("utf-8"))["binding"]


def test_the_renamed_wire_renames_every_route_and_field():
    assert set(RENAMED["pairing"]["fields"]) == set(FIELDS)
    assert set(RENAMED["pairing"]["routes"]) == set(Routes.model_fields)


def test_names_change_but_native_state_does_not():
    binding = Bindings(RENAMED).get("pairing", Binding)
    ours = {"type": "result", "targets": [{"host": "h"}], "state": {"type": "result", "id": 1}}

    theirs = binding.to_wire(ours)

    assert theirs == {"kind": "done", "items": [{"machine": "h"}], "snapshot": ours["state"]}
    assert binding.from_wire(theirs) == ours


def test_a_default_name_means_nothing_once_it_is_renamed():
    binding = Bindings(RENAMED).get("pairing", Binding)

    assert binding.from_wire({"access_token": "x", "status": "slow_down"}) == {"error": None}


def test_two_names_may_swap():
    binding = Binding(fields={"id": "type", "type": "id"})

    assert binding.loads(binding.dumps({"id": 1, "type": "send"})) == {"id": 1, "type": "send"}


@pytest.mark.parametrize("text", [b"\xff", b"[1]", b"", b"[" * 100_000])
def test_what_is_no_object_reads_as_empty(text):
    assert Binding().loads(text) == {}


def test_a_null_error_is_no_error():
    assert Binding().from_wire({"error": None, "access_token": "x"}) == {"access_token": "x"}


def test_a_form_field_given_twice_is_refused():
    with pytest.raises(Refusal):
        Binding().decode_request(b"device_code=a&device_code=b")


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"fields": {"devicecode": "x"}}, "fields has no 'devicecode'"),
        ({"fields": {"device_code": "user_code"}}, "'user_code' for two things"),
        ({"words": {"slow_down": "access_denied"}}, "for two things"),
        ({"routes": {"claim": "/pair/start"}}, "'/pair/start' for two things"),
        ({"routes": {"strat": "/x"}}, "start"),
        ({"routes": {"start": "https://relay.example/x"}}, "routes.start"),
        ({"statuses": {"slow_down": 503}}, "statuses.slow_down"),
    ],
)
def test_a_bad_binding_is_explained(table, complaint):
    with pytest.raises(CannotRun, match=complaint):
        Bindings({"pairing": table}).get("pairing", Binding)
