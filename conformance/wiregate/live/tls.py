"""Throwaway certificates. No machine's trust store is touched."""

import ssl
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Literal

import trustme

Certificate = Literal["good", "wrong-name", "untrusted", "expired"]


@cache
def _authority(_name: str) -> trustme.CA:
    return trustme.CA()


def ca_pem() -> str:
    """The root that implementations are told to trust."""
    return _authority("trusted").cert_pem.bytes().decode()


@cache
def server_context(certificate: Certificate = "good", *extra_names: str) -> ssl.SSLContext:
    authority = _authority("untrusted" if certificate == "untrusted" else "trusted")
    names = ["localhost", "127.0.0.1", "::1", *extra_names]
    now = datetime.now(UTC)
    leaf = authority.issue_cert(
        *(["other.invalid"] if certificate == "wrong-name" else names),
        not_before=now - timedelta(days=30),
        not_after=now + timedelta(days=-1 if certificate == "expired" else 30),
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.num_tickets = 0  # Nothing resumes a session, and each ticket costs both ends time.
    leaf.configure_cert(context)
    return context
