"""The page on which an owner approves, denies and revokes devices."""

import hmac
import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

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
    html = _template().render(nonce=nonce, route=APPROVAL_ROUTE, moment=_moment, **shown)
    return HTMLResponse(html, status, headers)


def _moment(at_ms: int) -> str:
    return f"{datetime.fromtimestamp(at_ms / 1000, UTC):%Y-%m-%d %H:%M} UTC"


class ApprovalPage:
    """A post is answered by a redirect, so that a reload does not post again."""

    sign_in_help = "Sign in to pair a device, and then reload this page."

    def __init__(self, ledger: Ledger, switchboard: Switchboard, signed_in: SignedIn) -> None:
        self._ledger, self._switchboard, self._signed_in = ledger, switchboard, signed_in
        self._form_key = secrets.token_bytes(32)
        self._last_done: dict[str, tuple[dict[str, str], str]] = {}  # Each owner's form, and news.
        self._untold: dict[str, dict[str, str]] = {}

    async def respond(self, request: Request) -> Response:
        owner = self._signed_in(request)
        if owner is None:
            return _page(401, problem=self.sign_in_help)
        # Another site can make the owner's browser post here, but cannot read this.
        form_token = hmac.new(self._form_key, owner.encode(), "sha256").hexdigest()
        status, shown = 200, dict[str, Any]()
        try:
            if request.method == "POST":
                form = dict(parse_qsl((await read_body(request)).decode(errors="replace")))
                if not hmac.compare_digest(form.get("form", "").encode(), form_token.encode()):
                    raise Refusal("forged", "That form did not come from this page.")
                self._untold[owner] = self._news_of(owner, form)
                return RedirectResponse(APPROVAL_ROUTE, 303)
            if code := request.query_params.get("code"):
                shown["pairing"] = self._ledger.review(owner, code)
            elif device_id := request.query_params.get("revoke"):
                shown["revoking"] = self._ledger.owned(owner, device_id)
            else:
                shown |= self._untold.pop(owner, {})
        except Refusal as refusal:
            status, shown["problem"] = _STATUSES.get(refusal.reason, 400), str(refusal)
        devices = self._ledger.devices(owner)
        return _page(status, owner=owner, form_token=form_token, devices=devices, **shown)

    def _news_of(self, owner: str, form: dict[str, str]) -> dict[str, str]:
        """A double click posts one form twice, and is told the same both times."""
        if self._last_done.get(owner, (None,))[0] != form:
            try:
                self._last_done[owner] = form, self._act(owner, form)
            except Refusal as refusal:
                return {"problem": str(refusal)}
        return {"outcome": self._last_done[owner][1]}

    def _act(self, owner: str, form: dict[str, str]) -> str:
        match form.get("action"):
            case "approve":
                self._ledger.decide(owner, form.get("code", ""), approve=True)
                return "Approved. The device will connect in a few seconds."
            case "deny":
                self._ledger.decide(owner, form.get("code", ""), approve=False)
                return "Denied. The device gets no access."
            case "revoke":
                device = self._ledger.owned(owner, form.get("device", ""))
                self._switchboard.revoke(owner, device.id)
                return f"Revoked the device with the code {device.user_code}: {device.name}"
        raise Refusal("invalid_request", "Choose Approve or Deny.")
