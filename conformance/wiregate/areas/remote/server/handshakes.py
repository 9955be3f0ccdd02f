"""The right token gets in, and health is answered, in every legal form."""

from contextlib import suppress
from itertools import product

import httpx

from wiregate.areas.remote.server.rules import ACCEPTS, BEARER, HEALTH
from wiregate.areas.remote.server.scene import TEN_MINUTES, WRONG_BEARER, AppServerScene
from wiregate.live.cases import case
from wiregate.live.dialer import Unreachable
from wiregate.live.raw_upgrade import LEGAL, UPGRADE

# Each is a token that a client would send.
TOKEN_SHAPES = ("{:.32}", "Bearer{}Bearer", "-{}.{}.x=", "0{}" + "Z" * 4_000)


@case(ACCEPTS)
async def legal_forms_of_the_upgrade(scene: AppServerScene) -> None:
    """The right token gets in however a library or a proxy spells the rest, and cuts it up."""
    for edit in LEGAL:
        await (await scene.raw_caller(scene.bearer, edit)).send().expect_101(ACCEPTS)
    for cut in (2, -1, -2, -3, -4):
        client = await scene.raw_caller(scene.bearer)
        client.wire.write_cut(client.head, [cut])
        await client.expect_101(ACCEPTS)
    for spell in (str.title, str.upper):
        fields = (UPGRADE | {"authorization": scene.bearer}).items()
        headers = [(spell(name), value) for name, value in fields]
        response = await scene.dial.stream("GET", scene.http_url(scene.path), headers=headers)
        scene.equal(response.status_code, 101, f"status, with {spell('header-names')}")
        await response.aclose()


@case(BEARER, ACCEPTS, HEALTH)
async def second_request_on_a_connection(scene: AppServerScene) -> None:
    """Where the server keeps a TCP connection open, what came first on it decides nothing."""
    if await scene.refuses(None) == 101:
        return  # It refuses after the upgrade, which the other cases judge.
    right, wrong = ({"authorization": each} for each in (scene.bearer, WRONG_BEARER))
    old_version = UPGRADE | {"sec-websocket-version": "7"}
    firsts = [*product(("/healthz", scene.path), ({}, right)), (scene.path, old_version | right)]
    posted = {"content-type": "application/json"}
    firsts += [(scene.path, UPGRADE), (scene.path, UPGRADE | wrong)]
    firsts += [(scene.path, posted)] if scene.on_loopback else []
    for (path, first), shown in product(firsts, (None, {}, wrong, right)):
        with suppress(Unreachable):
            method, body = ("POST", b"{}") if first is posted else ("GET", None)
            await scene.dial.request(method, scene.http_url(path), headers=first, content=body)
        if shown is None:
            await scene.expect_health()
            continue
        second = await scene.dial.stream("GET", scene.http_url(scene.path), headers=UPGRADE | shown)
        await second.aclose()
        said = f"the second request was answered with {second.status_code}"
        let_in = second.status_code == 101
        scene.check(let_in == (shown is right), said, BEARER if let_in else ACCEPTS)
    line = await scene.dial.line(url := scene.http_url("/healthz"))
    line.wire.write(line.encode(request := httpx.Request("GET", url)))
    with suppress(Unreachable, ConnectionError):  # It need not keep the connection.
        await (await scene.dial.answer(line, request)).aread()
        await scene.initialized(over=line.wire)  # No timer of the first request may end it.
    await scene.fall_silent(TEN_MINUTES)


@case(ACCEPTS, BEARER)
async def other_tokens(scene: AppServerScene) -> None:
    """Servers side by side, with tokens of 32 to 4,041 characters, each take their own alone."""
    await scene.initialized()
    first = scene.url, scene.token
    for shape in () if scene.context.server else TOKEN_SHAPES:
        older_url, older_bearer = scene.url, scene.bearer
        await scene.reach_a_server(shape)
        await scene.initialized()
        await scene.refuses(scene.bearer, older_url)
        for wrong in (older_bearer, scene.bearer[:-1] + "g"):
            await scene.refuses(wrong)
    scene.url, scene.token = first


@case(HEALTH, each={"healthz": "/healthz", "readyz": "/readyz"})
async def health_route(scene: AppServerScene, path: str) -> None:
    """It answers 200 with no token: before any client, beside one, and after the last has gone."""

    async def ask() -> None:
        usual = {"Accept": "*/*", "Accept-Encoding": "gzip", "Connection": "keep-alive"}
        for headers in ({}, usual, {"Connection": "close", "Cache-Control": "no-cache"}):
            response = await scene.dial.request("GET", scene.http_url(path), headers=headers)
            scene.equal(response.status_code, 200, f"status of {path}")

    await ask()
    talk = await scene.connect()
    await ask()
    talk.leave("reset")
    await scene.pass_time(600_000, 1)
    await ask()
