"""Where the client connects, when a proxy is set."""

from wiregate.areas.remote import needs
from wiregate.areas.remote.client.proxy import ConnectProxy, Mood
from wiregate.areas.remote.client.route_scene import ADDRESS, ADDRESS_V6, DIRECT, NAME, RouteScene
from wiregate.areas.remote.client.scene import CATEGORY, CLEANUP
from wiregate.areas.remote.client.stages import LINGER_MS, STAGE_CAPS, ends_at_cap
from wiregate.areas.remote.monitors import NO_RAW
from wiregate.live.cases import case
from wiregate.live.scene import blaming

PROXY_USED = "remote-route.proxy-used"
NO_FALLBACK = "remote-route.no-fallback"
PROXY_NAME = "proxy.wiregate.test"
LOOPBACK = {
    "ws-literal": (False, "127.0.0.1"),
    "ws-localhost": (False, "LocalHost"),
    "ws-mapped": (False, "[::ffff:127.0.0.1]"),
    "wss-literal": (True, "127.0.0.1"),
    "wss-localhost": (True, "localhost"),
}
REMOTE = {"name": NAME, "ipv4": ADDRESS, "ipv6": f"[{ADDRESS_V6}]"}
# The variable, a list that exempts the host, and one that only comes near it.
EXEMPTIONS = {
    "exact": ("NO_PROXY", "{name}", "{name}x,{pattern},*"),
    "in-a-list": ("no_proxy", "other.test, {upper} ,last.test", "other.test,,last.test,"),
    "suffix": ("NO_PROXY", ".test", ".{tail},.{label},.wiregate"),
    "suffix-in-capitals": ("NO_PROXY", ".other.test, .{upper_parent}", "{upper_parent},{upper}X"),
    "no-partial-match": ("NO_PROXY", "{name}", "{tail},{head},{parent},x{name}"),
}
FAILURES = {"refusing": "refusing", "hanging-up": "hanging-up", "407": "demanding", "down": None}


@case("remote-route.loopback-direct", PROXY_USED, each=LOOPBACK)
async def loopback_skips_the_proxy(scene: RouteScene, secure: bool, host: str) -> None:
    """With every proxy variable set, loopback is dialled directly and a remote name is not."""
    if secure:
        await scene.secure()
    name, proxy = await scene.host(NAME), await scene.behind_proxy()
    await scene.connect_by(None, await scene.host(host) if host.isalpha() else host)
    await scene.start_connect(f"wss://{host}:{scene.dead_port()}").call  # It needs no certificate.
    scene.equal(proxy.targets, [], "list of tunnels, when nothing listens")
    await scene.secure()
    with blaming(PROXY_USED):
        await scene.connect_by(proxy, name)


@case("remote-route.loopback-direct", each={"ipv6": "::1", "all-of-127": "127.8.9.10"})
async def other_loopback_address(scene: RouteScene, host: str) -> None:
    """It is dialled directly too."""
    proxy = await scene.behind_proxy()
    if "dial" in scene.hooks:  # The hook refuses the dial, so this machine need not have it.
        url = scene.server.url(f"[{host}]" if ":" in host else host)
        for scheme in ("ws:", "wss:"):
            await scene.start_connect(url.replace("ws:", scheme)).call
        return scene.equal([*+scene.ways()], [DIRECT], "list of ways")
    await (peer := scene.new_peer("server")).listen(host)
    scene.server = scene.serve(peer)
    await scene.connect_by(None)
    return scene.equal(proxy.targets, [], "list of tunnels")


@case(PROXY_USED, "remote-route.proxy-sees-no-bearer", CATEGORY, each=REMOTE)
async def remote_host_takes_the_proxy(scene: RouteScene, wanted: str) -> None:
    """The tunnel is asked for the URL's host and port, and the token travels only inside TLS."""
    host = await scene.host(wanted)
    proxy, server = await scene.behind_proxy("HTTPS_PROXY"), await scene.secure()
    await scene.connect_by(proxy, host)
    scene.equal(proxy.targets, [f"{host}:{server.peer.port}"], "list of tunnels")
    op = await scene.turned_away(lambda: scene.start_connect(server.url(host)), 403)
    await scene.ends(op, "auth", rule=CATEGORY)
    if wanted == ADDRESS:  # The dial hook refuses it.
        await scene.behind_proxy(NO_PROXY=ADDRESS)
        await scene.start_connect(server.url(host)).call
        scene.equal(scene.dialled, [ADDRESS], "dials, when exempt", "remote-route.no-proxy")


