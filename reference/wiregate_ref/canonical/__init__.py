"""Canonical JSON: RFC 8785, refusing input that two parsers would read differently.

>>> canonicalize(b'{"b": 1.0, "a": 1e-7}')
b'{"a":1e-7,"b":1}'
"""

from wiregate_ref.canonical.codec import MAX_BYTES, MAX_DEPTH, canonicalize, dumps, loads
from wiregate_ref.canonical.numbers import format_number

__all__ = ["MAX_BYTES", "MAX_DEPTH", "canonicalize", "dumps", "format_number", "loads"]
