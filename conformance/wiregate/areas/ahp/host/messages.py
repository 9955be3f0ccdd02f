"""How a host speaks JSON-RPC: one response for each request, and errors for bad ones."""

import json
from itertools import product
from typing import Any

from hypothesis import strategies as st

from wiregate.areas.ahp.host.caller import Caller, expect_error
from wiregate.areas.ahp.host.reading import UNSUPPORTED
from wiregate.areas.ahp.host.rules import ONE_RESPONSE, SHAPE
from wiregate.areas.ahp.host.scene import HostScene
from wiregate.areas.ahp.monitors import member
from wiregate.engine.alphabets import text_of
from wiregate.live.cases import also, case
from wiregate.live.sampled import sampled
from wiregate_ref.ahp.protocol import ROOT, Code

ERRORS = "ahp-host.standard-errors"
ODD_VALUES: tuple[object, ...] = (None, [{}], -1.5, "é")
READS = ("ping", "listSessions", "subscribe", "fetchTurns")
HANDSHAKE_PARAMS = (
    *product(["initialize"], ("protocolVersions", "initialSubscriptions")),
    *product(["reconnect"], ("clientId", "lastSeenServerSeq", "subscriptions")),
)


@case(ONE_RESPONSE, each={"string": "7", "zero": 0, "large": 2**53 - 1, "blank": ""})
async def request_id(host: HostScene, given: Any) -> None:
    """A response has its request's id, and a notification gets none."""
    caller = await host.client()
    caller.notify("unsubscribe")
    caller.notify("x-wiregate/tell")
    for method in (*READS, "initialize", "reconnect", "dispatchAction", "unsubscribe"):
        caller.notify(method, host.no_channel())
    for method in (*READS, "x-wiregate/ask", "dispatchAction", "unsubscribe"):
        await caller.rpc.ask(method, {"channel": ROOT}, given)
    await caller.barrier()
    early = await host.connect()
    await early.rpc.ask("ping", {"channel": ROOT}, given)
    offer = {"channel": ROOT, "clientId": early.id, "protocolVersions": [UNSUPPORTED]}
    await early.rpc.ask("initialize", offer, given)
    early = await host.connect()
    early.socket.send(early.rpc.request("listSessions", {"channel": ROOT}, given))
    for method in ("unsubscribe", "dispatchAction", "x-wiregate/tell", "ping"):
        early.notify(method)
    await early.is_served("ping")


@case(ONE_RESPONSE)
async def odd_params(host: HostScene) -> None:
    """A request is answered whatever its params hold, and such a notification is not."""
    caller, version = await host.client(), await host.version()
    handshake = {"clientId": caller.id, "protocolVersions": [version], "lastSeenServerSeq": 0}
    handshake |= {"initialSubscriptions": [], "subscriptions": []}
    caller.account.judged = False
    for odd in ODD_VALUES:
        for method in ("unsubscribe", "dispatchAction"):
            caller.rpc.notify(method, [odd])
            caller.rpc.notify(method, dict.fromkeys(("channel", "clientSeq", "action"), odd))
        for method, name in product(READS, ("channel", "limit", "cursor")):
            if method == "listSessions" or name == "channel":
                await caller.rpc.ask(method, {"channel": ROOT, name: odd})
    for method, request_id in zip(READS, (-1, 2**31, "é" * 300, "null"), strict=True):
        await caller.rpc.ask(method, [], request_id)
        del (bare := caller.rpc.request(method, None))["params"]
        caller.socket.send(bare)
        await caller.rpc.response(bare)
    await caller.request("listSessions", limit=0)
    for method, name in HANDSHAKE_PARAMS:
        for wrong in ODD_VALUES[:2]:
            early = await host.connect()
            early.account.judged = False
            await early.rpc.ask(method, {"channel": ROOT, **handshake, name: wrong})


@case(ONE_RESPONSE)
async def many_requests_at_once(host: HostScene) -> None:
    """Two clients' requests, with the same ids and all in flight, each get their own answer."""
    callers = [await host.client(), await host.client()]
    kinds = [("listSessions", "items"), ("x-wiregate/ask", "error"), ("ping", "")]
    asked = []
    for number in range(60):
        for turn, caller in enumerate(callers):
            method, gives = kinds[(number + turn) % 3]
            request_id = str(number // 2 + 9) if number % 2 else number // 2 + 9
            caller.socket.send(request := caller.rpc.request(method, {"channel": ROOT}, request_id))
            asked.append((caller, request, gives))
    for caller, request, gives in asked:
        response = await caller.rpc.response(request)
        listed = "items" in member(response, "result")
        got = "error" if "error" in response else "items" if listed else ""
        host.check(got == gives, f"the answer to {request['method']} is that of another request")


@case(ONE_RESPONSE, ERRORS)
async def unknown_method(host: HostScene) -> None:
    """A request for an unknown method gets -32601."""
    caller = await host.client()
    for method in ("x-wiregate/ask", "constructor", "toString", "__init__", "PING"):
        response = await caller.request(method)
        host.check("error" in response, f"the unknown method {method} succeeded")
        expect_error(response, Code.METHOD_NOT_FOUND, ERRORS)


async def bad_frame_gets(caller: Caller, text: str, code: int = Code.PARSE_ERROR) -> None:
    caller.socket.send_text(text)
    await caller.barrier()
    errors = caller.socket.messages.drain()
    expect_error(errors[0] if errors else {}, code)


@also("not-a-request", given=(["42", "null", "[]"], Code.INVALID_REQUEST))
@case(ERRORS, each={"": (['{"jsonrpc":'], Code.PARSE_ERROR)})
async def broken_json(host: HostScene, texts: list[str], code: int) -> None:
    """What is not JSON gets -32700, and what is no request -32600. The connection lives on."""
    caller = await host.client()
    for text in texts:
        await bad_frame_gets(caller, text, code)


@sampled(ERRORS, values=lambda _: st.integers() | text_of("a0 é\0", 4) | st.booleans(), examples=2)
async def scalars(host: HostScene, value: int | str | bool) -> None:
    """Any number, string or boolean in place of a request gets -32600."""
    await bad_frame_gets(await host.client(), json.dumps(value), Code.INVALID_REQUEST)


@case(ERRORS)
async def missing_channel(host: HostScene) -> None:
    """`subscribe` with no channel gets -32602."""
    response = await (await host.client()).rpc.ask("subscribe", {})
    expect_error(response, Code.INVALID_PARAMS)


@case(SHAPE)
async def request_to_the_client(host: HostScene) -> None:
    """A read of the client's own file makes VS Code call back; such a call names a channel too."""
    caller = await host.client()
    await caller.request("resourceRead", uri=f"vscode-agent-client://{caller.id}/file/-/wiregate")
    await caller.barrier()
