"""Each defect of a route, met on each way in and each path, by a client that had found it sound."""

from itertools import cycle, islice, product
from typing import Any

from wiregate.areas.remote.client.health_scene import RESULT, SAME_ROUTE, HealthScene
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.profile_scene import PROFILE
from wiregate.areas.remote.client.route_scene import ADDRESS, ADDRESS_V6, DIRECT, NAME, RouteScene
from wiregate.engine.errors import Unsupported
from wiregate.live.answers import answering
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate.live.instance import Event
from wiregate.live.scene import blaming
from wiregate.live.tls import BAD_CERTIFICATES

CERTIFICATE = "remote-route.certificate"
# The host, and whether a proxy is set.
PATHS = {
    "literal": (None, False),
    "localhost": ("localhost", False),
    "name-by-proxy": (NAME, True),
    "address-by-proxy": (f"[{ADDRESS_V6}]", True),
}


class PathScene(HealthScene):
    """A server at the end of one path. The ways in are those that the adapter has."""

    needs = RouteScene.needs

    async def first_save(self) -> None:
        self.later_answers: list[list[str]] = []  # For localhost, one after each lookup.

    def proceed(self, held: Any) -> None:
        super().proceed(held)
        if isinstance(held, Event) and held.name == "lookup" and self.later_answers:
            self.answers["localhost"] = self.later_answers.pop(0)

    async def lay(self, path: str, secure: bool = True) -> None:
        host = await self.host(PATHS[path][0])
        if PATHS[path][1]:
            self.via = await self.proxy()
            await self.start_with({"HTTPS_PROXY": self.via.url(with_credentials=True)})
            self.via.mood = "demanding"
        self.url = (await self.secure() if secure else self.server).url(host, "/app")
        self.ways_in = {"connect": lambda: self.start_connect(self.url)}
        try:
            await self.save(url=self.url)
        except Unsupported:
            await self.connect(self.url)
            return
        await self.apply(PROFILE)
        ways: Any = {"reconnect": self.start_reconnect, "diagnose": self.diagnose}
        self.ways_in = {way: start for way, start in ways.items() if self.client.offers(way)}
        self.ways_in["apply"] = self.start_apply
        if self.client.offers("diagnose"):
            await self.checked()

    async def attempt(self, way: str) -> Op:
        self.server.peer.close_connections()  # Or one might be used again, with no new check.
        await self.settle()
        op = self.ways_in[way]()
        await self.until(lambda: op.reply, f"{way} to end")
        await self.give_time()
        return op

    async def reaches_nothing(self, defect: str, rule: str, *only: str) -> None:
        peer = self.server.peer
        peer.route("GET", "/*z", Exchange.respond)
        for way in only or self.ways_in:
            before = len(peer.requests)
            with blaming(SAME_ROUTE if way == "diagnose" else rule):
                op = await self.attempt(way)
                self.check(not peer.requests[before:], f"{way} sent its request, with {defect}")
            if way == "diagnose" and op.reply and op.reply.ok:
                await self.gives(op, "unreachable", "unreachable")
            elif way != "diagnose" and rule == CERTIFICATE:
                await self.ends(op, "certificate", rule=rule)


@case(CERTIFICATE, SAME_ROUTE, "remote-route.authority-kept", each=tuple(PATHS))
async def certificate_turns_bad(scene: PathScene, path: str) -> None:
    """After a good one, no bad certificate gets a request. Nor does one for the proxy's host."""
    await scene.lay(path)
    turn = [*PATHS].index(path)  # Over the paths, each way meets each certificate.
    ways = islice(cycle(scene.ways_in), turn, None)
    for certificate, way in zip(BAD_CERTIFICATES, ways, strict=False):
        scene.present(certificate)
        await scene.reaches_nothing(f"a certificate that is {certificate}", CERTIFICATE, way)
    if PATHS[path][0]:
        scene.present("good", "127.0.0.1", "::1")
        defect = "a certificate for the dialled address, and not for the URL's host"
        await scene.reaches_nothing(defect, "remote-route.authority-kept")
    else:
        scene.present("wrong-name")
        await scene.reaches_nothing("a certificate for another name", CERTIFICATE)
    scene.present("good")
    await scene.connect(scene.url)


@case("remote-route.localhost-verified", "remote-route.pinned", SAME_ROUTE)
async def localhost_turns_foreign(scene: PathScene) -> None:
    """No way in relies on an earlier lookup, makes none, or dials what a later one gives."""
    await scene.prove_hooks("lookup", "dial")
    await scene.lay("localhost", secure=False)
    for answer in (None, [], ["127.0.0.1", ADDRESS]):
        scene.answers["localhost"] = answer
        await scene.reaches_nothing(f"the answer {answer}", "remote-route.localhost-verified")
    for way, good in product(scene.ways_in, (0, 1)):
        scene.answers["localhost"] = ["127.0.0.1"]
        scene.later_answers = [["127.0.0.1"]] * good + [[ADDRESS]]
        await scene.attempt(way)
        rule = SAME_ROUTE if way == "diagnose" else "remote-route.pinned"
        scene.check(ADDRESS not in scene.dialled, f"{way} dialled an unverified answer", rule)


@case("remote-route.no-fallback", SAME_ROUTE, RESULT)
async def proxy_turns_bad(scene: PathScene) -> None:
    """No way in goes around a proxy that has stopped working, or has left the environment."""
    await scene.lay("name-by-proxy")
    scene.check(not scene.ways()[DIRECT], "it went around the proxy", "remote-route.proxy-used")
    if scene.client.offers("setenv"):
        await scene.client.call("setenv", environment={})
    for scene.via.mood in ("refusing", "hanging-up"):
        await scene.reaches_nothing(f"a proxy that is {scene.via.mood}", "remote-route.no-fallback")


@case("remote-route.no-redirect", "remote-health.no-redirect", each=("literal", "name-by-proxy"))
async def server_starts_redirecting(scene: PathScene, path: str) -> None:
    """No way in follows a redirect from a server with TLS, to itself or to one with none."""
    await scene.lay(path)
    plain, peer = scene.servers[0].peer, scene.server.peer
    plain.route("*", "*", Exchange.respond)
    moved = f"{scene.url}/moved"
    for status, to in ((301, moved), (308, "https" + moved[3:]), (303, f"{plain.url()}/moved")):
        peer.route("*", "*", answering(status, location=to))
        for way in scene.ways_in:
            await scene.attempt(way)
            rule = f"remote-{'health' if way == 'diagnose' else 'route'}.no-redirect"
            followed = peer.seen("*/moved") or plain.seen("*/moved")
            scene.check(not followed, f"{way} followed a {status} to {to}", rule)
