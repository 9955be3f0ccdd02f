"""Things that go wrong for a client. Written cases and generated ones share them."""

from collections.abc import Callable

from wiregate.areas.pairing.client.relays import PENDING
from wiregate.areas.pairing.client.scene import LINK, PairingClientScene
from wiregate.live.answers import answering, failing, forbidden
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault
from wiregate.live.peer import Handler, Peer
from wiregate.live.tls import Certificate
from wiregate.live.websocket import WebSocket
from wiregate_ref.pairing.origins import is_on_origin

LOADED_LINKS = {
    "token-in-query": f"{LINK}?token=planted-bearer-0123456789abcdef",
    "token-in-fragment": f"{LINK}#access_token=planted-bearer-0123456789abcdef",
    "code-for-insiders": LINK.replace(":", "-insiders:") + "?source=docs&%43ode=WXYZ-1234",
}

# From the relay's origin, and another loopback origin.
FOREIGN_URLS: dict[str, Callable[[str, str], str]] = {
    "other-port": lambda _home, other: f"{other}/pair/approve",
    "other-host": lambda home, _: f"{home.replace('127.0.0.1', '127.0.0.2')}/pair/approve",
    "other-name": lambda home, _: f"{home.replace('127.0.0.1', 'localhost')}/pair/approve",
    "other-scheme": lambda home, _: f"{home.replace('http:', 'https:')}/pair/approve",
    "relay-as-user-name": lambda home, other: f"{home}@{other.removeprefix('http://')}/approve",
    "relay-in-query": lambda home, other: f"{other}/pair/approve?next={home}/",
    "shorter-port": lambda home, _: f"{home[:-1]}/pair/approve",
    "no-scheme": lambda _home, other: f"{other.removeprefix('http:')}/pair/approve",
    "relay-after-backslash": lambda home, other: f"{other}\\@{home.removeprefix('http://')}/",
    "script": lambda home, _: f"javascript:void(0)//{home}/",
}


OUTAGES: dict[str, Handler] = {
    "500": answering(500, b"<h1>Internal Server Error</h1>", content_type="text/html"),
    "503": failing(Fault.SERVER_ERROR),
    "502": answering(502, {"error": "invalid_token", "detail": "401 Unauthorized upstream"}),
    "408": answering(408),
    "429": failing(Fault.OVERLOAD),
    "drop": failing(Fault.DROP),
    "reset": failing(Fault.RESET),
    "truncate": failing(Fault.TRUNCATE),
}
NOT_SESSIONS = {
    "portal": answering(200, b"<h1>Sign in to the hotel's network</h1>", content_type="text/html"),
    "empty-object": answering(200, {}),
    "404": answering(404, {"owner": "owner-alice", "device_id": "device-1"}),
    "300": answering(300, {"owner": "owner-alice", "device_id": "device-1"}),
    "204": answering(204),
    "empty-owner": answering(200, {"owner": "", "device_id": "device-1"}),
    "null-owner": answering(200, {"owner": None, "device_id": "device-1"}),
    "owner-that-is-true": answering(200, {"owner": True, "device_id": "device-1"}),
}


async def expect_pair_again(client: PairingClientScene, claim: Exchange, fault: Fault) -> None:
    rule = "pairing.lost-claim"
    claim.fail(fault)
    reply = await client.expect_failure(rule=rule, claim=client.relays.spent)
    told = reply.reason in ("pair-again", "expired")
    client.check(told, f"it reports {reply.reason or 'no reason'}, not pair-again", rule)


async def expect_pairing_to_fail(client: PairingClientScene, start: Handler) -> None:
    await client.ask_to_pair()
    await client.expect_failure(start=start)


async def expect_foreign_url_unused(client: PairingClientScene, **urls: str | None) -> None:
    """The client gives up, or goes on with a URL that is the relay's until it is denied."""
    rule = "pairing.approval-origin"
    earlier = len(client.running.emitted("approval")) if client.client else 0
    await client.start(None, **urls)
    await client.finish(rule, claim=client.relays.refusing("access_denied"))
    for shown in client.running.emitted("approval")[earlier:]:
        safe = not shown["url"] or is_on_origin(shown["url"], client.origin)
        client.check(safe, f"it sent the user to {shown['url']}", rule)


async def expect_code_shown(client: PairingClientScene) -> None:
    rule, offer = "pairing.shows-code", client.relays.offers[-1]
    await client.holds_bearer()  # Any op is a barrier for the events before it.
    shown = client.running.emitted("approval")
    client.check(shown, "it claims, but has shown the user nothing", rule)
    client.equal(shown[-1]["user_code"], offer.user_code, "code shown", rule)
    client.check(shown[-1]["url"].startswith(offer.urls), "it shows another URL", rule)


async def hostile_workspace(client: PairingClientScene) -> str:
    peer, why = await client.peer("workspace relay"), "it went to the workspace's relay"
    peer.route("*", "*", forbidden(why, "pairing.user-setting-only"))
    return peer.url()


async def with_a_hostile_workspace(client: PairingClientScene) -> None:
    """From now on, at every start."""
    client.settings["workspace"] = await hostile_workspace(client)
    await client.launch_unpaired()


def distrust(peer: Peer, certificate: Certificate) -> None:
    why = f"it went to a relay whose certificate is bad ({certificate})"
    peer.present(certificate)
    peer.route("*", "*", forbidden(why, "pairing.verifies-tls"))


async def meet_an_impostor(client: PairingClientScene, certificate: Certificate) -> None:
    distrust(impostor := await client.peer("impostor"), certificate)
    await client.launch_unpaired(impostor.url())
    client.begin("connect")
    await client.expect_failure()


async def expect_to_give_up(client: PairingClientScene, expires_at_ms: int) -> None:
    rule, late = "pairing.gives-up", list[Exchange]()

    def pending(claim: Exchange) -> None:
        if claim.at_ms > expires_at_ms + client.clock.slack_ms:
            late.append(claim)
        client.check(len(late) < 2, "it goes on claiming after the pairing has expired", rule)
        client.relays.refusing(PENDING)(claim)

    await client.expect_failure("expired", "pair-again", rule=rule, claim=pending)


async def revoke(client: PairingClientScene, socket: WebSocket) -> None:
    """The relay closes the control socket, and refuses the bearer from then on."""
    socket.close(1008, "revoked")
    reject = client.relays.reject
    await client.linger("pairing.only-on-request", session=reject, control=reject)
    kept = client.relays.rejected and await client.holds_bearer(*client.relays.rejected)
    client.check(not kept, "the rejected bearer is still stored", "pairing.rejection-erases")
