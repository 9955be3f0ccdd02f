"""Generated schedules of endpoints, proxies and token files."""

from collections import Counter
from functools import partial

from wiregate.areas.remote import needs
from wiregate.areas.remote.client.route_scene import ADDRESS, DIRECT, EXEMPT_NAME, NAME, RouteScene
from wiregate.live.observing import Actions, Observer, observed
from wiregate.live.tls import BAD_CERTIFICATES, Certificate

PATH = "/team/app"


@observed("remote-route", "ways-out", needs=needs("setenv"), examples=3)
class RouteObserver(Observer[RouteScene]):
    """Whole attempts on good and bad endpoints, while the proxy and the token file change."""

    async def setup(self) -> None:
        await self.scene.prove_hooks("lookup", "dial")
        self._proxy, self._plain = await self.scene.proxy(), self.scene.server

    def actions(self) -> Actions:
        scene, attempt, foreign = self.scene, self._attempt, ["127.0.0.1", ADDRESS]
        return {
            "to-literal": attempt,
            "to-localhost": partial(attempt, "localhost", answer=["::1", "127.0.0.1"]),
            "to-foreign-localhost": partial(attempt, "localhost", answer=foreign),
            "to-foreign-localhost-with-tls": partial(attempt, "localhost", "good", foreign[::-1]),
            "to-alias": partial(attempt, NAME),
            "to-redirect": partial(attempt, redirect=True),
            **{f"to-{bad}": partial(attempt, None, bad) for bad in BAD_CERTIFICATES},
            "to-name": partial(attempt, NAME, "good"),
            "to-address": partial(attempt, ADDRESS, "good"),
            "to-exempt-name": partial(attempt, EXEMPT_NAME, "good"),
            "start-with-https-proxy": partial(self._start_with, "HTTPS_PROXY", "HTTP_PROXY"),
            "start-with-all-proxy": partial(self._start_with, "all_proxy"),
            "proxy-refuses": partial(setattr, self._proxy, "mood", "refusing"),
            "clear-environment": lambda: scene.client.call("setenv", environment={}),
            "rotate": scene.rotate_token,
            "remove-file": scene.token_file.unlink,
            "spoil-file": lambda: scene.token_file.write_bytes(f"{scene.token}\nmore".encode()),
        }

    async def _start_with(self, *variables: str) -> None:
        self._proxy.mood = "demanding"
        environment = dict.fromkeys(variables, self._proxy.url(with_credentials=True))
        await self.scene.start_with(environment | {"NO_PROXY": f"{EXEMPT_NAME},pp.wiregate.test"})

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
        self.noted.update(+traffic)
        for handshake in server.handshakes[earlier:]:
            seen = (handshake.bearer, f"{handshake.headers.get('host')}{handshake.target}")
            right = seen == (scene.token, url.partition("://")[2])
            self.noted.add("handshake" if right else "handshake with another token or URL")
        if server.handshakes[earlier + 1 :]:
            self.noted.add("a second handshake")
        vague = redirect or (self._proxy.mood == "refusing" and "proxy" in traffic)
        failure = "fails" if vague else f"fails-{op.outcome}"
        self.noted.add("ready" if op.outcome == "ok" else failure)
        await scene.disconnect()

    def _traffic(self) -> Counter[str]:
        ways = self.scene.ways()
        hooked = {hook: self.scene.count(hook) for hook in ("lookup", "token-read")}
        return Counter(hooked | {"direct": ways[DIRECT], "proxy": ways["proxy"]})