@case(PROXY_USED, each={"dotted": "localhost.", "subdomain": "app.localhost"})
async def lookalike_takes_the_proxy(scene: RouteScene, host: str) -> None:
    """A name that only looks like localhost is an ordinary name, as is a private host."""
    await scene.host(host)
    proxy, server = await scene.behind_proxy(), await scene.secure()
    proxy.mood = "refusing"
    others = ["127.0.0.1.wiregate.test", "wiregate"] if host.endswith(".") else ["localhost.test"]
    if "dial" in scene.hooks and host.endswith("."):
        others += ["10.0.0.1", "192.168.0.1", "[fd00::1]", f"[::ffff:{ADDRESS}]"]
    for name in (host, *others):
        before = len(proxy.peer.requests)
        await scene.refused(scene.start_connect(server.url(name)), "it connected")
        scene.check(proxy.peer.requests[before:], f"the proxy was not asked for {name}")


@case(PROXY_USED, each=("https_proxy", "ALL_PROXY"))
async def other_variables(scene: RouteScene, variable: str) -> None:
    """The lower-case spelling and ALL_PROXY are honoured."""
    name, _ = await scene.host(NAME), await scene.secure()
    await scene.connect_by(await scene.behind_proxy(variable), name)


@case(PROXY_USED, "remote-route.authority-kept", NO_FALLBACK)
async def url_with_no_port(scene: RouteScene) -> None:
    """The tunnel is asked for port 443, through a proxy that has a name, while that resolves."""
    await scene.prove_hooks("lookup", "dial")
    name, _, proxy = await scene.host(NAME), await scene.secure(), await scene.proxy()
    scene.answers[NAME] = [ADDRESS]
    await scene.start_with({"HTTPS_PROXY": f"http://{PROXY_NAME}:{proxy.peer.port}"})
    await scene.connected(scene.start_connect(f"wss://{name}/app"))
    scene.equal(proxy.targets, [f"{name}:443"], "list of tunnels")
    scene.answers |= {NAME: ["127.0.0.1"], PROXY_NAME: None}
    await scene.start_with({"HTTPS_PROXY": f"http://{PROXY_NAME}:{proxy.peer.port}"})
    op = scene.start_connect(scene.server.url(name))
    await scene.refused(op, "it went around a proxy with no address", NO_FALLBACK)


@case(PROXY_USED)
async def which_variable_wins(scene: RouteScene) -> None:
    """HTTPS_PROXY comes before ALL_PROXY, and HTTP_PROXY is not for wss."""
    name, _ = await scene.host(NAME), await scene.secure()
    other = (await scene.proxy("other-proxy")).url(with_credentials=True)
    proxy = await scene.behind_proxy("HTTPS_PROXY", ALL_PROXY=other, HTTP_PROXY=other)
    await scene.connect_by(proxy, name)
    for environment in (
        {"https_proxy": f"{proxy.url()}/", "ALL_PROXY": other},
        {"HTTPS_PROXY": "", "all_proxy": proxy.url(), "http_proxy": other},
    ):
        await scene.start_with(environment)
        await scene.connect_by(proxy, name)
    await scene.start_with({"HTTP_PROXY": other})
    await scene.connect_by(None, name)


@case("remote-route.no-proxy", PROXY_USED, each=EXEMPTIONS)
async def exempt_host(scene: RouteScene, variable: str, exempting: str, other: str) -> None:
    """A host that the list exempts is dialled directly, and one that it nearly names is not."""
    if exempting.startswith("."):
        scene.require("lookup")
    name, _ = str(await scene.host(NAME)), await scene.secure()
    label, _, parent = name.partition(".")
    parts = {"name": name, "upper": name.upper(), "tail": name[1:], "head": name[:-1]}
    parts |= {"label": label, "parent": parent, "upper_parent": parent.upper()}
    parts["pattern"] = f"{name[0]}.{name[2:]}"
    private = scene.canary("an entry of NO_PROXY")
    proxy = await scene.proxy()
    environment = dict.fromkeys(("HTTPS_PROXY", "ALL_PROXY"), proxy.url(with_credentials=True))
    await scene.start_with(environment | {variable: f"{private}.test,{exempting.format(**parts)}"})
    await scene.connect_by(None, name)
    if "lookup" in scene.hooks:
        await scene.connect_by(None, name.title())
        proxy.mood = "refusing"  # The way to one host is not remembered for the next.
        await scene.refused(scene.start_connect(scene.server.url("a.invalid")), "it connected")
        scene.check(proxy.peer.requests, "the proxy was not asked for another host", PROXY_USED)
    await scene.connect_by(await scene.behind_proxy(**{variable: other.format(**parts)}), name)


