"""What a bearer opens, until it is revoked."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import urlencode

import httpx
from wsproto.events import BytesMessage, TextMessage

from wiregate.areas.pairing.relay import forgeries
from wiregate.areas.pairing.relay.owners import LenientOwnerScene, OwnerScene
from wiregate.areas.pairing.relay.pages import PageScene
from wiregate.areas.pairing.relay.scene import RelayScene
from wiregate.areas.pairing.routes import CLAIM, CONTROL, SESSION, START
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import also, case
from wiregate.live.clock import DAY_MS
from wiregate.live.credentials import NO_CREDENTIAL, PLACES, Credential, Place, bearing, expect_shut
from wiregate.live.dialer import Unreachable
from wiregate.live.server_scene import members_of

REVOKE = ("relay.revoke",)
WRONG_WAYS = (("PUT", CLAIM), ("POST", START), ("POST", SESSION), ("POST", "/no/such/route"))


@case("relay.bearer-required")
async def unpaired_device_is_shut_out(relay: RelayScene) -> None:
    """No credentials, the shared token and a pending device code all fail on both routes."""
    pairing = await relay.start()
    await relay.expect_shut_out(NO_CREDENTIAL, bearing(relay.shared_token, "the shared token"))
    await relay.expect_shut_out(bearing(pairing.started.device_code, "a device code"))


def _few(place: Place, value: str) -> Iterator[Credential]:
    """Each form for a made-up token, and the usual ones for an empty one or a word."""
    return islice(place(value), None if len(value) > 20 else 2)


@case("relay.bearer-required", "relay.approval-required", each=PLACES)
async def wrong_credential(relay: PageScene, place: Place) -> None:
    """In none of this place's forms does a wrong token open a route, or approve a pairing."""
    pairing = await relay.start()
    page, form = next(relay.approvals(pairing))

    async def admits(credential: Credential) -> str | None:
        url = credential.onto(str(page))
        await relay.dial.request("POST", url, "stranger", headers=credential.headers, data=form)
        return await relay.admitting(credential)

    await expect_shut(partial(_few, place), admits, relay.secret(), "relay.bearer-required")
    await relay.give_time()
    await relay.expect_no_bearer(pairing, "relay.approval-required")


@also("near-miss-is-refused", each=forgeries.NEAR_MISSES)
@also("bearer-in-the-url-is-refused", "relay.bearer-in-header", each=forgeries.IN_URL)
@also("bearer-elsewhere-is-refused", "relay.bearer-in-header", each=forgeries.IN_OTHER_HEADERS)
@case("relay.bearer-required", each=forgeries.NOT_BEARERS)
async def other_credentials_are_refused(relay: OwnerScene, forge: forgeries.Forgery) -> None:
    """Nothing stands for a paired device but all of its bearer, in `Authorization`."""
    await relay.expect_let_in(device := await relay.device())
    await relay.expect_shut_out(*forge(relay, device))


