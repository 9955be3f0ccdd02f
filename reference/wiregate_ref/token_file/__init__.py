r"""The file that holds a bearer token: its path, its contents, and reading it safely.

>>> parse_token(b"\xef\xbb\xbf0123456789abcdef0123456789abcdef\r\n")
'0123456789abcdef0123456789abcdef'
"""

from wiregate_ref.token_file.contents import (
    MAX_FILE_BYTES,
    MIN_TOKEN_LENGTH,
    InvalidToken,
    parse_token,
)
from wiregate_ref.token_file.paths import Platform, check_token_path
from wiregate_ref.token_file.reader import THIS_PLATFORM, read_token

__all__ = [
    "MAX_FILE_BYTES",
    "MIN_TOKEN_LENGTH",
    "THIS_PLATFORM",
    "InvalidToken",
    "Platform",
    "check_token_path",
    "parse_token",
    "read_token",
]
