"""Proof Key for Code Exchange (RFC 7636), method S256."""

import base64
import hashlib
import hmac
import re
import secrets

_VERIFIER = re.compile(r"[A-Za-z0-9._~-]{43,128}")


def new_verifier() -> str:
    return secrets.token_urlsafe(32)


def challenge_of(verifier: str) -> str:
    digest = hashlib.sha256(verifier.encode("ascii")).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def proves(verifier: str, challenge: str) -> bool:
    """Whether `verifier` is well formed and belongs to `challenge`."""
    if not (_VERIFIER.fullmatch(verifier) and challenge.isascii()):
        return False
    return hmac.compare_digest(challenge_of(verifier), challenge)
