"""Which number literals are accepted, and how a double is written."""

import math
from decimal import Decimal

from wiregate_ref.refusal import Refusal

EXACT_INTEGER_LIMIT = 2.0**53


def read_number(literal: str) -> float:
    """The double nearest to a JSON number, unless rounding would merge it with another value."""
    value = float(literal)
    if 0 < abs(value) < EXACT_INTEGER_LIMIT:
        return value
    if math.isinf(value):
        raise Refusal("non-finite", "a number is too large for a double")
    if value == 0:
        if literal.lower().partition("e")[0].strip("-0."):
            raise Refusal("underflow", "a number that is not zero would be read as zero")
    elif Decimal(literal) != Decimal(repr(value)):
        raise Refusal("inexact-number", "a number from 2^53 up would change; send it as a string")
    return value


def format_number(value: float) -> str:
    """A finite double as ECMAScript prints it. `repr` has the right digits in another layout."""
    if value == 0:
        return "0"
    text = repr(value)
    if "e" not in text:
        return text.removesuffix(".0")
    mantissa, _, exponent_text = text.partition("e")
    exponent = int(exponent_text)
    if not -7 < exponent < 21:
        return f"{mantissa}e{exponent:+d}"
    sign = "-" if value < 0 else ""
    digits = mantissa.lstrip("-").replace(".", "")
    if exponent < 0:
        return f"{sign}0.{'0' * (-exponent - 1)}{digits}"
    return sign + digits.ljust(exponent + 1, "0")
