"""What must hold at the end of every case, whatever it did."""

import json
from collections.abc import Iterable, Sequence
from itertools import pairwise

from wiregate.areas.remote.client.ops import RpcCall
from wiregate.areas.remote.client.scripted import ScriptedServer
from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate_ref.retry import MAX_SENDS, classify_reply

# Enough of a token to count as a leak, so that one which was cut short is found too.
TELLING_LENGTH = 16


def holds_any(text: str, secrets: Iterable[str]) -> bool:
    return any(
        part in text
        for secret in secrets
        for part in (secret[:TELLING_LENGTH], secret[-TELLING_LENGTH:])
    )


def check_requests(server: ScriptedServer, tokens: Sequence[str]) -> None:
    for request in server.peer.requests:
        headers = request.headers
        others = [value for name, value in headers.multi_items() if name != "authorization"]
        if holds_any(" ".join([request.target, *others]), tokens):
            raise Violation("the token is in a URL or another header", "remote-token.header-only")
        if "cookie" in headers:
            raise Violation("a request carries a cookie", "remote-route.no-cookies")
        if "proxy-authorization" in headers:
            message = "the server was sent Proxy-Authorization"
            raise Violation(message, "remote-route.proxy-credentials")
    if any("origin" in handshake.headers for handshake in server.handshakes):
        raise Violation("the handshake has an Origin header", "remote-route.no-origin")
    if holds_any(json.dumps([link.socket.received for link in server.links]), tokens):
        raise Violation("the token is in a message", "remote-token.header-only")


def check_calls(calls: Iterable[RpcCall]) -> None:
    for call in (call for call in calls if call.marked):
        sends = call.sends
        if len({id(sent.link) for sent in sends}) > 1:
            message = f"{call.method} was sent on two connections"
            raise Violation(message, "remote-retry.same-generation")
        if len(sends) > (MAX_SENDS if call.eligible else 1):
            rule = "remote-retry.four-sends" if call.eligible else "remote-retry.once"
            raise Violation(f"{call.method} was sent {len(sends)} times", rule)
        if call.reply and call.reply.ok and sends and sends[-1].replies:
            _check_returned(call.reply.ok.get("error"), sends[-1].replies[0])


def _check_returned(error: JsonObject | None, reply: JsonObject) -> None:
    if error is None or classify_reply(reply) not in ("error", "overloaded"):
        return
    # A typed client cannot tell `"data": null` from no data.
    if {"data": None} | error != {"data": None} | reply["error"]:
        raise Violation(
            "the caller got another error than the server's last",
            "remote-retry.last-error",
            expected=json.dumps(reply["error"]),
            actual=json.dumps(error),
        )


def check_generations(published: Sequence[JsonObject]) -> None:
    for before, after in pairwise(status["generation"] for status in published):
        if after < before:
            message = f"generation {after} published after generation {before}"
            raise Violation(message, "remote-startup.stale-is-silent")
