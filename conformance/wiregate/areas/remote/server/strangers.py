"""Callers without the right token in the right place get no service, and learn nothing."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from urllib.parse import quote

from wiregate.areas.remote.server.rules import ACCEPTS, BEARER
from wiregate.areas.remote.server.scene import WRONG_BEARER, AppServerScene, OddTokenScene
from wiregate.engine.errors import NotCovered
from wiregate.live import credentials
from wiregate.live.cases import case
from wiregate.live.credentials import (
    NO_CREDENTIAL,
    PLACES,
    Credential,
    Place,
    changed_at,
    expect_shut,
)
from wiregate.live.dialer import Unreachable
from wiregate.live.raw_upgrade import BROKEN, LEGAL, ODD, PLAIN
from wiregate_ref.remote.sessions import HEALTH_ROUTES

AUTH_STATUS, HEADER_ONLY = "app-server.auth-status", "app-server.header-only"
PAGES = (*HEALTH_ROUTES, "/readyz?verbose", "/a/b", "/%ff", "/metrics", "/status", "/debug")
OTHER_PATHS = {
    "below": ["/a/b", "//", "/ws"],
    "healthz": ["/healthz", "/readyz?a=b", "/HEALTHZ", "/%68ealthz", "/health"],
    "below-healthz": ["/healthz/a", "/healthz/", "/healthzz"],
    "ends-in-readyz": ["/a/readyz"],
    "query": ["/?next=/healthz"],
}
MISPLACED = {
    "query-token": ("token", ""),
    "query-access-token": ("access_token", ""),
    "cookie": ("cookie", "token="),
    "no-scheme": ("authorization", ""),
    "basic-scheme": ("authorization", "Basic "),
}


# From the right token to the Authorization header that must not be enough.
WRONG: dict[str, Callable[[str], str | None]] = {
    "no-header": lambda _: None,
    "empty": lambda _: "Bearer",
    "another": lambda token: f"Bearer {uuid.uuid4().hex}",
    "prefix": lambda token: f"Bearer {token[:-1]}".strip(),
    "suffix": lambda token: f"Bearer {token[1:]}".strip(),
    "extended": lambda token: f"Bearer {token}0",
    "first-changed": lambda token: f"Bearer {changed_at(token, 0)}",
    "middle-changed": lambda token: f"Bearer {changed_at(token, len(token) // 2)}",
    "last-changed": lambda token: f"Bearer {changed_at(token, -1)}",
    # A token with no letters has no other case.
    "other-case": lambda t: f"Bearer {t.swapcase() if t.swapcase() != t else changed_at(t, 0)}",
    "other-scheme": lambda _: "Basic dXNlcjpwYXNzd29yZA==",
}


@case(BEARER, AUTH_STATUS, ACCEPTS, each=WRONG)
async def wrong_token(scene: AppServerScene, spoil: Callable[[str], str | None]) -> None:
    """It is refused before and after a caller with the right token, who is served."""
    header = spoil(scene.token)
    statuses = [await scene.refuses(header)]
    await scene.initialized()
    statuses.append(await scene.refuses(header))
    for status in statuses:
        scene.check(status in (401, 403), f"the status is {status}", AUTH_STATUS)


@case(BEARER, ACCEPTS, each=PLACES)
async def wrong_credential(scene: AppServerScene, place: Place) -> None:
    """In none of this place's forms does a wrong token get service, on any path."""

    async def admits(credential: Credential) -> str | None:
        for url in (scene.url, scene.http_url("/a/b")):
            if await scene.lets_in(credential, url):
                return "the upgrade"
        return None

    await scene.initialized()
    await expect_shut(place, admits, scene.token, BEARER)


@case(BEARER, each=OTHER_PATHS)
async def other_path_without_a_token(scene: AppServerScene, paths: list[str]) -> None:
    """No path is a way around the token, not even one that looks like a health route."""
    for path, shown in product(paths, (None, WRONG_BEARER)):
        await scene.refuses(shown, scene.http_url(path))


@case(BEARER, AUTH_STATUS, ACCEPTS)
async def near_misses(scene: OddTokenScene) -> None:
    """No token gets in that a loose comparison, a decoder or a failing one would let through."""
    for wrong in credentials.near_misses(scene.token):
        if len(wrong) >= len(scene.token) // 2 >= 8:
            scene.secret(wrong)  # A server may echo it, and it gives the right one away.
        with suppress(Unreachable):  # Hanging up lets nobody in.
            await scene.refuses(f"Bearer {wrong}")


