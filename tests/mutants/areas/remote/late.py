"""Mistakes that show only when a timer fires."""

from tests.mutants.mutant import later, mutant

INITIALIZE = "        await startup.initialize(channel)\n"
READ = later("self._services.clock", 'channel.call("account/read", {"refreshToken": False}, 9000)')

MUTANTS = [
    mutant(
        *("reads-before-a-slow-initialize", "remote-startup.sequence", "remote.client", INITIALIZE),
        f"        early = {READ}\n{INITIALIZE}        early.cancel()\n",
        case="*/initialize-then-account-then-ready",
    ),
]
