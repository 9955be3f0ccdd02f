"""What the reference client does beyond what the suites ask of every client."""

import asyncio
import json
from functools import wraps

import httpx
import pytest

from tests.m1.rig import KEY, form, rig, tokens
from wiregate_ref import digest
from wiregate_ref.m1.protocol import APPROVED, PROPOSED
from wiregate_ref.m1.redaction import MAX_OUTPUT_BYTES
from wiregate_ref.refusal import Refusal


def in_a_loop(test):
    return wraps(test)(lambda *args, **options: asyncio.run(test(*args, **options)))


async def run_action(m1, number=1):
    action = {
        "action_id": f"a{number}",
        "execution_id": f"e{number}",
        "tool_name": "shell",
        "args": {},
        "expires_at": "2031-01-01T00:00:00Z",
        "digest_kid": "k1",
    }
    mac = digest.sign(json.dumps(action).encode(), KEY.encode())
    await m1.send(PROPOSED, action | {"signed_digest": mac})
    await m1.send(APPROVED, {"action_id": action["action_id"]})


@in_a_loop
async def test_exchange_is_an_rfc_8693_form():
    async with rig() as m1:
        assert not m1.exchange.called
        await m1.companion.chat("hello")

        assert form(m1.exchange.calls.last) == {
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "subject_token": "sso-access",
            "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
        }
        assert m1.chat.calls.last.request.headers["authorization"] == "Bearer m1-access"
        assert m1.storage == {"keycloak": "sso-refresh", "agents": "m1-refresh"}


@pytest.mark.parametrize(("waited_ms", "requests"), [(239_999, 1), (240_000, 2)])
@in_a_loop
async def test_it_refreshes_in_the_last_minute(waited_ms, requests):
    async with rig() as m1:
        await m1.companion.chat("one")
        await m1.wait(waited_ms)
        await m1.companion.chat("two")
        assert m1.exchange.call_count == requests


@in_a_loop
async def test_a_failed_early_refresh_falls_back_on_the_token_until_it_ends():
    async with rig() as m1:
        await m1.companion.chat("one")
        m1.exchange.side_effect = httpx.ConnectError
        await m1.wait(299_999)
        await m1.companion.chat("two")
        await m1.wait(1)
        with pytest.raises(Refusal, match="no answer"):
            await m1.companion.chat("three")
        assert m1.chat.call_count == 2


@in_a_loop
async def test_a_401_earns_one_new_token_and_one_more_try():
    async with rig() as m1:
        m1.chat.respond(401)
        with pytest.raises(Refusal):
            await m1.companion.chat("hello")
        assert (m1.chat.call_count, m1.exchange.call_count) == (2, 2)


@pytest.mark.parametrize(
    "reply", [tokens("a\r\nx-injected: 1"), tokens("a", expires_in=-1), tokens("a" * 2**20)]
)
@in_a_loop
async def test_a_bad_token_reply_is_refused_without_quoting_it(reply):
    async with rig() as m1:
        m1.exchange.respond(json=reply)
        with pytest.raises(Refusal) as refused:
            await m1.companion.chat("hello")
        assert "-access" not in str(refused.value)
        assert not m1.chat.called


@in_a_loop
async def test_a_stalled_request_ends_after_30_s():
    async def stall(_request):
        await asyncio.Event().wait()

    async with rig() as m1:
        m1.chat.side_effect = stall
        call = asyncio.create_task(m1.companion.chat("hello"))
        await m1.wait(29_999)
        assert not call.done()
        await m1.wait(1)
        assert call.exception().reason == "unavailable"


@in_a_loop
async def test_an_executor_that_raises_is_a_failure_with_its_message_redacted():
    async with rig() as m1:
        await m1.companion.connect("s")
        m1.output = OSError(f"cannot start with {KEY}")
        await run_action(m1)
        stderr = "OSError: cannot start with [redacted]"
        assert m1.posted() == [
            {"action_id": "a1", "state": "failed", "stdout": "", "stderr": stderr}
        ]


@in_a_loop
async def test_long_output_is_cut_where_no_secret_can_be_halved():
    async with rig() as m1:
        await m1.companion.connect("s")
        m1.output = b"x" * (MAX_OUTPUT_BYTES - 20) + b"\n" + KEY.encode() * 1000
        await run_action(m1)
        assert m1.posted()[0]["stdout"].lstrip("x") == "\n[truncated]"


@in_a_loop
async def test_a_page_in_place_of_the_stream_is_not_parsed():
    async with rig() as m1:
        m1.stream.respond(html=f"event: {APPROVED}\nid: 7\ndata: {{}}\n\n")
        m1.stream.side_effect = None
        await m1.companion.connect("s")
        await m1.wait(1000)
        assert m1.stream.call_count > 1
        assert "last-event-id" not in m1.stream.calls.last.request.headers


@pytest.mark.parametrize(("event_id", "sent"), [("é 1", "é 1"), ("a\x0bb", None)])
@in_a_loop
async def test_an_id_that_no_header_can_hold_does_not_stop_reconnects(event_id, sent):
    async with rig() as m1:
        await m1.companion.connect("s")
        await m1.send("CHAT", {}, event_id)
        await m1.end_stream()
        await m1.wait(1000)
        assert m1.stream.call_count == 2
        assert m1.stream.calls.last.request.headers.get("last-event-id") == sent


@in_a_loop
async def test_sign_out_drops_buffered_results():
    async with rig(persistent_buffer=True) as m1:
        await m1.companion.connect("s")
        m1.callbacks.respond(503)
        await run_action(m1)
        assert "a1" in m1.storage["outbox"]

        await m1.companion.sign_out()
        assert m1.storage == {}
        tried = m1.callbacks.call_count
        await m1.log_in()
        await m1.companion.connect("s")
        await m1.wait(60_000)
        assert m1.callbacks.call_count == tried
