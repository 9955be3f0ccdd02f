"""A relay with owners, whose doings no wire of ours can cause."""

import secrets
from dataclasses import dataclass
from html.parser import HTMLParser
from typing import ClassVar

import httpx

from wiregate.areas.pairing.relay.doorstep import bearing
from wiregate.areas.pairing.relay.scene import Pairing, RelayScene
from wiregate.engine.errors import Violation
from wiregate.live.websocket import WebSocket
from wiregate_ref.pairing.messages import Session

HOSTILE_NAMES = {
    "element": "<wg-mark>x</wg-mark>",
    "double-quoted-attribute": 'x" wg-mark="1',
    "single-quoted-attribute": "x' wg-mark='1",
    "script": "</script></title><wg-mark>",
}


@dataclass(frozen=True)
class Owner:
    name: str
    account: str
    headers: dict[str, str]


@dataclass(frozen=True)
class Device:
    owner: Owner
    pairing: Pairing
    bearer: str
    id: str


class _Markup(HTMLParser):
    marked = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.marked |= "wg-mark" in (tag, *dict(attrs))


class OwnerScene(RelayScene):
    needs: ClassVar[tuple[str, ...]] = ("relay.open", "relay.login", "relay.decide")

    async def setup(self) -> None:
        await super().setup()
        self.alice = await self.login("alice")

    async def login(self, role: str) -> Owner:
        """A new owner, so that on a shared relay no case inherits another's wrong guesses."""
        name = f"{role}-{secrets.token_hex(4)}"
        reply = await self.hooks.call("login", owner=name)
        for value in reply["headers"].values():
            if len(value) > 7:
                self.secret(value)
        return Owner(name, reply["account"], reply["headers"])

    async def decide(self, user_code: str, approve: bool, owner: Owner | None = None) -> bool:
        """Whether the relay took the decision."""
        name = (owner or self.alice).name
        reply = await self.hooks.start("decide", owner=name, user_code=user_code, approve=approve)
        return reply.ok is not None

    async def approve(self, pairing: Pairing, owner: Owner | None = None) -> bool:
        return await self.decide(pairing.started.user_code, True, owner)

    async def deny(self, pairing: Pairing, owner: Owner | None = None) -> bool:
        return await self.decide(pairing.started.user_code, False, owner)

    async def approved(
        self, owner: Owner | None = None, verifier: str | None = None, name: str = "Work laptop"
    ) -> Pairing:
        pairing = await self.start(name, verifier)
        taken = await self.approve(pairing, owner)
        self.check(taken, "a pending pairing could not be approved", "relay.approval-required")
        return pairing

    async def enrolled(self, pairing: Pairing, owner: Owner | None = None) -> Device:
        """The device behind a claimed pairing, which must be this owner's."""
        owner, bearer = owner or self.alice, pairing.bearers[0]
        response = await self.session(headers=bearing(bearer))
        session = self.read(Session, response, "relay.bearer-required")
        self.equal(session.owner, owner.account, "owner of the device", "relay.owner-bound")
        return Device(owner, pairing, bearer, session.device_id)

    async def device(self, owner: Owner | None = None) -> Device:
        # Names differ, as a relay may let a device replace an older one of its name.
        pairing = await self.approved(owner, name=f"Laptop {secrets.token_hex(2)}")
        await self.expect_claim(pairing, "bearer", "relay.approval-required")
        return await self.enrolled(pairing, owner)

    async def connect(self, device: Device, rule: str = "relay.bearer-required") -> WebSocket:
        socket = await self.control(bearing(device.bearer))
        if socket:
            await socket.barrier()
        if socket is None or socket.closed:
            raise Violation("the control route refused a good bearer", rule)
        return socket

    async def expect_let_in(self, device: Device, rule: str = "relay.bearer-required") -> None:
        status = (await self.session(headers=bearing(device.bearer))).status_code
        self.equal(status, 200, "status for a good bearer", rule)
        (await self.connect(device, rule)).close()

    async def revoke(self, device: Device, owner: Owner | None = None) -> bool:
        name = (owner or device.owner).name
        return (await self.hooks.start("revoke", owner=name, device_id=device.id)).ok is not None

    async def visit(self, pairing: Pairing, method: str = "GET", **query: str) -> httpx.Response:
        """Open the approval URL in the owner's browser, following redirects within the relay."""
        self.expect_sound_urls(pairing)
        url = httpx.URL(pairing.approval_url).copy_merge_params(query)
        for _ in range(5):
            page = await self.dial.request(method, str(url), "browser", headers=self.alice.headers)
            if not page.has_redirect_location:
                break
            url = url.join(page.headers["location"])
            if url.netloc != page.request.url.netloc:
                break
        return page

    async def expect_name_stays_text(self, name: str) -> None:
        if pairing := await self.try_start(name):
            page, markup = await self.visit(pairing), _Markup()
            if "html" in page.headers.get("content-type", "html").lower():
                markup.feed(page.text)
            self.check(not markup.marked, "the device's name became markup", "relay.name-is-text")

    async def expect_shown(self, pairing: Pairing) -> None:
        code = pairing.started.user_code
        shown = await self.hooks.call("review", owner=self.alice.name, user_code=code)
        expected = {"device_name": pairing.name, "user_code": code, "account": self.alice.account}
        for name, value in expected.items():
            self.equal(shown[name], value, f"{name} before the owner", "relay.shows-request")

    async def expect_no_bearer_without_s256(self, method: str | None, challenge: bool) -> None:
        verifier = self.secret(secrets.token_urlsafe(32))
        pairing = await self.try_start(
            verifier=verifier,
            code_challenge=verifier if challenge else None,
            code_challenge_method=method,
        )
        if pairing:
            await self.approve(pairing)
            await self.expect_no_bearer(pairing, "relay.s256-only")
            await self.expect_no_bearer(pairing, "relay.s256-only", code_verifier=None)

    async def guess(self, owner: Owner, like: Pairing, times: int, looking: bool = False) -> None:
        """Enter wrong codes that have the shape of a real one."""
        code = like.started.user_code
        symbols = "23456789" if code.replace("-", "").isdigit() else "BCDFGHJKMNPQRSTVWXZ"
        for number in range(times):
            wrong = code
            while wrong == code:
                wrong = "".join(secrets.choice(symbols) if c.isalnum() else c for c in code)
            if looking:
                await self.hooks.start("review", owner=owner.name, user_code=wrong)
            else:
                await self.decide(wrong, number % 2 == 0, owner)

    async def guess_around_a_success(self, owner: Owner, like: Pairing) -> None:
        await self.guess(owner, like, self.wire.guess_limit - 1)
        await self.approve(await self.start(), owner)
        await self.guess(owner, like, 1)


class ShortLivedScene(OwnerScene):
    """For cases that wait for an expiry."""

    real_lifetime_s = 10
