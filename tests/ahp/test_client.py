"""What the reference client does beyond the suites: drafts, content and hostile hosts."""

import asyncio

import pytest

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.scripted_host import ScriptedHost
from wiregate.engine.case import Context
from wiregate.engine.target import Target as NoAdapter
from wiregate.live.scene import Scene
from wiregate_ref.ahp.authorization import Policy, Selection, Target
from wiregate_ref.ahp.client import Client
from wiregate_ref.ahp.discovery import Places
from wiregate_ref.ahp.limits import Limits
from wiregate_ref.clock import SystemClock
from wiregate_ref.refusal import Refusal

LIMITS = Limits(resource_bytes=4, request_timeout_ms=60_000, echo_timeout_ms=60_000)


def play(script):
    async def staged():
        async with Scene.staged(Context(NoAdapter(), patience=60)) as scene:
            host = await ScriptedHost.start(scene)
            host.publish(scene.folder)
            policy = Policy(Selection, host_restores=True)
            client = Client(Places(scene.folder), SystemClock(), policy, LIMITS)
            scene.cleanup.push_async_callback(client.close)
            await script(host, client)

    asyncio.run(staged())


async def reason_of(work):
    with pytest.raises(Refusal) as refused:
        await work
    return refused.value.reason


async def lease_on(host, client, **state):
    session, chat = host.add_session()
    host.states[chat] |= state
    await client.refresh()
    return await client.subscribe(Target(host.id, session, chat))


def test_a_draft_is_unlisted_until_its_first_turn_and_gets_no_setup_turn():
    async def script(host, client):
        await client.refresh()
        remote = client.host(host.id)
        assert await reason_of(remote.create_draft("unheard-of")) == "unknown-provider"
        session = await remote.create_draft(samples.PROVIDER)
        await client.refresh()
        state = (await client.subscribe(Target(host.id, session))).state()
        lease = await client.subscribe(Target(host.id, session, state["defaultChat"]))
        assert (state["lifecycle"], remote.sessions) == ("creating", [])
        assert not host.calls("dispatchAction")
        await lease.start_turn("Hi")
        await client.refresh()
        assert [summary["resource"] for summary in remote.sessions] == [session]

    play(script)


def test_only_advertised_content_is_read_and_within_the_bound():
    async def script(host, client):
        host.resources = {"x:/fits": "four", "x:/large": "five!", "x:/hidden": "a"}
        parts = [{"kind": "contentRef", "uri": f"x:/{name}"} for name in ("fits", "large", "gone")]
        turns = [samples.finished_turn("t", *parts)]
        lease = await lease_on(host, client, turns=turns, _meta={"uri": "x:/hidden"})

        assert await reason_of(lease.read_resource("x:/hidden")) == "unknown-reference"
        assert not host.calls("resourceRead")
        assert await lease.read_resource("x:/fits") == b"four"
        assert await reason_of(lease.read_resource("x:/large")) == "unavailable"
        assert await reason_of(lease.read_resource("x:/gone")) == "unavailable"

    play(script)


def test_ownership_is_never_claimed_and_a_cancel_names_its_turn():
    async def script(host, client):
        lease = await lease_on(host, client, activeTurn=samples.active_turn("now"))
        claim = lease.dispatch({"type": "session/activeClientSet"})
        assert await reason_of(claim) == "forbidden-action"
        assert await reason_of(lease.cancel_turn("earlier")) == "no-active-turn"
        assert await reason_of(lease.start_turn("Hi")) == "turn-in-progress"
        assert not host.calls("dispatchAction")
        await lease.cancel_turn("now")
        assert lease.state()["turns"][0]["state"] == "cancelled"

    play(script)


@pytest.mark.parametrize(
    "frame",
    [
        *("{", "7", "[]", "null", '"method"', "[" * 100_000),
        '{"method": "action", "params": 7}',
        '{"method": "root/sessionAdded", "params": {"summary": []}}',
        '{"id": []}',
    ],
    ids=lambda frame: frame[:30],
)
def test_a_malformed_frame_ends_that_connection_cleanly(frame):
    async def script(host, client):
        lease = await lease_on(host, client)
        host.clients[0].socket.send_text(frame)
        await host.clients[0].socket.wait_closed()
        assert await reason_of(lease.load_history()) == "disconnected"
        await client.refresh()
        assert client.diagnostics().hosts == 1

    play(script)


@pytest.mark.parametrize("method", ["initialize", "subscribe", "listSessions"])
@pytest.mark.parametrize("result", [None, [], {"items": 7, "snapshot": {}}], ids=repr)
def test_a_malformed_result_is_a_counted_failure(method, result):
    async def script(host, client):
        host.handlers[method] = lambda call: call.reply(result)
        await client.refresh()
        assert (client.hosts, client.diagnostics().failures) == ([], {"malformed": 1})

    play(script)


def test_a_host_that_hangs_up_on_the_upgrade_is_a_counted_failure():
    async def script(host, client):
        host.peer.route("*", "*", lambda request: request.wire.drop())
        await client.refresh()
        assert client.diagnostics().failures == {"unreachable": 1}

    play(script)


def test_closing_ends_a_refresh_that_is_under_way():
    async def script(host, client):
        host.hold("initialize")
        refreshing = asyncio.create_task(client.refresh())
        call = await host.take("initialize")
        await client.close()
        assert await reason_of(refreshing) == "closed"
        await call.client.socket.wait_closed()

    play(script)
