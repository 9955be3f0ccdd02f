"""The reference's realm, served by a scripted peer."""

from functools import cache
from typing import Any
from urllib.parse import urlsplit

from wiregate.live.exchange import Exchange
from wiregate.live.peer import Peer
from wiregate.live.scene import Scene
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.protocol import OIDC
from wiregate_ref.m1.server.realm import Realm, RealmKey
from wiregate_ref.refusal import Refusal

REALM_PATH = "/realms/wiregate"


@cache
def realm_key(_name: str) -> RealmKey:
    """Made once a process, since RSA keys are slow to make."""
    return RealmKey()


class Keycloak:
    def __init__(self, scene: Scene, peer: Peer, issuer: str) -> None:
        self._scene, self.peer = scene, peer
        binding = scene.binding("m1", Binding)
        self.realm = Realm(issuer, binding, scene.clock.now_ms, realm_key("sig"), realm_key("enc"))
        self.access_expiries: dict[str, int] = {}
        self.other_tokens: set[str] = set()
        self.complaint = ""  # Why it last refused a token request.
        self.latest_refresh = ""
        base = urlsplit(issuer).path
        self.token_path, self.certs_path = f"{base}{OIDC}/token", f"{base}{OIDC}/certs"
        discovery = f"{base}/.well-known/openid-configuration"
        peer.route("*", "*", lambda request: request.respond(404, {"error": "not_found"}))
        peer.route("GET", discovery, lambda request: request.respond(200, self.realm.discovery()))
        peer.route("GET", self.certs_path, self.serve_keys)
        peer.route("POST", self.token_path, self.answer)

    @property
    def token_requests(self) -> list[Exchange]:
        return self.peer.seen(self.token_path)

    def serve_keys(self, request: Exchange) -> None:
        request.respond(200, self.realm.jwks())

    def answer(self, request: Exchange) -> None:
        form = request.form
        self._scene.secret(form.get("code_verifier", ""))
        if "authorization" in request.headers:
            form["client_secret"] = ""
        try:
            request.respond(200, self._remember(self.realm.token(form)))
        except Refusal as refusal:
            self.complaint = str(refusal)
            request.respond(400, {"error": refusal.reason, "error_description": self.complaint})

    def _remember(self, reply: dict[str, Any]) -> dict[str, Any]:
        expires_at_ms = self._scene.clock.now_ms() + self.realm.access_seconds * 1000
        self.access_expiries[self._scene.secret(reply["access_token"])] = expires_at_ms
        others = (reply[name] for name in ("refresh_token", "id_token") if name in reply)
        self.other_tokens |= set(map(self._scene.secret, others))
        self.latest_refresh = reply.get("refresh_token", self.latest_refresh)
        return reply


async def listening_realm(scene: Scene, issuer: str | None) -> Keycloak:
    """For a server to trust: at that issuer's port, or else at a free one."""
    peer, fixed = scene.new_peer("keycloak", caller="server"), urlsplit(issuer or "")
    await peer.listen("::1" if fixed.hostname == "::1" else "127.0.0.1", fixed.port or 0)
    return Keycloak(scene, peer, issuer or peer.url() + REALM_PATH)
