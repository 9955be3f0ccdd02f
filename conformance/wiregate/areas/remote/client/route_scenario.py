"""Generated schedules of endpoints, proxies and token files."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from wiregate.areas.remote import needs
from wiregate.areas.remote.client.proxy import ConnectProxy, Mood
from wiregate.areas.remote.client.route import BAD_CERTIFICATES
from wiregate.areas.remote.client.route_scene import ADDRESS, DIRECT, EXEMPT_NAME, NAME, RouteScene
from wiregate.live.observing import Observer
from wiregate.live.scenarios import Driver, scenario
from wiregate.live.tls import Certificate

PATH = "/team/app"


class RouteObserver(Observer[RouteScene]):
    """Each `to-…` event is a whole attempt, followed by a disconnect."""

    def __init__(self, scene: RouteScene, proxy: ConnectProxy) -> None:
        self._proxy, self._plain = proxy, scene.server
        self._tally: Counter[str] = Counter()
        super().__init__(scene)

    def actions(self) -> dict[str, Callable[[], object]]:
        scene, attempt = self.scene, self._attempt
        return {
            "to-literal": attempt,
            "to-localhost": partial(attempt, "localhost", answer=["::1", "127.0.0.1"]),
            "to-foreign-localhost": partial(attempt, "localhost", answer=["127.0.0.1", ADDRESS]),
            "to-foreign-localhost-with-tls": partial(
                attempt, "localhost", "good", answer=[ADDRESS, "127.0.0.1"]
            ),
            "to-alias": partial(attempt, NAME),
            "to-redirect": partial(attempt, redirect=True),
            **{f"to-{name}": partial(attempt, None, bad) for name, bad in BAD_CERTIFICATES.items()},
            "to-name": partial(attempt, NAME, "good"),
            "to-address": partial(attempt, ADDRESS, "good"),
            "to-exempt-name": partial(attempt, EXEMPT_NAME, "good"),
            "start-with-https-proxy": partial(self._start_with, "HTTPS_PROXY", "HTTP_PROXY"),
            "start-with-all-proxy": partial(self._start_with, "all_proxy"),
            "proxy-refuses": partial(self._set_mood, "refusing"),
            "clear-environment": self._clear_environment,
            "rotate": scene.rotate_token,
            "remove-file": scene.token_file.unlink,
            "spoil-file": lambda: scene.token_file.write_bytes(f"{scene.token}\nmore".encode()),
        }

    def tally(self) -> Counter[str]:
        return self._tally.copy()

    def _set_mood(self, mood: Mood) -> None:
        self._proxy.mood = mood

    async def _start_with(self, *variables: str) -> None:
        self._set_mood("demanding")
        environment = dict.fromkeys(variables, self._proxy.url(with_credentials=True))
        await self.scene.start_with(environment | {"NO_PROXY": f"{EXEMPT_NAME},pp.wiregate.test"})

    async def _clear_environment(self) -> None:
        await self.scene.client.call("setenv", environment={})

    async def _attempt(
        self,
        host: str | None = None,
        certificate: Certificate | None = None,
        answer: list[str] | None = None,
        redirect: bool = False,
    ) -> None:
        scene = self.scene
        server = scene.server = await scene.secure(certificate) if certificate else self._plain
        scene.answers["localhost"] = answer or ["127.0.0.1"]
        before, earlier, url = self._traffic(), len(server.handshakes), server.url(host, PATH)
        if redirect:
            op, handshake = await scene.connect_held("handshake", url)
            handshake.respond(307, headers={"location": "/moved", "set-cookie": "session=1"})
        else:
            op = scene.start_connect(url)
        await scene.until(lambda: op.reply, "the attempt to end")
        traffic = self._traffic() - before
        traffic["second lookup"] = max(0, traffic.pop("lookup", 0) - 1)
        if op.outcome != "endpoint":
            del traffic["token-read"]
        self._tally.update(set(+traffic))
        for handshake in server.handshakes[earlier:]:
            seen = (handshake.bearer, f"{handshake.headers.get('host')}{handshake.target}")
            right = seen == (scene.token, url.partition("://")[2])
            self._tally["handshake" if right else "handshake with another token or URL"] += 1
        vague = redirect or (self._proxy.mood == "refusing" and "proxy" in traffic)
        self._tally[
            "ready" if op.outcome == "ok" else "fails" if vague else f"fails-{op.outcome}"
        ] += 1
        await scene.disconnect()

    def _traffic(self) -> Counter[str]:
        scene = self.scene
        return Counter(
            {
                "lookup": scene.count("lookup"),
                "token-read": scene.count("token-read"),
                "direct": scene.ways()[DIRECT],
                "proxy": scene.ways()["proxy"],
            }
        )


@scenario("remote-route", needs=needs("setenv"), examples=3)
async def ways_out(scene: RouteScene) -> Driver:
    """Attempts on good and bad endpoints, while the proxy and the token file change."""
    await scene.prove_hooks("lookup", "dial")
    return RouteObserver(scene, await scene.proxy()).step
