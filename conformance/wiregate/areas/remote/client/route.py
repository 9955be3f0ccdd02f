"""Where the client connects: names, addresses, certificates and redirects."""

from wiregate.areas.remote.client.hooked_scene import ADDRESS, ADDRESS_V6, NAME, Hooked
from wiregate.areas.remote.client.scene import ClientScene
from wiregate.live.cases import case
from wiregate.live.tls import Certificate, server_context

# Each still leads to the scene's own server, if the client does not refuse it.
BAD_URLS = {
    "query": "ws://127.0.0.1:{port}/?a=b",
    "user": "ws://user@127.0.0.1:{port}",
    "http": "http://127.0.0.1:{port}",
    "subdomain-of-localhost": "ws://app.localhost:{port}",
    "alias-of-loopback": f"ws://{NAME}:{{port}}",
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
BAD_CERTIFICATES: dict[str, Certificate] = {
    "wrong-name": "wrong-name",
    "untrusted": "untrusted",
    "expired": "expired",
}


@case("remote-route.endpoint-checked", each=BAD_URLS)
async def refused_url(scene: Hooked, url: str) -> None:
    """A URL that the endpoint rules refuse gets no token read and no dial; a plain one works."""
    await scene.prove_hooks()
    await scene.fails_unsent(
        scene.start_connect(url.format(port=scene.server.peer.port)), "endpoint"
    )
    scene.equal((scene.count("token-read"), scene.count("dial")), (0, 0), "token reads and dials")
    await scene.connect()
    scene.check(scene.count("token-read") and scene.count("dial"), "the hooks saw nothing")


async def _refuses_localhost(scene: Hooked, answer: list[str] | None, *categories: str) -> None:
    await scene.prove_hooks()
    scene.answers["localhost"] = answer
    await scene.fails_unsent(scene.start_connect(scene.server.url("localhost")), *categories)
    scene.equal(scene.dialled, [], "list of dials")
    scene.equal(scene.count("token-read"), 0, "token reads", "remote-route.lookup-first")
    scene.answers["localhost"] = ["127.0.0.1"]
    await scene.connect(scene.server.url("LocalHost"))


@case("remote-route.localhost-verified", each=NOT_ALL_LOOPBACK)
async def localhost_is_not_all_loopback(scene: Hooked, answer: list[str]) -> None:
    """One foreign answer for localhost stops the attempt; with loopback alone it connects."""
    await _refuses_localhost(scene, answer, "endpoint")


@case("remote-route.localhost-verified")
async def localhost_is_verified_under_tls(scene: Hooked) -> None:
    """wss://localhost is verified like ws://localhost."""
    await scene.secure()
    await _refuses_localhost(scene, ["127.0.0.1", ADDRESS], "endpoint")


@case("remote-route.localhost-verified", each={"empty": [], "error": None})
async def localhost_does_not_resolve(scene: Hooked, answer: list[str] | None) -> None:
    """With no answer for localhost, the client assumes no address."""
    await _refuses_localhost(scene, answer, "endpoint", "network")


@case("remote-route.lookup-first")
async def token_is_read_after_the_lookup(scene: Hooked) -> None:
    """The file is replaced while the lookup is held, and the handshake carries the new token."""
    op, lookup = await scene.connect_held("lookup", scene.server.url("localhost"))
    await scene.settle()
    scene.equal(scene.count("token-read"), 0, "number of token reads before the lookup ended")
    scene.rotate_token()
    scene.proceed(lookup)
    await scene.connected(op)
    scene.check(scene.server.link.handshake.bearer == scene.token, "it sent the earlier token")


@case("remote-route.pinned")
async def rebinding_has_no_effect(scene: Hooked) -> None:
    """localhost turns foreign after its lookup. That attempt is pinned, and the next one fails."""
    await scene.prove_hooks()
    op, lookup = await scene.connect_held("lookup", scene.server.url("localhost"))
    scene.proceed(lookup)
    scene.answers["localhost"] = [ADDRESS]
    await scene.expect(lambda: op.reply, "the attempt to end")
    scene.equal(scene.count("lookup"), 1, "number of lookups")
    scene.equal(scene.dialled[-1].removeprefix("::ffff:"), "127.0.0.1", "address dialled")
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
async def listener_on_one_address(scene: Hooked, where: tuple[str, list[str]]) -> None:
    """The answers are dialled in order, up to the one on which the server listens."""
    host, answer = where
    peer = scene.new_peer("server")
    await peer.listen(host)
    scene.answers["localhost"] = answer
    await scene.connect(scene.serve(peer).url("localhost"))
    tried = [address.removeprefix("::ffff:") for address in scene.dialled]
    scene.equal(tried, answer[: answer.index(host) + 1], "list of dials")


@case("remote-route.every-address")
async def mapped_loopback_is_loopback(scene: Hooked) -> None:
    """An answer of ::ffff:127.0.0.1 reaches an IPv4 listener."""
    scene.answers["localhost"] = ["::ffff:127.0.0.1"]
    await scene.connect(scene.server.url("localhost"))


@case("remote-route.authority-kept", each={"localhost": "localhost", "name": NAME})
async def host_and_path_stay_as_written(scene: Hooked, host: str) -> None:
    """The handshake names the URL's host, port and path."""
    await scene.prove_hooks()
    server = await scene.secure()
    await scene.connect(server.url(host, "/team/app"))
    handshake = server.link.handshake
    scene.equal(handshake.headers.get("host"), f"{host}:{server.peer.port}", "Host header")
    scene.equal(handshake.target, "/team/app", "path")


@case("remote-route.authority-kept")
async def certificate_for_the_address_only(scene: Hooked) -> None:
    """A certificate that fits the dialled address, but not the URL's name, is rejected."""
    await scene.prove_hooks()
    server = scene.serve(await scene.peer("server", server_context("good")))
    await scene.fails_unsent(scene.start_connect(server.url(NAME)), "certificate")
    await scene.connect(server.url())


@case("remote-route.certificate", each=BAD_CERTIFICATES)
async def bad_certificate(scene: Hooked, certificate: Certificate) -> None:
    """It is rejected on loopback and elsewhere, and a good one is accepted."""
    await scene.prove_hooks()
    server = await scene.secure(certificate)
    for host in (None, "localhost", NAME):
        await scene.fails_unsent(scene.start_connect(server.url(host)), "certificate")
    await scene.connect((await scene.secure()).url())


@case("remote-route.no-redirect", each={str(code): code for code in (301, 302, 303, 307, 308)})
async def redirect_is_not_followed(scene: ClientScene, status: int) -> None:
    """Neither another server nor another path gets a handshake, though either would accept it."""
    elsewhere = scene.serve(await scene.peer("elsewhere"))
    for location in (elsewhere.url(), elsewhere.peer.url("http"), "/moved"):
        op, handshake = await scene.connect_held("handshake")
        before = scene.handshakes()
        handshake.respond(status, headers={"location": location})
        await scene.refused(op, "it followed the redirect")
        scene.equal(scene.handshakes() - before, 0, "number of further handshakes")
    scene.equal(len(elsewhere.peer.connections), 0, "number of connections to the other server")
    await scene.connect(elsewhere.url())


@case("remote-route.no-cookies")
async def cookie_is_not_kept(scene: ClientScene) -> None:
    """A cookie that comes with a refused handshake is not sent with the next."""
    op, handshake = await scene.connect_held("handshake")
    handshake.respond(401, headers={"set-cookie": "session=1; Path=/"})
    await scene.refused(op, "it connected, though the handshake was refused")
    await scene.connect()
    scene.check("cookie" not in scene.server.link.handshake.headers, "it sent the cookie back")


@case("remote-route.no-origin")
async def handshake_has_no_origin(scene: ClientScene) -> None:
    """The handshake is one that the Codex server would accept."""
    await scene.connect()
    scene.check("origin" not in scene.server.link.handshake.headers, "it has an Origin header")