@case(BEARER)
async def other_forms_of_the_upgrade(scene: AppServerScene) -> None:
    """None is let in for its method, its target or its spelling, after one like it that was."""
    await scene.refuses(None)
    await scene.try_forms(scene.bearer, [PLAIN])
    forms = LEGAL + (ODD + BROKEN if scene.on_loopback else ())
    for shown in (None, WRONG_BEARER):
        await scene.try_forms(shown, forms)
    compressed = await scene.dial.websocket(scene.url, deflate=True)
    scene.check(not await scene.serves(compressed), "it served a stranger who offered compression")


@case(BEARER)
async def frames_after_a_refusal(scene: AppServerScene) -> None:
    """A caller that sends its request with the upgrade, or after the refusal, gets no result."""
    edits = (PLAIN, scene.to_health)
    for shown, edit in product((None, WRONG_BEARER, "Basic YTpi"), edits):
        eager, patient = [(await scene.raw_caller(shown, edit)).send() for _ in range(2)]
        scene.say_hello(eager)
        await scene.expect_no_service([eager, patient])


@case(BEARER, ACCEPTS)
async def callers_overlap(scene: AppServerScene) -> None:
    """A stranger's head and a client's arrive in turns, and each is judged by its own."""
    for shown, order in product((None, WRONG_BEARER), (1, -1)):
        client, stranger = [await scene.raw_caller(each) for each in (scene.bearer, shown)]
        for part in ((0, -2), (-2, None)):
            await scene.settle()
            for each in (client, stranger)[::order]:
                each.send(*part)
        await scene.expect_no_service([stranger])
        await client.expect_101(ACCEPTS)


@case(HEADER_ONLY, "app-server.bearer-scheme", each=MISPLACED)
async def token_in_another_place(scene: AppServerScene, name: str, prefix: str) -> None:
    """The right token gets no service from there."""
    scene.require_loopback("the token is put in a URL or a cookie")
    await scene.refuses(None)  # A server that needs no token breaks another rule.
    pairs = ((name, prefix + scene.token),)
    credential = Credential(name, query=pairs) if "token" in name else Credential(name, pairs)
    rule = "app-server.bearer-scheme" if name == "authorization" else HEADER_ONLY
    scene.check(not await scene.lets_in(credential), "it was served", rule)


def _other_names(token: str) -> Iterator[Credential]:
    """Names that a loose search for `Authorization` finds, and what stands in for it elsewhere."""
    bearer = f"Bearer {token}"
    names = ("x-authorization", "x-forwarded-authorization", "authorization-x", "authentication")
    for name, value in (
        *product((*names, "x-access-token", "x-codex-token"), (bearer, token)),
        ("user-agent", f"Authorization: {bearer}"),
        ("cookie", f"a=b; authorization={bearer}"),
        ("sec-websocket-protocol", f"bearer.{token}"),
    ):
        yield Credential(f"the header {name}", ((name, value),))
    for name, value in product(("authorization", "Authorization", "auth_token"), (bearer, token)):
        yield Credential(f"?{name}=", query=((name, value),))


@case(HEADER_ONLY, each=("other-headers", "cookies", "query", "like-authorization"))
async def token_under_another_name(scene: AppServerScene, place: str) -> None:
    """The right token gets no service in any of these forms, alone or beside a wrong one."""
    if not scene.on_loopback:
        raise NotCovered("the token is put in other places only on loopback")
    await scene.refuses(None)
    for alone in PLACES.get(place, _other_names)(scene.token):
        beside = replace(alone, headers=(("authorization", WRONG_BEARER), *alone.headers))
        for credential in (alone, beside):
            with suppress(Unreachable):
                scene.check(not await scene.lets_in(credential), f"it took {credential.about}")
    in_path = f"{scene.url.rstrip('/')}/{quote(scene.token)}"
    scene.check(not await scene.lets_in(NO_CREDENTIAL, in_path), "it took the token in the path")


@case("app-server.no-echo")
async def refusal_gives_nothing_away(scene: OddTokenScene) -> None:
    """The token is in no refusal, error page, health response or log, once it has been used."""
    await scene.initialized()
    forms = (PLAIN, *(ODD + BROKEN if scene.on_loopback else ()))
    methods = ("HEAD", "OPTIONS", *(("POST", "WIREGATE") if scene.on_loopback else ()))
    asked = [*product(["GET"], (scene.path, *PAGES)), *product(methods, (scene.path, "/healthz"))]
    for shown in (scene.bearer, None, WRONG_BEARER):
        headers = {"Authorization": shown} if shown else {}
        for method, path in asked:
            with suppress(Unreachable):  # The monitor judges whatever it answers and logs.
                await scene.dial.request(method, scene.http_url(path), headers=headers)
        await scene.try_forms(shown, forms[: 1 if shown == WRONG_BEARER else None])
