import json
import secrets
from contextlib import AsyncExitStack

from starlette.requests import HTTPConnection

from wiregate_kit import Instance, Params, Unsupported
from wiregate_ref.pairing.binding import Binding
from wiregate_ref.pairing.ledger import Terms
from wiregate_ref.pairing.relay import Relay
from wiregate_ref.pairing.switchboard import Party
from wiregate_ref.serving import serving


class RelayHooks:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._cleanup = AsyncExitStack()
        self._owners: dict[str, str] = {}  # By cookie.

    async def open(self, params: Params) -> Params:
        if "url" in params:
            raise Unsupported("the reference has hooks only for a relay that it starts itself")
        self._binding = binding = Binding.model_validate(params.get("binding", {}))
        wishes = {name: params[name] for name in ("lifetime_s", "interval_s") if name in params}
        terms = Terms(guess_limit=binding.guess_limit, **wishes)
        self._relay = Relay(self._instance.clock, self._signed_in, binding, terms)
        port = await self._cleanup.enter_async_context(serving(self._relay.app))
        return {"url": f"http://127.0.0.1:{port}"}

    def login(self, params: Params) -> Params:
        owner, cookie = params["owner"], secrets.token_urlsafe(32)
        self._owners[cookie] = owner
        app = Party(
            owner,
            None,
            lambda message: self._instance.emit("heard", owner=owner, text=json.dumps(message)),
        )
        self._cleanup.enter_context(self._relay.switchboard.connected(app))
        return {"account": owner, "headers": {"cookie": f"owner={cookie}"}}

    def review(self, params: Params) -> Params:
        pairing = self._relay.ledger.review(params["owner"], params["user_code"])
        return {
            "device_name": pairing.request.device_name,
            "user_code": pairing.user_code,
            "account": params["owner"],
        }

    def decide(self, params: Params) -> None:
        self._relay.ledger.decide(params["owner"], params["user_code"], params["approve"])

    def revoke(self, params: Params) -> None:
        self._relay.switchboard.revoke(params["owner"], params["device_id"])

    def send(self, params: Params) -> None:
        message = {"type": "send", "id": secrets.token_hex(4), "text": params["text"]}
        sent = self._binding.to_wire(message)
        self._relay.switchboard.from_owner(params["owner"], params["device_id"], sent)

    async def close(self) -> None:
        await self._cleanup.aclose()

    def _signed_in(self, connection: HTTPConnection) -> str | None:
        return self._owners.get(connection.cookies.get("owner", ""))


ROLES = {"relay": RelayHooks}
