"""Cases that may be newer than an adapter, and than the baseline that waives what it lacks."""

from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from wiregate.areas.remote.client.scene import RemoteClientScene
from wiregate.engine.case import Case, Context
from wiregate.engine.errors import NotCovered, Unsupported

# Those that need more than the core ops, or a virtual clock.
NEWER = (
    *("*/used-and-rude", "*/after-a-past/*", "*-only-look-local", "*-turns-*", "*/silent-proxy"),
    *("*/server-starts-redirecting/*", "*-refused-handshake/302"),
    *("*/behind-a-proxy/plain", "*-own-state/busy", "*/health-is-no-*", "*-not-health/308"),
    *("*/late-result/disabled", "*/late-result/lost", "*/late-result/token-path"),
    *("*/deep-dot-dot", "*/reconnect-follows-*", "remote-startup/*/dial"),
    *("*/handshake-has-one-cap/*", "*/cancelled-before-the-upgrade/*", "*/suffix-in-capitals"),
    *("*/lease-beside-*", "*/late-result/renamed", "*/late-result/server-root", "*/ws-to-a-name"),
    *("*/user-in-the-url", "*/watched-after-*"),
    *("*/account-retry-*", "*/any-message-*", "*/earlier-attempt-*"),
    *("*/addresses-share-*", "*/url-with-no-port", "*-broken-handshake", "*-the-goodbye"),
    *("*/many-secrets", "*/old-name-*", "*/root-follows-*", "*/every-way-in-*", "*-state/moved"),
    "*/local-server-ends",
    *("*/stalled-before-*", "*/late-result/local-root", "*/late-result/refused", "*-any-moment"),
)


def lenient_if_newer(case: Case) -> Case:
    """Whatever the adapter lacks leaves it not covered, which fails only under --strict."""

    async def check(context: Context, value: Any) -> None:
        if missing := sorted(case.needs - context.target.ops):
            raise NotCovered(f"needs an adapter with: {', '.join(missing)}")
        try:
            await case.check(context, value)
        except Unsupported as lack:
            raise NotCovered(lack.message) from None

    if not any(fnmatchcase(case.id, glob) for glob in NEWER):
        return case
    return replace(case, check=check, needs=frozenset(RemoteClientScene.needs))
