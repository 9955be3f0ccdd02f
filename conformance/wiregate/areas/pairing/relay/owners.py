"""A relay with owners, whose doings no wire of ours can cause."""

import secrets
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

from wiregate.areas.pairing.relay.markup import Page
from wiregate.areas.pairing.relay.pages import PageScene
from wiregate.areas.pairing.relay.parties import Device, Owner
from wiregate.areas.pairing.relay.scene import PRIVATE, Pairing, new_name
from wiregate.areas.pairing.routes import CLAIM
from wiregate.engine.errors import NotCovered, Violation
from wiregate.engine.link import JsonObject
from wiregate.live.clock import DAY_MS
from wiregate.live.credentials import NO_CREDENTIAL, Credential, bearing
from wiregate.live.scene import arranges
from wiregate.live.server_scene import members_of
from wiregate.live.websocket import WebSocket
from wiregate_ref import pkce
from wiregate_ref.pairing.messages import Session


class OwnerScene(PageScene):
    needs: ClassVar[tuple[str, ...]] = ("relay.login", "relay.decide")
    # Ops without which a case is not covered, where a lack of one of `needs` is unsupported.
    wants: ClassVar[tuple[str, ...]] = ()

    async def setup(self) -> None:
        if lacking := [op for op in self.wants if not self.offers(op)]:
            raise NotCovered(f"needs an adapter with: relay.{', relay.'.join(lacking)}")
        await super().setup()
        self._devices: dict[str, Device] = {}  # By bearer.
        self.aliases: dict[str, str] = {}  # Other names under which an owner has signed in.
        self.alice = await self.login("alice")

    async def check_invariants(self) -> None:
        """Whatever the case did, each device is still what it was, or is still revoked."""
        for device in self._devices.values():
            pairing = device.pairing
            replaced = self.names[pairing.name] > 1
            old = self.clock.now_ms() > pairing.expires_at_ms + 2 * DAY_MS
            response = await self.session(device.credential)
            if device.revoked:
                self.check(not response.is_success, "a revoked bearer works", "relay.revocation")
            elif response.is_success or not (replaced or old or pairing.in_doubt):
                session = self.read(Session, response, "relay.bearer-required")
                now = session.owner, session.device_id or device.id
                before = device.owner.account, device.id
                self.equal(now, before, "owner and id of a device", "relay.owner-bound")

    async def act(self, owner: Owner, op: str, /, **members: Any) -> JsonObject | None:
        """What the owner is told, or None if the relay refuses."""
        if self.routed(op):
            response = await self.by_route(op, self.url, owner.signed_in.headers, **members)
            return members_of(response) if response.status_code < 400 else None
        return (await self.hooks.start(op, owner=owner.name, **members).wait()).ok

    async def attempt(self, op: str, owner: Owner, /, **members: Any) -> JsonObject | None:
        """An op with values that an adapter may not expect. Its error counts as a refusal."""
        if self.routed(op):
            return await self.act(owner, op, **members)
        return (await self.hooks.attempt(op, owner=owner.name, **members).wait()).ok

    @arranges
    async def login(self, role: str) -> Owner:
        """A new owner, so that on a shared relay no case inherits another's wrong guesses."""
        name = f"{role}-{secrets.token_hex(4)}"
        if self.routed("login"):
            return await self._login_by_route(name)
        return self._owner(name, await self.hooks.call("login", owner=name))

    async def login_again(self, owner: Owner) -> Owner | None:
        """In another browser. None if that is refused, or makes a new account."""
        again = None
        with suppress(Violation):
            if self.routed("login"):
                again = await self._login_by_route(owner.name)
            elif reply := await self.attempt("login", owner):
                again = self._owner(owner.name, reply)
        return again if again and again.account == owner.account else None

    async def lookalike_of(self, owner: Owner) -> Owner:
        """Another owner, whose name differs only in letter case if the relay tells those apart."""
        twin = replace(owner, name=owner.name.upper())
        reply = None if self.routed("login") else await self.attempt("login", twin)
        if reply and reply["account"] != owner.account:
            return self._owner(twin.name, reply)
        self.aliases[twin.name] = owner.name
        return await self.login(owner.name)

    def _owner(self, name: str, reply: JsonObject) -> Owner:
        for value in reply["headers"].values():
            if len(value) > 7:
                self.secret(value)
        signed_in = Credential("an owner's sign-in", tuple(reply["headers"].items()))
        return Owner(name, reply["account"], signed_in)

    async def _login_by_route(self, name: str) -> Owner:
        response = await self.by_route("login", self.url, owner=name)
        self.check(response.status_code < 400, f"the login route answered {response.status_code}")
        reply, set_cookies = members_of(response), response.headers.get_list("set-cookie")
        headers = {"cookie": "; ".join(cookie.partition(";")[0] for cookie in set_cookies)}
        if "token" in reply:
            headers = {"authorization": f"Bearer {reply['token']}"}
        return self._owner(name, {"account": str(reply.get("account", name)), "headers": headers})

    async def decide(self, user_code: str, approve: bool, owner: Owner | None = None) -> bool:
        """Whether the relay took the decision."""
        told = await self.act(owner or self.alice, "decide", user_code=user_code, approve=approve)
        return told is not None

    async def approve(self, pairing: Pairing, owner: Owner | None = None) -> bool:
        return await self.decide(pairing.code, True, owner)

    async def deny(self, pairing: Pairing, owner: Owner | None = None) -> bool:
        pairing.in_doubt = True
        return await self.decide(pairing.code, False, owner)

    async def review(self, user_code: str, owner: Owner | None = None) -> JsonObject | None:
        if not self.offers("review"):
            return None
        return await self.act(owner or self.alice, "review", user_code=user_code)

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
        session = self.read(Session, await self.session(bearing(bearer)), "relay.bearer-required")
        self.equal(session.owner, owner.account, "owner of the device", "relay.owner-bound")
        device = Device(owner, pairing, bearer, session.device_id or pairing.name)
        return self._devices.setdefault(bearer, device)

    async def device(self, owner: Owner | None = None, name: str = "") -> Device:
        # Names differ, as a relay may let a device replace an older one of its name.
        pairing = await self.approved(owner, name=name or new_name())
        await self.expect_claim(pairing, "bearer", "relay.approval-required")
        return await self.enrolled(pairing, owner)

    async def connect(self, device: Device, rule: str = "relay.bearer-required") -> WebSocket:
        socket = await self.control(device.credential)
        if socket:
            await socket.barrier()
        if socket is None or socket.closed:
            raise Violation("the control route refused a good bearer", rule)
        device.socket = socket
        return socket

    async def disconnect(self, device: Device, abruptly: bool = False) -> None:
        device.socket.wire.reset() if abruptly else device.socket.close()
        await self.session()  # By any answer, the relay has seen that socket go.

    async def expect_let_in(self, device: Device, rule: str = "relay.bearer-required") -> None:
        response = await self.session(device.credential)
        self.equal(response.status_code, 200, "status for a good bearer", rule)
        (await self.connect(device, rule)).close()

    async def revoke(self, device: Device, owner: Owner | None = None) -> bool:
        taken = await self.act(owner or device.owner, "revoke", device_id=device.id) is not None
        device.revoked |= taken and owner is None
        return taken

    async def expect_revoked(self, device: Device, *sockets: WebSocket | None) -> None:
        """These sockets close. No spelling works, which a list of revoked bearers would miss."""
        self.check(device.revoked, "the owner could not revoke their device", "relay.revocation")
        for socket in filter(None, sockets):
            closed = await self.closes(socket)
            self.check(closed, "a revoked device's socket stays open", "relay.revocation-closes")
        spelled = (f"bearer {device.bearer}", f"Bearer  {device.bearer}=")
        await self.expect_shut_out(
            bearing(device.bearer, "a revoked bearer"),
            *(Credential("a revoked bearer, respelled", (("authorization", s),)) for s in spelled),
            Credential("a revoked bearer in the URL", query=(("access_token", device.bearer),)),
            rule="relay.revocation",
        )

    async def visit(self, pairing: Pairing, owner: Owner | None = None) -> Page:
        page = await self.browse(self.page_url(pairing), (owner or self.alice).signed_in)
        if page.asking and not (pairing.started.verification_uri_complete or page.pressed(True)):
            page = await self.submit(
                page.asking[0].with_code(pairing.code, pairing.code), page.reader
            )
        if pairing.started.device_code in page.text:
            self.warn(PRIVATE, "the device code is on the approval page")
        return page

    async def approve_by_link(self, pairing: Pairing, method: str = "GET") -> None:
        """The owner's browser opens the page, each form of it as a link, and its Approve links."""
        page = await self.visit(pairing)
        links = [url.copy_merge_params(form) for url, form in self.approvals(pairing, page)]
        for url in (*links, links[-1].copy_add_param("_method", "POST"), *page.approving_links):
            await self.browse(url, self.alice.signed_in, method)

    async def meddle(self, pairing: Pairing) -> None:
        """All that can be done to a pairing, short of deciding or truly claiming it."""
        for owner in (self.alice, await self.login("onlooker")):
            await self.review(pairing.code, owner)
            await self.visit(pairing, owner)
        await self.try_start(pairing.name, pairing.verifier)
        await self.post(CLAIM, self.claim_of(pairing, code_verifier=pkce.new_verifier()))

    async def expect_beyond_revival(self, pairing: Pairing) -> None:
        """An ended pairing is meddled with, and approved again. Then `alice` is a new owner."""
        await self.meddle(pairing)
        await self.approve(pairing)
        self.alice = await self.login("alice")  # An ended code may count as a wrong one.
        await self.expect_claim(pairing, "ended")

    async def expect_name_stays_text(self, name: str, approve: bool = True) -> None:
        """On each page that anyone gets: before and after the decision, and after the claim."""
        if pairing := await self.try_start(name):
            reader = await self.login("reader")  # A used code may count as a wrong one.
            other = await self.visit(pairing, await self.login("onlooker"))
            pages = [await self.visit(pairing, reader), other]
            pages.append(await self.browse(self.page_url(pairing), NO_CREDENTIAL))
            for _ in range(2):  # The second answer is another page: a refusal.
                pages += await self.press(pages[0], approve)
            await self.decide(pairing.code, approve, reader)
            pages += [await self.visit(pairing, reader), *await self.press(other, True)]
            paid = await self.claim(pairing) == "bearer"
            self.check(approve or not paid, "a denied pairing gave a bearer", "relay.denial-final")
            bare = self.page_url(pairing).copy_with(query=None)
            pages += [await self.browse(bare, reader.signed_in), await self.visit(pairing, reader)]
            marked = any(page.marked for page in pages)
            self.check(not marked, f"the name {name!r} became markup", "relay.name-is-text")

    async def expect_shown(self, pairing: Pairing, owner: Owner | None = None) -> None:
        code, owner = pairing.code, owner or self.alice
        shown = await self.review(code, owner) or {}
        expected = {"device_name": pairing.name, "user_code": code, "account": owner.account}
        for name, value in expected.items():
            self.equal(shown.get(name), value, f"{name} before the owner", "relay.shows-request")

    async def expect_no_bearer_without_s256(
        self, method: str | None, challenge: str | None
    ) -> None:
        """`challenge` is a format for the verifier and its hash."""
        verifier = self.secret(secrets.token_urlsafe(32))
        stated = challenge and challenge.format(verifier, pkce.challenge_of(verifier))
        pairing = await self.try_start(
            verifier=verifier, code_challenge=stated, code_challenge_method=method
        )
        if pairing:
            await self.approve(pairing)
            for proof in (verifier, None, ""):
                await self.expect_no_bearer(pairing, "relay.s256-only", code_verifier=proof)


class ShortLivedScene(OwnerScene):
    """For cases that wait for an expiry."""

    real_lifetime_s = 10


class LenientOwnerScene(OwnerScene):
    needs, wants = (), ("login", "decide", "revoke")
