"""How the reference's clients speak HTTP."""

import logging
import ssl
from functools import lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from wiregate_ref.wire.http import Transport

_BUGS = (NameError, AttributeError, TypeError, LookupError, AssertionError)

# For websockets. At DEBUG it logs each header of a handshake, and its errors may quote them.
BUGS_ONLY_LOGGER = logging.Logger("wiregate_ref.websockets", logging.ERROR)
BUGS_ONLY_LOGGER.addFilter(lambda record: isinstance(record.exc_info and record.exc_info[1], _BUGS))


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
