"""Throwaway certificates. No machine's trust store is touched."""

import ssl
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Literal

import trustme

from wiregate.engine.machine import PEERS_CURVE

Certificate = Literal["good", "wrong-name", "untrusted", "expired"]
BAD_CERTIFICATES: tuple[Certificate, ...] = ("wrong-name", "untrusted", "expired")
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


@cache
def _authority(_name: str) -> trustme.CA:
    return trustme.CA()


def ca_pem() -> str:
    """The root that implementations are told to trust."""
    return _authority("trusted").cert_pem.bytes().decode()


def _without_certificate() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.num_tickets = 0  # A resumed session would rightly skip the certificate.
    context.options |= ssl.OP_NO_TICKET
    context.set_ecdh_curve(PEERS_CURVE)
    return context


@cache
def server_context(
    certificate: Certificate = "good", *extra_names: str, own: tuple[str, ...] = LOOPBACK_NAMES
) -> ssl.SSLContext:
    authority = _authority("untrusted" if certificate == "untrusted" else "trusted")
    names = [*own, *extra_names]
    now = datetime.now(UTC)
    leaf = authority.issue_cert(
        *(["other.invalid"] if certificate == "wrong-name" else names),
        not_before=now - timedelta(days=30),
        not_after=now + timedelta(days=-1 if certificate == "expired" else 30),
    )
    leaf.configure_cert(context := _without_certificate())
    return context
