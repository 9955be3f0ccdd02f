"""Which proxy a host is reached through, by the rules of .NET 8."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from wiregate_ref.endpoint import Endpoint
from wiregate_ref.remote.failures import Failure


@dataclass(frozen=True)
class Proxy:
    host: str
    port: int
    credentials: str | None = field(default=None, repr=False)  # `user:password`


def _parse(setting: str) -> Proxy:
    """A setting that cannot be used is a failure: going direct would defeat the proxy."""
    unusable = Failure("network", "the proxy setting is not http://host:port")
    try:
        url = urlsplit(setting if "://" in setting else f"http://{setting}")
        port = url.port or 80
    except ValueError:
        raise unusable from None
    if url.scheme != "http" or not url.hostname:
        raise unusable
    credentials = unquote(f"{url.username}:{url.password or ''}") if url.username else None
    return Proxy(url.hostname, port, credentials)


class ProxySettings:
    """The variables as they were when it was made."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._variables = dict(environment)

    def _get(self, name: str) -> str:
        return (self._variables.get(name) or self._variables.get(name.upper(), "")).strip()

    def _exempt(self, host: str) -> bool:
        entries = (entry.strip().lower() for entry in self._get("no_proxy").split(","))
        return any(
            host == entry or (entry.startswith(".") and host.endswith(entry)) for entry in entries
        )

    def choose(self, endpoint: Endpoint) -> Proxy | None:
        if endpoint.kind in ("localhost", "loopback") or self._exempt(endpoint.host.lower()):
            return None
        # The endpoint rules leave only `wss` here, so HTTP_PROXY never applies.
        setting = self._get("https_proxy") or self._get("all_proxy")
        return _parse(setting) if setting else None
