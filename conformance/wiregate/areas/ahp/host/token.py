"""VS Code's way of guarding a host: the token in `tkn`."""

from collections.abc import Callable
from contextlib import suppress

from hypothesis import strategies as st

from wiregate.areas.ahp.host.scene import HostScene
from wiregate.engine.alphabets import text_of
from wiregate.engine.errors import Unsupported
from wiregate.live import credentials
from wiregate.live.cases import also, case
from wiregate.live.credentials import PLACES, Credential, Place, expect_shut
from wiregate.live.dialer import Unreachable
from wiregate.live.raw_upgrade import LEGAL, ODD, await_answers, sent_in_batches
from wiregate.live.sampled import sampled

TOKEN, FORM = "ahp-registry.host-token", "ahp-registry.host-token-form"


def _token(host: HostScene) -> str:
    if not host.token:
        raise Unsupported("no token was given; use --token-file, or leave this suite out")
    return host.token


async def _turned_away(host: HostScene, tokens: list[str], bearer: bool = False) -> None:
    headers = (("authorization", f"Bearer {_token(host)}"),) if bearer else ()
    for token in tokens:
        if len(token) > 7:
            host.secret(token)
    status = (await host.upgrade(tokens, headers)).status
    host.check(status != 101, "the upgrade was accepted")
    right = await host.upgrade([_token(host)])
    host.check(right.socket, f"the right token was refused too, with {right.status}", TOKEN)
    host.equal(status, 403, "status", FORM)


WRONG: dict[str, Callable[[str], list[str]]] = {
    "missing": lambda _token: [],
    "empty": lambda _token: [""],
    "other": lambda token: ["x" * len(token)],
    "prefix": lambda token: [token[:-1]],
    "longer": lambda token: [token + "x"],
    "twice-wrong": lambda token: [token[:1], token[1:]],
    "other-case": lambda token: [token.swapcase() if token.swapcase() != token else "x"],
}


@also("repeated-token", FORM, each={"": lambda t: [t, "x"], "last": lambda t: ["x", t]})
@case(TOKEN, FORM, "ahp-registry.token-unspoken", each=WRONG)
async def wrong_token(host: HostScene, wrong: Callable[[str], list[str]]) -> None:
    """An upgrade without just the token is refused; one with it is accepted."""
    await _turned_away(host, wrong(_token(host)))


@case(TOKEN, "ahp-registry.token-unspoken")
async def near_misses(host: HostScene) -> None:
    """Nothing passes that equals the token only once it is decoded, cleaned or summed."""
    token = _token(host)
    blanks = (f" {token}", *(token + end for end in " \0\n"))  # Only a URL can carry these.
    for miss in (*credentials.near_misses(token), *blanks):
        if len(miss) > 7:
            host.secret(miss)
        host.check(not (await host.upgrade([miss])).socket, "a near miss was accepted")
    if url := host.http_url(token):
        with suppress(Unreachable):  # It asks for no upgrade. Any answer will do, or none.
            await host.dial.request("GET", url)
    await host.client()


@case(TOKEN, each=PLACES)
async def wrong_credential(host: HostScene, place: Place) -> None:
    """In none of this place's forms does a wrong token get an upgrade."""

    async def admits(credential: Credential) -> str | None:
        upgrade = await host.upgrade([], credential.headers, credential.query)
        return "the upgrade" if upgrade.socket else None

    await expect_shut(place, admits, _token(host), TOKEN)
    await host.client()


@case(TOKEN)
async def no_way_around(host: HostScene) -> None:
    """No path, origin or form needs no token, nor a neighbour of a client that has shown it."""
    _token(host)
    await host.client()
    origins = ("vscode-file://vscode-app", "vscode-webview://x", "http://127.0.0.1", "null")
    for tokens in ([], ["x"]):
        for path in (None, "/ws", "/health", "/x/"):
            upgrade = await host.upgrade(tokens, path=path)
            host.check(not upgrade.socket, f"{path or 'a second upgrade'} needs no token")
        for origin in origins:
            upgrade = await host.upgrade(tokens, (("origin", origin),))
            host.check(not upgrade.socket, f"the origin {origin} needs no token")
    for name in ("xtkn", "token"):
        upgrade = await host.upgrade(["x"], more=((name, _token(host)),))
        host.check(not upgrade.socket, f"a wrong tkn passed beside the token in {name}")
    if host.on_loopback and (url := host.http_url()):
        async for callers in sent_in_batches(host, url, None, LEGAL + ODD):
            await await_answers(host, callers)
            for each in callers:
                each.hang_up()
                host.check(b" 101" not in each.heard[:12], f"it needs no token {each.form}")
    await host.client()


@case(FORM)
async def bearer_is_no_substitute(host: HostScene) -> None:
    """The token in `Authorization` does not stand in for `tkn`."""
    await _turned_away(host, [], bearer=True)


@sampled(
    TOKEN,
    FORM,
    values=lambda _: st.tuples(
        st.integers(-3, 64), st.sampled_from([0, 1, 999]), text_of("aZ0 ", 1)
    ),
    examples=4,
)
async def neighbours(host: HostScene, edit: tuple[int, int, str]) -> None:
    """The token with one character added, changed or removed, or cut off at any place."""
    token, (place, removed, added) = _token(host), edit
    start = place % (len(token) + 1)
    edited = token[:start] + added + token[start + removed :]
    await _turned_away(host, [edited] if edited != token else [])
