"""The checks of `limits`, at generated distances from each bound."""

from hypothesis import strategies as st

from wiregate.areas.ahp.client_scene import ops
from wiregate.areas.ahp.mocha import history, limits
from wiregate.areas.ahp.mocha.scene import LeaseScene
from wiregate.engine.errors import CannotRun
from wiregate.live.sampled import sampled
from wiregate.live.scene import blaming

_SMALL = (
    *("hosts", "sessions", "announced_sessions", "pages", "channels"),
    *("turns", "growing_turns", "queued_frames", "history_pages"),
)
_LARGE = ("state_bytes", "host_bytes", "frame_bytes", "queued_bytes")
_CASES = {
    name: getattr(history if name == "history_pages" else limits, name)
    for name in (*_SMALL, *_LARGE)
}


def _values(large: bool) -> st.SearchStrategy[tuple[str, int]]:
    names = st.sampled_from(list(_CASES) if large else _SMALL)
    return st.tuples(names, st.sampled_from([1, 0, 3, -2]))


@sampled(
    *dict.fromkeys(case.rules[0] for case in _CASES.values()),
    values=_values,
    examples=3,
    needs=ops("history"),
)
async def near_limits(ahp: LeaseScene, value: tuple[str, int]) -> None:
    """Any bound, from a little under it to a little over."""
    name, excess = value
    if name not in _CASES or abs(excess) > 3:
        raise CannotRun("the saved input names no limit, or is too far from it")
    with blaming(_CASES[name].rules[0]):
        await _CASES[name].script(ahp, excess)
