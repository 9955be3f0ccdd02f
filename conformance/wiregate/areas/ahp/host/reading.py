"""What a host owes a client that only reads. Nothing here changes a host."""

import json
from typing import Any
from uuid import uuid4

from hypothesis import strategies as st

from wiregate.areas.ahp.host.caller import SHAPE, Caller
from wiregate.areas.ahp.host.scene import ONE_RESPONSE, HostScene
from wiregate.engine.alphabets import text_of
from wiregate.engine.errors import Violation
from wiregate.live.cases import case
from wiregate.live.sampled import sampled
from wiregate_ref.ahp.protocol import ROOT, VERSION, Code, Json, notification

PICKS, REFUSES = "ahp-host.picks-offered", "ahp-host.refuses-unsupported"
CLOSES, ERRORS = "ahp-host.closes-after-refusal", "ahp-host.standard-errors"
# Hosts newer than 0.9.0 take 0.9.1, 0.10.0 or 1.x, so none of those serves as unsupported.
UNSUPPORTED = "99.0.0"
OFFERS = {"alone": [VERSION], "first": [VERSION, "0.8.0"], "last": [UNSUPPORTED, VERSION]}
META = {"_meta": {"x-wiregate": {"channel": "elsewhere"}}}


@case(PICKS, SHAPE, each=OFFERS)
async def offer(host: HostScene, versions: list[str]) -> None:
    """The answer is one of the offered strings, wherever 0.9.0 stands among them."""
    caller = await host.connect()
    response = await caller.offer(versions)
    host.check("result" in response, "an offer that holds 0.9.0 was refused")
    caller.expect_shape("initialize-result", response["result"])
    chosen = response["result"]["protocolVersion"]
    host.check(chosen in versions and chosen != UNSUPPORTED, f"it chose {chosen}")


async def refused(host: HostScene, versions: list[str]) -> tuple[Caller, Json]:
    await host.client()
    caller = await host.connect()
    response = await caller.offer(versions)
    host.expect_error(response, Code.UNSUPPORTED_VERSION, REFUSES)
    return caller, response["error"]


@case(REFUSES)
async def unsupported_offer(host: HostScene) -> None:
    """An offer of 99.0.0 alone gets -32005."""
    await refused(host, [UNSUPPORTED])


def _names_versions(host: HostScene, error: Json) -> None:
    data = error.get("data")
    versions = data.get("supportedVersions") if isinstance(data, dict) else None
    named = isinstance(versions, list) and versions and all(isinstance(v, str) for v in versions)
    host.check(named, "the error has no supportedVersions", "ahp-host.names-versions")


@case("ahp-host.names-versions", REFUSES)
async def refusal_names_versions(host: HostScene) -> None:
    """The refusal says which versions the host supports."""
    _names_versions(host, (await refused(host, [UNSUPPORTED]))[1])


@case(CLOSES, REFUSES)
async def refusal_closes(host: HostScene) -> None:
    """After -32005 the host closes the connection."""
    caller, _ = await refused(host, [UNSUPPORTED])
    await caller.socket.wait_closed("the host to close the connection")


@sampled(
    *(CLOSES, REFUSES, "ahp-host.names-versions"),
    values=lambda _: st.lists(
        st.tuples(st.integers(90, 99), st.integers(0, 9)), min_size=1, max_size=3
    ),
    examples=3,
)
async def unsupported_offers(host: HostScene, numbers: list[tuple[int, int]]) -> None:
    """Any offer of far-off versions gets -32005 with the supported ones, and is hung up on."""
    caller, error = await refused(host, [f"{major}.{minor}.0" for major, minor in numbers])
    _names_versions(host, error)
    await caller.socket.wait_closed("the host to close the connection")


@case("ahp-host.ping")
async def ping(host: HostScene) -> None:
    """`ping` is answered before `initialize` and after it."""
    caller = await host.connect()
    await caller.result("ping")
    await caller.initialize()
    await caller.result("ping")


@case("ahp-host.handshake-first")
async def request_before_initialize(host: HostScene) -> None:
    """Neither the sessions nor the state of one go to a connection that has not negotiated."""
    sessions = await (await host.client()).sessions()
    for method, channel in (("listSessions", ROOT), *(("subscribe", uri) for uri in sessions[:1])):
        early = await host.connect()
        try:
            response = await early.request(method, channel)
        except Violation:
            if not early.socket.closed:  # Hanging up is as good as an error.
                raise
        else:
            host.check("error" in response, f"{method} was served before initialize")


@case("ahp-host.unknown-meta")
async def meta(host: HostScene) -> None:
    """Unknown keys in `_meta` are ignored."""
    caller = await host.connect()
    await caller.initialize(**META)
    await caller.sessions(**META)


@case("ahp-host.snapshot", SHAPE)
async def subscribe_to_the_root(host: HostScene) -> None:
    """`subscribe` gives the root's snapshot, no older than the handshake."""
    caller = await host.connect()
    seq = (await caller.initialize())["serverSeq"]
    snapshot = await caller.subscribe(ROOT, "root-state")
    host.check(snapshot["fromSeq"] >= seq, "fromSeq is below the handshake's serverSeq")


@case("ahp-host.snapshot")
async def initial_subscriptions(host: HostScene) -> None:
    """`initialize` gives a snapshot for each initial subscription, and for nothing else."""
    for wanted in ([ROOT], []):
        result = await (await host.connect()).initialize(initialSubscriptions=wanted)
        host.equal([each["resource"] for each in result["snapshots"]], wanted, "snapshots")


