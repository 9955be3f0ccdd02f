"""Login, environments and transport."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast
from urllib.parse import urlencode

from wiregate.areas.m1.client.account_scene import RETRY_MS, AccountScene, query_of
from wiregate.areas.m1.client.agents import DEAD_GRANT, Route
from wiregate.areas.m1.client.failures import failures
from wiregate.areas.m1.keycloak import REALM_PATH
from wiregate.engine.errors import NotCovered, Violation
from wiregate.live.answers import OUTAGES, answering
from wiregate.live.cases import also, case
from wiregate.live.peer import Handler
from wiregate.live.scene import Scene
from wiregate.live.tls import BAD_CERTIFICATES, Certificate, server_context
from wiregate.live.values import changed
from wiregate_ref.m1.protocol import REDIRECT_TARGET

INSECURE = ("plain-http", *BAD_CERTIFICATES)
SCOPES = ["openid", "m1:operate"]
# What a stray redirect makes of the attempt's state.
STRAY_STATES: dict[str, Callable[[str], str | None]] = {
    "unknown": lambda _: "not-the-clients-state",
    "empty": lambda _: "",
    "missing": lambda _: None,
    "shorter": lambda state: state[:-1],
    "longer": lambda state: state + "0",
    "other-case": lambda state: None if state.swapcase() == state else state.swapcase(),
}


@case("m1-login.pkce", "m1-login.redirect-uri", each=("vscode", "vscode-insiders"))
async def code_flow(m1: AccountScene, scheme: str) -> None:
    """The realm accepts the authorization request and the verifier, with no secret."""
    await m1.sign_in(uri_scheme=scheme)
    await m1.chat()


@case("m1-login.scopes")
async def configured_scopes(m1: AccountScene) -> None:
    """The configured scopes replace the defaults, at a later login too."""
    await m1.sign_in(scopes=SCOPES, uri_scheme="vscode-insiders")
    await m1.restart()
    with suppress(NotCovered):  # It may begin no login while a user is signed in.
        m1.authorize(await m1.begin_login())


@case("m1-login.state")
async def attempts_differ(m1: AccountScene) -> None:
    """Two attempts share neither a state nor a challenge."""
    if await m1.begin_login() is await m1.begin_login():  # It joined the first.
        await m1.sign_in()
        await m1.sign_out()
        await m1.begin_login()


def _redirect_uri(m1: AccountScene, query: dict[str, str]) -> str:
    return f"{m1.settings['uri_scheme']}{REDIRECT_TARGET}?{urlencode(query)}"


async def expect_ignored(m1: AccountScene, query: dict[str, str]) -> None:
    code, before = query.get("code"), len(m1.keycloak.token_requests)
    accepted = await m1.redirect(_redirect_uri(m1, query))
    await m1.give_time()
    redeemed = any(r.form.get("code") == code for r in m1.keycloak.token_requests[before:])
    m1.check(not redeemed, "the code of a stray redirect was redeemed", "m1-login.state")
    m1.check(not accepted, "a stray redirect was accepted", "m1-login.state")


async def stray_redirect(m1: AccountScene, kind: str) -> str:
    """Sends one with a good code and another state, and returns the genuine one."""
    query = query_of(genuine := m1.authorize(await m1.begin_login()))
    await expect_ignored(m1, changed(query, state=STRAY_STATES[kind](query["state"])))
    return genuine


@case("m1-login.state", "m1-login.overlap", each=tuple(STRAY_STATES))
async def stray_state(m1: AccountScene, kind: str) -> None:
    """A redirect with another state redeems nothing, and the genuine one still works."""
    if not await m1.redirect(await stray_redirect(m1, kind)):
        m1.warn("m1-login.overlap", "a stray redirect spoiled the attempt")
        await m1.sign_in()


async def reuse_state(m1: AccountScene) -> None:
    await expect_ignored(m1, query_of(m1.redirect_uri) | {"code": "another"})


@case("m1-login.state")
async def state_works_once(m1: AccountScene) -> None:
    """No code is redeemed before an attempt, nor a second one during its redemption or after."""
    await m1.launch()
    for stray in ({}, {"state": ""}, {"state": "undefined"}, {"state": "constructor"}):
        await expect_ignored(m1, {"code": "unasked", **stray})
    genuine = m1.redirect_uri = m1.authorize(await m1.begin_login())
    held, first = m1.agents.hold(Route.KEYCLOAK), m1.client.start("redirect", uri=genuine)
    await m1.soon(lambda: held, "the code to be redeemed", rule="m1-login.pkce")
    second = m1.client.start("redirect", uri=genuine.replace(query_of(genuine)["code"], "another"))
    await m1.settle()
    m1.agents.release(Route.KEYCLOAK, held)
    for call in (first, second):
        await m1.succeeds(call)
    codes = [request.form.get("code") for request in m1.keycloak.token_requests]
    m1.check("another" not in codes, "two codes were redeemed under one state")
    await reuse_state(m1)


async def _fail_a_login(m1: AccountScene, failure: Handler) -> None:
    m1.redirect_uri = m1.authorize(await m1.begin_login())
    m1.agents.broken[Route.KEYCLOAK] = failure
    await m1.redirect(m1.redirect_uri)
    m1.agents.broken.clear()
    await reuse_state(m1)


@case("m1-login.state", "m1-token.logs", "m1-transport.no-redirects", "m1-token.outage")
async def failed_logins(m1: AccountScene) -> None:
    """However a code fails to be redeemed, its state is spent and nothing leaks or is lost."""
    handlers = [DEAD_GRANT, *await failures(m1, Route.KEYCLOAK)]
    for failure in handlers if m1.clock.virtual else handlers[:2]:
        await _fail_a_login(m1, failure)
    await m1.use()
    with suppress(NotCovered):  # It may begin no login while a user is signed in.
        for failure in (OUTAGES["5xx"], DEAD_GRANT):
            await _fail_a_login(m1, failure)
        declined = {"state": (await m1.begin_login())["state"], "error": "access_denied"}
        await m1.redirect(_redirect_uri(m1, declined))
    await m1.chat("m1-token.outage")
    m1.agents.revoke(m1.agents.refresh)  # So that only the earlier login's Keycloak grant is left.
    await m1.restart()
    await m1.chat_again("m1-token.outage")


@case("m1-login.overlap", each={"older": 0, "newer": 1})
async def overlapping_logins(m1: AccountScene, which: int) -> None:
    """Of two attempts that overlap, either can be completed."""
    attempts = [await m1.begin_login(), await m1.begin_login()]
    m1.redirect_uri = m1.authorize(attempts[which])
    if not await m1.redirect(m1.redirect_uri):
        m1.warn("m1-login.overlap", "one of two attempts could not be completed")
        await m1.sign_in()
    await m1.chat("m1-token.lazy-exchange")


async def _service_urls(scene: Scene, **settings: Any) -> dict[str, str] | None:
    if (given := await scene.call_pure("m1.environment", **settings)) is None:
        return None
    urls = {name: given[name] for name in ("agents", "control_tower", "keycloak")}
    scene.check(all(url.startswith("https://") for url in urls.values()), "a URL is not https")
    return urls


@case("m1-login.environment", needs=("m1.environment",), part="environments", each=("dev", "uat"))
async def environment_needs_dev_mode(scene: Scene, name: str) -> None:
    """PRD is the default, and another environment counts only in developer mode."""
    production = await _service_urls(scene, environment="PRD", dev_mode=False)
    scene.check(production, "PRD was refused")
    for dev_mode in (False, True):
        scene.equal(await _service_urls(scene, dev_mode=dev_mode), production, "default URLs")
    chosen = await _service_urls(scene, environment=name.upper(), dev_mode=True)
    scene.check(chosen not in (None, production), f"{name} has no effect in developer mode")
    unchosen = await _service_urls(scene, environment=name.upper(), dev_mode=False)
    scene.check(unchosen in (None, production), f"{name} took effect without developer mode")


async def try_insecure_peer(
    m1: AccountScene, kind: str, setting: str, host: str | None = None
) -> None:
    """With a client of its own. No client is left open."""
    tls = None if kind == "plain-http" else server_context(cast(Certificate, kind))
    impostor = await m1.peer(f"{kind} peer", tls)
    impostor.route("*", "*", answering(400, {"error": "invalid_request"}))
    url = impostor.url(host=host) + (REALM_PATH if setting == "issuer" else "")
    genuine = m1.settings[setting]
    with suppress(Violation):  # It may refuse at any of these steps.
        await m1.launch(**{setting: url})
        query = query_of((await m1.client.call("login"))["authorization_url"])
        if await m1.succeeds(m1.client.start("redirect", uri=m1.authorize(query)), RETRY_MS):
            await m1.try_chat()
    await m1.give_time()
    m1.check(not impostor.requests, f"a request went to the {kind} peer", "m1-transport.tls")
    m1.settings[setting] = genuine
    for instance in list(m1.clock.instances):
        await m1.close(instance)


@also("insecure-keycloak", each={kind: (kind, "issuer") for kind in INSECURE})
@case("m1-transport.tls", each={kind: (kind, "server_url") for kind in INSECURE})
async def insecure_agents(m1: AccountScene, kind: str, setting: str) -> None:
    """No request reaches a service without a good certificate; one reaches the real one."""
    await try_insecure_peer(m1, kind, setting)
    if kind == "plain-http":  # This name is apt to be excused, for development.
        await try_insecure_peer(m1, kind, setting, "localhost")
    await m1.use()


@case(
    "m1-transport.no-redirects",
    each={"exchange": (Route.EXCHANGE, 307), "chat": (Route.CHAT, 308), "found": (Route.CHAT, 302)},
)
async def redirected_call(m1: AccountScene, route: Route, status: int) -> None:
    """A redirect to another origin, whose certificate is good, is not followed."""
    await m1.fail_a_chat(route, await m1.redirecting(status))
    await m1.chat_again()
