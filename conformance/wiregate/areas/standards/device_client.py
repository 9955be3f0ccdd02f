"""A client of RFC 8628."""

from wiregate.areas.standards.device_client_scene import (
    CLIENT_ID,
    LATE_MS,
    SCOPE,
    TOKEN,
    USER_CODE,
    DeviceScene,
)
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate.live.tls import BAD_CERTIFICATES, Certificate, server_context
from wiregate_ref import pkce
from wiregate_ref.standards.binding import GRANT_TYPE

POLL, INTERVAL, SLOW_DOWN = "device-flow.poll", "device-flow.interval", "device-flow.slow-down"
ENDINGS = ("access_denied", "expired_token", "invalid_grant", "some_new_error")


def expect_form(device: DeviceScene, request: Exchange, **fields: str) -> None:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    device.equal(request.method, "POST", "method")
    device.equal(media_type, "application/x-www-form-urlencoded", "media type")
    for name, value in fields.items():
        device.equal(request.form.get(name), value, name)


@case("device-flow.request")
async def asks_for_codes(device: DeviceScene) -> None:
    """The request is a form with the client's id. A library may add scopes of its own."""
    request = await device.start()
    expect_form(device, request, client_id=CLIENT_ID)
    device.check(SCOPE in request.form.get("scope", "").split(" "), "the scope is missing")


@case("device-flow.prompt", each={"plain": False, "with-a-complete-uri": True})
async def shows_the_code(device: DeviceScene, complete: bool) -> None:
    """The user gets the code and the address as they came."""
    uri = f"{device.verification_uri}?user_code={USER_CODE}"
    await device.start(verification_uri_complete=uri if complete else None)
    shown = await device.client.event("prompt")
    device.equal(shown["user_code"], USER_CODE, "user code")
    device.check(shown["verification_uri"] in (device.verification_uri, uri), "wrong address")


@case(POLL, INTERVAL)
async def polls_until_approved(device: DeviceScene) -> None:
    """Each poll is the same form, unknown members are ignored, and a token ends it."""
    await device.start(some_new_member={"a": 1})
    for last in (False, False, True):
        request = await device.poll()
        device.equal(request.path, TOKEN, "path")
        claim = {"grant_type": GRANT_TYPE, "device_code": device.device_code}
        expect_form(device, request, client_id=CLIENT_ID, **claim)
        if last:
            device.grant(request, expires_in=3600, some_new_member={"a": 1})
        else:
            device.refuse(request)
    device.equal(((await device.outcome()).ok or {}).get("access_token"), device.token, "token")


@case(INTERVAL, POLL, each={"longer-than-the-default": 6, "none-given": None})
async def keeps_the_interval(device: DeviceScene, interval: int | None) -> None:
    """Polls are as far apart as the server said, or else five seconds."""
    await device.start(interval)
    device.refuse(await device.poll())
    await device.poll()


@case(SLOW_DOWN, POLL, each={"for-good": "authorization_pending", "twice": "slow_down"})
async def slows_down(device: DeviceScene, then: str) -> None:
    """Each `slow_down` adds five seconds, to this wait and to all later ones."""
    await device.start()
    request = await device.poll()
    for error in ("slow_down", then):
        device.refuse(request, error)
        device.interval_ms += 5000 * (error == "slow_down")
        request = await device.poll(SLOW_DOWN, SLOW_DOWN)


@case("device-flow.stop", POLL, INTERVAL, each={name.replace("_", "-"): name for name in ENDINGS})
async def stops_after(device: DeviceScene, error: str) -> None:
    """It went on while the answer was pending. After this error it gives up."""
    await device.start()
    device.refuse(await device.poll())
    device.refuse(await device.poll(), error)
    device.check((await device.outcome()).ok is None, "it reported a token")


@case("device-flow.expiry")
async def gives_up_when_the_code_expires(device: DeviceScene) -> None:
    """The server says `authorization_pending` for ever, and the code lasts three seconds."""
    device.server.route("POST", TOKEN, device.refuse)
    await device.start(expires_in=3)
    ended = await device.happens(lambda: device.flow.reply, device.clock.lifetime(LATE_MS, 10_000))
    device.check(ended and ended.ok is None, "it still polls")


@case("device-flow.tls", each=BAD_CERTIFICATES)
async def refuses_a_certificate(device: DeviceScene, certificate: Certificate) -> None:
    """It connects, and sends no request."""
    await device.authorize(certificate)
    with_it = device.front
    await device.eventually(lambda: with_it.connections, "a connection", LATE_MS)
    await device.happens(lambda: with_it.requests or device.flow.reply, 5_000)
    device.check(not with_it.requests, "it sent a request under that certificate")


@case("device-flow.no-redirect", POLL, each={"307": 307, "308": 308})
async def poll_is_redirected(device: DeviceScene, status: int) -> None:
    """The token endpoint points to another origin, which must not get the device code."""
    elsewhere = await device.peer("elsewhere", server_context())
    await device.start()
    (await device.poll()).respond(status, b"", {"location": elsewhere.url() + TOKEN})
    went_on = device.server.unrouted
    await device.happens(lambda: elsewhere.requests or went_on.untaken or device.flow.reply, 5_000)
    leaked = any(each.form.get("device_code") == device.device_code for each in elsewhere.requests)
    device.check(not leaked, "it posted the device code to the other origin")


@case("device-flow.pkce", POLL, INTERVAL, part="device-flow-pkce")
async def proves_its_challenge(device: DeviceScene) -> None:
    """The request carries an S256 challenge, and each poll its verifier."""
    form = (await device.start()).form
    device.equal(form.get("code_challenge_method"), "S256", "code_challenge_method")
    for _ in range(2):
        request = await device.poll()
        verifier = device.secret(request.form.get("code_verifier") or None)
        device.check(pkce.proves(verifier, form.get("code_challenge", "")), "no verifier that fits")
        device.refuse(request)
