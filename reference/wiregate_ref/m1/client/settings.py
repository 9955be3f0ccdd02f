"""What a user or a product configures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from wiregate_ref import digest
from wiregate_ref.m1.binding import Binding
from wiregate_ref.refusal import Refusal


@dataclass(frozen=True)
class ServiceUrls:
    agents: str
    control_tower: str
    keycloak: str


def service_urls(
    known: Mapping[str, ServiceUrls], environment: str | None, dev_mode: bool
) -> ServiceUrls:
    """Anything but a known environment in developer mode means production."""
    chosen = environment if dev_mode and environment in known else None
    return known[chosen or "PRD"]


@dataclass(frozen=True)
class Settings:
    server_url: str
    issuer: str
    uri_scheme: str = "vscode"
    scopes: tuple[str, ...] = ("openid", "email", "offline_access")
    hmac_keys: Mapping[str, str] = field(default_factory=dict, repr=False)
    buffer_limit: int = 1000
    persistent_buffer: bool = False
    binding: Binding = field(default_factory=Binding)
    signing: digest.Binding = field(default_factory=digest.Binding)

    def __post_init__(self) -> None:
        if any(urlsplit(url).scheme != "https" for url in (self.server_url, self.issuer)):
            raise Refusal("insecure-url", "the service URLs must be https")
