"""What the reference's cores do beyond what the rules ask of everyone."""

import asyncio

import pytest

from wiregate_kit.clock import VirtualClock
from wiregate_ref import pkce
from wiregate_ref.pairing import ledger as ledger_module
from wiregate_ref.pairing.binding import DEVICE_GRANT
from wiregate_ref.pairing.decisions import OpenDecisions
from wiregate_ref.pairing.ledger import Ledger, Terms
from wiregate_ref.pairing.messages import Claim, Start, Started
from wiregate_ref.pairing.origins import is_on_origin
from wiregate_ref.pairing.polling import Polling
from wiregate_ref.refusal import Refusal

VERIFIER = pkce.new_verifier()
START = Start(
    device_name="Desk", code_challenge=pkce.challenge_of(VERIFIER), code_challenge_method="S256"
)


def reason(function, *arguments):
    with pytest.raises(Refusal) as refusal:
        function(*arguments)
    return refusal.value.reason


def claim_of(pairing, verifier=VERIFIER):
    return Claim(grant_type=DEVICE_GRANT, device_code=pairing.device_code, code_verifier=verifier)


@pytest.fixture
def clock():
    clock = VirtualClock(0)
    clock.go_to = lambda seconds: asyncio.run(clock.advance(seconds * 1000))
    return clock


@pytest.fixture
def ledger(clock):
    return Ledger(clock, Terms())


def test_a_hasty_device_is_slowed_down_for_good(ledger, clock):
    claim, answers = claim_of(ledger.start(START)), []
    for second in (0, 4, 14, 19, 34):
        clock.go_to(second)
        answers.append(reason(ledger.claim, claim))

    pending, slow = "authorization_pending", "slow_down"
    assert answers == [pending, slow, pending, slow, pending]


def test_a_wrong_verifier_learns_nothing_and_costs_no_turn(ledger):
    pairing = ledger.start(START)

    assert reason(ledger.claim, claim_of(pairing, pkce.new_verifier())) == "invalid_grant"
    assert reason(ledger.claim, claim_of(pairing)) == "authorization_pending"


def test_a_lockout_is_one_owners_and_ends_after_a_lifetime(ledger, clock):
    for number in range(5):
        assert reason(ledger.review, "mallory", f"AAAA-AAA{number}") == "unknown-code"
    clock.go_to(599)
    pairing = ledger.start(START)

    assert reason(ledger.review, "mallory", pairing.user_code) == "too-many-guesses"
    assert ledger.review("alice", pairing.user_code) is pairing
    clock.go_to(600)
    assert ledger.review("mallory", pairing.user_code) is pairing


def test_pairings_are_bounded_and_old_ones_make_room(ledger, clock, monkeypatch):
    monkeypatch.setattr(ledger_module, "MAX_PAIRINGS", 1)
    old = ledger.start(START)
    clock.go_to(1199)

    assert reason(ledger.start, START) == "slow_down"
    assert reason(ledger.claim, claim_of(old)) == "expired_token"
    clock.go_to(1200)
    ledger.start(START)
    assert reason(ledger.claim, claim_of(old)) == "invalid_grant"


def test_polling_never_spins_and_backs_off_only_during_an_outage():
    started = Started(device_code="d", user_code="u", verification_uri="", expires_in=9, interval=0)
    polling = Polling(started, 0)
    waits = [polling.wait_ms]
    for step in (lambda: polling.refused("slow_down"), polling.unanswered):
        step()
        waits.append(polling.wait_ms)
    polling.refused("authorization_pending")

    assert [*waits, polling.wait_ms] == [1000, 6000, 12_000, 6000]
    assert reason(polling.check_alive, 9000) == "expired"


@pytest.mark.parametrize(
    ("url", "same"),
    [
        ("https://Relay.example:443/a?b#c", True),
        ("https://relay.example?x", True),
        ("https://relay.example.other.example/", False),
        ("https://relay.example\\@other.example/", False),
        ("https://relay.example/\n", False),
        ("//relay.example/", False),
    ],
)
def test_an_approval_url_is_compared_by_origin(url, same):
    assert is_on_origin(url, "https://relay.example") is same


def test_a_call_is_open_until_it_is_answered_or_its_turn_ends():
    decisions, ready = (
        OpenDecisions({"activeTurn": None}),
        {"type": "chat/toolCallReady", "turnId": "t"},
    )
    decisions.follow(ready | {"toolCallId": "needs-none", "confirmed": "not-needed"})
    decisions.follow(ready | {"toolCallId": "asks"})

    assert reason(decisions.confirmation, "needs-none", True) == "not-pending"
    assert decisions.confirmation("asks", False)["reason"] == "denied"
    decisions.follow({"type": "chat/turnCancelled"})
    assert reason(decisions.confirmation, "asks", True) == "not-pending"
