"""A server of RFC 8628. Each refusal stands beside a poll that differs in that one thing."""

from collections.abc import Callable
from functools import partial

from wiregate.areas.standards.device_server_scene import Codes, ExpiringGrantScene, GrantScene
from wiregate.live.cases import case
from wiregate.live.scene import blaming
from wiregate_ref import pkce

GRANT, FORMAT = "device-server.grant", "device-server.error-format"
PENDING = "authorization_pending"
with_a_user = partial(case, needs=("device-flow-server.decide",))
Changes = dict[str, str | None]
WRONG_CODES: dict[str, Callable[[Codes], str]] = {
    "the-user-code": lambda codes: codes.members["user_code"],
    "cut-short": lambda codes: codes.members["device_code"][:-4],
    "made-up": lambda codes: "A" * len(codes.members["device_code"]),
}
WRONG_VERIFIERS: dict[str, Callable[[str], str | None]] = {
    "none": lambda _verifier: None,
    "another": lambda _verifier: pkce.new_verifier(),
    "the-challenge": pkce.challenge_of,
}


@case("device-server.codes")
async def issues_new_codes(server: GrantScene) -> None:
    """Two requests get codes of their own, and a parameter that it does not know is ignored."""
    first, second = await server.start(), await server.start(some_new_parameter="1")
    for name in ("device_code", "user_code"):
        server.check(first.members[name] != second.members[name], f"the same {name} came twice")


@case("device-server.pending", FORMAT)
async def pending_until_decided(server: GrantScene) -> None:
    """Polls get no token while nobody has answered, and do not use the code up."""
    codes = await server.start()
    for _ in range(2):
        server.expect_error(await server.poll(codes), PENDING, "slow_down")


@case(FORMAT, "device-server.unknown-code")
async def unknown_code(server: GrantScene) -> None:
    """A poll with a code that was never issued gets 400 and an error code."""
    codes = await server.start()
    with blaming("device-server.unknown-code"):
        server.expect_error(await server.poll(codes, device_code=WRONG_CODES["made-up"](codes)))


@with_a_user("device-server.pending", GRANT, FORMAT)
async def approval_is_for_one_code(server: GrantScene) -> None:
    """Of three devices of one client, only the one that was approved gets a token."""
    before, approved, after = [await server.start() for _ in range(3)]
    await server.decide(approved)
    await server.give_time()
    for codes in (before, after):
        server.expect_error(await server.poll(codes), PENDING, "slow_down")
    server.expect_token(await server.poll(approved))


@with_a_user(GRANT, "device-server.no-store")
async def grants_once_approved(server: GrantScene) -> None:
    """A device that polled before the approval gets its token after it, marked no-store."""
    codes = await server.start()
    await server.poll(codes)
    response = await server.poll(await server.decide(codes))
    server.expect_token(response)
    uncached = "no-store" in response.headers.get("cache-control", "").lower()
    server.check(uncached, "Cache-Control lacks no-store", "device-server.no-store")


@with_a_user("device-server.denied", FORMAT)
async def denied(server: GrantScene) -> None:
    """The poll after a denial says so, and the next gets no token either."""
    codes = await server.decide(await server.start(), approved=False)
    server.expect_error(await server.poll(codes), "access_denied")
    server.expect_error(await server.poll(codes))


@with_a_user("device-server.expired", GRANT, FORMAT)
async def approved_but_expired(server: ExpiringGrantScene) -> None:
    """Of two approved codes, the one that is claimed after `expires_in` gets no token."""
    server.expect_token(await server.poll(await server.decide(await server.start())))
    codes = await server.decide(await server.start())
    await server.pass_time((codes.members["expires_in"] + 1) * 1000)
    server.expect_error(await server.poll(codes))


async def refused_beside_a_twin(server: GrantScene, changes: Callable[[Codes], Changes]) -> None:
    """The twin has codes of its own, since a server may void those that were misused."""
    codes = await server.decide(await server.start())
    server.expect_error(await server.poll(codes, **changes(codes)))
    server.expect_token(await server.poll(await server.decide(await server.start())))


@with_a_user("device-server.unknown-code", GRANT, FORMAT, each=WRONG_CODES)
async def wrong_code(server: GrantScene, wrong: Callable[[Codes], str]) -> None:
    """While an approval waits, only its own device code claims it."""
    await refused_beside_a_twin(server, lambda codes: {"device_code": wrong(codes)})


@with_a_user("device-server.own-client", GRANT, FORMAT)
async def another_client(server: GrantScene) -> None:
    """A second client, which the server knows too, presents the first one's device code."""
    await server.start(client_id=server.wire.other_client_id)
    await refused_beside_a_twin(server, lambda _: {"client_id": server.wire.other_client_id})


@with_a_user("device-server.one-token", GRANT, FORMAT)
async def code_is_used_again(server: GrantScene) -> None:
    """The same poll once more, after it got a token."""
    codes = await server.decide(await server.start())
    server.expect_token(await server.poll(codes))
    server.expect_error(await server.poll(codes))


@with_a_user("device-server.pkce", GRANT, FORMAT, each=WRONG_VERIFIERS, part="device-flow-pkce")
async def wrong_verifier(server: GrantScene, wrong: Callable[[str], str | None]) -> None:
    """The device code alone claims nothing once a challenge was sent."""
    await refused_beside_a_twin(server, lambda c: {"code_verifier": wrong(c.verifier or "")})
