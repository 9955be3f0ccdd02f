"""Where the client connects, when a proxy is set."""

from wiregate.areas.remote import needs
from wiregate.areas.remote.client.hooked_scene import (
    ADDRESS,
    ADDRESS_V6,
    EXEMPT_NAME,
    NAME,
    Hooked,
)
from wiregate.areas.remote.client.proxy import ConnectProxy, Mood
from wiregate.live.cases import case

EVERY_VARIABLE = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


class Proxied(Hooked):
    needs = Hooked.needs + needs("setenv")

    async def setup(self) -> None:
        await super().setup()
        await self.prove_hooks()

    async def behind_proxy(self, *variables: str, **others: str) -> ConnectProxy:
        proxy = await self.proxy()
        await self.start_with(dict.fromkeys(variables or EVERY_VARIABLE, proxy.url()) | others)
        return proxy

    def direct_dials(self) -> int:
        ports = [proxy.peer.port for proxy in self.proxies]
        return sum(dial["port"] not in ports for dial in self.client.emitted("dial"))

    async def connect_by(self, proxy: ConnectProxy | None, host: str | None = None) -> None:
        """Connect, through this proxy or else directly."""

        def traffic() -> list[int]:
            return [self.direct_dials(), *(len(each.peer.requests) for each in self.proxies)]

        before = traffic()
        op = self.start_connect(self.server.url(host))
        await self.expect(lambda: op.reply, "the attempt to end")
        ways = ["a direct dial", *(each.peer.name for each in self.proxies)]
        used = [way for way, old, new in zip(ways, before, traffic(), strict=True) if new > old]
        self.equal(used, [proxy.peer.name if proxy else ways[0]], f"way to {host or 'loopback'}")
        await self.connected(op)


@case(
    "remote-route.loopback-direct",
    each={
        "ws-literal": (False, None),
        "ws-localhost": (False, "localhost"),
        "ws-mapped": (False, "[::ffff:127.0.0.1]"),
        "wss-literal": (True, None),
        "wss-localhost": (True, "localhost"),
    },
)
async def loopback_skips_the_proxy(scene: Proxied, where: tuple[bool, str | None]) -> None:
    """With every proxy variable set, loopback is dialled directly and a remote name is not."""
    proxy = await scene.behind_proxy()
    secure, host = where
    if secure:
        await scene.secure()
    await scene.connect_by(None, host)
    await scene.secure()
    await scene.connect(scene.server.url(NAME))
    scene.check(proxy.targets, "a remote name skipped the proxy too", "remote-route.proxy-used")


@case("remote-route.loopback-direct", each={"ipv6": "[::1]", "all-of-127": "127.8.9.10"})
async def other_loopback_address(scene: Proxied, host: str) -> None:
    """It is dialled directly too. The runner makes that dial fail, and the proxy is not tried."""
    proxy = await scene.behind_proxy()
    await scene.start_connect(scene.server.url(host)).call
    scene.equal((scene.direct_dials(), len(proxy.peer.connections)), (1, 0), "dials and tunnels")


@case(
    "remote-route.proxy-used",
    "remote-route.proxy-sees-no-bearer",
    each={"name": NAME, "ipv4": ADDRESS, "ipv6": f"[{ADDRESS_V6}]"},
)
async def remote_host_takes_the_proxy(scene: Proxied, host: str) -> None:
    """The tunnel is asked for the URL's host and port, and the token travels only inside TLS."""
    proxy, server = await scene.behind_proxy("HTTPS_PROXY"), await scene.secure()
    await scene.connect_by(proxy, host)
    scene.equal(proxy.targets, [f"{host}:{server.peer.port}"], "list of tunnels")
    scene.check(server.link.handshake.bearer == scene.token, "the server did not get the token")


@case("remote-route.proxy-used", each={"dotted": "localhost.", "subdomain": "app.localhost"})
async def lookalike_takes_the_proxy(scene: Proxied, host: str) -> None:
    """A name that only looks like localhost is an ordinary name."""
    proxy = await scene.behind_proxy()
    proxy.mood = "refusing"
    await scene.refused(scene.start_connect((await scene.secure()).url(host)), "it connected")
    scene.check(proxy.peer.requests, "the proxy was not asked")


