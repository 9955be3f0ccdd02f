"""For cases that an adapter may be too old, or too plain, to run."""

from functools import wraps
from typing import Any

from wiregate.engine.errors import NotCovered, Unsupported
from wiregate.live.cases import Script


def newer(script: Script) -> Script:
    """Whatever the adapter lacks leaves this case not covered, which fails only under --strict."""

    @wraps(script)
    async def lenient(*arguments: Any) -> None:
        try:
            await script(*arguments)
        except Unsupported as lack:
            raise NotCovered(lack.message) from None

    return lenient
