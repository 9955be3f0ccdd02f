"""Where the client connects: names, addresses, certificates and redirects."""

from itertools import cycle

from wiregate.areas.remote.client.route_scene import ADDRESS, ADDRESS_V6, NAME, RouteScene
from wiregate.areas.remote.client.scene import RemoteClientScene
from wiregate.live.cases import also, case
from wiregate.live.tls import BAD_CERTIFICATES, Certificate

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
# Where the server listens, and the answers for localhost.
LISTENERS = {
    "ipv4-only": ("127.0.0.1", ["::1", "127.0.0.1"]),
    "ipv6-only": ("::1", ["127.0.0.1", "::1"]),
    "fourth-of-five": ("127.0.0.1", ["127.0.0.3", "::1", "127.0.0.2", "127.0.0.1", "127.0.0.4"]),
}


@case("remote-route.endpoint-checked", each=BAD_URLS)
async def refused_url(scene: RouteScene, host: str | None, form: str) -> None:
    """A URL that the endpoint rules refuse gets no token read and no dial; a plain one works."""
    authority = scene.server.url(await scene.host(host)).partition("://")[2]
    await _refuses(scene, form.format(authority))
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


@also("localhost-does-not-resolve", each={"empty": [], "error": None})
@also("localhost-is-verified-under-tls", given=(["127.0.0.1", ADDRESS], True))
@case("remote-route.localhost-verified", each=NOT_ALL_LOOPBACK)
async def localhost_is_not_all_loopback(
    scene: RouteScene, answer: list[str] | None, secure: bool = False
) -> None:
    """One foreign answer for localhost, or none, stops the attempt; loopback alone connects."""
    await scene.prove_hooks("lookup", "dial")
    url = (await scene.secure() if secure else scene.server).url("localhost")
    scene.answers["localhost"] = answer
    await scene.fails_unsent(scene.start_connect(url), "endpoint", *(() if answer else ["network"]))
    scene.equal(scene.dialled, [], "list of dials")
    scene.equal(scene.count("token-read"), 0, "token reads", "remote-route.lookup-first")
    scene.answers["localhost"] = ["127.0.0.1"]
    await scene.connect(scene.server.url("LocalHost"))


@case("remote-route.lookup-first")
async def token_is_read_after_the_lookup(scene: RouteScene) -> None:
    """The file is replaced while the lookup is held, and the handshake carries the new token."""
    scene.require("lookup")
    op, lookup = await scene.connect_held("lookup", scene.server.url("localhost"))
    await scene.give_time()
    scene.equal(scene.count("token-read"), 0, "number of token reads before the lookup ended")
    scene.rotate_token()
    await scene.completes(op, lookup)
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


@also("mapped-loopback-is-loopback", given=("127.0.0.1", ["::ffff:127.0.0.1"]))
@case("remote-route.every-address", each=LISTENERS)
async def listener_on_one_address(scene: RouteScene, host: str, answer: list[str]) -> None:
    """The answers are dialled in order, up to the one on which the server listens."""
    await (peer := scene.new_peer("server")).listen(host)
    if len(answer) != 2 or "lookup" in scene.hooks:
        scene.require("lookup", *(["dial"] if answer[1:] else []))
    scene.answers["localhost"] = answer
    url = scene.serve(peer).url(scene.localhost(host))
    for times in (1, 2):
        await scene.connect(url)
        if "lookup" in scene.hooks and host in answer:
            scene.equal(scene.dialled, answer[: answer.index(host) + 1] * times, "list of dials")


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


@also("handshake-has-no-origin", "remote-route.no-origin")
@case("remote-route.no-cookies")
async def cookie_is_not_kept(scene: RemoteClientScene) -> None:
    """No handshake has an Origin, or the cookie of an earlier one, refused or accepted."""
    await scene.turned_away()
    await scene.connect()
    await scene.connect()
