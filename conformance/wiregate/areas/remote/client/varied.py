"""The written cases again, after a past and with a server that is rude."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from wiregate.areas.remote.client.pasts import PASTS, live_through
from wiregate.live.cases import LiveCase
from wiregate.live.manners import FRAGMENTS, SPRAWLS, TRICKLES
from wiregate.live.variations import Varied


def varied(written: Sequence[LiveCase], examples: int, pasts: Mapping[str, Any] = PASTS) -> Varied:
    return Varied(
        "used-and-rude",
        "Written cases again, on a used client, against a server that trickles or fragments.",
        written,
        {name: partial(live_through, past) for name, past in pasts.items()},
        (TRICKLES, FRAGMENTS, SPRAWLS),
        examples,
    )


def cases_in(*modules: Any) -> list[LiveCase]:
    return [
        each for module in modules for each in vars(module).values() if isinstance(each, LiveCase)
    ]
