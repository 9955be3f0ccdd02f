"""How the reference's clients speak HTTP."""

import logging
import ssl
from functools import lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from wiregate_ref.wire.http import Transport

# At DEBUG, websockets logs the URL and each header of a handshake, with the token.
SILENT_LOGGER = logging.Logger("wiregate_ref.silent", logging.CRITICAL + 1)


@lru_cache(maxsize=8)
def client_tls(ca_pem: str | None = None) -> ssl.SSLContext:
    """Trusts `ca_pem` alone, or else the system's roots. It is shared, so do not change it."""
    return ssl.create_default_context(cadata=ca_pem)


def http_client(ca_pem: str | None = None) -> httpx.AsyncClient:
    """No redirects, cookies or ambient proxy. No timeouts either: use `clock.deadline`."""
    return httpx.AsyncClient(
        transport=Transport(client_tls(ca_pem)),
        trust_env=False,
        follow_redirects=False,
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        timeout=None,
    )