@case("relay.bearer-required", "relay.devices-only")
async def sign_in_and_lookalikes_are_refused(relay: LenientOwnerScene) -> None:
    """The owner's cookie opens neither route, and nor does a key that a sloppy lookup finds."""
    await relay.connect(device := await relay.device())
    signed_in = relay.alice.signed_in
    tokens = (value.removeprefix("Bearer ").split("=", 1)[-1] for _, value in signed_in.headers)
    as_bearers = [bearing(token, "an owner's session id") for token in tokens]
    naming = replace(signed_in, query=(("device_id", device.id),))
    with_origin = replace(signed_in, headers=(*signed_in.headers, ("origin", relay.url)))
    for credential in (signed_in, naming, with_origin, *as_bearers):
        response = await relay.session(credential)
        if response.is_success and "device_id" not in members_of(response):
            relay.warn("relay.devices-only", f"{credential.about} gets a session, as no device")
        else:
            await relay.expect_shut_out(credential)
    other = await relay.device(await relay.login("bob"))
    await relay.expect_shut_out(*forgeries.lookalikes(device, other))
    with suppress(Unreachable):  # Hanging up lets nobody in.
        odd = httpx.Headers({"authorization": f"Bearer {relay.secret()}é"}, encoding="utf-8")
        status = (await relay.dial.request("GET", relay.url + SESSION, headers=odd)).status_code
        relay.check(status // 100 == 4, f"a bearer that is not ASCII got {status} at {SESSION}")


@case("relay.keeps-secrets")
async def bearer_goes_to_nobody_else(relay: LenientOwnerScene) -> None:
    """Through use, flawed requests and revocation, no log, page or reply holds it or a verifier."""
    device, sibling = await relay.device(), await relay.device()
    await relay.expect_let_in(device)
    await relay.expect_let_in(sibling)
    await relay.visit(device.pairing)
    await relay.browse(relay.page_url(device.pairing).copy_with(query=None), relay.alice.signed_in)
    await relay.review(device.pairing.code)
    await relay.claim_wrongly(device.pairing, 1)
    await relay.revoke(device)
    await relay.admitting(device.credential)
    for spelled in ("Basic {}", "{}", "Bearer {} x"):
        header = ("authorization", spelled.format(sibling.bearer))
        await relay.admitting(Credential("a bearer in a flawed header", (header,)))
    pending = await relay.start()
    await relay.claim_hastily(pending)
    for pairing in (pending, sibling.pairing):
        for flaw in forgeries.FLAWED_CLAIMS:
            with suppress(NotCovered):  # A wire may have no such member to get wrong.
                await relay.post(CLAIM, relay.claim_of(pairing, **flaw))


@case("relay.keeps-secrets")
async def error_paths_tell_no_secret(relay: LenientOwnerScene) -> None:
    """A bearer and a verifier come by wrong routes, methods and encodings, and with bad frames."""
    device, pending = await relay.device(), await relay.start()
    await relay.claim(pending)
    claim, headers = relay.claim_of(pending), device.credential.headers
    requests: list[tuple[str, str, dict[str, Any]]] = [
        ("POST", CLAIM, {"json": claim}),
        ("POST", CLAIM, {"data": {**claim, "device_code": ["a", "b"]}}),
        ("POST", CLAIM, {"data": {**claim, "padding": "x" * 70_000}}),
        ("POST", CLAIM, {"content": urlencode(claim).encode() + b"&\xff"}),
        *((method, route, {"data": claim}) for method, route in WRONG_WAYS),
        ("GET", CONTROL, {}),
        ("GET", relay.page_url(pending).raw_path.decode(), {}),
    ]
    for method, route, body in requests:
        with suppress(Unreachable, NotCovered):  # A relay may hang up, or a binding not fit.
            await relay.dial.request(method, relay.url + route, "device", headers=headers, **body)
    for frame in (TextMessage("{"), TextMessage("[]"), TextMessage("{}"), BytesMessage(b"\xff")):
        (await relay.connect(device)).send_frame(frame)
        await device.socket.barrier()
        await relay.disconnect(device, abruptly=True)


@case("relay.revocation", needs=REVOKE)
async def revoked_bearer_is_refused(relay: OwnerScene) -> None:
    """A bearer that has just been used stops working, for good. Its sibling does not."""
    device, sibling = await relay.device(), await relay.device()
    await relay.expect_let_in(device)
    await relay.revoke(device)
    await relay.expect_revoked(device)
    await relay.revoke(device)
    await relay.expect_let_in(sibling, "relay.revocation")
    await relay.login_again(relay.alice)
    await relay.device(name=device.pairing.name)
    await relay.expect_shut_out(device.credential, rule="relay.revocation")
    await relay.check_invariants()
    await relay.skip(31 * DAY_MS)
    await relay.start()
    await relay.expect_shut_out(device.credential, rule="relay.revocation")


@case("relay.revocation", "relay.revocation-closes", "relay.expiry")
async def old_and_like_named_devices_are_revoked(relay: LenientOwnerScene) -> None:
    """Of two devices with one name, whose pairings are long gone, only the named one goes."""
    first = await relay.device(name="Laptop")
    second = await relay.device(name="Laptop 2" if first.id == "Laptop" else "Laptop")
    early = await relay.connect(second)
    await relay.sweep(second.pairing)
    both = (await relay.session(first.credential)).is_success
    socket = await relay.control(second.credential) or early  # It may allow only one.
    await socket.barrier()
    relay.check(not (early.closed and socket.closed), "an old device is shut out", "relay.expiry")
    await relay.revoke(second)
    await relay.expect_revoked(second, early, socket)
    if both:
        await relay.expect_let_in(first, "relay.revocation")


@case("relay.single-bearer", "relay.revocation", needs=REVOKE)
async def revoked_pairing_cannot_be_claimed_again(relay: OwnerScene) -> None:
    """Revoking does not reopen the pairing, even if it is approved once more."""
    device = await relay.device()
    await relay.revoke(device)
    await relay.expect_claim(device.pairing, "ended")
    await relay.expect_beyond_revival(device.pairing)
    await relay.expect_revoked(device)


@case("relay.revocation-closes", needs=REVOKE, each={"one-socket": 1, "two-sockets": 4})
async def revoking_closes_live_sockets(relay: OwnerScene, upgrades: int) -> None:
    """Every socket of the device closes, though one left before. Its sibling's stays."""
    device = await relay.device()
    bystander = await relay.connect(await relay.device())
    opened = [await relay.connect(device)]
    for _ in range(upgrades - 1):  # A relay may allow a device only one.
        opened += filter(None, [await relay.control(device.credential)])
    if len(opened) > 1:
        opened[0].close()
        await relay.session(device.credential)
    await relay.revoke(device)
    await relay.expect_revoked(device, *opened)
    await relay.give_time()
    await bystander.barrier()
    relay.check(not bystander.closed, "another device's socket closed", "relay.revocation")


@case("relay.owner-bound", needs=REVOKE)
async def another_owner_cannot_revoke(relay: OwnerScene) -> None:
    """A device's id is no authority over it, whether it is new, connected, away or old."""
    device, bob = await relay.device(), await relay.login(relay.alice.name)
    await relay.revoke(device, bob)
    socket, own = await relay.connect(device, "relay.owner-bound"), await relay.device(bob)
    await relay.revoke(device, bob)
    await relay.revoke(own, relay.alice)
    await relay.revoke(device, await relay.lookalike_of(relay.alice))
    await relay.attempt("revoke", bob, device_id=device.pairing.name)
    await relay.expect_let_in(own, "relay.owner-bound")
    await relay.revoke(own)
    await relay.give_time()
    await socket.barrier()
    relay.check(not socket.closed, "the device's socket closed")
    await relay.disconnect(device)
    await relay.revoke(device, bob)
    await relay.give_time()
    await relay.expect_let_in(device, "relay.owner-bound")
    await relay.sweep(device.pairing)
    await relay.expect_let_in(device, "relay.expiry")
    await relay.revoke(device, bob)
    await relay.give_time()
    await relay.expect_let_in(device, "relay.owner-bound")
    relay.check(await relay.revoke(device), "its owner cannot revoke it", "relay.revocation")
