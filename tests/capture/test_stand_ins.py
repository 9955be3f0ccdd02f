"""What `audit` needs of a capture outlasts the replacing of its secrets."""

import json

from wiregate.areas.m1.client.agents import JWT_HEADER
from wiregate.live.trace import Entry
from wiregate.tools.capture.stand_ins import StandIns

ACTION_ID = "act-d295b3ba196f"
PROPOSAL = f"data: {json.dumps({'action_id': ACTION_ID, 'signed_digest': '00'})}\n\n"


def taught(*bodies):
    stand_ins = StandIns()
    for body in bodies:
        kind = "chunk" if body.startswith("data:") else "response"
        stand_ins.learn(Entry("server", "client", kind, body))
    return stand_ins


def test_a_jwt_with_a_space_in_its_header_loses_only_its_signature():
    claims, signature = f"{JWT_HEADER}.eyJzdWIiOiJhIn0.", "blVN47DEAyjdHDdOy7KT0Xcf"
    shown = taught(json.dumps({"access_token": claims + signature})).replace(claims + signature)
    assert (shown.startswith(claims), signature in shown) == (True, False)


def test_a_signed_id_stays_though_free_text_quotes_it():
    error = f"there is no action {ACTION_ID} here"
    assert taught(error).replace(ACTION_ID) != ACTION_ID
    assert taught(error, PROPOSAL).replace(PROPOSAL) == PROPOSAL


def test_a_named_secret_is_replaced_though_it_is_a_signed_id():
    assert ACTION_ID not in taught(PROPOSAL, json.dumps({"token": ACTION_ID})).replace(PROPOSAL)


def test_signed_args_stay_whatever_ends_the_lines():
    data = json.dumps({"args": {"commit": "9f86d081884c7d659a2f"}})
    for end in ("\n", "\r", "\r\n"):
        event = f"data:{end}data: {data}{end}{end}"
        assert taught(event).replace(event) == event