@case("remote-route.proxy-used", each={name: name for name in ("https_proxy", "ALL_PROXY")})
async def other_variables(scene: Proxied, variable: str) -> None:
    """The lower-case spelling and ALL_PROXY are honoured."""
    await scene.secure()
    await scene.connect_by(await scene.behind_proxy(variable), NAME)


@case("remote-route.proxy-used")
async def which_variable_wins(scene: Proxied) -> None:
    """HTTPS_PROXY comes before ALL_PROXY, and HTTP_PROXY is not for wss."""
    await scene.secure()
    other = (await scene.proxy("other-proxy")).url()
    proxy = await scene.behind_proxy("HTTPS_PROXY", ALL_PROXY=other, HTTP_PROXY=other)
    await scene.connect_by(proxy, NAME)
    await scene.start_with({"HTTP_PROXY": other})
    await scene.connect_by(None, NAME)


@case(
    "remote-route.no-proxy",
    each={
        "exact": (EXEMPT_NAME, NAME),
        "in-a-list": (f"other.test, {EXEMPT_NAME.upper()} ,last.test", NAME),
        "suffix": (".wiregate.test", ADDRESS),
        "no-partial-match": (f"{EXEMPT_NAME},pp.wiregate.test,wiregate.test,app", NAME),
    },
)
async def exempt_host(scene: Proxied, setting: tuple[str, str]) -> None:
    """The exempt host is dialled directly, and another still takes the proxy."""
    no_proxy, not_exempt = setting
    await scene.secure()
    proxy = await scene.behind_proxy(NO_PROXY=no_proxy)
    await scene.connect_by(None, EXEMPT_NAME)
    await scene.connect_by(proxy, not_exempt)


@case("remote-route.proxy-captured")
async def environment_changes_later(scene: Proxied) -> None:
    """A running client keeps its proxy when the variables change; a new client follows them."""
    await scene.secure()
    first, second = await scene.behind_proxy(), await scene.proxy("other-proxy")
    await scene.connect_by(first, NAME)
    await scene.client.call("setenv", environment={"HTTPS_PROXY": second.url()})
    await scene.connect_by(first, NAME)
    await scene.start_with({"HTTPS_PROXY": second.url()})
    await scene.connect_by(second, NAME)


@case(
    "remote-route.no-fallback",
    each={"refusing": "refusing", "hanging-up": "hanging-up", "407": "demanding", "down": None},
)
async def failed_proxy(scene: Proxied, mood: Mood | None) -> None:
    """The attempt fails with no direct dial, and works once the proxy does."""
    proxy, server = await scene.behind_proxy(), await scene.secure()
    proxy.mood = mood or "working"
    if mood is None:
        scene.listeners.remove(proxy.peer)
    await scene.refused(scene.start_connect(server.url(NAME)), "it connected without the proxy")
    scene.equal(scene.direct_dials(), 0, "number of direct dials")
    proxy.mood = "working"
    scene.listeners.append(proxy.peer)
    await scene.connect_by(proxy, NAME)


@case("remote-route.proxy-credentials", "remote-redaction.no-raw-input")
async def proxy_that_wants_credentials(scene: Proxied) -> None:
    """It gets the ones in its setting, and none if there are none."""
    proxy, server = await scene.behind_proxy(), await scene.secure()
    proxy.mood = "demanding"
    await scene.refused(scene.start_connect(server.url(NAME)), "it connected without the proxy")
    offered = [each for each in proxy.peer.requests if "proxy-authorization" in each.headers]
    scene.check(not offered, "it offered the proxy credentials that are in no setting")
    await scene.start_with({"HTTPS_PROXY": proxy.url(with_credentials=True)})
    await scene.connect_by(proxy, NAME)
    proxy.mood = "refusing"
    await scene.refused(scene.start_connect(server.url(NAME)), "it connected without the proxy")
