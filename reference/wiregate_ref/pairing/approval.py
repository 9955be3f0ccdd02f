"""The page on which an owner approves, denies and revokes devices."""

import hmac
import secrets
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import HTMLResponse, Response

from wiregate_ref.pairing.ledger import Ledger
from wiregate_ref.pairing.messages import MAX_BODY_BYTES
from wiregate_ref.pairing.switchboard import Switchboard
from wiregate_ref.refusal import Refusal

if TYPE_CHECKING:
    from jinja2 import Template

SignedIn = Callable[[HTTPConnection], str | None]

APPROVAL_ROUTE = "/pair/approve"
_STATUSES = {"too-many-guesses": 429, "unknown-code": 404, "unknown-device": 404, "forged": 403}


async def read_body(request: Request) -> bytes:
    body = b""
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise Refusal("invalid_request", "The request is too large.")
    except ClientDisconnect:
        raise Refusal("invalid_request", "The request is incomplete.") from None
    return body


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader

    pages = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    return pages.get_template("approval.html.j2")


def _page(status: int = 200, **shown: Any) -> Response:
    nonce = secrets.token_urlsafe(16)
    policy = (
        f"default-src 'none'; style-src 'nonce-{nonce}'; form-action 'self'; frame-ancestors 'none'"
    )
    headers = {
        "content-security-policy": policy,
        "cache-control": "no-store",
        "referrer-policy": "no-referrer",
    }
    html = _template().render(nonce=nonce, route=APPROVAL_ROUTE, **shown)
    return HTMLResponse(html, status, headers)


class ApprovalPage:
    def __init__(self, ledger: Ledger, switchboard: Switchboard, signed_in: SignedIn) -> None:
        self._ledger, self._switchboard, self._signed_in = ledger, switchboard, signed_in
        self._form_key = secrets.token_bytes(32)

    async def respond(self, request: Request) -> Response:
        owner = self._signed_in(request)
        if owner is None:
            return _page(401, problem="Sign in to pair a device.")
        # Another site can make the owner's browser post here, but cannot read this.
        form_token = hmac.new(self._form_key, owner.encode(), "sha256").hexdigest()
        status, shown = 200, dict[str, Any]()
        try:
            if request.method == "POST":
                form = dict(parse_qsl((await read_body(request)).decode(errors="replace")))
                if not hmac.compare_digest(form.get("form", "").encode(), form_token.encode()):
                    raise Refusal("forged", "That form did not come from this page.")
                shown["outcome"] = self._act(owner, form)
            elif code := request.query_params.get("code"):
                shown["pairing"] = self._ledger.review(owner, code)
        except Refusal as refusal:
            status, shown["problem"] = _STATUSES.get(refusal.reason, 400), str(refusal)
        devices = self._ledger.devices(owner)
        return _page(status, owner=owner, form_token=form_token, devices=devices, **shown)

    def _act(self, owner: str, form: dict[str, str]) -> str:
        match form.get("action"):
            case "approve":
                self._ledger.decide(owner, form.get("code", ""), approve=True)
                return "Approved. The device will connect in a few seconds."
            case "deny":
                self._ledger.decide(owner, form.get("code", ""), approve=False)
                return "Denied. The device gets no access."
            case "revoke":
                self._switchboard.revoke(owner, form.get("device", ""))
                return "Revoked. The device is disconnected."
        raise Refusal("invalid_request", "Choose Approve or Deny.")
