"""Mistakes that show only when a timer fires."""

from tests.mutants.mutant import later, mutant

NEGOTIATE = "            await host._negotiate()\n"
GRANT = "        grant = Grant(self.policy, target, lambda: host.advertises(target.session))\n"
LIST = 'host.connection.request("listSessions", {"channel": ROOT})'

MUTANTS = [
    mutant(
        *("lists-before-a-slow-initialize", "ahp.offered-version", "ahp.remote", NEGOTIATE),
        f"            early = {later('clock', LIST)}\n{NEGOTIATE}            early.cancel()\n",
        case="*/host-stalls/*",
    ),
    mutant(
        *("subscribes-after-a-denial", "ahp-mocha.selected", "ahp.client", GRANT),
        f"        anyway = {later('self._clock', 'host.acquire(target.session)', 3000)}\n"
        f"{GRANT}        anyway.cancel()\n",
        case="*/selection/denied-*",
    ),
]
