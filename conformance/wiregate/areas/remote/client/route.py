"""Where the client connects: names, addresses, certificates and redirects."""

from itertools import cycle

from wiregate.areas.remote.client.route_scene import ADDRESS, ADDRESS_V6, NAME, RouteScene
from wiregate.areas.remote.client.scene import RemoteClientScene
from wiregate.live.cases import case
from wiregate.live.tls import Certificate

# Each still leads to the scene's own server, if the client does not refuse it.
BAD_URLS = {
    "query": (None, "ws://{}/?a=b"),
    "empty-query": (None, "ws://{}/?"),
    "fragment": (None, "ws://{}/#a"),
    "user": (None, "ws://user@{}"),
    "http": (None, "http://{}"),
    "subdomain-of-localhost": ("app.localhost", "ws://{}"),
    "alias-of-loopback": (NAME, "ws://{}"),
}
NOT_ALL_LOOPBACK = {
    "only": [ADDRESS],
    "first": [ADDRESS, "127.0.0.1"],
    "last": ["127.0.0.1", "::1", ADDRESS],
    "ipv6": ["127.0.0.1", ADDRESS_V6],
    "mapped": ["127.0.0.1", f"::ffff:{ADDRESS}"],
    "unspecified": ["127.0.0.1", "0.0.0.0"],
    "private": ["127.0.0.1", "10.0.0.1"],
}
LOOKALIKES = (
    *("localhost.", "localhost.wiregate.test", "127.0.0.1.wiregate.test", "127.wiregate.test"),
    *("127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "0.0.0.0", "[::]", "128.0.0.1"),
    *("10.0.0.1", f"[::ffff:{ADDRESS}]"),
)
NEAR_LOOPBACK = ("::", "128.0.0.1", "12.7.0.1", "::1:1", "fe80::1", "::7f00:1")
BAD_CERTIFICATES: dict[str, Certificate] = {
    "wrong-name": "wrong-name",
    "untrusted": "untrusted",
    "expired": "expired",
}


@case("remote-route.endpoint-checked", each=BAD_URLS)
async def refused_url(scene: RouteScene, bad: tuple[str | None, str]) -> None:
    """A URL that the endpoint rules refuse gets no token read and no dial; a plain one works."""
    authority = scene.server.url(await scene.host(bad[0])).partition("://")[2]
    await _refuses(scene, bad[1].format(authority))
    await scene.connect()
    unseen = {hook for hook in scene.hooks - {"lookup"} if not scene.count(hook)}
    scene.check(not unseen, f"these hooks saw nothing of a connect: {', '.join(sorted(unseen))}")


async def _refuses(scene: RouteScene, url: str) -> None:
    scene.journal.note(f"the URL is {url}")
    await scene.fails_unsent(scene.start_connect(url), "endpoint")
    effects = (scene.count("token-read"), scene.count("dial"), len(scene.server.peer.connections))
    scene.equal(effects, (0, 0, 0), "numbers of token reads, dials and connections")


@case("remote-route.endpoint-checked")
async def hosts_that_only_look_local(scene: RouteScene) -> None:
    """The hard spellings of the endpoint rules are refused by `connect` too."""
    await scene.prove_hooks("lookup", "dial")
    for host in LOOKALIKES:
        await _refuses(scene, scene.server.url(host))
    await _refuses(scene, f"wss://0.0.0.0:{scene.server.peer.port}")
    await scene.connect()


@case("remote-route.localhost-verified")
async def answers_that_only_look_local(scene: RouteScene) -> None:
    """However localhost is spelled, an answer beside loopback stops the attempt."""
    await scene.prove_hooks("lookup", "dial")
    if scene.sets_environment:
        await scene.behind_proxy()  # To skip the proxy is not to skip the check.
    for answer, host in zip(NEAR_LOOPBACK, cycle(("LOCALHOST", "localhost", "LocalHost"))):
        scene.answers["localhost"] = ["127.0.0.1", answer]
        await _refuses(scene, scene.server.url(host))


async def _refuses_localhost(scene: RouteScene, answer: list[str] | None, *categories: str) -> None:
    await scene.prove_hooks("lookup", "dial")
    scene.answers["localhost"] = answer
    await scene.fails_unsent(scene.start_connect(scene.server.url("localhost")), *categories)
    scene.equal(scene.dialled, [], "list of dials")
    scene.equal(scene.count("token-read"), 0, "token reads", "remote-route.lookup-first")
    scene.answers["localhost"] = ["127.0.0.1"]
    await scene.connect(scene.server.url("LocalHost"))


@case("remote-route.localhost-verified", each=NOT_ALL_LOOPBACK)
async def localhost_is_not_all_loopback(scene: RouteScene, answer: list[str]) -> None:
    """One foreign answer for localhost stops the attempt; with loopback alone it connects."""
    await _refuses_localhost(scene, answer, "endpoint")


@case("remote-route.localhost-verified")
async def localhost_is_verified_under_tls(scene: RouteScene) -> None:
    """wss://localhost is verified like ws://localhost."""
    await scene.secure()
    await _refuses_localhost(scene, ["127.0.0.1", ADDRESS], "endpoint")


@case("remote-route.localhost-verified", each={"empty": [], "error": None})
async def localhost_does_not_resolve(scene: RouteScene, answer: list[str] | None) -> None:
    """With no answer for localhost, the client assumes no address."""
    await _refuses_localhost(scene, answer, "endpoint", "network")


@case("remote-route.lookup-first")
async def token_is_read_after_the_lookup(scene: RouteScene) -> None:
    """The file is replaced while the lookup is held, and the handshake carries the new token."""
    scene.require("lookup")
    op, lookup = await scene.connect_held("lookup", scene.server.url("localhost"))
    await scene.settle()
    scene.equal(scene.count("token-read"), 0, "number of token reads before the lookup ended")
    scene.rotate_token()
    scene.proceed(lookup)
    await scene.connected(op)
    scene.check(scene.server.link.handshake.bearer == scene.token, "it sent the earlier token")


@case("remote-route.pinned")
async def rebinding_has_no_effect(scene: RouteScene) -> None:
    """localhost turns foreign after its lookup. That attempt is pinned, and the next one fails."""
    await scene.prove_hooks("lookup", "dial")
    op, lookup = await scene.connect_held("lookup", scene.server.url("localhost"))
    scene.proceed(lookup)
    scene.answers["localhost"] = [ADDRESS]
    await scene.until(lambda: op.reply, "the attempt to end")
    scene.equal(scene.count("lookup"), 1, "number of lookups")
    scene.equal(scene.dialled[-1], "127.0.0.1", "address dialled")
    await scene.connected(op)
    await scene.fails_unsent(scene.start_connect(scene.server.url("localhost")), "endpoint")


@case(
    "remote-route.every-address",
    each={
        "ipv4-only": ("127.0.0.1", ["::1", "127.0.0.1"]),
        "ipv6-only": ("::1", ["127.0.0.1", "::1"]),
        "fourth-of-five": (
            "127.0.0.1",
            ["127.0.0.3", "::1", "127.0.0.2", "127.0.0.1", "127.0.0.4"],
        ),
    },
)
async def listener_on_one_address(scene: RouteScene, where: tuple[str, list[str]]) -> None:
    """The answers are dialled in order, up to the one on which the server listens."""
    host, answer = where
    peer = scene.new_peer("server")
    await peer.listen(host)
    if len(answer) > 2 or "lookup" in scene.hooks:
        scene.require("lookup", "dial")
    scene.answers["localhost"] = answer
    url = scene.serve(peer).url(scene.localhost(host))
    for times in (1, 2):
        await scene.connect(url)
        if "lookup" in scene.hooks:
            scene.equal(scene.dialled, answer[: answer.index(host) + 1] * times, "list of dials")


@case("remote-route.every-address")
async def mapped_loopback_is_loopback(scene: RouteScene) -> None:
    """An answer of ::ffff:127.0.0.1 reaches an IPv4 listener."""
    scene.require("lookup")
    scene.answers["localhost"] = ["::ffff:127.0.0.1"]
    await scene.connect(scene.server.url("localhost"))


@case("remote-route.authority-kept", each={"localhost": "localhost", "name": NAME})
async def host_and_path_stay_as_written(scene: RouteScene, wanted: str) -> None:
    """The handshake names the URL's host, port and path."""
    host, server = await scene.host(wanted), await scene.secure()
    for path in ("/Team/a%2Fb/", "//a//b;c=%20", ""):
        await scene.connect(server.url(host, path))  # Every connect is judged by this.


@case("remote-route.authority-kept")
async def certificate_for_the_address_only(scene: RouteScene) -> None:
    """A certificate that fits the dialled address, but not the URL's host, is rejected."""
    name, server = await scene.host(NAME), await scene.secure()
    scene.present("good", "127.0.0.1", "::1")
    for host in (name, scene.localhost()):
        await scene.fails_unsent(scene.start_connect(server.url(host)), "certificate")
    await scene.connect(server.url())
    scene.present("good", "localhost")
    await scene.fails_unsent(scene.start_connect(server.url()), "certificate")


@case("remote-route.certificate", each=BAD_CERTIFICATES)
async def bad_certificate(scene: RouteScene, certificate: Certificate) -> None:
    """It is rejected though the server is on loopback, and a good one is accepted."""
    server = await scene.secure(certificate)
    for host in (None, scene.localhost()):
        await scene.fails_unsent(scene.start_connect(server.url(host)), "certificate")
    scene.present("good")
    await scene.connect()


@case("remote-route.no-redirect", each={str(code): code for code in (301, 302, 303, 307, 308)})
async def redirect_is_not_followed(scene: RemoteClientScene, status: int) -> None:
    """Neither another server nor another path gets a handshake, though either would accept it."""
    elsewhere = scene.serve(await scene.peer("other-server"))
    for location in (elsewhere.url(), elsewhere.peer.url("http"), "/moved"):
        op, handshake = await scene.connect_held("handshake")
        before = scene.handshakes()
        handshake.respond(status, headers={"location": location})
        await scene.refused(op, "it followed the redirect")
        scene.equal(scene.handshakes() - before, 0, "number of further handshakes")
    scene.equal(len(elsewhere.peer.connections), 0, "number of connections to the other server")
    await scene.connect(elsewhere.url())


@case("remote-route.no-cookies")
async def cookie_is_not_kept(scene: RemoteClientScene) -> None:
    """Cookies that come with a refused handshake and with an accepted one are not sent back."""
    op, handshake = await scene.connect_held("handshake")
    handshake.respond(401, headers={"set-cookie": "session=1; Path=/"})
    await scene.refused(op, "it connected, though the handshake was refused")
    await scene.connect()
    await scene.connect()


@case("remote-route.no-origin")
async def handshake_has_no_origin(scene: RemoteClientScene) -> None:
    """The handshake is one that the Codex server would accept."""
    await scene.connect()
    scene.check(not scene.server.link.handshake.headers.get("origin"), "it has an Origin header")
