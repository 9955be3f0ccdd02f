"""The requests that a client makes of m1-agents, in each form that may take another code path."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

import httpx

from wiregate.live.credentials import Credential, bearing
from wiregate.live.manners import json_text
from wiregate.live.server_scene import members_of
from wiregate.live.values import ABSENT
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.event_stream import MEDIA_TYPE

ROUTES = ("chat", "bootstrap", "stream", "callback")
TENANT_NAMES = ("tenant_id", "tenant", "tenantId", "tid", "organization")
REJECTING = (("state", protocol.REJECTED),)
Call = dict[str, Any]  # The arguments of `httpx.Request`.


@dataclass(frozen=True)
class Ids:
    """What a route is asked about."""

    session_id: str = "no-such-session"
    execution_id: str = "no-such-execution"
    action_id: str = "no-such-action"


@dataclass(frozen=True)
class Form(Credential):
    members: tuple[tuple[str, Any], ...] = ()
    respell: Callable[[str], str] | None = None  # The path, as a router may still take it.


Caller = str | Credential | None  # A string is a bearer token.


def form_of(caller: Caller) -> Form:
    if isinstance(caller, Credential):
        return caller if isinstance(caller, Form) else Form(**vars(caller))
    return Form("", bearing(caller).headers if caller else ())


def resuming(token: str, event_id: str) -> Form:
    return Form("", (*bearing(token).headers, *[("last-event-id", event_id)] * bool(event_id)))


def embellished(caller: Caller) -> Form:
    """With what another client or a proxy may add, and the scheme in lower case."""
    form = form_of(caller)
    headers = (
        *((name, value.replace("Bearer ", "bearer ")) for name, value in form.headers),
        ("accept", f"{MEDIA_TYPE}, application/json;q=0.9, */*;q=0.1"),
        ("cache-control", "no-cache"),
        ("cookie", "balancer=1"),
        ("x-forwarded-for", "127.0.0.1"),
    )
    further = (("client_version", "1.0"),)
    return replace(
        form, headers=headers, query=form.query + further, members=form.members + further
    )


def gives_a_token(response: httpx.Response) -> bool:
    return any(map(members_of(response).get, ("access_token", "refresh_token")))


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
    plain = form_of(token)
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
        # The last name shows whether a log holds this URL, or the token for another reason.
        carried = (("access_token", token), ("token", token), ("token_in_url", "1"))
        yield Form(" in the query", query=carried)
        yield Form(" in a cookie", (("cookie", f"access_token={token}; token={token}"),))


def _call(method: str, url: str, path: str, form: Form, **defaults: str) -> Call:
    given = {name for name, _ in form.headers}
    pairs = [*(each for each in defaults.items() if each[0] not in given), *form.headers]
    headers = httpx.Headers(pairs, encoding="utf-8")
    url += form.respell(path) if form.respell else path
    return {"method": method, "url": form.onto(url), "headers": headers}


def grant(url: str, caller: Caller = None, /, **fields: str) -> Call:
    form = form_of(caller)
    return _call("POST", url, protocol.EXCHANGE, form) | {"data": dict(form.members) | fields}


def exchange(url: str, token: str, caller: Caller = None) -> Call:
    kinds = {
        "grant_type": protocol.TOKEN_EXCHANGE,
        "subject_token_type": protocol.ACCESS_TOKEN_TYPE,
    }
    return grant(url, caller, subject_token=token, **kinds)


def refresh(url: str, token: str | None, caller: Caller = None) -> Call:
    return grant(url, caller, grant_type="refresh_token", refresh_token=token or "")


def on_route(url: str, route: str, caller: Caller, target: Ids, **members: Any) -> Call:
    form = form_of(caller)
    if route == "bootstrap":
        return _call("GET", url, protocol.BOOTSTRAP, form)
    if route == "stream":
        path = protocol.STREAM + quote(target.session_id, safe="")
        return _call("GET", url, path, form, accept=MEDIA_TYPE)
    members = dict(form.members) | members
    if route == "chat":
        path, usual = protocol.CHAT, {"message": "hello", "session_id": target.session_id}
    else:
        path = protocol.CALLBACKS + quote(target.execution_id, safe="")
        usual = _usual_callback(target, members.get("state", "succeeded"))
    body = {name: value for name, value in (usual | members).items() if value is not ABSENT}
    call = _call("POST", url, path, form, **{"content-type": "application/json"})
    return call | {"content": json_text(body, frozenset()).encode()}


def _usual_callback(target: Ids, state: object) -> dict[str, Any]:
    ran = {"exit_code": int(state == "failed"), "stdout": "", "stderr": ""}
    return {"action_id": target.action_id, "state": state} | (
        {} if state == protocol.REJECTED else ran
    )
