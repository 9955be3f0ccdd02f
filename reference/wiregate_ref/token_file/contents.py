"""From a token file's bytes to the token."""

import re
from typing import Literal

from wiregate_ref.refusal import Refusal
from wiregate_ref.whitespace import WHITE_SPACE

MAX_FILE_BYTES = 16_384
MIN_TOKEN_LENGTH = 32

Fault = Literal["too-large", "encoding", "grammar", "too-short"]

_TOKEN = re.compile(r"[A-Za-z0-9._~+/-]+=*")

# The first that is found names the cause. No message quotes the text.
_CAUSES = (
    (r"\x00", "it holds a NUL byte (is it UTF-16?); save it as UTF-8"),
    (r"\ufeff", "it holds a byte order mark that is not at its start"),
    (r"[\r\n]", "it has more than one line"),
    (r"(?i)\Abearer ", "it starts with 'Bearer '; keep only the token"),
    (r"[\x00-\x08\x0e-\x1f\x7f]", "it holds a control character"),
    (r"\s", "it has whitespace inside the token"),
    (r"[^\x00-\x7f]", "it holds a character that is not ASCII"),
    (r"[\"']", "it holds a quote; keep only the token"),
    (r"=[^=]|\A=", "'=' may only end a token (is it NAME=value?)"),
    (r"", "it holds a character other than letters, digits and - . _ ~ + /"),
)


class InvalidToken(Refusal):
    """Its reason is always `invalid`; `fault` says more."""

    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__("invalid", message)
        self.fault = fault


def parse_token(data: bytes) -> str:
    """Raises InvalidToken."""
    if len(data) > MAX_FILE_BYTES:
        raise InvalidToken("too-large", f"it is larger than {MAX_FILE_BYTES:,} bytes")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None  # Raised below, since this exception holds the file's bytes.
    if text is None:
        raise InvalidToken("encoding", "it is not UTF-8 (is it UTF-16?); save it as UTF-8")
    token = text.strip(WHITE_SPACE)
    if not token:
        raise InvalidToken("too-short", "it is empty, or holds only whitespace")
    if not _TOKEN.fullmatch(token):
        raise InvalidToken("grammar", _cause(token))
    if len(token) < MIN_TOKEN_LENGTH:
        raise InvalidToken("too-short", f"the token has fewer than {MIN_TOKEN_LENGTH} characters")
    return token


def _cause(text: str) -> str:
    return next(cause for pattern, cause in _CAUSES if re.search(pattern, text))
