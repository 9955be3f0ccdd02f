"""The requests that a client makes of m1-agents, in each form that may take another code path."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

import httpx

from wiregate.live.credentials import Credential
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.event_stream import MEDIA_TYPE

ROUTES = ("chat", "bootstrap", "stream", "callback")
TENANT_NAMES = ("tenant_id", "tenant", "tenantId", "tid", "organization")
REJECTING = (("state", protocol.REJECTED),)
Call = dict[str, Any]  # The arguments of `httpx.Request`.


@dataclass(frozen=True)
class Target:
    """What a route is asked about."""

    session_id: str = "no-such-session"
    execution_id: str = "no-such-execution"
    action_id: str = "no-such-action"


@dataclass(frozen=True)
class Form(Credential):
    members: tuple[tuple[str, Any], ...] = ()
    respell: Callable[[str], str] | None = None  # The path, as a router may still take it.


Caller = str | Credential | None  # A string is a bearer token.


def _form(caller: Caller) -> Form:
    if isinstance(caller, Credential):
        return caller if isinstance(caller, Form) else Form(**vars(caller))
    return Form("", (("authorization", f"Bearer {caller}"),) if caller else ())


def members_of(response: httpx.Response) -> dict[str, Any]:
    with suppress(ValueError, RecursionError, httpx.StreamError):
        if isinstance(members := response.json(), dict):
            return members
    return {}


def like(name: str) -> str:
    """An id of the same shape that names nothing."""
    return name[:-4] + ("0000" if name.endswith("9999") else "9999")


def claiming(tenant: str) -> Form:
    named = tuple((name, tenant) for name in TENANT_NAMES)
    return Form(" with a tenant", (("x-tenant-id", tenant), ("x-tenant", tenant)), named, named)


def _escape_last_character(path: str) -> str:
    return f"{path[:-1]}%{ord(path[-1]):02X}"


def forms(token: str | None, tenant: str, event_id: str = "1") -> Iterator[Form]:
    """The plain one first. `tenant` is the one that a caller would like to be taken for."""
    plain = _form(token)
    yield plain
    for about, headers in {
        "Last-Event-ID": {"last-event-id": event_id},
        "Last-Event-ID 0": {"last-event-id": "0"},
        "another Accept": {"accept": "application/json"},
        "a tenant in a header": dict(claiming(tenant).headers),
        "a proxy's headers": {"x-forwarded-for": "127.0.0.1", "origin": "http://localhost"},
    }.items():
        yield Form(f" with {about}", (*plain.headers, *headers.items()))
    named = claiming(tenant).query
    resumed = (("last_event_id", event_id), ("lastEventId", event_id))
    yield replace(plain, about=" with a query", query=(*named, *resumed))
    yield replace(plain, about=" with a tenant in its body", members=named)
    yield replace(plain, about=" with a rejection", members=REJECTING)
    yield replace(plain, about=" with a final slash", respell=lambda path: f"{path}/")
    yield replace(plain, about=" with an escape in its path", respell=_escape_last_character)
    if token:
        yield Form(" in the query", query=(("access_token", token), ("token", token)))
        yield Form(" in a cookie", (("cookie", f"access_token={token}; token={token}"),))


def _call(method: str, url: str, path: str, form: Form, **defaults: str) -> Call:
    given = {name for name, _ in form.headers}
    headers = [*(each for each in defaults.items() if each[0] not in given), *form.headers]
    url += form.respell(path) if form.respell else path
    return {"method": method, "url": form.onto(url) if form.query else url, "headers": headers}


def grant(url: str, caller: Caller = None, /, **fields: str) -> Call:
    form = _form(caller)
    return _call("POST", url, protocol.EXCHANGE, form) | {"data": dict(form.members) | fields}


def exchange(url: str, token: str, caller: Caller = None) -> Call:
    kinds = {
        "grant_type": protocol.TOKEN_EXCHANGE,
        "subject_token_type": protocol.ACCESS_TOKEN_TYPE,
    }
    return grant(url, caller, subject_token=token, **kinds)


def refresh(url: str, token: str | None, caller: Caller = None) -> Call:
    return grant(url, caller, grant_type="refresh_token", refresh_token=token or "")


def on_route(url: str, route: str, caller: Caller, target: Target, **members: Any) -> Call:
    form = _form(caller)
    if route == "bootstrap":
        return _call("GET", url, protocol.BOOTSTRAP, form)
    if route == "stream":
        path = protocol.STREAM + quote(target.session_id, safe="")
        return _call("GET", url, path, form, accept=MEDIA_TYPE)
    members = dict(form.members) | members
    if route == "chat":
        body = {"message": "hello", "session_id": target.session_id} | members
        body = {name: value for name, value in body.items() if value is not None}
        return _call("POST", url, protocol.CHAT, form) | {"json": body}
    body = {"action_id": target.action_id, "state": "succeeded"} | members
    if body["state"] != protocol.REJECTED:
        body = {"exit_code": int(body["state"] == "failed"), "stdout": "", "stderr": ""} | body
    path = protocol.CALLBACKS + quote(target.execution_id, safe="")
    return _call("POST", url, path, form) | {"json": body}