@case("remote-route.proxy-captured", needs=needs("setenv"))
async def environment_changes_later(scene: RouteScene) -> None:
    """A running client keeps its proxy when the variables change; a new client follows them."""
    name, _ = await scene.host(NAME), await scene.secure()
    first, second = await scene.behind_proxy(), await scene.proxy("other-proxy")
    await scene.connect_by(None)  # Its first connection needs no proxy.
    for environment in ({"HTTPS_PROXY": second.url()}, {"NO_PROXY": name}):
        await scene.client.call("setenv", environment=environment)
        await scene.connect_by(first, name)
        await scene.turned_away()
    await scene.start_with({"HTTPS_PROXY": second.url()})
    await scene.connect_by(second, name)
    await scene.start_with({"NO_PROXY": "other.test"})  # That there is no proxy is captured too.
    await scene.connect_by(None)
    await scene.client.call("setenv", environment={"HTTPS_PROXY": second.url()})
    await scene.connect_by(None, name)


async def _lets_go(scene: RouteScene, proxy: ConnectProxy) -> None:
    def closed() -> bool:
        return all(each.wire.closed or each.answered.is_set() for each in proxy.peer.requests)

    await scene.eventually(closed, "its socket to the proxy to close", LINGER_MS, CLEANUP)


@case(NO_FALLBACK, CATEGORY, CLEANUP, each=FAILURES)
async def failed_proxy(scene: RouteScene, mood: Mood | None) -> None:
    """Neither this attempt nor the next goes direct, and one works once the proxy does."""
    name, server = await scene.host(NAME), await scene.secure()
    proxy = await scene.proxy()
    await scene.start_with({"HTTPS_PROXY": proxy.url(port=0 if mood else scene.dead_port())})
    for proxy.mood in (mood or "working", "distrusting" if mood == "refusing" else "forbidding"):
        op = scene.start_connect(server.url(name))
        await scene.refused(op, "it connected without the proxy")
        direct = server.peer.connections or server.peer.port in scene.dialled_ports
        scene.check(not direct, "it went on with a direct connection")
        await scene.ends(op, "network", "upgrade", rule=CATEGORY)  # The token is not at fault.
    await _lets_go(scene, proxy)
    proxy.mood = "working"
    if mood is None:
        await scene.start_with({"HTTPS_PROXY": proxy.url()})
    await scene.connect_by(proxy, name)


@case(NO_FALLBACK, STAGE_CAPS, CLEANUP)
async def silent_proxy(scene: RouteScene) -> None:
    """A tunnel that never opens counts toward the handshake's cap, and is not gone around."""
    name, server = await scene.host(NAME), await scene.secure()
    proxy = await scene.behind_proxy()
    proxy.mood = "stalling"
    op = scene.start_connect(server.url(name))
    await scene.until(lambda: proxy.peer.requests, "a tunnel", rule=PROXY_USED)
    try:
        await ends_at_cap(scene, op, "handshake")
    finally:
        scene.check(not server.peer.connections, "it went on with a direct connection")
    await scene.ends(op, "timeout", rule=STAGE_CAPS)
    await _lets_go(scene, proxy)


@case("remote-route.proxy-credentials", NO_RAW)
async def proxy_that_wants_credentials(scene: RouteScene) -> None:
    """It gets the ones in its setting, and none if there are none."""
    name, server = await scene.host(NAME), await scene.secure()
    proxy = await scene.behind_proxy()
    proxy.mood = "demanding"
    await scene.refused(scene.start_connect(server.url(name)), "it connected without the proxy")
    offered = [each for each in proxy.peer.requests if "proxy-authorization" in each.headers]
    scene.check(not offered, "it offered the proxy credentials that are in no setting")
    await scene.start_with({"HTTPS_PROXY": proxy.url(with_credentials=True)})
    await scene.connect_by(proxy, name)
    await scene.connect_by(None)
    await scene.disconnect()
    for proxy.mood in ("refusing", "hanging-up"):  # Where an error might quote the setting.
        await scene.refused(scene.start_connect(server.url(name)), "it connected without the proxy")
    await scene.start_with({"HTTPS_PROXY": proxy.url(True, scene.dead_port())})
    await scene.refused(scene.start_connect(server.url(name)), "it connected without the proxy")
