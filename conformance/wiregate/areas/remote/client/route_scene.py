"""The stage for the ways to a server: remote names, TLS and proxies, all of them on loopback."""

from collections import Counter

from wiregate.areas.remote.client.hooks_scene import HooksScene
from wiregate.areas.remote.client.hosts import loopback_alias
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.proxy import ConnectProxy
from wiregate.areas.remote.client.scripted import ScriptedServer
from wiregate.areas.remote.monitors import NO_RAW
from wiregate.engine.errors import NotCovered, Unsupported
from wiregate.engine.link import JsonObject
from wiregate.live.tls import LOOPBACK_NAMES, Certificate

# Reserved names and addresses (RFC 2606, 5737, 3849). Only the hooks ever see them.
NAME, EXEMPT_NAME = "app.wiregate.test", "exempt.wiregate.test"
ADDRESS, ADDRESS_V6 = "192.0.2.1", "2001:db8::1"
EVERY_VARIABLE = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
# It needs escapes in a URL, and its base64 has + and / and is longer than a line.
AWKWARD = "@:/+%41 #~~~???>>>" + "-" * 30
DIRECT = "a direct connection"


class RouteScene(HooksScene):
    async def setup(self) -> None:
        self.proxies: list[ConnectProxy] = []
        self._alias = ("localhost", "127.0.0.1")
        await super().setup()

    async def host(self, wanted: str | None) -> str | None:
        """The host for a URL, once it is safe to show. Call it before `secure`.

        With no lookup hook, an alias of loopback from the hosts file stands in for NAME.
        """
        if wanted is None or wanted.lower() == "localhost":
            return wanted and self.localhost() and wanted
        if not (self.sets_environment or "dial" in self.hooks):
            # A proxy in the user's own environment would be asked for it.
            raise Unsupported(
                "needs --process-per-case, or an adapter with `setenv` or a dial hook"
            )
        if wanted != NAME or "lookup" in self.hooks:
            await self.prove_hooks("dial" if wanted[0] in "0123456789[" else "lookup")
            return wanted
        if (alias := loopback_alias()) is None:
            raise NotCovered("needs a lookup hook, or a second name for loopback in the hosts file")
        self._alias = alias
        return alias[0]

    async def secure(self, certificate: Certificate = "good") -> ScriptedServer:
        """Use a server with TLS from now on. `present` changes its certificate."""
        self.server = self.serve(self.new_peer("server"))
        self.present(certificate)
        await self.server.peer.listen(self._alias[1])
        return self.server

    def present(self, certificate: Certificate, *only: str) -> None:
        """It is for every host of the scene's, or `only` for these."""
        every = (*LOOPBACK_NAMES, self._alias[0], NAME, EXEMPT_NAME, ADDRESS, ADDRESS_V6)
        self.server.peer.present(certificate, only or every)

    async def ends(self, op: Op, *outcomes: str, rule: str | None = None) -> JsonObject:
        await self.until(lambda: op.reply, f"{op.method} to end", rule=rule)
        if op.outcome == "certificate" and "ok" in outcomes and not self.hooks:
            raise Unsupported(
                "it must trust the runner's CA: honour `ca_pem`, or use --process-per-case"
            )
        return await super().ends(op, *outcomes, rule=rule)

    async def proxy(self, name: str = "proxy") -> ConnectProxy:
        header = f"{name} CONNECT * header:proxy-authorization"
        password = self.canary("the password of the proxy", header)
        peer, trace = await self.peer(name), self.canary("a raw response header")
        address = f"{peer.host}:{peer.port}"
        self.secrets.add(address, "the address of the proxy", NO_RAW, f"{name} *")
        self.proxies.append(
            ConnectProxy(peer, lambda: self.server.peer, f"{password}{AWKWARD}", trace)
        )
        return self.proxies[-1]

    async def behind_proxy(self, *variables: str, **others: str) -> ConnectProxy:
        proxy = await self.proxy()
        await self.start_with(dict.fromkeys(variables or EVERY_VARIABLE, proxy.url()) | others)
        return proxy

    def ways(self) -> Counter[str]:
        """How much has gone each way. A request counts too, since its connection may be pooled."""
        ways = Counter(proxy.peer.name for proxy in self.proxies for _ in proxy.peer.requests)
        exits = {end: proxy.peer.name for proxy in self.proxies for end in proxy.exits}
        ways.update(exits.get(caller, DIRECT) for each in self.servers for caller in each.callers)
        connections = sum(len(server.peer.connections) for server in self.servers)
        ways[DIRECT] += max(0, connections - sum(len(proxy.exits) for proxy in self.proxies))
        ports = [proxy.peer.port for proxy in self.proxies]
        ways[DIRECT] += sum(port not in ports for port in self.dialled_ports)
        return ways

    async def connect_by(self, proxy: ConnectProxy | None, host: str | None = None) -> None:
        """Connect, through this proxy or else directly."""
        before, op = self.ways(), self.start_connect(self.server.url(host))
        await self.until(lambda: op.reply, "the attempt to end")
        way = proxy.peer.name if proxy else DIRECT
        self.equal([*self.ways() - before], [way], f"way to {host or 'loopback'}")
        await self.connected(op)

    async def check_invariants(self) -> None:
        for proxy in self.proxies:
            leaked = any(token.encode() in proxy.carried for token in self.tokens)
            rule = "remote-route.proxy-sees-no-bearer"
            self.check(not leaked, "the token crossed the tunnel with no TLS", rule)
        await super().check_invariants()