@case("ahp-host.unknown-channel")
async def subscribe_to_nothing(host: HostScene) -> None:
    """Subscribing to a session that does not exist is an error, and the connection lives on."""
    caller = await host.client()
    response = await caller.request("subscribe", f"ahp-session:/{uuid4()}")
    host.check("error" in response, "a session that does not exist was subscribed to")
    await caller.subscribe(ROOT, "root-state")


async def pages_add_up(host: HostScene, caller: Caller, limit: int) -> None:
    before = await caller.sessions()
    # Few pages, however many sessions an editor has.
    paged = await caller.sessions(limit=max(limit, len(before) // 5))
    if before == await caller.sessions():  # Otherwise its owner was at work meanwhile.
        host.check(len(set(before)) == len(before), "a session is listed twice")
        host.equal(sorted(paged), sorted(before), "sessions on the pages")


@case("ahp-host.catalogue", SHAPE, each={"one": 1, "two": 2})
async def pages_of(host: HostScene, limit: int) -> None:
    """The pages hold each session once. A host that does not page gives them all at once."""
    await pages_add_up(host, await host.client(), limit)


async def cursor_is_checked(host: HostScene, caller: Caller) -> None:
    response = await caller.request("listSessions", limit=1, cursor=f"wiregate-{uuid4()}")
    if "error" in response:
        host.expect_error(response, Code.INVALID_PARAMS)
    else:
        caller.expect_shape("list-sessions-result", response["result"])
        pages = "nextCursor" in response["result"]
        host.check(not pages, "a host that pages took a cursor that it never gave")


@case("ahp-host.unknown-cursor")
async def made_up_cursor(host: HostScene) -> None:
    """A cursor that the host never gave gets -32602, unless the host does not page."""
    await cursor_is_checked(host, await host.client())


@case(ONE_RESPONSE, each={"string": "7", "zero": 0, "large": 2**53 - 1})
async def request_id(host: HostScene, given: Any) -> None:
    """A response has its request's id, and a notification gets none."""
    caller = await host.client()
    caller.notify("unsubscribe")
    caller.notify("x-wiregate/tell")
    await caller.exchange({"id": given} | notification("ping", {"channel": ROOT}))
    await caller.barrier()
    host.check(len(caller.responses) == len(caller.asked), "a notification was answered")


@case(ONE_RESPONSE, ERRORS)
async def unknown_method(host: HostScene) -> None:
    """A request for an unknown method gets -32601."""
    response = await (await host.client()).request("x-wiregate/ask")
    host.check("error" in response, "an unknown method succeeded")
    host.expect_error(response, Code.METHOD_NOT_FOUND, ERRORS)


async def bad_frame_gets(host: HostScene, caller: Caller, text: str, code: int) -> None:
    before = len(caller.responses)
    caller.socket.send_text(text)
    await caller.barrier()
    errors = [response for response in caller.responses[before:] if response["id"] is None]
    host.expect_error(errors[0] if errors else {}, code)


@case(ERRORS)
async def broken_json(host: HostScene) -> None:
    """A frame that is not JSON gets -32700, and the connection lives on."""
    await bad_frame_gets(host, await host.client(), '{"jsonrpc":', Code.PARSE_ERROR)


@case(ERRORS)
async def not_a_request(host: HostScene) -> None:
    """JSON that is no request gets -32600."""
    await bad_frame_gets(host, await host.client(), "42", Code.INVALID_REQUEST)


@sampled(ERRORS, values=lambda _: st.integers() | text_of("a0 é\0", 4) | st.booleans(), examples=3)
async def scalars(host: HostScene, value: int | str | bool) -> None:
    """Any number, string or boolean in place of a request gets -32600."""
    await bad_frame_gets(host, await host.client(), json.dumps(value), Code.INVALID_REQUEST)


@case(ERRORS)
async def missing_channel(host: HostScene) -> None:
    """`subscribe` with no channel gets -32602."""
    response = await (await host.client()).exchange({"id": "x"} | notification("subscribe", {}))
    host.expect_error(response, Code.INVALID_PARAMS)


@case(SHAPE)
async def request_to_the_client(host: HostScene) -> None:
    """A read of the client's own file makes VS Code call back; such a call names a channel too."""
    caller = await host.client()
    await caller.request("resourceRead", uri=f"vscode-agent-client://{caller.id}/file/-/wiregate")
    await caller.barrier()


async def come_back(
    host: HostScene, gone: Caller, seen: int, channels: list[str]
) -> tuple[Caller, Json]:
    caller = await host.connect(gone.id)
    params = {"clientId": gone.id, "lastSeenServerSeq": seen, "subscriptions": channels}
    return caller, await caller.result("reconnect", ROOT, "reconnect-result", **params)


@case("ahp-host.reconnect", SHAPE)
async def reconnect(host: HostScene) -> None:
    """`reconnect` takes the place of `initialize`, and accounts for each channel."""
    first, absent = await host.client(), f"ahp-session:/{uuid4()}"
    seen = (await first.subscribe(ROOT, "root-state"))["fromSeq"]
    first.socket.wire.drop()
    second, result = await come_back(host, first, seen, [ROOT, absent])
    if result["type"] == "replay":
        host.equal(result["missing"], [absent], "missing channels")
    else:
        host.equal([each["resource"] for each in result["snapshots"]], [ROOT], "snapshots")
    await second.sessions()
